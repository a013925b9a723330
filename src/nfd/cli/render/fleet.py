"""The fleet's summary and outliers, for a person at a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from nfd.cli.output import console, text
from nfd.inventory.machine import Machine
from nfd.inventory.outliers import Difference, Outlier, grouped
from nfd.inventory.summary import Counts, Kind, Summary
from nfd.inventory.vote import FEWEST_PEERS

_MOST_NAMES = 8
_MOST_DIFFERENCES = 6
_BAR_WIDTH = 20


def show_summary(summary: Summary) -> None:
    out = console()
    out.print(text(f"{_count(summary.nodes, 'node')} of {_count(len(summary.kinds), 'kind')}", "bold"))
    for kind in summary.kinds:
        _section(out, _kind_title(kind), _kind_parts(kind))
    _section(out, text("Kernels", "bold"), _shares(summary.kernels))
    _section(out, text("Operating systems", "bold"), _shares(summary.operating_systems))
    shared, others = summary.shared_cpu_flags, len(summary.other_cpu_flags)
    more = f"  ({others} more on some nodes; -o json lists them)" if others else ""
    _section(
        out,
        Text.assemble((f"CPU flags that all share: {len(shared)}", "bold"), (more, "dim")),
        text(" ".join(shared) or "none"),
    )
    if missing := summary.without_features:
        _section(out, text(f"{_count(len(missing), 'node')} without features", "bold yellow"), text(_some(missing)))


def show_outliers(outliers: Sequence[Outlier], compared: int, skipped: Sequence[Machine]) -> None:
    out = console()
    if odd := len({each.node for each in outliers}):
        verb = "differs from its" if odd == 1 else "differ from their"
        out.print(text(f"{odd:,} of {_count(compared, 'node')} {verb} peers.", "bold"))
    else:
        out.print(text(f"No outliers among {_count(compared, 'node')}." if compared else "No node has peers.", "bold"))
    for group in grouped(outliers):
        first = group[0]
        nodes = text(_some([each.node for each in group]), "bold")
        _section(
            out,
            Text("  ").join([nodes, text(first.kind, "dim"), text(first.feature, "cyan")]),
            _differences(first.differences),
        )
    reasons = {
        "without features": [each.name for each in skipped if not each.features.sets],
        f"with fewer than {FEWEST_PEERS - 1} peers": [each.name for each in skipped if each.features.sets],
    }
    for reason, names in reasons.items():
        if names:
            out.print(Text("\n") + text(f"Not compared, {reason}: {_some(names)}", "dim"))


def _section(out: Console, title: Text, content: RenderableType) -> None:
    out.print()
    out.print(title)
    for line in out.render_lines(Padding.indent(content, 2), pad=False):  # Without rich's trailing blanks.
        joined = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        joined.rstrip()
        out.print(joined)


def _grid(rows: Iterable[Sequence[Text]]) -> Table:
    rows = list(rows)
    grid = Table.grid(*(Column(overflow="fold") for _ in (rows[0] if rows else ())), padding=(0, 2))
    for row in rows:
        grid.add_row(*row)
    return grid


def _kind_title(kind: Kind) -> Text:
    parts = text(kind.name, "bold cyan"), text(kind.usual.vendor, "dim"), text(_count(len(kind.nodes), "node"))
    return Text("  ").join(filter(None, parts))


def _kind_parts(kind: Kind) -> Table:
    usual = kind.usual
    zones = usual.numa_zones and f"{usual.numa_zones} NUMA zone{'' if usual.numa_zones == '1' else 's'}"
    parts = {
        "CPU": ", ".join(filter(None, (usual.cpu, zones))),
        "Accelerators": usual.accelerators,
        "Links": usual.links,
        "Disks": usual.disks,
        "Nodes": _some(kind.nodes, 3),
    }
    return _grid((text(name.ljust(12), "dim"), text(value)) for name, value in parts.items() if value)


def _shares(counts: Counts) -> Table:
    total = sum(counts.values())
    digits = len(f"{total:,}")
    return _grid(
        (text(f"{count:>{digits},}"), text(value), text("▇" * max(1, _BAR_WIDTH * count // total), "blue"))
        for value, count in counts.items()
    )


def _differences(differences: Sequence[Difference]) -> Text:
    lines = []
    for each in differences[:_MOST_DIFFERENCES]:
        clue, agreeing = each.clue and f"  ({each.clue})", f"  ({each.agreeing:,} of {each.compared - 1:,})"
        lines += [
            text(each.about),
            Text.assemble("  found  ", text(each.found or '""', "bold red"), text(clue)),
            Text.assemble("  peers  ", text(each.usual or '""', "green"), text(agreeing, "dim")),
        ]
    if len(differences) > _MOST_DIFFERENCES:
        lines.append(text(f"and {len(differences) - _MOST_DIFFERENCES:,} more; -o json lists them", "dim"))
    return Text("\n").join(lines)


def _some(names: Sequence[str], most: int = _MOST_NAMES) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _count(number: int, word: str) -> str:
    return f"{number:,} {word}{'' if number == 1 else 's'}"

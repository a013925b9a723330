"""Renders the fleet's summary and outliers for a terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from nfd.cli.output import console, text
from nfd.cli.render.facts import DifferenceText, describe_differences, describe_hardware
from nfd.cli.render.machine import cpu_level, notable_flags
from nfd.fleet.machine import Machine
from nfd.fleet.outliers import MIN_PEERS, Outlier, grouped
from nfd.fleet.summary import Counts, MachineType, Summary
from nfd.formats.words import abridged, count

_MAX_NAMES = 8
_MAX_FLAGS = 12
_MAX_DIFFERENCES = 6
_BAR_WIDTH = 20


def show_summary(summary: Summary) -> None:
    out = console()
    out.print(text(f"{count(summary.nodes, 'node')} of {count(len(summary.machine_types), 'machine type')}", "bold"))
    for machine_type in summary.machine_types:
        _section(out, _type_title(machine_type), _type_parts(machine_type))
    _section(out, text("Kernels", "bold"), _shares(summary.kernels))
    _section(out, text("Operating systems", "bold"), _shares(summary.operating_systems))
    shared, others = summary.shared_cpu_flags, len(summary.other_cpu_flags)
    more = f"  ({others} more on some nodes; -o json lists them)" if others else ""
    title = text(f"CPU flags that all share: {len(shared)}", "bold") + text(more, "dim")
    _section(out, title, text(_folded_flags(shared)))
    if missing := summary.without_features:
        _section(
            out,
            text(f"{count(len(missing), 'node')} without features", "bold yellow"),
            text(abridged(missing, _MAX_NAMES)),
        )


def _folded_flags(flags: Sequence[str]) -> str:
    if len(flags) <= _MAX_FLAGS:
        return " ".join(flags) or "none"
    shown = list(filter(None, [cpu_level(flags), *notable_flags(flags)])) or flags[:_MAX_FLAGS]
    return f"{' '.join(shown)} and {len(flags) - len(shown)} more; -o json lists them"


def show_outliers(outliers: Sequence[Outlier], compared: int, skipped: Sequence[Machine]) -> None:
    out = console()
    if differing := len({each.node for each in outliers}):
        verb = "differs from its" if differing == 1 else "differ from their"
        out.print(text(f"{differing:,} of {count(compared, 'node')} {verb} peers.", "bold"))
    else:
        out.print(text(f"No outliers among {count(compared, 'node')}." if compared else "No node has peers.", "bold"))
    for group in grouped(outliers):
        first = group[0]
        nodes = text(abridged([each.node for each in group], _MAX_NAMES), "bold")
        title = Text("  ").join([nodes, text(first.machine_type, "dim"), text(first.feature, "cyan")])
        _section(out, title, _differences(describe_differences(first)))
    reasons = {
        "without features": [each.name for each in skipped if not each.features.sets],
        f"with fewer than {MIN_PEERS - 1} peers": [each.name for each in skipped if each.features.sets],
    }
    for reason, names in reasons.items():
        if names:
            out.print(Text("\n") + text(f"Not compared, {reason}: {abridged(names, _MAX_NAMES)}", "dim"))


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


def _type_title(machine_type: MachineType) -> Text:
    parts = (
        text(machine_type.name, "bold cyan"),
        text(machine_type.usual.vendor, "dim"),
        text(count(len(machine_type.nodes), "node")),
    )
    return Text("  ").join(filter(None, parts))


def _type_parts(machine_type: MachineType) -> Table:
    usual, numa_nodes = describe_hardware(machine_type.usual), machine_type.usual.numa_nodes
    zones = count(int(numa_nodes), "NUMA zone") if numa_nodes.isdecimal() else ""
    parts = {
        "CPU": ", ".join(filter(None, (usual["cpu"], zones))),
        **{part.capitalize(): usual[part] for part in ("accelerators", "links", "disks")},
        "Nodes": abridged(machine_type.nodes, 3),
    }
    return _grid((text(name.ljust(12), "dim"), text(value)) for name, value in parts.items() if value)


def _shares(counts: Counts) -> Table:
    total = sum(counts.values())
    digits = len(f"{total:,}")
    return _grid(
        (text(f"{nodes:>{digits},}"), text(value), text("▇" * max(1, _BAR_WIDTH * nodes // total), "blue"))
        for value, nodes in counts.items()
    )


def _differences(differences: Sequence[DifferenceText]) -> Text:
    lines = []
    for each in differences[:_MAX_DIFFERENCES]:
        details, agreeing = each.details and f"  ({each.details})", f"  ({each.agreeing:,} of {each.compared - 1:,})"
        lines += [
            text(each.subject),
            Text.assemble("  found  ", text(each.found or '""', "bold red"), text(details)),
            Text.assemble("  peers  ", text(each.usual or '""', "green"), text(agreeing, "dim")),
        ]
    if len(differences) > _MAX_DIFFERENCES:
        lines.append(text(f"and {len(differences) - _MAX_DIFFERENCES:,} more; -o json lists them", "dim"))
    return Text("\n").join(lines)

"""What other programs say of the node, in the files of features.d. Nothing in there is ever executed."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from nfd.api.names import CONFIG_DIRECTORY
from nfd.discovery.feature import Attributes, ElementDefinition, Feature, ValueFormat
from nfd.discovery.labels import label_problem
from nfd.discovery.probe import Probe
from nfd.discovery.text import decode, trim
from nfd.formats.errors import nearest, printable, quote

FOLDER = f"{CONFIG_DIRECTORY}/features.d"
MAX_FILE_BYTES = 65536

_MISTAKES_TOLD = 10
_DIRECTIVES = "no-label", "no-feature", "expiry-time"
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:\d\d)", re.ASCII)


@dataclass
class FeatureFile:
    features: Attributes = field(default_factory=dict)
    labels: Attributes = field(default_factory=dict)
    mistakes: list[tuple[int, str]] = field(default_factory=list)
    """Each with its line."""


def parse(text: str, now: float) -> FeatureFile:
    file = FeatureFile()
    pending: set[str] = set()
    expired = False
    for number, line in enumerate(map(trim, text.removeprefix("\ufeff").split("\n")), 1):
        name, equals, value = line.partition("=")
        mistake = None
        if name == "# +expiry-time":
            if (expiry := _time(trim(value))) is not None:
                expired = expiry < now
            else:
                mistake = f"the expiry time {quote(value)} is ignored; write it as 2030-01-31T23:59:00Z"
        elif name.startswith("# +"):
            pending.add(name[3:])
            mistake = _directive_problem(name[3:])
        elif line and not line.startswith("#") and not expired:
            value = value if equals else "true"
            for directive, elements in (("no-feature", file.features), ("no-label", file.labels)):
                if directive in pending:
                    elements.pop(name, None)
                else:
                    elements[name] = value
            mistake = None if "no-label" in pending else label_problem(name, value)
            pending.clear()
        if "\r" in line:
            mistake = "a carriage return alone does not end a line; save the file with LF or CRLF"
        if mistake:
            file.mistakes.append((number, mistake))
    return file


def _time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp() if _RFC_3339.fullmatch(text) else None
    except ValueError:
        return None


def _directive_problem(name: str) -> str | None:
    if name in _DIRECTIVES:
        return None
    meant = nearest(name, _DIRECTIVES)
    return f"the unknown directive {quote(name)} is ignored" + (f"; did you mean {quote(meant)}?" if meant else "")


def _read_file(probe: Probe, path: str) -> FeatureFile:
    file = parse(decode(probe.content(path, MAX_FILE_BYTES)), probe.host.clock())
    place = printable(probe.host.files.locate(path))
    probe.mistakes += [f"{place}:{line}: {mistake}" for line, mistake in file.mistakes[:_MISTAKES_TOLD]]
    if len(file.mistakes) > _MISTAKES_TOLD:
        probe.mistakes.append(f"{place}: {len(file.mistakes) - _MISTAKES_TOLD} more lines are wrong")
    return file


def _merged(probe: Probe, part: Callable[[FeatureFile], Attributes]) -> Attributes:
    merged: Attributes = {}
    with probe.attempt():
        for name in probe.entries(FOLDER):
            with probe.attempt():
                if not name.startswith(".") and probe.kind(f"{FOLDER}/{name}") == "file":
                    merged |= part(_read_file(probe, f"{FOLDER}/{name}"))
    return merged


FEATURES = (
    Feature(
        "local.feature",
        "attribute",
        "The lines of the files in `features.d`, but for those after `# +no-feature`.",
        lambda probe: _merged(probe, lambda file: file.features),
        unlisted=ElementDefinition("<name>", ValueFormat.TEXT, "The value after `=`, or `true`"),
    ),
    Feature(
        "local.label",
        "attribute",
        "The lines of the files in `features.d`, but for those after `# +no-label`.",
        lambda probe: _merged(probe, lambda file: file.labels),
        unlisted=ElementDefinition("<name>", ValueFormat.TEXT, "The value after `=`, or `true`"),
        # What is no label has been reported already, with its line.
        labels=lambda _, found: {name: value for name, value in found.items() if not label_problem(name, value)},
        labels_about={"<name>": "Each element, under its own name"},
    ),
)

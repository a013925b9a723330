"""The local source reads the files that other programs put in features.d. It never executes them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from nfd.api.names import CONFIG_DIRECTORY
from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, label_problem, valid_labels
from nfd.discovery.reader import HostReader
from nfd.discovery.text import decode, trim
from nfd.formats.errors import nearest, printable, quote

DIRECTORY = f"{CONFIG_DIRECTORY}/features.d"
MAX_FILE_BYTES = 65536

_MAX_WARNINGS_PER_FILE = 10
_DIRECTIVES = "no-label", "no-feature", "expiry-time"
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d([.,]\d+)?(Z|[-+]\d\d:\d\d)", re.ASCII)


@dataclass
class FeatureFile:
    features: Attributes = field(default_factory=dict)
    labels: Attributes = field(default_factory=dict)
    warnings: list[tuple[int, str]] = field(default_factory=list)
    """Each warning comes with its line number."""


def parse(text: str, now: float) -> FeatureFile:
    file = FeatureFile()
    directives: set[str] = set()
    expired = False
    for number, line in enumerate(map(trim, text.removeprefix("\ufeff").split("\n")), 1):
        name, equals, value = line.partition("=")
        warning = None
        if name == "# +expiry-time":
            if (expiry := _parse_time(trim(value))) is not None:
                expired = expiry < now
                warning = f"the lines after it are ignored, since they expired at {trim(value)}" if expired else None
            else:
                warning = f"the expiry time {quote(value)} is ignored; write it as 2030-01-31T23:59:00Z"
        elif name.startswith("# +"):
            directives.add(name[3:])
            warning = _directive_problem(name[3:])
        elif line and not line.startswith("#") and not expired:
            value = value if equals else "true"
            for directive, elements in (("no-feature", file.features), ("no-label", file.labels)):
                if directive in directives:
                    elements.pop(name, None)
                else:
                    elements[name] = value
            warning = None if "no-label" in directives else label_problem(name, value)
            directives.clear()
        if "\r" in line:
            warning = "a carriage return alone does not end a line; save the file with LF or CRLF"
        if warning:
            file.warnings.append((number, warning))
    return file


def _parse_time(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text).timestamp() if _RFC_3339.fullmatch(text) else None
    except ValueError:
        return None


def _directive_problem(name: str) -> str | None:
    if name in _DIRECTIVES:
        return None
    similar = nearest(name, _DIRECTIVES)
    return f"the unknown directive {quote(name)} is ignored" + (f"; did you mean {quote(similar)}?" if similar else "")


def _read_file(reader: HostReader, path: str) -> FeatureFile:
    file = parse(decode(reader.content(path, MAX_FILE_BYTES)), reader.host.clock())
    place = printable(reader.host.files.locate(path))
    reader.warnings += [f"{place}:{line}: {warning}" for line, warning in file.warnings[:_MAX_WARNINGS_PER_FILE]]
    if len(file.warnings) > _MAX_WARNINGS_PER_FILE:
        reader.warnings.append(f"{place}: {len(file.warnings) - _MAX_WARNINGS_PER_FILE} more lines are invalid")
    return file


def _merge_files(reader: HostReader, part: Callable[[FeatureFile], Attributes]) -> Attributes:
    with reader.skip_errors():
        for name in reader.entries(DIRECTORY):
            path = f"{DIRECTORY}/{name}"
            with reader.skip_errors():
                if not name.startswith(".") and reader.file_type(path) == "file":
                    reader.parts[printable(reader.host.files.locate(path))] = part(_read_file(reader, path))
                elif not name.startswith(".") and reader.exists(path):
                    place = printable(reader.host.files.locate(path))
                    reader.warnings.append(f"{place} is ignored, since it is not a regular file")
    return merge(reader.parts.values())


def merge(files: Iterable[Attributes]) -> Attributes:
    """Returns the elements of all the files. A later file overrides an earlier one."""
    return {name: value for elements in files for name, value in elements.items()}


FEATURES = (
    Feature(
        "local.feature",
        "attribute",
        "The lines of the files in `features.d`, except those after `# +no-feature`.",
        lambda reader: _merge_files(reader, lambda file: file.features),
        unlisted=element.text("<name>", "The value after `=`, or `true`"),
    ),
    Feature(
        "local.label",
        "attribute",
        "The lines of the files in `features.d`, except those after `# +no-label`.",
        lambda reader: _merge_files(reader, lambda file: file.labels),
        unlisted=element.text("<name>", "The value after `=`, or `true`"),
        labels=lambda _, found: valid_labels(found),  # Invalid ones have been reported with their line numbers.
        label_docs={"<name>": "Each element, under its own name"},
    ),
)

"""Generates the feature reference: `python -m nfd.discovery.reference > docs/reference/features.md`."""

from collections.abc import Iterable, Iterator, Sequence

from nfd.discovery.catalog import SOURCES
from nfd.discovery.element import ElementDefinition
from nfd.discovery.feature import Feature
from nfd.discovery.processor.identity import FLAGS

_INTRODUCTION = """# Features

Everything that the built-in sources can report, and the labels that they make of it. Rules match features
([rules.md](../guides/rules.md)); [discovery.md](discovery.md) describes the sources, and the labels of `custom`.

| Kind | Holds | Example |
|---|---|---|
| flag | Names | `kernel.loadedmodule` has `kvm` |
| attribute | Names with values | `kernel.version` has `major` = `6` |
| instance | A list of things, each with attributes | `pci.device` has one with `vendor` = `10de` |

Every value is text. An element that cannot be read is left out. Labels are shown without
`feature.node.kubernetes.io/`, and are `true` unless they carry an element.

<!-- Made from the sources' declarations: python -m nfd.discovery.reference > docs/reference/features.md -->"""


def reference() -> str:
    blocks = [_INTRODUCTION]
    for source, features in SOURCES.items():
        elements = [row for feature in features for row in _element_rows(feature)]
        blocks.append(f"## {source}")
        if elements:
            blocks.append(_table(("Feature", "Element", "Value", "Meaning"), elements))
        if labels := [row for feature in features for row in _label_rows(feature)]:
            blocks.append(_table(("Label", "Feature", "Set"), labels))
    flags = ((architecture, _code(sorted(names))) for architecture, names in FLAGS.items())
    blocks += ["## CPU flags", _table(("Architecture", "Flags"), flags)]
    return "\n\n".join(blocks) + "\n"


def _element_rows(feature: Feature) -> Iterator[tuple[str, str, str, str]]:
    about, elements = feature.about, list(feature.elements)
    if (feature.name, feature.kind) == ("cpu.cpuid", "flag"):
        about, elements = f"{about} [The flags](#cpu-flags) are listed below.", []
    elif feature.unlisted:
        if examples := [element.name for element in elements if not element.about]:
            about += f" Examples are {_code(examples)}."
        elements = [*(element for element in elements if element.about), feature.unlisted]
    yield f"**`{feature.name}`** ({feature.kind})", "", "", about
    for element in elements:
        yield "", f"`{element.name}`", _values(element), element.about


def _label_rows(feature: Feature) -> list[tuple[str, str, str]]:
    return [(f"`{name}`", f"`{feature.name}`", about) for name, about in feature.label_docs.items()]


def _values(element: ElementDefinition) -> str:
    values = "`true`, or left out" if element.choices == ("true",) else _code(element.choices)
    return (values or element.form.description) + (", or empty" if element.may_be_empty else "")


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


if __name__ == "__main__":
    print(reference(), end="")

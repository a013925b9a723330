"""Generates the feature reference: `python -m nfd.discovery.reference > docs/features.md`."""

from collections.abc import Iterable, Iterator, Sequence

from nfd.discovery.catalog import SOURCES
from nfd.discovery.element import ElementDefinition
from nfd.discovery.feature import Feature
from nfd.discovery.processor.identity import FLAGS

_INTRODUCTION = """# Features

Everything that the built-in sources can report, and the labels that they make of it. Rules match features
([rules.md](rules.md)); [discovery.md](discovery.md) has the settings, and the labels of the `custom` source.

| Kind | Holds | Example |
|---|---|---|
| flag | Names | `kernel.loadedmodule` has `kvm` |
| attribute | Names with values | `kernel.version` has `major` = `6` |
| instance | A list of things, each with attributes | `pci.device` has one with `vendor` = `10de` |

Every value is text. An element that cannot be read is left out. Labels are shown without
`feature.node.kubernetes.io/`, and are `true` unless they carry an element.

<!-- Made from the sources' declarations: python -m nfd.discovery.reference > docs/features.md -->"""


def reference() -> str:
    blocks = [_INTRODUCTION]
    for source, features in SOURCES.items():
        blocks.append(f"## {source}")
        for feature in features:
            blocks += _describe(feature)
    return "\n\n".join(blocks) + "\n"


def _describe(feature: Feature) -> Iterator[str]:
    yield f"### `{feature.name}` ({feature.kind})\n\n{feature.about}"
    if (feature.name, feature.kind) == ("cpu.cpuid", "flag"):
        yield _table(("Architecture", "Flags"), ((name, _code(sorted(flags))) for name, flags in FLAGS.items()))
    elif feature.unlisted:
        yield _element_table([*(each for each in feature.elements if each.about), feature.unlisted])
        if examples := [each.name for each in feature.elements if not each.about]:
            yield f"Examples: {_code(examples)}."
    else:
        yield _element_table(feature.elements)
    if feature.label_docs:
        yield _table(("Label", "Set"), ((f"`{name}`", about) for name, about in feature.label_docs.items()))


def _element_table(elements: Iterable[ElementDefinition]) -> str:
    rows = ((f"`{each.name}`", _values(each), each.about) for each in elements)
    return _table(("Element", "Value", "Meaning"), rows)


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

"""The page on features, from the sources' declarations."""

from collections.abc import Iterator

from docs.generate.markdown import codes, document, table
from nfd.discovery.catalog import SOURCES
from nfd.discovery.element import ElementDefinition
from nfd.discovery.feature import Feature
from nfd.discovery.processor.identity import FLAGS

_INTRODUCTION = """This is all that the built-in [sources](discovery.md) can report, and the labels that they make
of it. [Rules](../guides/rules.md) match features.

| Kind | Holds | Example |
|---|---|---|
| flag | Names | `kernel.loadedmodule` has `kvm` |
| attribute | Names with values | `kernel.version` has `major` = `6` |
| instance | A list of things, each with attributes | `pci.device` has one with `vendor` = `10de` |

Every value is text. An element that cannot be read is left out. Labels are shown without
`feature.node.kubernetes.io/`, and are `true` unless they carry an element."""


def page() -> str:
    blocks = [_INTRODUCTION]
    for source, features in SOURCES.items():
        elements = [row for feature in features for row in _element_rows(feature)]
        blocks.append(f"## {source}")
        if elements:
            blocks.append(table(("Feature", "Element", "Value", "Meaning"), elements))
        if labels := [row for feature in features for row in _label_rows(feature)]:
            blocks.append(table(("Label", "Feature", "Set"), labels))
    flags = ((architecture, codes(sorted(names))) for architecture, names in FLAGS.items())
    blocks += ["## CPU flags", table(("Architecture", "Flags"), flags)]
    return document("Features", *blocks)


def _element_rows(feature: Feature) -> Iterator[tuple[str, str, str, str]]:
    about, elements = feature.about, list(feature.elements)
    if (feature.name, feature.kind) == ("cpu.cpuid", "flag"):
        about, elements = f"{about} [The flags](#cpu-flags) are listed below.", []
    elif feature.unlisted:
        if examples := [element.name for element in elements if not element.about]:
            about += f" Examples are {codes(examples)}."
        elements = [*(element for element in elements if element.about), feature.unlisted]
    yield f"**`{feature.name}`** ({feature.kind})", "", "", about
    for element in elements:
        yield "", f"`{element.name}`", _values(element), element.about


def _label_rows(feature: Feature) -> list[tuple[str, str, str]]:
    return [(f"`{name}`", f"`{feature.name}`", about) for name, about in feature.label_docs.items()]


def _values(element: ElementDefinition) -> str:
    values = "`true`, or left out" if element.choices == ("true",) else codes(element.choices)
    return (values or element.form.description) + (", or empty" if element.may_be_empty else "")

import msgspec
import pytest

from nfd.formats import yaml
from nfd.formats.binding import Duration, Verbatim, bind
from nfd.formats.errors import InputError


class Inner(msgspec.Struct, rename="camel"):
    is_on: bool = False
    count: int = 1


class Outer(msgspec.Struct):
    inner: Inner = msgspec.field(default_factory=Inner)
    names: list[str] = msgspec.field(default_factory=lambda: ["default"])
    labels: dict[str, str] = msgspec.field(default_factory=lambda: {"default": "1"})
    classes: list[Verbatim] = []
    period: Duration = 60


def read(text, **more):
    return bind(yaml.parse_one(text, "f"), Outer, **more)


def test_sections_and_maps_merge_while_lists_are_replaced():
    first = read("{inner: {isOn: yes}, names: [a, b], labels: {a: 1.50}}")
    second = read("{INNER: {Count: 3}, names: [c], labels: {b: on}}", base=first)
    assert second == Outer(Inner(True, 3), ["c"], {"default": "1", "a": "1.5", "b": "true"})


def test_null_leaves_a_section_and_empties_a_collection():
    assert read("inner:\nnames:\nlabels:", base=Outer(Inner(True))) == Outer(Inner(True), [], {})


def test_verbatim_text_and_durations():
    assert read("classes: [03, 0200]").classes == ["03", "0200"]
    assert [read(f"period: {text}").period for text in ("1m30s", "2000000000")] == [90, 2]


def test_what_go_silently_accepts_is_noted():
    notes = []
    read("inner: {isOm: true}\nnames: [0300]\nlabels: {a: x, a: z, b: }", notes=notes)
    assert [(note.kind, note.tree.line, note.path, note.suggestion) for note in notes] == [
        ("unknown", 1, "inner.isOm", "isOn"),
        ("retyped", 2, "names[0]", '"0300"'),
        ("repeated", 3, "labels.a", None),
        ("null", 3, "labels.b", None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("inner:\n  isOn: 'true'", 'f:2:9: inner.isOn: expected true or false, found the text "true"'),
        ("names: a", 'f:1:8: names: expected a list, found the text "a"'),
        ("labels: {a: [b]}", "f:1:13: labels.a: expected text, found a list"),
        ("inner: {count: 1.5}", "f:1:16: inner.count: expected a whole number, found 1.5"),
        ("period: '60'", 'f:1:9: period: "60" is not a duration, such as 500ms, 90s or 1h30m'),
        ("period: .nan", "f:1:9: period: expected a duration, such as 90s, found .nan"),
        ("[]", "f:1:1: expected a map, found a list"),
    ],
)
def test_errors(text, message):
    with pytest.raises(InputError) as error:
        read(text)
    assert str(error.value) == message

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.formats import yaml
from nfd.formats.errors import InputError


def load(content):
    return yaml.plain(yaml.parse_one(content, "f.yaml"))


VALUES = {
    "y": True,
    "Off": False,
    "tRuE": "tRuE",
    "~": None,
    "0300": 192,
    "0o17": 15,
    "0x1F": 31,
    "1_000": 1000,
    "0880": 880.0,
}
VALUES |= {
    "1e3": 1000.0,
    "12:30": "12:30",
    "2024-01-15": "2024-01-15",
    "0b40": "0b40",
    "10de": "10de",
    "1e400": "1e400",
}
VALUES |= {'"1"': "1", "!!str 1": "1", "=": "="}


@pytest.mark.parametrize(("written", "value"), VALUES.items())
def test_scalars_are_read_as_kubernetes_reads_them(written, value):
    found = load(f"a: {written}")["a"]
    assert (found, type(found)) == (value, type(value))


def test_keys_become_text():
    keys = load("{y: 0, 0300: 0, 1.0: 0, 1.10: 0, 1e3: 0, 0880: 0, 1e10: 0, 0.123456789: 0, 1e39: 0}")
    assert list(keys) == ["true", "192", "1", "1.1", "1000", "880", "1e+10", "0.12345679", ".inf"]


def test_merge_keys_yield_to_own_keys_and_to_earlier_merges():
    assert load("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {z: 3, <<: [*a, *b]}")["c"] == {"x": 1, "w": 2, "z": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    assert load("# é\r\n---\r\na: |\r\n  é\r\n---\r\n".encode(encoding)) == {"a": "é\n"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: [", "f.yaml:3:1: invalid YAML"),
        ("a:\n\tb: 1", "f.yaml:2:1: .*not tabs"),
        (b"a: 1\nb: \xe9 x", "f.yaml:2: .*UTF-8"),
        ("a: 1\n---\nb: 2", "f.yaml:3:1: a second document"),
        ("a: {{ .x }}", "f.yaml:1:5: .*needs quotes"),
        ("a: &a [*a]", "no anchor"),
        ("[" * 100_000, "nested more than|invalid YAML"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "too large"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "too deep"),
    ],
    ids=range(9),
)
def test_errors_name_the_place_and_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_unreadable_and_endless_files(tmp_path):
    with pytest.raises(InputError, match="missing: No such file"):
        yaml.read_file(tmp_path / "missing")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(yaml.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than"):
        yaml.read_file(tmp_path / "huge")


TEXTS = st.text() | st.sampled_from([*VALUES, "", "null", "a\n b\n", "<<"])


@given(st.dictionaries(TEXTS, TEXTS | st.lists(TEXTS | st.booleans() | st.integers(-(2**63), 2**63))))
def test_a_dump_reads_back(value):
    assert load(yaml.dump(value)) == value


def test_aliases_of_a_long_string_are_refused():
    with pytest.raises(InputError, match="16 MiB of text"):
        yaml.parse("[&s " + "x" * 200_000 + ", *s" * 100 + "]", "f.yaml")


def test_values_are_limited_in_a_file_and_in_each_entry_of_a_stream(monkeypatch, tmp_path):
    monkeypatch.setattr(yaml, "MAX_VALUES", 100)
    content = "items:\n" + "- [1, 2, 3]\n" * 50
    with pytest.raises(InputError, match="more than 100 values"):
        yaml.parse(content, "f.yaml")
    (tmp_path / "f").write_text(content)
    with (tmp_path / "f").open("rb") as file:
        assert len(list(yaml.stream(file, "f"))) == 51


@pytest.mark.parametrize("value", [{"a": "â\x80\x9c"}, {"k" * 1100: "1"}, {"a": "😀"}])
@pytest.mark.parametrize("is_ascii", [True, False])
def test_json_that_libyaml_refuses_is_read(value, is_ascii):
    assert yaml.plain(yaml.parse_one(json.dumps(value, ensure_ascii=is_ascii), "f.json")) == value

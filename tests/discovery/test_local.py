import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.discovery.sources.local import parse
from tests.hosts import DIRECTORY, FEATURES_D, NOW, Discovered, Link, host_of

PAST, FUTURE = "# +expiry-time=2027-01-15T08:59:59.5+01:00", "# +expiry-time= 2027-01-15T08:00:01Z"


@pytest.mark.parametrize(
    ("lines", "features", "labels"),
    [
        (["a", "", " b=1 ", "# c"], {"a": "true", "b": "1"}, {"a": "true", "b": "1"}),
        (["\ufeffa=1\r", "b=\r"], {"a": "1", "b": ""}, {"a": "1", "b": ""}),
        (["a=1", "# +no-label=false", "a=2", "b=3"], {"a": "2", "b": "3"}, {"b": "3"}),
        (["# +no-feature", "# +no-label", "a", "# +no-feature", "b"], {}, {"b": "true"}),
        (["#+no-label", "a"], {"a": "true"}, {"a": "true"}),
        (["a", PAST, "b", FUTURE, "c"], {"a": "true", "c": "true"}, {"a": "true", "c": "true"}),
        ([PAST, "# +no-label", "a", FUTURE, "b"], {"b": "true"}, {}),
        (["# +no-label", "a=any text = at # all"], {"a": "any text = at # all"}, {}),
    ],
)
def test_lines(lines, features, labels):
    file = parse("\n".join(lines), NOW)
    assert (file.features, file.labels) == (features, labels)
    assert [line for line, _ in file.warnings] == [number for number, line in enumerate(lines, 1) if line == PAST]


@pytest.mark.parametrize(
    "time", ["2999-01-01", "2999-01-01 00:00:00Z", "2999-01-01T00:00:00", "2999-13-01T00:00:00Z", ""]
)
def test_a_bad_time_leaves_the_expiry_in_force(time):
    file = parse(f"{PAST}\n# +expiry-time={time}\na", NOW)
    assert (file.features, [line for line, _ in file.warnings]) == ({}, [1, 2])


def test_mistakes_name_file_line_and_cause(on):
    found = on({f"{FEATURES_D}/site": "good\nbad=a b\n# +nolabel\n"})
    assert found.labels("good") | found.labels("bad") == {"good": "true"}
    assert found.attributes["local.label"] == {"good": "true", "bad": "a b"}
    first, second = (problem.partition("features.d/")[2] for problem in found.problems)
    assert first.startswith('site:2: the label "bad" is dropped: its value "a b" must consist of')
    assert second == 'site:3: the unknown directive "nolabel" is ignored; did you mean "no-label"?'


def test_lines_that_end_in_carriage_returns_are_not_lost_in_silence():
    file = parse("# Ours.\ra=1\rb=2\r", NOW)
    assert file.features == {}
    assert file.warnings == [(1, "a carriage return alone does not end a line; save the file with LF or CRLF")]


def test_a_file_full_of_mistakes_does_not_flood_the_log(on):
    problems = on({f"{FEATURES_D}/junk": "!\n" * 5000}).problems
    assert len(problems) == 11 and problems[-1].endswith("junk: 4990 more lines are invalid")


def test_which_files_count(tmp_path):
    files = {"1": "a=1\nb=1", "2": "a=2\n# +no-label\nb=2", ".hidden": "c", "folder": DIRECTORY, "dangling": Link("x")}
    files |= {"linked": Link(".hidden"), "fits": "d".ljust(65536), "large": "e".ljust(65537)}
    host = host_of(tmp_path, {f"{FEATURES_D}/{name}": content for name, content in files.items()})
    os.mkfifo(tmp_path / FEATURES_D / "pipe")
    found = Discovered(host)
    assert found.attributes["local.label"] == {"a": "2", "b": "1", "c": "true", "d": "true"}
    assert sorted(each.removeprefix(f"{tmp_path}/{FEATURES_D}/") for each in found.problems) == [
        "folder is ignored, since it is not a regular file",
        "large: the file is larger than 65536 bytes",
        "pipe is ignored, since it is not a regular file",
    ]


@given(st.lists(st.text() | st.sampled_from([PAST, FUTURE, "# +no-feature", "a", "a=1"])))
def test_without_no_label_every_feature_is_a_label(lines):
    file = parse("\n".join(lines), NOW)
    assert file.features.items() <= file.labels.items()

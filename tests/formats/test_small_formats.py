from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.formats.duration import format_duration, parse_duration
from nfd.formats.errors import FormatError, nearest, printable, quote
from nfd.formats.names import label_value_problem, qualified_name_problem
from nfd.formats.quantity import format_decimal, parse_quantity
from nfd.formats.regexp import compile_regexp
from nfd.formats.selector import Requirement, parse_selector

QUANTITIES = {"007": 7, "+5": 5, "1.": 1, ".5": Fraction(1, 2), "1500m": Fraction(3, 2), "5n": Fraction(5, 10**9)}
QUANTITIES |= {
    "4Gi": 2**32,
    "1.5Ki": 1536,
    "1k": 1000,
    "1E": 10**18,
    "1E3": 1000,
    "2e-1": Fraction(1, 5),
    "9Ei": 2**63 - 1,
}


@pytest.mark.parametrize(("text", "value"), QUANTITIES.items())
def test_quantity(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize(
    "text", ["", "1K", "1Z", "1GB", "1gi", "1_0", "inf", "1 ", "1\n", "0x1", "١", "1e999999999", "9" * 5000]
)
def test_not_a_quantity(text):
    with pytest.raises(FormatError):
        parse_quantity(text)


@pytest.mark.parametrize(
    ("number", "text"), [(0, "0"), (1024, "1024"), (1000, "1k"), (2097152000, "2097152k"), (16 * 10**9, "16G")]
)
def test_canonical_decimal(number, text):
    assert format_decimal(number) == text


@given(st.integers(0, 2**63 - 1), st.integers(0, 18))
def test_a_formatted_quantity_reads_back(number, zeros):
    number -= number % 10**zeros
    assert parse_quantity(format_decimal(number)) == number


@pytest.mark.parametrize(
    ("text", "seconds", "canonical"),
    [
        ("0", 0, "0s"),
        ("90s", 90, "1m30s"),
        ("1h", 3600, "1h0m0s"),
        ("1.5h", 5400, "1h30m0s"),
        ("-.5s", -0.5, "-500ms"),
        ("1m1ms", 60.001, "1m0.001s"),
        ("1500ns", 1.5e-6, "1.5µs"),
    ],
)
def test_duration(text, seconds, canonical):
    assert (parse_duration(text), format_duration(seconds)) == (seconds, canonical)


@pytest.mark.parametrize("text", ["", "5", "1d", "s", ".s", "1 s", "1s ", "1h-1m", "3000000h", "1s" * 1000])
def test_not_a_duration(text):
    with pytest.raises(FormatError):
        parse_duration(text)


@given(st.integers(-(10**15), 10**15))
def test_a_formatted_duration_reads_back(nanoseconds):
    assert parse_duration(format_duration(nanoseconds / 1e9)) == nanoseconds / 1e9


def test_names():
    good = ["a", "A_b.c-d", "x" * 63, "example.com/a", "a" * 253 + "/b"]
    bad = ["", "/a", "a/", "a/b/c", "Example.com/a", "a..b/c", "-a", "a b", "a\n", "é", "x" * 64, "a" * 254 + "/b"]
    assert [key for key in good + bad if qualified_name_problem(key)] == bad
    assert [value for value in ("", "1.2", "a/b", "_") if label_value_problem(value)] == ["a/b", "_"]


@pytest.mark.parametrize("pattern", ["(", "(?=a)", r"\1", "a++", r"\C", "a{1001}"])
def test_patterns_that_go_refuses(pattern):
    with pytest.raises(FormatError, match="invalid regular expression"):
        compile_regexp(pattern)


def test_patterns_have_gos_meaning():
    assert compile_regexp(r"\\C|\Q\C\E").search(r"\C")
    assert not compile_regexp("a$").search("a\n")
    assert not compile_regexp("^(a+)+$").search("a" * 5000 + "b")


SELECTORS = {
    "": True,
    "a=1": True,
    "a==2": False,
    "a!=2, b": True,
    "c!=1,!c": True,
    "a in (2, 1)": True,
    "a notin (1)": False,
    "b=": True,
    "c": False,
}


@pytest.mark.parametrize(("text", "selects"), SELECTORS.items())
def test_selector(text, selects):
    assert parse_selector(text).matches({"a": "1", "b": ""}) is selects


@pytest.mark.parametrize("text", ["a b", "=1", "a in 1", "a=b=c", "a=-", ","])
def test_not_a_selector(text):
    with pytest.raises(FormatError):
        parse_selector(text)


def test_node_affinity_compares_numbers():
    assert [Requirement("n", "Gt", ["2"]).matches({"n": value}) for value in ("10", "2", "x")] == [True, False, False]


def test_quoted_text_stays_on_one_line():
    assert printable("é\n\x1b[2J\u202e") == r"é\n\x1b[2J\u202e"
    assert quote('a"\n' + "b" * 200, 5) == r'"a\"\nbb..."'


def test_the_nearest_word():
    assert [nearest(word, ["pageSize", "port"]) for word in ("PAGESISE", "xyz")] == ["pageSize", None]

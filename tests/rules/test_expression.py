import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.api.rules import MatchExpression
from nfd.formats.errors import FormatError
from nfd.rules import expression


def verdicts(text, found, type=""):
    """On an attribute with that value, on a present flag, and on an absent element. E is an error."""
    op, *operands = text.split() or [""]
    test = expression.CompiledExpression(MatchExpression(op, operands, type))
    result = ""
    for attempt in (lambda: test.on_attribute(found), lambda: test.on_flag(True), lambda: test.on_attribute(None)):
        try:
            result += "T" if attempt() else "F"
        except FormatError:
            result += "E"
    return result


@pytest.mark.parametrize(
    ("text", "found", "expected"),
    [
        ("", "x", "TTT"),
        ("Exists", "", "TTF"),
        ("DoesNotExist", "", "FFT"),
        ("In a b", "b", "TFF"),
        ("In a", "A", "FFF"),
        ("NotIn a", "b", "TFF"),
        ("InRegexp ^z b+", "abc", "TFF"),
        ("Gt 9", "010", "TFF"),
        ("Ge -1", "-1", "TFF"),
        ("Lt 1", "1", "FFF"),
        ("Le 1", "+1", "TFF"),
        ("GtLt 1 3", "3", "FFF"),
        ("GeLe 1 3", "3", "TFF"),
        ("IsTrue", "True", "FFF"),
        ("IsFalse", "false", "TFF"),
        ("Bogus", "x", "EEE"),
        ("Exists x", "x", "EEE"),
        ("IsTrue x", "true", "EFF"),
        ("In", "x", "EFF"),
        ("InRegexp x (", "x", "EFF"),
        ("Gt 1 2", "5", "EFF"),
        ("Gt 1", "two", "EFF"),
        ("GeLe 1 1", "1", "EFF"),
    ],
)
def test_operators_and_their_lazy_errors(text, found, expected):
    assert verdicts(text, found) == expected


def test_types():
    assert verdicts("GeLe 5.15 5.15", "v5.15.0-105", "version") == "TFF"
    assert verdicts("Gt 1", "2", "float") == "EFF"
    assert verdicts("In 1", "1", "float") == "TFF"


@pytest.mark.parametrize("text", ["", " 1", "1\n", "1_000", "0x10", "5.0", "١", str(2**63), "9" * 5000])
def test_not_an_integer(text):
    with pytest.raises(FormatError):
        expression.parse_integer(text)


@given(st.integers(-(2**63), 2**63 - 1), st.integers(1, 40))
def test_integers_are_decimal_whatever_their_padding(number, width):
    assert expression.parse_integer(f"{number:0{width}d}") == number


KERNELS = {
    "22.04": (22, 4, 0),
    "5.14.0-427.13.1.el9_4.x86_64": (5, 14, 0),
    "5.15.158.2-1.cm2": (5, 15, 158),
    "6.6.31_rpt-rpi-v8": (6, 6, 31),
    "6.1.75+": (6, 1, 75),
}


@pytest.mark.parametrize(("text", "version"), KERNELS.items())
def test_the_kernels_of_all_distributions_are_versions(text, version):
    assert expression.parse_version(text) == version


@pytest.mark.parametrize("text", ["", "v", "V1", "1rc1", "5.15rc1", "6.1.75rc1", " 1", str(2**64)])
def test_not_a_version(text):
    with pytest.raises(FormatError):
        expression.parse_version(text)

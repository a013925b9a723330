"""The results are those of Go and Sprig. `test_against_helm.py` checks that."""

import pytest

from nfd.rules.template import TemplateError, builtins, compile_template
from nfd.rules.template.functions import FUNCTIONS
from nfd.rules.template.sprig.logic import UNAVAILABLE
from tests.rules.template.calls import FAILURES, RESULTS


def call(expression):
    return compile_template("{{ " + expression + " }}").render({})


@pytest.mark.parametrize(("expression", "result"), RESULTS)
def test_result(expression, result):
    assert call(expression) == result


@pytest.mark.parametrize("expression", FAILURES)
def test_failure_names_the_function(expression):
    with pytest.raises(TemplateError, match=f"line 1: {expression.split()[0]}: "):
        call(expression)


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ('keys (dict "b" 1 "a" 2) (dict "a" 3)', "[a b a]"),
        ('values (dict "b" 1 "a" 2)', "[2 1]"),
        ('hasKey (split "," "a") "_0"', "true"),
        ('trunc (add 1 1) "abc"', "ab"),
        ('nospace "é ß"', "éß"),
        ('initials "école normale"', "én"),
        ('fromJson "{"', "<no value>"),
        ('fromJson "[1]"', "[1]"),
        ('toJson (float64 "nan")', ""),
        ('toJson "<"', r'"\u003c"'),
    ],
)
def test_results_that_helm_cannot_confirm(expression, result):
    assert call(expression) == result


@pytest.mark.parametrize("name", " ".join(UNAVAILABLE.values()).split())
def test_random_date_and_crypto_functions_fail_by_name(name):
    with pytest.raises(TemplateError, match=f"{name}: the .* functions are not available"):
        call(f'{name} "a" 1')


def test_all_of_sprig_is_known_except_functions_that_read_the_host():
    assert len(FUNCTIONS.keys() - builtins.FUNCTIONS.keys()) == 208
    assert not {"env", "expandenv", "getHostByName"} & FUNCTIONS.keys()

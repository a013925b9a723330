"""Template functions for defaults, conditions and types, and stubs of the functions that are not available."""

from collections.abc import Callable
from typing import NoReturn

from nfd.formats.errors import printable
from nfd.rules.template.runtime import Failure
from nfd.rules.template.values import Table, Value, kind_of, type_of


def ternary(if_true: Value, if_false: Value, condition: bool) -> Value:
    return if_true if condition else if_false


def fail(message: str) -> NoReturn:
    raise Failure(printable(message[:500]))


def kind_is(kind: str, value: Value) -> bool:
    return kind_of(value) == kind


def type_is(name: str, value: Value) -> bool:
    return type_of(value) == name


def type_is_like(name: str, value: Value) -> bool:
    return type_of(value) in (name, "*" + name)


# These are known by name, so that a template that contains them fails only when it calls them.
UNAVAILABLE = {
    "random": "randAlpha randAlphaNum randAscii randNumeric randInt randBytes shuffle uuidv4",
    "date": "now ago date dateInZone date_in_zone dateModify date_modify mustDateModify must_date_modify htmlDate "
    "htmlDateInZone toDate mustToDate unixEpoch duration durationRound",
    "crypto": "bcrypt htpasswd encryptAES decryptAES derivePassword genPrivateKey genCA genCAWithKey buildCustomCert "
    "genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey",
}


def _unavailable(group: str) -> Callable[..., NoReturn]:
    def stub(*arguments: Value) -> NoReturn:
        raise Failure(f"the {group} functions are not available in rules")

    return stub


FUNCTIONS: Table = {
    "default": lambda default, *given: given[0] if given and given[0] else default,
    "empty": lambda value: not value,
    "coalesce": lambda *values: next(filter(None, values), None),
    "all": lambda *values: all(values),
    "any": lambda *values: any(values),
    "ternary": ternary,
    "fail": fail,
    "kindOf": kind_of,
    "kindIs": kind_is,
    "typeOf": type_of,
    "typeIs": type_is,
    "typeIsLike": type_is_like,
    **{name: _unavailable(group) for group, names in UNAVAILABLE.items() for name in names.split()},
}

"""The random, date and crypto functions. They are known by name, so that they are harmless until they are called."""

from collections.abc import Callable
from typing import NoReturn

from nfd.rules.template.errors import Failure
from nfd.rules.template.sprig.table import Table
from nfd.rules.template.values import Value

_NAMES = {
    "random": "randAlpha randAlphaNum randAscii randNumeric randInt randBytes shuffle uuidv4",
    "date": "now ago date dateInZone date_in_zone dateModify date_modify mustDateModify must_date_modify htmlDate "
    "htmlDateInZone toDate mustToDate unixEpoch duration durationRound",
    "crypto": "bcrypt htpasswd encryptAES decryptAES derivePassword genPrivateKey genCA genCAWithKey buildCustomCert "
    "genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey",
}


def _refusal(group: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Value) -> NoReturn:
        raise Failure(f"the {group} functions are not available in rules")

    return refuse


FUNCTIONS: Table = {name: _refusal(group) for group, names in _NAMES.items() for name in names.split()}

"""Users' regular expressions: RE2, which has Go's syntax and runs in linear time."""

import re
from typing import Any

import re2

from nfd.formats.errors import FormatError, printable, quote

Regexp = Any  # re2 ships no types; its patterns have the methods of re.Pattern.

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\\.", re.DOTALL)


def compile_regexp(pattern: str) -> Regexp:
    try:
        if r"\C" in _ESCAPE.findall(pattern):
            raise re2.error(rb"invalid escape sequence: \C")  # The one construct that RE2 has and Go lacks.
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        cause = printable(error.args[0].decode(errors="replace")[:200])
    except UnicodeError:
        cause = "it is not UTF-8"
    raise FormatError(f"invalid regular expression {quote(pattern)}: {cause}")

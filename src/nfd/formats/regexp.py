"""Compiles users' regular expressions with RE2, which has Go's syntax and runs in linear time."""

import re
from typing import Any

from nfd.formats.errors import FormatError, printable, quote

Regexp = Any  # re2 ships no types; its patterns have the methods of re.Pattern.

_ESCAPE = re.compile(r"\\Q.*?(?:\\E|$)|\\.", re.DOTALL)
_REPEAT = re.compile(r"\{([0-9]{1,4})(?:,([0-9]{0,4}))?\}")
_LARGEST_PROGRAM = 1_000_000  # RE2 gives up on a larger one.


def compile_regexp(pattern: str) -> Regexp:
    import re2  # Imported late: it takes 2.6 MB, and most workers compile no pattern.

    options = re2.Options()
    options.log_errors = False
    try:
        if r"\C" in _ESCAPE.findall(pattern):
            raise re2.error(rb"invalid escape sequence: \C")  # The one construct that RE2 has and Go lacks.
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = printable(error.args[0].decode(errors="replace")[:200])
    except UnicodeError:
        cause = "it is not UTF-8"
    raise FormatError(f"invalid regular expression {quote(pattern)}: {cause}")


def compilation_steps(pattern: str) -> int:
    """Returns an upper bound of the work of compiling, from the text alone, because RE2 cannot be interrupted."""
    copies = 1
    for found in _REPEAT.finditer(pattern):
        copies = min(1000, copies * max(1, int(found[2] or found[1])))
    classes = pattern.count("\\p") + pattern.count("\\P")
    parsing = 100 + 20 * len(pattern) + 200 * classes
    return parsing + min(_LARGEST_PROGRAM, copies * (len(pattern) + 3000 * classes))

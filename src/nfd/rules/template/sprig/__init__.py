"""The functions of Sprig 3.3, a module a topic.

The caller checks the arguments against the annotations, and pays for reading string arguments once and for a string
result. A function pays for all other work itself.
"""

from nfd.rules.template.sprig import (
    case,
    dicts,
    encoding,
    json,
    lists,
    logic,
    numbers,
    paths,
    regexps,
    semver,
    strings,
    unavailable,
    urls,
)

_TOPICS = (case, dicts, encoding, json, lists, logic, numbers, paths, regexps, semver, strings, unavailable, urls)

FUNCTIONS = {name: function for topic in _TOPICS for name, function in topic.FUNCTIONS.items()}

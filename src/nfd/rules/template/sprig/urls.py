"""URLs taken apart and put together by the rules of Go's net/url, which differ from urllib's."""

import re
from urllib import parse

from nfd.formats.errors import quote
from nfd.rules.template.budget import spend
from nfd.rules.template.errors import Failure
from nfd.rules.template.sprig.table import Table
from nfd.rules.template.values import Dict, Map, decode, encode, noun

_PARTS = ("scheme", "opaque", "userinfo", "host", "path", "query", "fragment")
_URL = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):)?([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.DOTALL)
_HOST = re.compile(
    r"(?:\[([0-9A-Fa-f:.]+(?:%25[^\]]*)?)\]|((?:[-\w.~!$&'()*+,;=<>\"]|%[89A-Fa-f].|%25|[^\0-\x7f])*+))(?::[0-9]*)?"
)
_USER = re.compile(r"[-\w.:~!$&'()*+,;=%@]*", re.ASCII)
_BAD_ESCAPE = re.compile("%(?![0-9A-Fa-f]{2})")


def _unescape(text: str) -> str:
    if _BAD_ESCAPE.search(text):
        raise Failure(f"invalid % escape in {quote(text)}")
    return decode(parse.unquote_to_bytes(encode(text)))


def _escape(text: str, safe: str) -> str:
    return parse.quote(encode(text), safe)


def _user(text: str) -> str:
    if not _USER.fullmatch(text):
        raise Failure("invalid user or password")
    return ":".join(_escape(_unescape(part), "$&+,;=") for part in text.split(":", 1))


def url_parse(url: str) -> Map:
    spend(40 + len(url))
    found = _URL.fullmatch(url)
    if not found or re.search("[\0-\x1f\x7f]", url.partition("#")[0]):
        raise Failure(f"{quote(url)} has a control character")
    scheme, rest, query, fragment = found.groups("")
    parts = Dict.fromkeys((*_PARTS, "hostname"), "")
    parts.update(scheme=scheme.lower(), query=query, fragment=_unescape(fragment))
    if scheme and not rest.startswith("/"):
        parts["opaque"] = rest
        return parts
    if ":" in rest.partition("/")[0]:
        raise Failure(f"{quote(url)} has a colon, but no scheme before it")
    if rest.startswith("//") and (scheme or not rest.startswith("///")):
        authority, slash, path = rest[2:].partition("/")
        user, _, host = authority.rpartition("@")
        if not (name := _HOST.fullmatch(host)):
            raise Failure(f"invalid host or port {quote(host)}")
        parts.update(userinfo=_user(user), host=_unescape(host), hostname=_unescape(name[1] or name[2]))
        rest = slash + path
    parts["path"] = _unescape(rest)
    return parts


def url_join(parts: Map) -> str:
    values = [parts.get(name, "") for name in _PARTS]
    for name, value in zip(_PARTS, values, strict=True):
        if not isinstance(value, str):
            raise Failure(f"{name} must be a string, not {noun(value)}")
        spend(6 + len(value))
    scheme, opaque, user, host, path, query, fragment = values
    authority = (user and _user(user) + "@") + _escape(host, "!$&'()*+,;=:[]<>\"")
    path = path if path == "*" else _escape(path, "$&+,/:;=@")
    if opaque:
        middle = opaque
    elif authority or (scheme and path):
        middle = "//" + authority + "/" * bool(host and path and path[0] != "/") + path
    else:
        middle = "./" * (":" in path.partition("/")[0]) + path
    ending = (query and "?" + query) + (fragment and "#" + _escape(fragment, "$&+,/:;=?@!()*"))
    return f"{scheme and scheme + ':'}{middle}{ending}"


FUNCTIONS: Table = {"urlParse": url_parse, "urlJoin": url_join}

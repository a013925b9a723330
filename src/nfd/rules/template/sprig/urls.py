"""Template functions for paths and URLs. They follow Go's net/url, which differs from urllib."""

import posixpath
import re
from urllib import parse

from nfd.formats.errors import quote
from nfd.rules.template.runtime import Failure, spend
from nfd.rules.template.sprig import with_prefix
from nfd.rules.template.values import Dict, Map, Table, decode, encode, noun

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
    authority = (_user(user) + "@" if user else "") + _escape(host, "!$&'()*+,;=:[]<>\"")
    path = path if path == "*" else _escape(path, "$&+,/:;=@")
    if opaque:
        middle = opaque
    elif authority or (scheme and path):
        middle = "//" + authority + ("/" if host and path and path[0] != "/" else "") + path
    else:
        middle = "./" + path if ":" in path.partition("/")[0] else path
    url = f"{scheme}:{middle}" if scheme else middle
    if query:
        url += "?" + query
    return url + "#" + _escape(fragment, "$&+,/:;=?@!()*") if fragment else url


def base(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2] or ("/" if path else ".")


def directory(path: str) -> str:
    return clean(path[: path.rfind("/") + 1])


def extension(path: str) -> str:
    name = path.rpartition("/")[2]
    return name[name.rfind(".") :] if "." in name else ""


def clean(path: str) -> str:
    spend(2)
    return posixpath.normpath(path).replace("//", "/")  # POSIX keeps two leading slashes.


def is_absolute(path: str) -> bool:
    return path.startswith("/")


FUNCTIONS: Table = {
    "urlParse": url_parse,
    "urlJoin": url_join,
    **with_prefix("os", {"base": base, "dir": directory, "ext": extension, "clean": clean, "isAbs": is_absolute}),
}

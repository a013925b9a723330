"""Slash-separated paths, as text only."""

import posixpath

from nfd.rules.template.budget import spend
from nfd.rules.template.sprig.table import Table, with_prefix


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


FUNCTIONS: Table = with_prefix(
    "os", {"base": base, "dir": directory, "ext": extension, "clean": clean, "isAbs": is_absolute}
)

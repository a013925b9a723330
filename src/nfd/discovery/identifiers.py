"""Takes serial numbers, asset tags and comments out of the files that go into a snapshot."""

import re

from nfd.discovery.sources import custom, local
from nfd.discovery.text import decode, trim
from nfd.formats import yaml
from nfd.formats.errors import InputError

_IDENTIFYING_FILE = re.compile(r"sys/.*[/_](serial|asset_tag|uuid|guid)")
_IDENTIFYING_FIELD = re.compile(rb"(?im)(^serial[ \t]*:[ \t]*|\bidentification[ \t]*[:=][ \t]*)([^,\s]+)")
_YAML_COMMENT = re.compile(rb"(?m)(?:^|(?<=[ \t])|(?<=^\xef\xbb\xbf))#[^\r\n]*")
# Rules tell clouds apart by these tags, which are the same on all their machines.
_PUBLIC_VALUES = (b"", b"Amazon EC2", b"OracleCloud.com", b"7783-7084-3265-9085-8269-3286-77")


class Anonymizer:
    """Rewrites the files of one host. Different identifiers get different stand-ins, so devices stay distinct."""

    def __init__(self) -> None:
        self._stand_ins: dict[bytes, bytes] = {}

    def rewrite(self, path: str, content: bytes) -> bytes:
        if _IDENTIFYING_FILE.fullmatch(path):
            return self._stand_in(content.strip()) + b"\n"
        if path == "proc/cpuinfo":
            return _IDENTIFYING_FIELD.sub(lambda field: field[1] + self._stand_in(field[2]), content)
        if path == "proc/sysinfo":  # On s390x it has the machine's serial number, and the names of its guests.
            return b"".join(line for line in content.splitlines(keepends=True) if b"Control Program:" in line)
        if f"/{path}".startswith(f"{local.DIRECTORY}/") or path == "etc/os-release":
            return b"\n".join(map(_without_comment, content.split(b"\n")))
        if f"/{path}".startswith(f"{custom.DIRECTORY}/"):
            return _yaml_without_comments(content)
        return content

    def _stand_in(self, value: bytes) -> bytes:
        if value in _PUBLIC_VALUES:
            return value
        return self._stand_ins.setdefault(value, b"redacted-%d" % (len(self._stand_ins) + 1))


def _without_comment(line: bytes) -> bytes:
    """Empties a comment, so that the lines keep their numbers. A directive stays."""
    text = trim(decode(line).removeprefix("\ufeff"))
    return b"#" if text.startswith("#") and not text.startswith("# +") else line


def _yaml_without_comments(content: bytes) -> bytes:
    """Keeps the file as it is written, unless a "#" within one of its strings makes it necessary to write it anew."""
    stripped = _YAML_COMMENT.sub(b"#", content)
    documents = _documents(content)
    if documents is None or documents == _documents(stripped):
        return stripped
    return yaml.dump_documents(documents).encode()


def _documents(content: bytes) -> list[object] | None:
    try:
        return [yaml.plain(tree) for tree in yaml.parse(content, "")]
    except InputError:
        return None

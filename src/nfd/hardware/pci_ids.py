"""Looks names up in the system's pci.ids. The file is searched for each new id, so that it does not stay in memory."""

import functools
import gzip
import os
import re
import zlib
from pathlib import Path

_PATHS = "/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids", "/opt/homebrew/share/pci.ids"
_ID = re.compile("[0-9a-f]{4}")


def look_up(vendor: str, device: str) -> tuple[str, str]:
    """Returns the names of the vendor and of the device. A name that is not known is empty."""
    if not (_ID.fullmatch(vendor) and _ID.fullmatch(device)):
        return "", ""
    return _search(os.environ.get("NFD_PCI_IDS"), vendor, device)


@functools.lru_cache(maxsize=1024)
def _search(path: str | None, vendor: str, device: str) -> tuple[str, str]:
    content = b"\n" + _read(path)
    start = content.find(f"\n{vendor}  ".encode())
    if start < 0:
        return "", ""
    # A vendor's line is followed by its devices, each after a tab, and by comments.
    following = re.compile(rb"\n[0-9a-fC]").search(content, start + 1)
    section = content[start : following.start() if following else None].decode(errors="replace")
    product = re.search(rf"^\t{device}  (.*)", section, re.MULTILINE)
    return section.split("\n")[1].removeprefix(vendor).strip(), product[1].strip() if product else ""


def _read(path: str | None) -> bytes:
    for candidate in [path] if path else [usual + suffix for usual in _PATHS for suffix in ("", ".gz")]:
        try:
            content = Path(candidate).read_bytes()
            return gzip.decompress(content) if candidate.endswith(".gz") else content
        except (OSError, EOFError, zlib.error):
            continue
    return b""

"""A snapshot is a recorded host in a .tar.gz, which has `snapshot.json` and under `root/` each file that was read.

Snapshots come with bug reports and are not trusted. Each is read in memory, within limits, and never unpacked.
"""

import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import msgspec

from nfd.formats.errors import FormatError, InputError, printable, quote
from nfd.host.machine import Host
from nfd.host.processor import CpuidDump
from nfd.host.recording import RecordedFiles, Recording, RecordingFiles, RecordingProcessor

FORMAT = 1
"""This rises only when an older release would misread a snapshot. Further keys and files need no new number."""

MAX_UNPACKED_BYTES = 128 * 2**20
MAX_MANIFEST_BYTES = 24 * 2**20
MAX_MEMBERS = 100_000

_MANIFEST = "snapshot.json"
_ROOT = "root/"
_OTHER_ARCHIVE_HINT = 'if this archive is not from "nfd snapshot", unpack it and pass the directory'


class _Format(msgspec.Struct):
    format: int


class _Manifest(_Format, rename="camel"):
    taken_at: float
    node_name: str
    processor: CpuidDump
    files: Recording


def take_snapshot(
    host: Host, discover: Callable[[Host], object], redact: Callable[[str, bytes], bytes] = lambda _, content: content
) -> bytes:
    """Returns an archive of what `discover` reads from the host. `redact` gets the path and content of each file."""
    files, processor, now = RecordingFiles(host.files), RecordingProcessor(host.processor), host.clock()
    discover(Host(files, processor, host.node_name, lambda: now))
    files.recording.unreadable = {path: code for path, code in files.contents.items() if isinstance(code, int)}
    manifest = _Manifest(FORMAT, now, host.node_name, processor.dump, files.recording)
    # Unlike msgspec, json keeps the names that are not UTF-8.
    members = {_MANIFEST: json.dumps(msgspec.to_builtins(manifest), indent=1).encode()}
    members |= {
        _ROOT + path: redact(path, content) for path, content in files.contents.items() if isinstance(content, bytes)
    }
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", format=tarfile.GNU_FORMAT) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(content), int(now)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def read_snapshot(path: str | Path) -> Host:
    try:
        members = _members(path)
        manifest = _manifest(members)
    except FormatError as error:
        raise InputError(str(path), str(error)) from None
    except (OSError, EOFError, ValueError, RecursionError, zlib.error, tarfile.TarError, msgspec.DecodeError) as error:
        raise InputError(str(path), f"not a readable snapshot: {printable(str(error)[:200])}") from None
    contents = {name.removeprefix(_ROOT): content for name, content in members.items() if name.startswith(_ROOT)}
    files = RecordedFiles(contents, manifest.files)
    return Host(files, manifest.processor, manifest.node_name, lambda: manifest.taken_at)


def _members(path: str | Path) -> dict[str, bytes]:
    with gzip.open(path) as file:
        unpacked = file.read(MAX_UNPACKED_BYTES + 1)
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise FormatError(f"the snapshot unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
    members = {}
    with tarfile.open(fileobj=io.BytesIO(unpacked), mode="r:") as tar:
        for count, member in enumerate(tar, 1):
            if count > MAX_MEMBERS:
                raise FormatError(f"the snapshot has more than {MAX_MEMBERS:,} members")
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise FormatError(f"the member {quote(member.name)} points outside the snapshot")
            if member.isfile() and not member.issparse():
                members[str(name)] = unpacked[member.offset_data : member.offset_data + member.size]
            elif not member.isdir():
                raise FormatError(f"the member {quote(member.name)} is not a plain file; {_OTHER_ARCHIVE_HINT}")
    return members


def _manifest(members: dict[str, bytes]) -> _Manifest:
    if _MANIFEST not in members:
        raise FormatError(f"there is no {_MANIFEST} in it; {_OTHER_ARCHIVE_HINT}")
    if len(members[_MANIFEST]) > MAX_MANIFEST_BYTES:
        raise FormatError(f"its {_MANIFEST} is larger than {MAX_MANIFEST_BYTES >> 20} MiB")
    document = json.loads(members[_MANIFEST])
    if (found := msgspec.convert(document, _Format).format) > FORMAT:
        raise FormatError(f"the snapshot has format {found}, and this release reads up to {FORMAT}; use a newer one")
    return msgspec.convert(document, _Manifest)

"""Raw processor data: CPUID and XCR0 on x86, the auxiliary vector's HWCAP words elsewhere."""

import ctypes
import functools
import mmap
import os
import sys
from pathlib import Path
from typing import Annotated, NamedTuple, Protocol

import msgspec

from nfd.formats.errors import InputError, UserError, printable
from nfd.formats.yaml import read_file
from nfd.host.files import os_error


class Registers(NamedTuple):
    eax: int = 0
    ebx: int = 0
    ecx: int = 0
    edx: int = 0


class Processor(Protocol):
    @property
    def architecture(self) -> str:
        """The name is the one that Kubernetes uses: amd64, arm64, arm, ppc64le, s390x."""

    def cpuid(self, leaf: int, subleaf: int = 0) -> Registers:
        """Raises OSError where the process may not execute generated code."""

    def read_xcr0(self) -> int:
        """Returns XCR0, which says which registers the kernel saves, or 0 without XGETBV."""

    def read_hwcaps(self) -> tuple[int, int]:
        """Returns AT_HWCAP and AT_HWCAP2."""


_Word = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{1,16}$")]
_Leaf = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{8}:[0-9a-f]{2}$")]
_Registers = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{8}( [0-9a-f]{8}){3}$")]


class CpuidDump(msgspec.Struct, omit_defaults=True):
    """A recorded processor, with values in hex. A leaf that is not listed reads as zeros."""

    leaves: dict[_Leaf, _Registers]
    xcr0: _Word = "0"
    architecture: str = "amd64"
    hwcap: _Word = "0"
    hwcap2: _Word = "0"
    errno: Annotated[int, msgspec.Meta(ge=0, lt=4096)] = 0
    """If not 0, running CPUID failed with this error."""

    def cpuid(self, leaf: int, subleaf: int = 0) -> Registers:
        if self.errno:
            raise os_error(self.errno, "CPUID")
        return Registers(*(int(word, 16) for word in self.leaves.get(leaf_key(leaf, subleaf), "").split()))

    def read_xcr0(self) -> int:
        return int(self.xcr0, 16)

    def read_hwcaps(self) -> tuple[int, int]:
        return int(self.hwcap, 16), int(self.hwcap2, 16)


def leaf_key(leaf: int, subleaf: int) -> str:
    return f"{leaf:08x}:{subleaf:02x}"


def read_dump(path: str | Path) -> CpuidDump:
    try:
        return msgspec.json.decode(read_file(path).decode("utf-8-sig", "replace"), type=CpuidDump)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(str(path), f"not a CPUID dump: {printable(str(error))}") from None


_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv6l": "arm", "armv7l": "arm", "armv8l": "arm"}
_AT_HWCAP, _AT_HWCAP2 = 16, 26
_OSXSAVE = 1 << 27
_SYS_MEMFD_CREATE, _MFD_CLOEXEC = 319, 1  # On x86-64, the only architecture where this code runs.

# void (u32 leaf, u32 subleaf, u32 out[4]): push rbx; r8 = out; eax, ecx = leaf, subleaf; cpuid; store; pop rbx
_CPUID = bytes.fromhex("53 4989d0 89f8 89f1 0fa2 418900 41895804 41894808 4189500c 5b c3")
# u32 (void): ecx = 0; xgetbv
_XGETBV = bytes.fromhex("31c9 0f01d0 c3")


class LiveProcessor:
    """This machine's processor. Leaves are cached: the cores of a hybrid one differ, and labels must not flap."""

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise UserError("discovery needs Linux; on this system, give --host-root a file made by `nfd snapshot`")
        machine = os.uname().machine
        self.architecture = _ARCHITECTURES.get(machine, machine)
        self._cache: dict[tuple[int, int], Registers] = {}

    def cpuid(self, leaf: int, subleaf: int = 0) -> Registers:
        if (leaf, subleaf) not in self._cache:
            out = (ctypes.c_uint32 * 4)()
            function = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_void_p)
            function(_load_code(_CPUID))(leaf, subleaf, out)
            self._cache[leaf, subleaf] = Registers(*out)
        return self._cache[leaf, subleaf]

    def read_xcr0(self) -> int:
        return int(ctypes.CFUNCTYPE(ctypes.c_uint32)(_load_code(_XGETBV))()) if self.cpuid(1).ecx & _OSXSAVE else 0

    def read_hwcaps(self) -> tuple[int, int]:
        getauxval = ctypes.CFUNCTYPE(ctypes.c_ulong, ctypes.c_ulong)(("getauxval", ctypes.CDLL(None)))
        return getauxval(_AT_HWCAP), getauxval(_AT_HWCAP2)


@functools.cache
def _load_code(code: bytes) -> int:
    """The address of that code. A memory file is never writable and executable at once, as sandboxes demand."""
    try:
        with os.fdopen(_memory_file(), "wb", buffering=0) as page:
            page.write(code)
            return _mmap(len(code), mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE, page.fileno())
    except OSError:  # vm.memfd_noexec or SELinux may forbid that, and still allow this.
        protection = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
        address = _mmap(len(code), protection, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1)
        ctypes.memmove(address, code, len(code))
        return address


def _memory_file() -> int:
    """Calls memfd_create(2). Pythons built against an old glibc, such as conda-forge's, lack os.memfd_create."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_SYS_MEMFD_CREATE, b"cpuid", _MFD_CLOEXEC)
    if descriptor == -1:
        raise os_error(ctypes.get_errno(), "CPUID")
    return descriptor


def _mmap(size: int, protection: int, flags: int, descriptor: int) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.mmap.restype = ctypes.c_ssize_t
    address: int = libc.mmap(None, ctypes.c_size_t(size), protection, flags, descriptor, ctypes.c_long(0))
    if address == -1:
        raise os_error(ctypes.get_errno(), "CPUID")
    return address

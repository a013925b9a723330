"""Keeps a daemon's memory small and steady."""

import contextlib
import ctypes
import os
from collections.abc import Iterator

_M_MMAP_THRESHOLD = -3
_LARGE_BLOCK_BYTES = 128 * 1024


def fix_mmap_threshold() -> None:
    """Makes glibc keep large blocks out of the heap, where they would fragment it without end.

    asyncio allocates 256 KiB for each read from a TLS connection, and then shrinks that block to what it has read.
    Left alone, glibc soon serves those from the heap. Small allocations that live long then split each such block, so
    that the next read cannot reuse it.
    """
    with contextlib.suppress(AttributeError):  # Other C libraries have no mallopt, and do not need it.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)


@contextlib.contextmanager
def without_system_certificates() -> Iterator[None]:
    """Hides the system's CAs from aiohttp's import, which would load them into TLS contexts that pynfd never uses."""
    original = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        if original is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = original

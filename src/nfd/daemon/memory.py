"""Keeps a daemon's memory small and steady."""

import asyncio
import ctypes

_TRIM_SECONDS = 2


async def trim_heap_forever() -> None:
    """Returns the free blocks inside glibc's heap to the system, which glibc itself does only at the heap's end.

    asyncio allocates 256 KiB for each read from a TLS connection, and then shrinks that block to what it has read. If
    the small remainder is reused by something that lives long, the free rest is too small for the next read. Under
    churn such gaps add up to tens of megabytes. Serving the reads with mmap avoids that, but costs a tenth more CPU.
    """
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Other C libraries have none.
    while trim:
        await asyncio.sleep(_TRIM_SECONDS)
        trim(0)

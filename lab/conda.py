"""Installs packages from conda-forge into a directory, with py-rattler.

py-rattler's threads can crash the interpreter while it shuts down. So it runs in a child process that skips the
shutdown, and success is read from a marker file, not from the exit status.
"""

import asyncio
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_MARKER = "complete"


def install(prefix: Path, packages: Sequence[str]) -> Path:
    """Returns the prefix's `bin` directory, and first installs the packages unless that has been done."""
    if not (prefix / _MARKER).exists():
        print(f"Fetching {', '.join(packages)} from conda-forge into {prefix}, once", file=sys.stderr)
        child = subprocess.run([sys.executable, "-P", __file__, prefix, *packages], stdout=sys.stderr, check=False)
        if not (prefix / _MARKER).exists():
            raise SystemExit(f"The installation from conda-forge failed with status {child.returncode}.")
    return prefix / "bin"


async def _install_and_exit(prefix: Path, packages: Sequence[str]) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    print("  " + ", ".join(f"{each.name.normalized} {each.version}" for each in records), flush=True)
    await rattler.install(records, prefix, show_progress=True)
    (prefix / _MARKER).touch()
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_install_and_exit(Path(sys.argv[1]), sys.argv[2:]))

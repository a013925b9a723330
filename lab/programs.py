"""etcd, kube-apiserver, kubectl, helm and kustomize, fetched from conda-forge into `.tools`.

KUBE_BIN names a folder that has them already. Run as `python -m lab.programs`, it prints the folder.
"""

import asyncio
import os
import sys
from pathlib import Path

PREFIX = Path(__file__).resolve().parents[1] / ".tools"
PACKAGES = ["kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "kubernetes-helm", "kustomize"]


def folder() -> Path:
    if given := os.environ.get("KUBE_BIN"):
        return Path(given)
    complete = PREFIX / "complete"
    if not complete.exists():
        asyncio.run(_fetch())
        complete.touch()
    return PREFIX / "bin"


def program(name: str) -> str:
    return str(folder() / name)


async def _fetch() -> None:
    import rattler

    print(f"Fetching etcd, Kubernetes 1.34 and helm from conda-forge into {PREFIX} (730 MB, once)", file=sys.stderr)
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect())
    print("  " + ", ".join(f"{each.name.normalized} {each.version}" for each in records), file=sys.stderr)
    await rattler.install(records, PREFIX, show_progress=True)


if __name__ == "__main__":
    print(folder())

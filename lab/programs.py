"""Provides etcd, kube-apiserver, kubectl, helm and kustomize, fetched from conda-forge into `.tools` (730 MB).

KUBE_BIN names a directory that has them already. `python -m lab.programs` prints the directory, and
`python -m lab.programs python` prints the path of a Python of the same version as the image's.
"""

import os
import re
import sys
from pathlib import Path

from lab import conda

_ROOT = Path(__file__).resolve().parents[1]

PREFIX = _ROOT / ".tools"
PACKAGES = ["kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "kubernetes-helm 4.*", "kustomize"]


def directory() -> Path:
    given = os.environ.get("KUBE_BIN")
    return Path(given) if given else conda.install(PREFIX, PACKAGES)


def program(name: str) -> str:
    return str(directory() / name)


def of_version(version: str) -> Path:
    """Returns a directory with that release of Kubernetes, such as 1.24, and with Helm 3 and bubblewrap."""
    kubernetes = [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*"]
    return conda.install(PREFIX / f"kubernetes-{version}", [*kubernetes, "etcd", "kubernetes-helm 3.*", "bubblewrap"])


def image_python() -> Path:
    """Returns a Python of the version that the Dockerfile's default base has."""
    [version] = re.findall(r"^ARG BASE=python:([\d.]+)", (_ROOT / "Dockerfile").read_text(), re.MULTILINE)
    return conda.install(PREFIX / f"python-{version}", [f"python {version}.*"]) / "python3"


if __name__ == "__main__":
    print(image_python() if sys.argv[1:] == ["python"] else directory())

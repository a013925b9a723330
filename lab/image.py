"""Builds the Dockerfile without Docker or a registry: a tree of Debian's packages stands in for the Python base.

`python -m lab.image` prints the path of the archive. It needs root, mmdebstrap and buildah.
"""

from pathlib import Path

from lab.node_disk import CACHE, SLIM, call
from nfd import VERSION

IMAGE = f"localhost/pynfd:{VERSION}"

_ROOT = Path(__file__).resolve().parents[1]
_SUITE = "trixie"  # Python 3.13, as in the default base
_BASE = f"localhost/python:{_SUITE}"
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def build() -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    if _BASE not in _buildah("images", "--format={{.Name}}:{{.Tag}}").split():
        _build_base()
    # With the machine's certificates, pip works wherever it works outside the build.
    options = ["--isolation=chroot", "--pull-never", "--layers", f"--volume={_CERTIFICATES}:{_CERTIFICATES}:ro"]
    _buildah("build", *options, f"--build-arg=BASE={_BASE}", f"--tag={IMAGE}", _ROOT)
    archive = CACHE.resolve() / "pynfd.tar"
    archive.unlink(missing_ok=True)
    _buildah("push", IMAGE, f"docker-archive:{archive}:{IMAGE}")
    return archive


def _build_base() -> None:
    tree = CACHE / f"python-{_SUITE}.tar"
    if not tree.exists():
        partial = tree.with_stem("partial")
        call("mmdebstrap", "--variant=apt", "--include=python3,python3-venv,ca-certificates", *SLIM, _SUITE, partial)
        partial.rename(tree)
    container = _buildah("from", "scratch").strip()
    _buildah("add", container, tree, "/")
    _buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", container)
    _buildah("commit", "--rm", container, _BASE)


def _buildah(*arguments: str | Path) -> str:
    """In a mount namespace of its own, so that no mount outlives the command."""
    storage = [f"--root={CACHE.resolve()}/images", f"--runroot={CACHE.resolve()}/run", "--storage-driver=overlay"]
    return call("unshare", "--mount", "buildah", *storage, *arguments)


if __name__ == "__main__":
    print(build())

"""The disk and kernel of the lab's node, built once from Debian's packages."""

import fcntl
import hashlib
import io
import json
import lzma
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

from lab.programs import PREFIX, program

CACHE = Path(os.environ.get("NODE_CACHE") or PREFIX / "node")
BUSYBOX_IMAGE = "localhost/busybox:lab"

SUITE = "bookworm"
PACKAGES = "busybox-static,containerd,containernetworking-plugins,kmod,libstdc++6,mount,python3,runc"
BOOT_MODULES = ("virtio_pci", "virtio_blk", "crc32c_generic", "ext4")
SLIM = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")]


def call(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))}: {done.stderr.strip()[-2000:]}")
    return done.stdout


def prepare() -> Path:
    """Build the guest unless it is in the cache (needs root), and return its folder."""
    kubelet = Path(program("kubelet"))
    recipe = repr((SUITE, PACKAGES, BOOT_MODULES, call(kubelet, "--version")))
    guest = CACHE.resolve() / f"guest-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    if guest.exists():
        return guest
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not guest.exists():
            with tempfile.TemporaryDirectory(dir=guest.parent) as work:
                _build_guest(Path(work), kubelet).rename(guest)
    return guest


def _build_guest(work: Path, kubelet: Path) -> Path:
    root, guest = work / "root", work / "guest"
    (guest / "modules").mkdir(parents=True)
    call(
        "mmdebstrap",
        "--variant=essential",
        f"--include={PACKAGES}",
        "--dpkgopt=force-unsafe-io",
        *SLIM,
        SUITE,
        root,
    )
    release = _unpack_kernel(work, root)
    (guest / "vmlinux").write_bytes(_uncompressed_kernel(root / f"boot/vmlinuz-{release}"))
    plan = call("chroot", root, "modprobe", "--show-depends", "--all", f"--set-version={release}", *BOOT_MODULES)
    for order, module in enumerate(dict.fromkeys(re.findall(r"^insmod /(\S+)", plan, re.MULTILINE))):
        shutil.copy(root / module, guest / "modules" / f"{order:02}-{Path(module).name}")
    shutil.copy(root / "bin/busybox", guest)
    shutil.copy(kubelet, root / "usr/local/bin")
    _write_busybox_image(guest / "busybox", root / "busybox-image.tar")
    call("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", root, guest / "root.img", "8G")
    return guest


def _unpack_kernel(work: Path, root: Path) -> str:
    release: str = re.findall(r"Depends: linux-image-(\S+)", call("apt-cache", "depends", "linux-image-amd64"))[0]
    call("apt-get", "download", f"linux-image-{release}", cwd=work)
    call("dpkg-deb", "--extract", next(work.glob("*.deb")), work / "kernel")
    (work / "kernel/lib/modules").rename(root / "usr/lib/modules")
    shutil.copytree(work / "kernel/boot", root / "boot", dirs_exist_ok=True)
    call("chroot", root, "depmod", release)
    return release


def _uncompressed_kernel(vmlinuz: Path) -> bytes:
    """QEMU boots the inner ELF directly, which spares the guest an emulated xz run."""
    data = vmlinuz.read_bytes()
    setup_sectors, payload_offset = data[0x1F1], int.from_bytes(data[0x248:0x24C], "little")
    return lzma.LZMADecompressor().decompress(data[(setup_sectors + 1) * 512 + payload_offset :])


def _tar(files: Mapping[str, bytes], links: Mapping[str, str] | None = None) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()


def _write_busybox_image(busybox: Path, target: Path) -> None:
    """A docker-archive that serves as the pause image and for test pods."""
    applets = {f"bin/{name}": "busybox" for name in call(busybox, "--list").split() if name != "busybox"}
    layer = _tar({"bin/busybox": busybox.read_bytes()}, applets)
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX_IMAGE], "Layers": ["layer.tar"]}]
    target.write_bytes(
        _tar({"layer.tar": layer, "config.json": json_bytes(config), "manifest.json": json_bytes(manifest)})
    )


def json_bytes(value: object) -> bytes:
    return json.dumps(value, indent=2).encode()

import errno
import os
import platform
from pathlib import Path

import pytest

from nfd.discovery.processor.x86 import X86
from nfd.formats.errors import InputError
from nfd.host.files import LocalFiles, explicit_path
from nfd.host.locate import open_host
from nfd.host.processor import LiveProcessor, Registers

PATHS = "sys/block", "/proc/modules", explicit_path("/my/config")


@pytest.mark.parametrize(
    ("prefix", "root", "expected"),
    [
        ("", None, ["/sys/block", "/proc/modules", "/my/config"]),
        ("/host-", None, ["/host-sys/block", "/proc/modules", "/my/config"]),
        ("/host-", "/usr/", ["/usr/sys/block", "/usr/proc/modules", "/my/config"]),
        ("/host-", "/", ["/sys/block", "/proc/modules", "/my/config"]),
    ],
)
def test_where_the_host_is(monkeypatch, prefix, root, expected):
    monkeypatch.setenv("NFD_HOST_PREFIX", prefix)
    assert list(map(open_host(root).files.locate, PATHS)) == expected


def test_a_missing_root_is_not_an_empty_host(tmp_path):
    with pytest.raises(InputError, match="typo: No such file or directory; the host root must be"):
        open_host(tmp_path / "typo")


def test_neither_a_pipe_nor_an_endless_file_stalls_a_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BlockingIOError):
        LocalFiles(f"{tmp_path}/").read("pipe")
    with pytest.raises(OSError, match=rf"\[Errno {errno.EFBIG}\]"):
        LocalFiles().read("dev/zero")


def test_a_dump_replaces_the_processor(tmp_path):
    (dump := tmp_path / "cpu.json").write_text(
        '\ufeff{"xcr0": "000000e7", "leaves": {"00000007:01": "00000001 00000002 00000003 000000ff"}}'
    )
    processor = open_host(cpuid_dump=dump).processor
    assert (processor.cpuid(7, 1), processor.cpuid(7), processor.read_xcr0()) == ((1, 2, 3, 255), Registers(), 0xE7)


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"leaves": {"7": "1 2 3 4"}}', '{"leaves": {}, "xcr0": "x"}'])
def test_a_bad_dump_is_named(tmp_path, text):
    (dump := tmp_path / "cpu.json").write_text(text)
    with pytest.raises(InputError, match=r"cpu\.json: not a CPUID dump"):
        open_host(cpuid_dump=dump)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs CPUID")
def test_this_processor_agrees_with_the_kernel():
    first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    kernel = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first.splitlines())}
    cpu = X86(LiveProcessor())
    assert (cpu.family, cpu.model) == (int(kernel["cpu family"]), int(kernel["model"]))
    for flag in ("SSE2", "AVX", "AVX2", "AVX512F", "HYPERVISOR"):
        assert (flag in cpu.flags) == (flag.lower() in kernel["flags"].split()), flag

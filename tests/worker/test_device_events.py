import asyncio
import shutil
import socket

import pytest

from nfd.host.files import LocalFiles
from nfd.worker import device_events
from nfd.worker.device_events import EventFilter, listen, parse_event, watch_devices
from nfd.worker.schedule import now
from tests.clock import run_on_jumping_clock
from tests.hosts import Link, pci, write_tree

BUS = "/devices/pci0000:3a/0000:3a:00.0"
GPU = "0000:3b:00.0"
FUNCTION = "0000:3c:00.2"
VOLUME = "0000:3d:00.0"
VIRTUAL = pci(FUNCTION, "0207", "15b3") | {f"sys/bus/pci/devices/{FUNCTION}/physfn": Link("../0000:3c:00.0")}


def event(subsystem, path, *more):
    fields = [f"remove@{path}", "ACTION=remove", f"DEVPATH={path}", f"SUBSYSTEM={subsystem}", *more, ""]
    return "\0".join(fields).encode()


@pytest.fixture
def files(tmp_path):
    return LocalFiles(f"{write_tree(tmp_path, pci(GPU, '0302', '10de') | VIRTUAL)}/")


def passes_after(files, messages):
    """When passes are asked for, given messages by the time at which they are sent."""
    asked = []

    async def run():
        kernel, worker = socket.socketpair(type=socket.SOCK_DGRAM)
        with kernel, worker:
            task = asyncio.create_task(listen(worker, EventFilter(files), lambda: asked.append(now())))
            for moment, message in messages:
                while now() < moment:
                    await asyncio.sleep(0.01)  # The clock would jump past a socket that is ready.
                kernel.send(message)
            for _ in range(1000):
                await asyncio.sleep(0.01)
            task.cancel()

    run_on_jumping_clock(run())
    return asked


@pytest.mark.parametrize(
    ("message", "starts_a_pass"),
    [
        (event("pci", f"{BUS}/{GPU}"), True),
        (event("usb", "/devices/platform/usb1/1-1"), True),
        (event("nvme", f"{BUS}/0000:3e:00.0/nvme/nvme0"), True),
        (event("infiniband", f"{BUS}/0000:3c:00.0/infiniband/mlx5_0"), True),
        (event("module", "/module/nvidia"), True),
        (event("cpu", "/devices/system/cpu/cpu3"), True),
        (event("memory", "/devices/system/memory/memory9"), True),
        (event("net", "/devices/virtual/net/veth1"), False),
        (event("block", "/devices/virtual/block/rbd0"), False),
        (event("nvme", "/devices/virtual/nvme-fabrics/ctl/nvme4"), False),
        (event("pci", f"{BUS}/{VOLUME}", "PCI_CLASS=10802", "PCI_ID=1D0F:8061"), False),
        (event("pci", f"{BUS}/{VOLUME}", "PCI_CLASS=20000", "PCI_ID=1D0F:EC20"), False),
        (event("pci", f"{BUS}/{VOLUME}", "PCI_CLASS=30200", "PCI_ID=10DE:2330"), True),
        (event("pci", f"{BUS}/{FUNCTION}"), False),
        (event("infiniband", f"{BUS}/{FUNCTION}/infiniband/mlx5_9"), False),
        (b"\xff=\0\0==", False),
    ],
)
def test_only_events_of_lasting_devices_start_a_pass(files, message, starts_a_pass):
    assert len(passes_after(files, [(0.1, message)])) == starts_a_pass


def test_a_virtual_function_is_known_after_it_has_gone_until_another_device_has_its_address(files, tmp_path):
    event_filter = EventFilter(files)
    burst = [parse_event(event("pci", f"{BUS}/{FUNCTION}"))]
    shutil.rmtree(tmp_path / "sys/bus/pci/devices" / FUNCTION)
    assert not event_filter.needs_pass(burst)
    write_tree(tmp_path, pci(FUNCTION, "0302", "10de"))
    assert event_filter.needs_pass(burst)


def test_a_burst_gives_one_pass(files):
    (asked,) = passes_after(files, [(1 + step / 50, event("pci", f"{BUS}/{GPU}")) for step in range(10)])
    assert 1.2 < asked < 1.5


def test_a_storm_gives_a_pass_in_five_seconds_and_one_after_its_end(files):
    asked = passes_after(files, [(step / 20, event("module", "/module/m")) for step in range(240)])
    assert len(asked) == 4 and asked[-1] > 12
    assert all(asked[index + 1] - asked[index] >= 5 for index in range(3))


def test_a_storm_of_other_events_delays_nothing(files):
    messages = [(step / 20, event("pci", f"{BUS}/{FUNCTION}")) for step in range(100)]
    messages.insert(40, (2, event("pci", f"{BUS}/{GPU}")))
    (asked,) = passes_after(files, messages)
    assert asked < 2.7


async def test_the_worker_runs_without_the_socket(files, monkeypatch, caplog):
    monkeypatch.setattr(device_events, "_NETLINK_KOBJECT_UEVENT", 99)
    await watch_devices(files, pytest.fail)
    assert "cannot listen to the kernel's device events" in caplog.text

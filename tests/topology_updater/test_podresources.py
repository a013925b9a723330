import socket

import grpc
import pytest

from nfd.formats.errors import InputError
from nfd.topology.kubelet import MemoryBlock, Pod
from nfd.topology_updater.podresources import PodResourcesClient


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def pods_of(machine):
    return PodResourcesClient(f"unix://{machine.socket}").pods()


async def test_the_wire_format_with_its_traps(machine):
    node_zero, no_node = field(1, b""), field(1, b"\x08" + b"\xff" * 9 + b"\x01")
    block = field(1, b"memory") + b"\x10\x80\x01" + field(3, node_zero + no_node)
    device = field(1, b"x.io/vf") + field(2, b"a")
    container = field(1, b"main") + field(2, device) + field(3, b"\x07\x01") + field(4, block) + field(5, b"")
    machine.list_reply = field(1, field(1, b"p") + field(2, b"ns") + field(3, container) + field(15, b"future"))
    [pod] = await pods_of(machine)
    [held] = pod.containers
    assert (pod.namespace, pod.name, held.cpus) == ("ns", "p", (7, 1))
    assert held.memory == [MemoryBlock("memory", 128, [0, -1])]
    assert [(each.resource, list(each.ids), each.nodes) for each in held.devices] == [("x.io/vf", ["a"], [])]


async def test_a_reply_of_no_bytes_means_no_pods(machine):
    machine.list_reply = b""
    assert await pods_of(machine) == []


async def test_a_reply_may_have_16_mib(machine):
    name = "x" * (16 * 2**20 - 10)  # Two tags, and two lengths of four bytes.
    machine.pods = [{"name": name}]
    assert await pods_of(machine) == [Pod("", name, [])]


async def test_a_larger_reply_is_refused(machine):
    machine.list_reply = bytes(16 * 2**20 + 1)
    with pytest.raises(InputError, match=r"List: .* it has 16777217 bytes, and the limit is 16 MiB"):
        await pods_of(machine)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(b"\x0a\x7fshort", "reply cannot be read"), (grpc.StatusCode.RESOURCE_EXHAUSTED, "RESOURCE_EXHAUSTED: not now")],
)
async def test_a_bad_reply_names_the_socket_and_the_cause(machine, reply, cause):
    machine.list_reply = reply
    with pytest.raises(InputError, match=f"k.sock: List: .*{cause}"):
        await pods_of(machine)


async def test_a_restarted_kubelet_is_noticed_and_reached(machine):
    kubelet = PodResourcesClient(str(machine.socket))
    first = kubelet.socket_identity()
    machine.stop_kubelet()
    with pytest.raises(InputError, match="is the kubelet running"):
        await kubelet.allocatable()
    machine.start_kubelet()
    assert (await kubelet.allocatable()).cpus == tuple(range(1, 8))
    assert kubelet.socket_identity() != first


async def test_a_socket_is_dead_after_30_seconds_of_refusals_but_not_while_it_is_missing(machine):
    now = 0
    client = PodResourcesClient(str(machine.socket), lambda: now)

    async def is_dead_after(seconds):
        nonlocal now
        now += seconds
        with pytest.raises(InputError):
            await client.pods()
        return client.why_dead() is not None

    machine.stop_kubelet()
    assert [await is_dead_after(0), await is_dead_after(60)] == [False, False]
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(machine.socket))
    assert [await is_dead_after(0), await is_dead_after(29), await is_dead_after(1)] == [False, False, True]
    machine.start_kubelet()
    await client.pods()
    assert client.why_dead() is None

"""Calls the kubelet's podresources service, which is gRPC on a unix socket."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from grpclib.client import Channel
from grpclib.const import Cardinality
from grpclib.encoding.proto import ProtoCodec
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError

from nfd.formats.errors import FormatError, InputError, UserError, printable, quote
from nfd.topology.kubelet import Devices, MemoryBlock, Pod, Resources
from nfd.topology_updater import podresources_pb2 as wire

CALL_SECONDS = 10
DEAD_SECONDS = 30
MAX_REPLY_BYTES = 16 * 2**20

M = TypeVar("M", bound=Message)


class PodResourcesClient:
    def __init__(self, address: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._refused_since: float | None = None
        self._path = address.removeprefix("unix://")
        if "://" in self._path or not self._path:
            raise UserError(f"-podresources-socket must be a path, or unix:// and a path, not {quote(address)}")

    def why_dead(self) -> str | None:
        """Reports a socket that keeps refusing. One that is mounted as a file does, once the kubelet has restarted."""
        if self._refused_since is None or self._clock() - self._refused_since < DEAD_SECONDS:
            return None
        return f"{self._path} refuses connections"

    def socket_identity(self) -> tuple[int, int] | None:
        """Returns a value that changes when the kubelet restarts, because it recreates its socket."""
        with contextlib.suppress(OSError):
            status = Path(self._path).stat()
            return status.st_ino, status.st_mtime_ns
        return None

    async def allocatable(self) -> Resources:
        request = wire.AllocatableResourcesRequest()
        return _resources(await self._call("GetAllocatableResources", request, wire.AllocatableResourcesResponse))

    async def pods(self) -> list[Pod]:
        reply = await self._call("List", wire.ListPodResourcesRequest(), wire.ListPodResourcesResponse)
        return [Pod(pod.namespace, pod.name, list(map(_resources, pod.containers))) for pod in reply.pod_resources]

    async def _call(self, method: str, request: Message, reply_type: type[M]) -> M:
        route = f"/v1.PodResourcesLister/{method}"
        is_refused = False
        try:
            # A connection for each call costs little, and cannot go stale when the kubelet restarts.
            async with (
                Channel(path=self._path, codec=_LimitedCodec()) as channel,
                channel.request(route, Cardinality.UNARY_UNARY, Message, reply_type, timeout=CALL_SECONDS) as stream,
            ):
                await stream.send_message(request, end=True)
                reply = await stream.recv_message()
            if reply is not None:
                return reply
            cause = "the kubelet sent no reply"
        except TimeoutError:
            cause = f"no reply within {CALL_SECONDS} s"
        except OSError as error:
            is_refused = isinstance(error, ConnectionRefusedError)
            cause = f"{error.strerror or error}; is the kubelet running, and is the socket's directory mounted?"
        except GRPCError as error:
            cause = f"the kubelet answers {error.status.name}: {printable(error.message or '')}"
        except (DecodeError, FormatError, ProtocolError, StreamTerminatedError) as error:
            cause = f"the kubelet's reply cannot be read: {error}"
        except (AssertionError, NotImplementedError):  # grpclib raises these for the two causes below.
            cause = "the kubelet's reply cannot be read: it is truncated, or compressed"
        finally:
            self._record_refusal(is_refused)
        raise InputError(self._path, f"{method}: {cause}")

    def _record_refusal(self, is_refused: bool) -> None:
        if not is_refused:
            self._refused_since = None
        elif self._refused_since is None:
            self._refused_since = self._clock()


class _LimitedCodec(ProtoCodec):
    """Refuses to decode an oversized reply. grpclib has no limit of its own, and no earlier hook."""

    def decode(self, data: bytes, message_type: Any) -> Any:
        if len(data) > MAX_REPLY_BYTES:
            raise FormatError(f"it has {len(data)} bytes, and the limit is {MAX_REPLY_BYTES // 2**20} MiB")
        return super().decode(data, message_type)


def _resources(message: wire.AllocatableResourcesResponse | wire.ContainerResources) -> Resources:
    return Resources(
        tuple(message.cpu_ids),
        [MemoryBlock(block.memory_type, block.size, _nodes(block.topology)) for block in message.memory],
        [Devices(group.resource_name, group.device_ids, _nodes(group.topology)) for group in message.devices],
    )


def _nodes(topology: wire.TopologyInfo) -> list[int]:
    return [node.ID for node in topology.nodes]

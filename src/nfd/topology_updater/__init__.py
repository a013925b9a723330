"""nfd-topology-updater: keeps one node's NodeResourceTopology true."""

import contextlib
import importlib

# Charts allow this daemon 60Mi. Where no byte code is installed, compiling these two large modules, which libraries
# would load last, adds 10 MiB to the peak. Loaded first, they leave that memory for the other modules to reuse.
for _module in ("google.protobuf.descriptor_pb2", "anyio._backends._asyncio"):
    with contextlib.suppress(ImportError):
        importlib.import_module(_module)

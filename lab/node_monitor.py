"""QEMU's monitor, by which a test unplugs a device, pulls a cable or injects an error."""

import json
import socket
from typing import Any, Self

_REPLY_SECONDS = 60


class Monitor:
    """Speaks QMP over a pair of sockets. QEMU inherits `qemu_end`, so no other process can connect."""

    def __init__(self) -> None:
        self._socket, self.qemu_end = socket.socketpair()
        self._socket.settimeout(_REPLY_SECONDS)
        self._replies = self._socket.makefile("rb")
        self._has_greeted = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._replies.close()
        self._socket.close()
        self.qemu_end.close()

    def run(self, command: str) -> str:
        """Returns what the human monitor prints, which is also how it reports an error."""
        if not self._has_greeted:
            self._execute("qmp_capabilities", {})
            self._has_greeted = True
        return str(self._execute("human-monitor-command", {"command-line": command})).strip()

    def _execute(self, name: str, arguments: dict[str, str]) -> Any:
        self._socket.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
        while True:  # The greeting and events come between the replies.
            message = json.loads(self._replies.readline())
            if "error" in message:
                raise RuntimeError(f"QEMU refused {name}: {message['error']['desc']}")
            if "return" in message:
                return message["return"]

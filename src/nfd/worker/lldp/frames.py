"""Parses LLDP frames (IEEE 802.1AB). Anyone on the wire can send one, so nothing in it is trusted."""

import contextlib
import ipaddress
from typing import NamedTuple

ETHER_TYPE = 0x88CC
NEAREST_BRIDGE = bytes.fromhex("0180c200000e")
"""No bridge forwards a frame to this address. LLDP's two other addresses can be heard from further away."""
MAX_FRAME_BYTES = 1518
MAX_FIELDS = 128

_HEADER_BYTES = 14
_MAX_TEXT_BYTES = 255
_END, _CHASSIS_ID, _PORT_ID, _TTL, _SYSTEM_NAME = 0, 1, 2, 3, 5
_MANDATORY = [_CHASSIS_ID, _PORT_ID, _TTL]
_MAC_SUBTYPE = {_CHASSIS_ID: 4, _PORT_ID: 3}
_NETWORK_ADDRESS_SUBTYPE = {_CHASSIS_ID: 5, _PORT_ID: 4}


class Neighbor(NamedTuple):
    chassis: str
    system: str
    port: str

    @property
    def switch(self) -> str:
        return self.system or self.chassis


class Announcement(NamedTuple):
    sender: str
    """The frame's source address."""
    neighbor: Neighbor
    ttl: int


def parse_frame(frame: bytes) -> Announcement | None:
    """Returns what an Ethernet frame announces, or None if it is malformed or not LLDP for the nearest bridge."""
    if len(frame) > MAX_FRAME_BYTES or frame[:6] != NEAREST_BRIDGE or frame[12:14] != ETHER_TYPE.to_bytes(2):
        return None
    fields = _split_fields(frame)
    if fields is None:
        return None
    kinds = [kind for kind, _ in fields]
    if kinds[:3] != _MANDATORY or any(kinds.count(kind) > 1 for kind in (*_MANDATORY, _SYSTEM_NAME)):
        return None
    values = dict(fields)
    chassis = _identifier(_CHASSIS_ID, values[_CHASSIS_ID])
    port = _identifier(_PORT_ID, values[_PORT_ID])
    name = values.get(_SYSTEM_NAME, b"")
    if not chassis or not port or len(values[_TTL]) != 2 or len(name) > _MAX_TEXT_BYTES:
        return None
    return Announcement(frame[6:12].hex(":"), Neighbor(chassis, _text(name), port), int.from_bytes(values[_TTL]))


def _split_fields(frame: bytes) -> list[tuple[int, bytes]] | None:
    """Returns the type and value of each TLV, or None if one is cut short. The closing TLV is optional."""
    fields: list[tuple[int, bytes]] = []
    position = _HEADER_BYTES
    while any(header := frame[position : position + 2]):
        kind, length = divmod(int.from_bytes(header), 512)
        start = position + 2
        position = start + length
        if kind == _END or position > len(frame) or len(fields) == MAX_FIELDS:
            return None
        fields.append((kind, frame[start:position]))
    return fields


def _identifier(kind: int, value: bytes) -> str | None:
    """Returns a chassis id or a port id as text. Its first byte says what kind of thing the rest is."""
    if not 1 < len(value) <= 1 + _MAX_TEXT_BYTES:
        return None
    subtype = value[0]
    content = value[1:]
    if subtype == _MAC_SUBTYPE[kind]:
        return content.hex(":") if len(content) == 6 else None
    if subtype == _NETWORK_ADDRESS_SUBTYPE[kind]:
        with contextlib.suppress(ValueError):
            return str(ipaddress.ip_address(content[1:]))  # The address family comes first.
    return _text(content)


def _text(content: bytes) -> str:
    """Returns the text, or the bytes in hex if they are not printable. Some switches end a text with NUL."""
    with contextlib.suppress(UnicodeError):
        text = content.rstrip(b"\0").decode().strip()
        if text.isprintable():
            return text
    return content.hex(":")

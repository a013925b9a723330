"""LLDP frames, as a switch sends them."""

from nfd.worker.lldp.frames import NEAREST_BRIDGE

SWITCH = bytes.fromhex("0200000000ab")
CHASSIS = 1, b"\x04" + SWITCH
PORT = 2, b"\x05Ethernet7"
TTL = 3, b"\0\x78"
END = 0, b""


def frame(*fields, sender=SWITCH):
    content = b"".join((kind << 9 | len(value)).to_bytes(2) + value for kind, value in fields)
    return NEAREST_BRIDGE + sender + b"\x88\xcc" + content


def frame_of(system, sender=SWITCH):
    return frame(CHASSIS, PORT, TTL, (5, system.encode()), END, sender=sender)

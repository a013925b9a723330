import random

import pytest

from nfd.discovery.sources.hardware.neighbors import switch_label_value
from nfd.formats.names import label_value_problem
from nfd.worker.lldp.frames import Announcement, Neighbor, parse_frame
from tests.lldp import CHASSIS, END, PORT, SWITCH, TTL, frame, frame_of

MAC = "02:00:00:00:00:ab"


@pytest.mark.parametrize(
    ("fields", "neighbor"),
    [
        ([CHASSIS, PORT, TTL], (MAC, "", "Ethernet7")),
        (
            [CHASSIS, PORT, TTL, (127, b"vendor's"), (5, b"leaf-03\0"), END, (5, b"padding")],
            (MAC, "leaf-03", "Ethernet7"),
        ),
        ([(1, b"\x07rack 4"), (2, b"\x03" + SWITCH), TTL], ("rack 4", "", MAC)),
        ([(1, b"\x05\x01\xc0\0\x02\x01"), (2, b"\x04\x02" + bytes(15) + b"\x01"), TTL], ("192.0.2.1", "", "::1")),
        ([CHASSIS, (2, b"\x07\x01\xff"), TTL, (5, b"a\n\x1b[2J")], (MAC, "61:0a:1b:5b:32:4a", "01:ff")),
        ([CHASSIS, PORT, TTL, (5, "größe".encode())], (MAC, "größe", "Ethernet7")),
    ],
)
def test_what_a_frame_announces(fields, neighbor):
    assert parse_frame(frame(*fields)) == Announcement(MAC, Neighbor(*neighbor), 120)


@pytest.mark.parametrize(
    "malformed",
    [
        b"",
        frame(),
        frame(CHASSIS, PORT),
        frame(PORT, CHASSIS, TTL),
        frame(CHASSIS, PORT, TTL, CHASSIS),
        frame(CHASSIS, PORT, TTL, (5, b"a"), (5, b"b")),
        frame((1, b"\x04short"), PORT, TTL),
        frame((1, b"\x07"), PORT, TTL),
        frame(CHASSIS, (2, b"\x05" + 256 * b"p"), TTL),
        frame(CHASSIS, PORT, (3, b"\x78")),
        frame(CHASSIS, PORT, TTL, (5, 256 * b"n")),
        frame(CHASSIS, PORT, TTL, (0, b"end")),
        frame(CHASSIS, PORT, TTL, *200 * [(127, b"")]),
        frame(CHASSIS, PORT, TTL, *3 * [(127, 500 * b"x")]),
        frame_of("leaf-03")[:-3],
        bytes.fromhex("0180c2000003") + frame_of("leaf-03")[6:],
    ],
    ids=lambda _: "",
)
def test_a_malformed_frame_is_dropped(malformed):
    assert parse_frame(malformed) is None


def test_a_frame_that_is_cut_anywhere_never_gives_part_of_a_text():
    whole = frame_of("leaf-03")
    found = {announcement.neighbor for end in range(len(whole)) if (announcement := parse_frame(whole[:end]))}
    assert found == {(MAC, "", "Ethernet7"), (MAC, "leaf-03", "Ethernet7")}


def test_any_damage_gives_nothing_or_short_printable_text_and_a_valid_label():
    chance = random.Random(1)
    accepted = 0
    for _ in range(5000):
        damaged = bytearray(frame(CHASSIS, PORT, TTL, (5, chance.randbytes(chance.randrange(260))), (8, b"more"), END))
        for _ in range(chance.randrange(4)):
            position = chance.randrange(14, 50)
            damaged[position : position + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        if announcement := parse_frame(bytes(damaged)):
            accepted += 1
            assert all(text.isprintable() and len(text) < 3 * 256 for text in announcement.neighbor)
            assert not label_value_problem(switch_label_value([announcement.neighbor.switch]))
    assert 1000 < accepted < 4000


def test_the_label_is_a_valid_name_as_it_is():
    assert switch_label_value(["leaf-03.example.com", "leaf-03.example.com"]) == "leaf-03.example.com"
    assert switch_label_value([MAC]) == "02-00-00-00-00-ab"
    assert switch_label_value([]) is None


def test_label_values_are_valid_and_equal_exactly_for_equal_sets():
    chance = random.Random(2)
    names = ["a", "b", "a_b", "a b", "a/b", "-a", "葉", "枝", 70 * "x" + "1", 70 * "x" + "2"]
    sets_by_value = {}
    for _ in range(2000):
        switches = chance.choices(names, k=chance.randint(1, 4))
        value = switch_label_value(switches)
        assert value and not label_value_problem(value)
        assert sets_by_value.setdefault(value, frozenset(switches)) == set(switches)
    assert len(set(sets_by_value.values())) == len(sets_by_value)

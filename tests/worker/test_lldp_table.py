import itertools
import random

from nfd.discovery.sources.hardware.neighbors import switch_label_value
from nfd.host.files import LocalFiles
from nfd.worker.lldp import interfaces
from nfd.worker.lldp.frames import Announcement, Neighbor
from nfd.worker.lldp.table import NeighborTable, Reading
from tests.hosts import Link, write_tree

SILENT = Reading(is_up=True)
DOWN = Reading(is_up=False)
FLOOD = Reading(is_up=True, is_flooded=True)


def hears(*switches, ttl=120):
    return Reading(True, announcements=[Announcement("", Neighbor(f"id-{name}", name, "p1"), ttl) for name in switches])


def label(*switches):
    return switch_label_value(switches)


class Node:
    """Has the interfaces eth0, eth1 and so on, and notes each value that the label takes."""

    def __init__(self, *switches):
        self.now = 0
        self.table = NeighborTable([], None, self.now)
        self.labels = [None]
        self.run(2, *map(hears, switches))

    def run(self, seconds, *readings):
        for _ in range(seconds):
            self.now += 1
            self.table.update({f"eth{number}": reading for number, reading in enumerate(readings)}, self.now)
            if self.table.label != self.labels[-1]:
                self.labels.append(self.table.label)
        return [instance["system"] for instance in self.table.instances()]

    def restart(self):
        self.table = NeighborTable(self.table.instances(), self.table.label, self.now)


def test_one_frame_is_enough_and_silence_changes_nothing_across_a_restart_too():
    node = Node()
    node.run(1, hears("a"))
    assert node.run(1, SILENT) == ["a"]
    assert node.table.instances() == [{"interface": "eth0", "chassis": "id-a", "system": "a", "port": "p1"}]
    node.run(1, hears("a", ttl=0))
    node.restart()
    assert node.run(1000, SILENT) == ["a"] and node.labels == [None, "a"]


def test_a_neighbour_goes_when_its_link_has_been_down_for_the_ttl():
    node = Node("a")
    node.run(1, hears("a", ttl=40))
    node.run(39, DOWN)
    node.run(1, SILENT)
    assert node.run(40, DOWN) == ["a"]
    assert node.run(1, DOWN) == [] and node.labels == [None, "a", None]


def test_an_interface_that_no_longer_exists_is_like_one_that_is_down():
    node = Node("a", "b")
    assert node.run(120, SILENT) == ["a", "b"]
    assert node.run(1, SILENT) == ["a"] and node.labels == [None, label("a", "b"), "a"]


def test_the_label_waits_for_each_link_that_is_up():
    node = Node()
    assert node.run(29, hears("a"), SILENT, DOWN) == ["a"]
    node.run(2, SILENT, hears("b"), DOWN)
    assert node.labels == [None, label("a", "b")]


def test_a_link_that_stays_silent_for_a_ttl_has_no_switch():
    node = Node()
    node.run(120, hears("a"), SILENT)
    assert node.labels == [None]
    node.run(1, SILENT, SILENT)
    assert node.labels == [None, "a"]


def test_cables_that_move_one_after_the_other_change_the_label_once():
    node = Node("a", "b")
    node.run(10, DOWN, DOWN)
    node.run(10, hears("c"), DOWN)
    assert node.run(20, SILENT, SILENT) == ["c", "b"]
    node.run(2, SILENT, hears("d"))
    assert node.labels == [None, label("a", "b"), label("c", "d")]


def test_a_node_that_moved_while_it_was_off_and_a_renamed_switch_change_the_label_once():
    for switches, restarts in (("ab", True), ("aa", False)):
        node = Node(*switches)
        if restarts:
            node.restart()
        node.run(20, hears("c"), SILENT)
        node.run(2, SILENT, hears("c"))
        assert node.labels == [None, label(*switches), "c"]


def test_two_speakers_on_one_link_come_to_rest():
    node = Node("a")
    for switch in 50 * "ba":
        node.run(1, hears(switch))
        node.run(14, SILENT)
    assert node.labels == [None, "a", "b"]
    node.run(6, hears("a"))
    assert node.labels[-1] == "a"


def test_no_flood_changes_a_neighbour_whatever_its_rate_and_its_end():
    chance = random.Random(3)
    strangers = (f"x{number}" for number in itertools.count())
    node = Node("a")
    for _ in range(100):
        node.run(200, hears("a"))
        node.run(1, hears(next(strangers)))
        for _ in range(chance.randint(1, 10)):
            node.run(1, chance.choice([FLOOD, hears(*itertools.islice(strangers, chance.randint(1, 99)))]))
        node.run(1, hears(next(strangers)))
        assert node.run(30, SILENT) == ["a"]
    assert node.labels == [None, "a"]


def test_the_default_interfaces_are_the_physical_ethernet_ones(tmp_path, monkeypatch):
    net = "sys/class/net"
    tree = {
        f"{net}/eth0/device": Link("../../../devices/0000:3b:00.0"),
        "sys/devices/0000:3b:00.0/vendor": "0x15b3",
        f"{net}/eth0/address": "02:00:00:00:00:01\n",
        f"{net}/eth0/bonding_slave/perm_hwaddr": "02:00:00:00:00:02\n",
        f"{net}/vf0/device/physfn": Link(".."),
        f"{net}/rep0/phys_port_name": "pf0vf3\n",
        **{f"{net}/{name}/device/vendor": "0x15b3" for name in ("rep0", "ib0")},
        **{f"{net}/{name}/type": "1\n" for name in ("eth0", "vf0", "rep0", "veth0")},
        f"{net}/ib0/type": "32\n",
    }
    links = list(enumerate(["eth0", "vf0", "rep0", "veth0", "ib0"]))
    monkeypatch.setattr(interfaces.socket, "if_nameindex", lambda: links)
    files = LocalFiles(f"{write_tree(tmp_path, tree)}/")
    found = interfaces.survey(files, [])
    assert found.selected == {(0, "eth0"): "0000:3b:00.0"}
    assert found.own_addresses == {"02:00:00:00:00:01", "02:00:00:00:00:02"}
    assert interfaces.survey(files, ["v*"]).selected == {(1, "vf0"): "", (3, "veth0"): ""}

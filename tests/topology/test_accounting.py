import msgspec
from hypothesis import given
from hypothesis import strategies as st

from nfd.api.topology import Attribute, Cost
from nfd.formats.quantity import parse_quantity
from nfd.topology.accounting import build_zones
from nfd.topology.kubelet import Devices, MemoryBlock, Resources
from nfd.topology.sysfs import NumaNode

VF = "x.io/vf"


def nodes(*ids):
    """Four CPUs and 999 bytes each."""
    return [
        NumaNode(
            id, frozenset(range(4 * at, 4 * at + 4)), tuple(10 + abs(id - other) for other in ids), {"memory": 999}
        )
        for at, id in enumerate(ids)
    ]


def amounts(*arguments):
    zones = build_zones(*arguments)
    return [{r.name: f"{r.available}/{r.allocatable}/{r.capacity}" for r in zone.resources} for zone in zones]


def test_cpus_that_are_held_offline_or_reserved():
    held = [Resources([1, 2]), Resources([2, 0, 99])]
    assert amounts(nodes(0, 1), Resources([7, 1, 2, 3, 4, 99]), held) == [{"cpu": "1/3/4"}, {"cpu": "2/2/4"}]


def test_sparse_kernel_ids_become_dense_names():
    allocatable = Resources(memory=[MemoryBlock("memory", 50, [8])], devices=[Devices(VF, ["a"], [250])])
    held = [Resources(memory=[MemoryBlock("memory", 20, [8])])]
    zones = build_zones(nodes(0, 8, 250), allocatable, held)
    assert [zone.name for zone in zones] == ["node-0", "node-1", "node-2"]
    assert [zone.attributes for zone in zones] == [
        [],
        [Attribute("kernelNodeId", "8")],
        [Attribute("kernelNodeId", "250")],
    ]
    assert zones[1].costs == [Cost("node-0", 18), Cost("node-1", 10), Cost("node-2", 252)]
    assert amounts(nodes(0, 8, 250), allocatable, held) == [{"cpu": "0/0/4"}, {"memory": "30/50/999"}, {VF: "1/1/1"}]


def test_distances_that_do_not_match_the_nodes_give_no_costs():
    assert build_zones(nodes(0, 1)[:1], Resources(), [])[0].costs == []


def test_an_excluded_resource_is_in_no_zone_even_when_held_or_a_fallback():
    everything = Resources([1], [MemoryBlock("memory", 5, [0])], [Devices(VF, ["a"], [0])])
    assert amounts(nodes(0, 1), everything, [everything], {"cpu", VF}) == [{"memory": "0/5/999"}, {}]


def test_the_fallback_is_chosen_before_exclusion():
    assert amounts(nodes(0), Resources(memory=[MemoryBlock("memory", 5, [0])]), [], {"memory"}) == [{}]


def test_a_device_in_two_zones_is_taken_once_in_each():
    both = [Devices(VF, ["a"], [0]), Devices(VF, ["a"], [1])]
    allocatable = Resources(devices=[*both, Devices(VF, ["b"], [1])])
    assert amounts(nodes(0, 1), allocatable, [Resources(devices=both)]) == [{VF: "0/1/1"}, {VF: "1/2/2"}]


def test_devices_are_matched_by_name_and_id_and_need_a_known_node():
    allocatable = Resources(devices=[Devices(VF, ["a", "b"], [0]), Devices(VF, ["c"], []), Devices(VF, ["d"], [-1])])
    held = Resources(devices=[Devices("x.io/gpu", ["a"], [0]), Devices(VF, ["b", "unhealthy"], [])])
    assert amounts(nodes(0), allocatable, [held]) == [{VF: "1/2/2"}]


def test_memory_fills_zones_in_the_order_named_and_drops_a_remainder():
    allocatable = Resources(memory=[MemoryBlock("memory", 100, [0]), MemoryBlock("memory", 100, [1])])

    def left(size):
        return amounts(nodes(0, 1), allocatable, [Resources(memory=[MemoryBlock("memory", size, [1, 0])])])

    assert left(130) == [{"memory": "70/100/999"}, {"memory": "0/100/999"}]
    assert left(500) == [{"memory": "0/100/999"}, {"memory": "0/100/999"}]


def test_empty_blocks_stay_quantities_are_decimal_and_names_are_sorted():
    blocks = [MemoryBlock("hugepages-2Mi", 2097152000, [0]), MemoryBlock("hugepages-1Gi", 0, [0])]
    [found] = amounts(nodes(0), Resources(memory=blocks), [])
    assert list(found.items()) == [("hugepages-1Gi", "0/0/0"), ("hugepages-2Mi", "2097152k/2097152k/2097152k")]


any_nodes = st.lists(st.sampled_from([-1, 0, 1, 8]), max_size=3)


def resources(block_nodes):
    blocks = st.builds(MemoryBlock, st.sampled_from(["memory", "hugepages-2Mi"]), st.integers(0, 2000), block_nodes)
    devices = st.builds(Devices, st.sampled_from([VF, "x.io/gpu"]), st.lists(st.sampled_from("abc")), any_nodes)
    return st.builds(
        Resources, st.lists(st.integers(-1, 9)), st.lists(blocks, max_size=5), st.lists(devices, max_size=5)
    )


def shuffled(random, items):
    return random.sample(items, len(items))


def reordered(random, each):
    return Resources(*(shuffled(random, part) for part in (each.cpus, each.memory, each.devices)))


@given(resources(any_nodes), st.lists(resources(any_nodes), max_size=4))
def test_available_lies_between_zero_and_allocatable_whatever_the_kubelet_says(allocatable, held):
    for zone, idle in zip(
        build_zones(nodes(0, 8), allocatable, held), build_zones(nodes(0, 8), allocatable, []), strict=True
    ):
        for each, unheld in zip(zone.resources, idle.resources, strict=True):
            assert 0 <= parse_quantity(each.available) <= parse_quantity(each.allocatable)
            assert unheld.available == each.allocatable


# The memory manager never lets a zone be in two different groups of zones.
@given(st.data(), st.sampled_from([[[0], [8]], [[0, 8]]]), st.randoms(use_true_random=False))
def test_the_order_of_the_kubelets_lists_changes_no_byte(data, groups, random):
    allocatable = data.draw(resources(any_nodes))
    held = data.draw(st.lists(resources(st.sampled_from(groups)), max_size=4))
    other = build_zones(
        nodes(0, 8), reordered(random, allocatable), [reordered(random, c) for c in shuffled(random, held)]
    )
    assert msgspec.json.encode(other) == msgspec.json.encode(build_zones(nodes(0, 8), allocatable, held))

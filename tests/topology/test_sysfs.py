import shutil

import pytest

from lab.kubelet import GIB, write, write_sysfs
from nfd.formats.errors import InputError
from nfd.host.locate import open_host
from nfd.topology.sysfs import Machine, NumaNode, hugepages_name, read_machine

NODES = "sys/devices/system/node"


def machine_at(root):
    return read_machine(open_host(root).files)


def test_nodes_sort_as_numbers(tmp_path):
    write_sysfs(tmp_path, {10: [2], 2: [0, 1]})
    write(tmp_path / NODES / "online", "2,10\n")
    memory = {"memory": 8 * GIB, "hugepages-2Mi": GIB}
    assert machine_at(tmp_path) == Machine([NumaNode(2, {0, 1}, (10, 21), memory), NumaNode(10, {2}, (21, 10), memory)])


def test_a_cpu_is_online_unless_it_says_otherwise(tmp_path):
    write_sysfs(tmp_path, {0: [0, 1, 2]})
    write(tmp_path / NODES / "node0/cpulist", "0-2\n")
    (tmp_path / NODES / "node0/cpu0/online").unlink()
    write(tmp_path / NODES / "node0/cpu1/online", "0\n")
    assert machine_at(tmp_path).nodes[0].cpus == {0, 2}


def test_a_node_without_a_hugepages_directory_keeps_its_zone(tmp_path):
    write_sysfs(tmp_path, {0: [0], 1: [1], 2: [2]})
    shutil.rmtree(tmp_path / NODES / "node1/hugepages")
    found = [sorted(node.memory) for node in machine_at(tmp_path).nodes]
    assert found == [["hugepages-2Mi", "memory"], ["memory"], ["hugepages-2Mi", "memory"]]


def test_core_types_of_a_hybrid_cpu_are_found(tmp_path):
    write_sysfs(tmp_path, {0: range(12)})
    write(tmp_path / "sys/devices/cpu_core/cpus", "0-3\n")
    write(tmp_path / "sys/devices/cpu_atom/cpus", "4-11\n")
    write(tmp_path / "sys/devices/cpu_other/type", "4\n")
    assert machine_at(tmp_path).core_types == {"cpu_atom": "4-11", "cpu_core": "0-3"}


def test_a_core_type_stays_while_all_its_cpus_are_offline(tmp_path):
    write_sysfs(tmp_path, {0: range(4)})
    write(tmp_path / "sys/devices/cpu_atom/cpus", "\n")
    assert machine_at(tmp_path).core_types == {"cpu_atom": ""}


@pytest.mark.parametrize(
    ("kibibytes", "size"), [(64, "64Ki"), (2048, "2Mi"), (32768, "32Mi"), (2**20, "1Gi"), (1536, "1536Ki")]
)
def test_huge_pages_are_named_as_by_the_kubelet(kibibytes, size):
    assert hugepages_name(kibibytes) == f"hugepages-{size}"


def test_a_missing_sysfs_is_an_error_and_not_a_machine_without_zones(tmp_path):
    with pytest.raises(InputError, match=f"{NODES}: no NUMA node"):
        machine_at(tmp_path)


def test_a_garbled_file_is_named(tmp_path):
    write_sysfs(tmp_path, {0: [0]})
    write(tmp_path / NODES / "node0/distance", "ten\n")
    with pytest.raises(InputError, match='node0/distance: expected whole numbers, found "ten"'):
        machine_at(tmp_path)

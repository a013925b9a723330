import json
from pathlib import Path

import pytest

from nfd.cli.main import KUBECTL_NFD, NFD
from tests.fleet import samples

POD = str(Path(__file__).parents[2] / "examples/pinned-pod.yaml")


def topology(name, *free_cpus, memory=True):
    def zone(number, cpus):
        resources = [{"name": "memory", "capacity": "8Gi", "allocatable": "8Gi", "available": "2097152k"}] * memory
        resources.append({"name": "cpu", "capacity": 8, "allocatable": 4, "available": cpus})
        return {"name": f"node-{number}", "type": "Node", "resources": resources}

    head = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": name}}
    return head | {
        "topologyPolicies": ["SingleNUMANodeContainerLevel"],
        "zones": [zone(*pair) for pair in enumerate(free_cpus)],
    }


def node(name):
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}


@pytest.fixture
def run(tmp_path, capsys):
    def run(objects, *arguments, program=NFD):
        (tmp_path / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        status = program.run(["topology", *arguments, "--from", str(tmp_path / "dump.json")])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("program", [NFD, KUBECTL_NFD])
def test_show_draws_what_is_free(run, program):
    assert run([topology("a", 4, 0), topology("b", 1)], "show", "a", program=program)[:2] == (
        0,
        "a  policy single-numa-node, scope container\n"
        "  node-0\n"
        "    cpu     ████████████████████       4 free of 4\n"
        "    memory  █████░░░░░░░░░░░░░░░  1.95Gi free of 8Gi\n"
        "  node-1\n"
        "    cpu     ░░░░░░░░░░░░░░░░░░░░       0 free of 4\n"
        "    memory  █████░░░░░░░░░░░░░░░  1.95Gi free of 8Gi\n",
    )


def test_show_as_json_has_plain_numbers(run):
    [found] = json.loads(run([topology("a", 3)], "show", "-o", "json")[1])["nodes"]
    assert found["zones"][0]["resources"]["memory"] == {
        "capacity": 2**33,
        "allocatable": 2**33,
        "available": 2097152000,
    }


def test_names_cannot_steer_the_terminal(run):
    odd = topology("a", 1)
    odd["zones"][0]["resources"][0]["name"] = "\x1b[2J[red]"
    assert r"\x1b[2J[red]" in run([odd], "show")[1]


def test_fit_lists_each_node_and_gathers_the_caveats(run):
    objects = [*map(node, "abcde"), topology("a", 1, 1), topology("b", 1, 2)]
    objects += [topology(name, 4, memory=False) for name in "cd"]
    status, output, _ = run(objects, "fit", "-f", POD)
    assert status == 0
    assert output.splitlines()[:-1] == [
        'Pod "pinned" (Guaranteed) fits on 1 of 4 nodes with a NodeResourceTopology.',
        "",
        'b  fits  container "app" in node-1',
        'a  no    cannot align container "app": it needs 2 cpu in one zone; node-0 has 1, node-1 has 1',
        'c  no    cannot align container "app": no zone lists memory',
        'd  no    cannot align container "app": no zone lists memory',
        "e  fits  not checked: the node has no NodeResourceTopology",
        "",
    ]
    assert output.splitlines()[-1].startswith("On c, d, the plugin rejects every pod that requests memory")


def test_neither_an_unchecked_node_nor_a_deleted_one_averts_the_finding(run):
    objects = [node("a"), node("plain"), topology("a", 1), topology("deleted", 4)]
    status, output, _ = run(objects, "fit", "-f", POD, "-o", "json")
    assert status == 1
    assert [(each["node"], each["fits"]) for each in json.loads(output)["nodes"]] == [("a", False), ("plain", True)]


@pytest.mark.parametrize(("name", "status", "warning"), [("kata", 1, ""), ("light", 0, ""), ("gone", 0, "is not in")])
def test_fit_adds_the_overhead_of_the_runtime_class(run, tmp_path, name, status, warning):
    pod = tmp_path / "pod.yaml"
    pod.write_text(Path(POD).read_text().replace("\nspec:\n", f"\nspec:\n  runtimeClassName: {name}\n"))
    head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    classes = [head | {"metadata": {"name": "kata"}, "overhead": {"podFixed": {"cpu": "250m"}}}]
    classes.append(head | {"metadata": {"name": "light"}})
    objects = [node("a"), topology("a", 2) | {"topologyPolicies": ["SingleNUMANodePodLevel"]}]
    found, _, errors = run(objects + classes, "fit", "-f", str(pod))
    assert (found, warning in errors, bool(errors)) == (status, True, bool(warning))
    assert f'the overhead of the RuntimeClass "{name}" is left out' in run(objects, "fit", "-f", str(pod))[2]


def test_check_groups_nodes_and_says_what_a_dump_lacks(run):
    control = node("control")
    control["metadata"]["labels"] = {"node-role.kubernetes.io/control-plane": ""}
    status, output, errors = run([*map(node, "abc"), control, topology("c", 1)], "check")
    assert (status, output.splitlines()[::2]) == (
        1,
        [
            "a, b: it has no NodeResourceTopology, so the scheduler places pods on it unchecked.",
            "Checked 3 nodes: findings on 2.",
        ],
    )
    assert "fingerprints and ages are not checked, because there is no Deployment" in errors


def test_a_dump_without_nodes_will_do_with_a_warning(run):
    status, output, errors = run([topology("a", 2)], "fit", "-f", POD, "-o", "json")
    assert (status, json.loads(output)["nodes"][0]["fits"]) == (0, True)
    assert "there is no Node" in errors


@pytest.mark.parametrize(
    ("objects", "arguments", "message"),
    [
        ([topology("worker-1", 1)], ["show", "wroker-1"], 'did you mean "worker-1"?'),
        ([topology("a", "many")], ["show"], 'NodeResourceTopology "a": "many" is not a quantity'),
        ([node("a")], ["fit", "-f", POD], "there is no NodeResourceTopology"),
        ([topology("a", 1)], ["fit", "-f", "missing.yaml"], "missing.yaml: No such file"),
        ([topology("a", 1)], ["fit"], "Missing option"),
    ],
)
def test_errors(run, objects, arguments, message):
    status, output, errors = run(objects, *arguments)
    assert (status, output) == (2, "")
    assert message in errors


def test_zones_without_cpus_come_with_the_cause(run, write):
    empty = samples.topology("n1", 0)
    empty["zones"][0]["resources"][0]["allocatable"] = "0"
    assert "cpuManagerPolicy is not static" in run("topology", "show", "--from", write("dump.yaml", empty))[1]


def test_a_pod_that_the_kubelet_will_reject_does_not_fit(run, write):
    app = {"name": "app", "resources": {"limits": {"cpu": "3", "memory": "1Mi"}}}
    spec = {"containers": [app], "initContainers": [app | {"name": "proxy", "restartPolicy": "Always"}]}
    fit = "fit", "-f", write("pod.yaml", {"kind": "Pod", "spec": spec})
    status, out, _ = run([topology("a", 4, 1)], *fit)
    assert status == 1 and "fits on 0 of 1" in out and "a  no " in out
    status, out, _ = run([topology("a", 4, 1), topology("b", 4, 4), topology("c", 2)], *fit, "-ojson")
    verdicts = [(result["fits"], result["admitted"]) for result in json.loads(out)["nodes"]]
    assert (status, verdicts) == (0, [(True, False), (True, True), (False, False)])


def with_empty_zones(found, zones):
    found["zones"] += [{"name": f"node-{number}", "type": "Node"} for number in range(len(found["zones"]), zones)]
    return found


def test_empty_zones_are_folded(run):
    objects = [with_empty_zones(topology("a", 1, 0), 34)]
    assert "node-0 has 1, the other 33 zones have none" in run(objects, "fit", "-f", POD)[1]
    assert "32 zones have no resources" in run(objects, "show")[1]


@pytest.mark.parametrize("zones", [8, 9])
def test_the_remedy_names_the_option_without_which_a_kubelet_on_many_zones_does_not_start(run, zones):
    _, out, _ = run([node("a"), with_empty_zones(topology("a", 4), zones) | {"topologyPolicies": ["None"]}], "check")
    assert ('max-allowable-numa-nodes: "9"' in out) == (zones == 9)

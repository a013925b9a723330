"""`nfd deployer` on a control plane of its own, since it creates and deletes the CRD that the shared one needs."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import pytest
import yaml

from lab.cluster import Daemon
from lab.control_plane import MERGE_PATCH, ApiError, ControlPlane, wait_for
from lab.programs import program
from nfd.api import names
from nfd.api.crds import topology_crd
from nfd.cli.main import NFD
from nfd.deployer.objects import make, path_of, title
from tests.e2e.rig import eventually
from tests.manifests import chart, container, load, of_kind, one, pod

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OPENSHIFT = "/apis/config.openshift.io/v1"
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}
NFD_UPDATER = "--updater-type NFD"


@pytest.fixture(scope="module")
def own_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("deployer")) as plane:
        yield plane


@pytest.fixture
def plane(own_plane):
    yield own_plane
    own_plane.request("DELETE", names.NODES)
    own_plane.request("DELETE", CRDS)
    wait_for(lambda: not own_plane.request("GET", CRDS)["items"], 60, "the CRDs to go")
    for each in own_plane.request("GET", names.NAMESPACES)["items"]:
        if not (name := each["metadata"]["name"]).startswith(("default", "kube-")):
            own_plane.request("DELETE", f"{names.NAMESPACES}/{name}")
            for plural in ("serviceaccounts", "configmaps"):  # In place of the namespace controller.
                own_plane.request("DELETE", f"{names.NAMESPACES}/{name}/{plural}")
            own_plane.request("PUT", f"{names.NAMESPACES}/{name}/finalize", {"metadata": {"name": name}, "spec": {}})


@pytest.fixture
def waits_for_updaters():
    """No controller starts the updater's pods here, so most tests skip the wait for them."""
    return False


@pytest.fixture
def deployer(plane, capsys, monkeypatch, waits_for_updaters):
    if not waits_for_updaters:
        monkeypatch.setattr("nfd.deployer.install._wait_for_updaters", AsyncMock(return_value=None))
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig()))

    def run(line, status=0):
        returned = NFD.run(["deployer", "-E", "50ms", *line.split()])
        output = capsys.readouterr()
        assert returned == status, output.err
        return output

    yield run
    for flags in ("", NFD_UPDATER):
        run(f"remove -P kubernetes:v1.34 {flags}")


def rendered(deployer, flags=""):
    return load(deployer(f"render -P kubernetes:v1.34 {flags}").out)


def live(plane, item):
    try:
        stored = plane.request("GET", path_of(item))
    except ApiError as error:
        assert error.status == 404
        return None
    return None if "deletionTimestamp" in stored["metadata"] else stored


def left_of(plane, objects):
    return [title(each) for each in objects if live(plane, each)]


def create(plane, item, manager="someone"):
    return plane.request("POST", f"{path_of(item).rpartition('/')[0]}?fieldManager={manager}", item)


def add_node(plane, name, labels):
    """Its address is on loopback, to which the API server refuses to proxy."""
    status = {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
    plane.request("POST", names.NODES, {"metadata": {"name": name, "labels": labels}, "status": status})


def stand_in(plane, group, kind, plural, version="v1"):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "names": {"kind": kind, "plural": plural}, "scope": "Cluster", "versions": versions}
    crd = make("CustomResourceDefinition", f"{plural}.{group}", spec=spec)
    crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved"}
    create(plane, crd)
    wait_for(lambda: plane.get(f"/apis/{group}/{version}/{plural}"), 60, kind)
    return crd


@pytest.mark.parametrize("flags", ["", NFD_UPDATER, "-R 2 --updater-notif-enable"])
def test_deploy_twice_and_remove_twice(plane, deployer, flags):
    objects = rendered(deployer, flags)

    log = deployer(f"deploy {flags}").err
    assert [line for line in log.splitlines() if line.startswith("created")] == [
        f"created {title(each)}" for each in objects
    ]
    stored = [live(plane, each) for each in objects]

    assert deployer(f"deploy {flags}").err.count("unchanged") == len(objects)
    assert [live(plane, each) for each in objects] == stored

    deployer(f"remove {flags}")
    assert left_of(plane, objects) == []
    deployer(f"remove {flags}")


def test_deploy_upgrades_and_remove_needs_none_of_its_flags(plane, deployer, tmp_path):
    (tmp_path / "rte.yaml").write_text("resourceExclude: {}")
    flags = f"--rte-config-file {tmp_path}/rte.yaml -R -1"
    assert "non-positive replicas: 0" in deployer(f"deploy {flags}", status=1).err
    assert left_of(plane, rendered(deployer)) == []

    deployer("deploy")
    for name in "abc":
        add_node(plane, name, CONTROL_PLANE)
    log = deployer(f"deploy {flags}").err
    assert "created ConfigMap tas-topology-updater/rte-config" in log
    assert "updated DaemonSet" in log
    objects = rendered(deployer, f"{flags} -R 3")
    assert live(plane, one(objects, "Deployment"))["spec"]["replicas"] == 3

    deployer("remove")
    assert left_of(plane, objects) == []


def test_what_was_there_before_stays(plane, deployer):
    objects = rendered(deployer, NFD_UPDATER)
    before = [topology_crd(), one(objects, "Namespace", "discovery"), one(objects, "ServiceAccount", "updater")]
    for each in before:
        create(plane, each)

    deployer(f"deploy {NFD_UPDATER}")
    assert (
        "kept Namespace node-feature-discovery: the deployer did not create it" in deployer(f"remove {NFD_UPDATER}").err
    )

    assert left_of(plane, objects) == list(map(title, before))


def test_an_updater_that_was_there_before_needs_nothing_that_remove_takes(plane, deployer):
    existing = [each for each in rendered(deployer, NFD_UPDATER) if each["kind"] in ("Namespace", "DaemonSet")]
    updater = one(existing, "DaemonSet")
    create(plane, one(existing, "Namespace", "discovery"))
    create(plane, updater)

    deployer(f"deploy topology-updater {NFD_UPDATER}")
    deployer(f"remove topology-updater {NFD_UPDATER}")

    assert [each["configMap"]["optional"] for each in pod(live(plane, updater))["volumes"] if "configMap" in each] == [
        True
    ]
    plane.request("DELETE", path_of(updater))


@pytest.fixture
def chart_updater(plane):
    """The result installs the DaemonSet of the chart's updater, with those values."""
    stub = make("DaemonSet", "other-topology-updater", "default")

    def install(**values):
        objects = chart({"fullnameOverride": "other", "topologyUpdater": {"enable": True, **values}})
        daemon_set = one(objects, "DaemonSet", "updater")
        daemon_set["metadata"]["namespace"] = "default"
        plane.kubectl("apply", "-f-", stdin=json.dumps(daemon_set))
        return stub

    yield install
    if live(plane, stub):
        plane.request("DELETE", path_of(stub))


def test_the_crd_stays_while_another_updater_does(plane, deployer, chart_updater):
    deployer("deploy api")
    other = chart_updater()
    assert "DaemonSet default/other-topology-updater still publishes" in deployer("remove").err
    assert live(plane, topology_crd())
    plane.request("DELETE", path_of(other))
    deployer("remove")
    assert not live(plane, topology_crd())


def test_the_scheduler_is_refused_beside_an_updater_that_would_stall_its_cache(plane, deployer, chart_updater):
    line = f"deploy scheduler-plugin {NFD_UPDATER}"
    deployer("deploy api")
    head = {"apiVersion": names.TOPOLOGY_API_VERSION, "kind": "NodeResourceTopology"}
    plane.request("POST", names.TOPOLOGIES, head | {"metadata": {"name": "a"}, "zones": []})
    assert "the updater of a has no fingerprint" in deployer(line, status=1).err
    chart_updater()
    assert "other-topology-updater has the fingerprint method all" in deployer(line, status=1).err
    assert left_of(plane, rendered(deployer, f"scheduler-plugin {NFD_UPDATER}")) == []

    deployer(f"{line} --sched-resync-period 0")
    deployer(f"{line} --updater-pfp-method all")
    chart_updater(podSetFingerprintMethod="with-exclusive-resources")
    deployer(line)


def test_a_namespace_stays_if_others_have_moved_in(plane, deployer):
    deployer(f"deploy topology-updater {NFD_UPDATER}")
    create(plane, make("ConfigMap", "nfd-master-conf", "node-feature-discovery"))
    assert "it holds configmaps/nfd-master-conf" in deployer(f"remove {NFD_UPDATER}").err
    assert left_of(plane, rendered(deployer, NFD_UPDATER)) == ["Namespace node-feature-discovery"]


def test_an_installation_of_the_go_deployer_is_upgraded_and_cleared(plane, deployer):
    objects = rendered(deployer)
    for each in objects:
        create(plane, each, manager="deployer")
    controller = [
        create(plane, make("ClusterRole", "topology-aware-controller")),
        stand_in(plane, "scheduling.sigs.k8s.io", "PodGroup", "podgroups", "v1alpha1"),
    ]

    deployer("deploy --sched-ctrlplane-affinity=false")
    assert not {"affinity", "tolerations"} & pod(live(plane, one(objects, "Deployment"))).keys()
    assert deployer("deploy --sched-ctrlplane-affinity=false").err.count("unchanged") == len(objects)
    deployer("remove")

    # An account has no field whose writer the server could note. It goes with its Namespace.
    assert left_of(plane, [*objects, *controller]) == list(map(title, of_kind(objects, "ServiceAccount")))


def test_remove_continues_after_an_api_error_and_fails(plane, deployer):
    deployer("deploy api")
    plane.kubectl("create", "serviceaccount", "nobody")
    kubeconfig = plane.kubeconfig("nobody", plane.kubectl("create", "token", "nobody").strip())
    log = deployer(f"remove -P kubernetes:v1.34 --kubeconfig {kubeconfig}", status=1).err
    assert "cannot remove Deployment tas-scheduler/topology-aware-scheduler" in log
    assert "cannot remove CustomResourceDefinition noderesourcetopologies" in log
    assert "cannot autodetect the platform" in deployer(f"detect --kubeconfig {kubeconfig}", status=1).err


def test_a_wait_names_the_object_and_its_state(plane, deployer):
    log = deployer("deploy scheduler-plugin --wait -T 200ms", status=1).err
    assert "the scheduler's pod is unschedulable" in log
    assert "waiting for Deployment tas-scheduler/topology-aware-scheduler (0s): 0 of 1 pods are ready" in log
    assert log.endswith("topology-aware-scheduler is not ready after 200ms: 0 of 1 pods are ready\n")

    status = dict.fromkeys(["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"], 1)
    plane.request("PATCH", f"{path_of(one(rendered(deployer), 'Deployment'))}/status", {"status": status}, MERGE_PATCH)
    assert "waiting" not in deployer("deploy scheduler-plugin --wait").err

    assert "Namespace tas-scheduler is not gone" in deployer("remove --wait -T 200ms", status=1).err
    assert "Namespace tas-scheduler is not gone" in deployer("deploy scheduler-plugin -T 200ms", status=1).err


@pytest.mark.parametrize("waits_for_updaters", [True])
def test_the_scheduler_is_deployed_once_the_updaters_are_ready_or_the_wait_has_run_out(plane, deployer):
    objects = rendered(deployer, NFD_UPDATER)
    updater, scheduler = one(objects, "DaemonSet"), one(objects, "Deployment", "scheduler")

    def become_ready():
        wait_for(lambda: live(plane, one(objects, "Deployment", "gc")), 60, "the objects before the scheduler")
        time.sleep(0.5)
        was_early = live(plane, scheduler) is not None
        status = {"desiredNumberScheduled": 2, "numberReady": 2}
        plane.request("PATCH", f"{path_of(updater)}/status", {"status": status}, MERGE_PATCH)
        return was_early

    with ThreadPoolExecutor() as pool:
        early = pool.submit(become_ready)
        log = deployer(f"deploy {NFD_UPDATER} -T 60s").err
    assert (early.result(), "without waiting" in log, bool(live(plane, scheduler))) == (False, False, True)

    plane.request("PATCH", f"{path_of(updater)}/status", {"status": {"numberReady": 1}}, MERGE_PATCH)
    for line, status in (("deploy", 0), ("deploy scheduler-plugin", 0), ("deploy --wait", 1)):
        plane.request("DELETE", path_of(scheduler))
        assert (
            "1 of 2 pods are ready. Deploying the scheduler without"
            in deployer(f"{line} {NFD_UPDATER} -T 200ms", status).err
        )
        assert live(plane, scheduler)


def test_the_deployed_gc_deletes_the_objects_of_deleted_nodes_with_its_own_role(plane, deployer, tmp_path):
    deployer(f"deploy {NFD_UPDATER}")
    gc = one(rendered(deployer, NFD_UPDATER), "Deployment", "gc")
    token = plane.kubectl("create", "token", "-n", gc["metadata"]["namespace"], pod(gc)["serviceAccountName"]).strip()
    add_node(plane, "a", {})
    for name in ("a", "gone"):
        head = {"apiVersion": names.TOPOLOGY_API_VERSION, "kind": "NodeResourceTopology"}
        plane.request("POST", names.TOPOLOGIES, head | {"metadata": {"name": name}, "zones": []})
    arguments = [*container(gc)["args"], f"-kubeconfig={plane.kubeconfig('gc', token)}"]
    daemon = Daemon(*container(gc)["command"], arguments, {}, tmp_path / "log")
    try:
        eventually(lambda: [each["metadata"]["name"] for each in plane.get(names.TOPOLOGIES)["items"]], ["a"])
    finally:
        daemon.kill()
    assert "forbidden" not in daemon.log


def test_a_real_scheduler_leads_and_binds_with_the_rendered_config_and_roles(plane, deployer, tmp_path):
    """Kubernetes' own kube-scheduler, which lacks only the plugin, binds a pod that has a ResourceClaim."""
    deployer("deploy scheduler-plugin -R 2")
    config = yaml.safe_load(one(rendered(deployer, "-R 2"), "ConfigMap")["data"]["scheduler-config.yaml"])
    token = plane.kubectl("create", "token", "-n", "tas-scheduler", "topology-aware-scheduler").strip()
    config["clientConnection"] = {"kubeconfig": str(plane.kubeconfig("scheduler", token))}
    config["profiles"] = [{"schedulerName": config["profiles"][0]["schedulerName"]}]
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    plane.request("POST", names.NODES, {"metadata": {"name": "a"}, "status": {"capacity": {"pods": "10"}}})
    devices = {
        "driver": "x.io",
        "nodeName": "a",
        "pool": {"name": "a", "resourceSliceCount": 1},
        "devices": [{"name": "d"}],
    }
    request = {"name": "one", "exactly": {"deviceClassName": "any"}}
    for item in (
        make("DeviceClass", "any", spec={}),
        make("ResourceSlice", "a", spec=devices),
        make("ResourceClaim", "claim", "default", spec={"devices": {"requests": [request]}}),
    ):
        plane.kubectl("create", "-f-", stdin=json.dumps(item | {"apiVersion": "resource.k8s.io/v1"}))
    spec = {"schedulerName": "topology-aware-scheduler", "containers": [{"name": "a", "image": "a"}]}
    spec["resourceClaims"] = [{"name": "claim", "resourceClaimName": "claim"}]
    waiting = create(plane, make("Pod", "numa", "default", spec=spec))

    command = [program("kube-scheduler"), f"--config={tmp_path}/config.yaml", "--secure-port=0"]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log) as scheduler:
        try:
            wait_for(lambda: live(plane, waiting)["spec"].get("nodeName") == "a", 120, f"a binding (log in {tmp_path})")
        finally:
            scheduler.kill()
    assert "forbidden" not in (tmp_path / "log").read_text()


def test_detect_on_kubernetes(plane, deployer):
    add_node(plane, "a", CONTROL_PLANE)
    add_node(plane, "b", {})
    assert deployer("detect").out == f"Kubernetes:{plane.request('GET', '/version')['gitVersion']}\n"
    assert deployer("detect --control-plane").out == "nodes=1\n"
    assert deployer("detect --control-plane -J").out == '{"nodeCount":1}\n'


def test_openshift_as_far_as_stand_in_crds_show_it(plane, deployer):
    def add(kind, name, status):
        stand_in(plane, "config.openshift.io", kind, f"{kind.lower()}s")
        create(plane, make(kind, name, status=status) | {"apiVersion": "config.openshift.io/v1"})

    add("ClusterVersion", "version", {})
    add("Infrastructure", "cluster", {"controlPlaneTopology": "HighlyAvailable"})
    assert "cannot autodetect the platform version" in deployer("deploy", status=1).err
    add("ClusterOperator", "openshift-apiserver", {"versions": [{"version": "4.18.3"}]})
    assert deployer("detect").out == "OpenShift:4.18.3\n"

    stand_in(plane, "security.openshift.io", "SecurityContextConstraints", "securitycontextconstraints")
    stand_in(plane, "machineconfiguration.openshift.io", "MachineConfig", "machineconfigs")
    objects = rendered(deployer, "-P openshift:4.18.3 --updater-scc v1")
    machine_config = one(objects, "MachineConfig")
    deployer("deploy")
    assert not live(plane, machine_config)
    deployer("deploy --updater-scc v1")
    stored = live(plane, machine_config)
    deployer("deploy")
    assert "deleting it reboots every worker" in deployer("remove").err
    assert stored and live(plane, machine_config) == stored
    deployer("remove --updater-scc v1")
    assert left_of(plane, objects) == []

    external = {"status": {"controlPlaneTopology": "External"}}
    plane.request("PATCH", f"{OPENSHIFT}/infrastructures/cluster", external, MERGE_PATCH)
    assert deployer("detect").out == "HyperShift:4.18.3\n"


def test_validate_finds_the_workers_and_setup_stops_at_a_finding(plane, deployer):
    def nodes_with_findings():
        return [each["node"] for each in json.loads(deployer("validate -J", status=1).out)["errors"]]

    add_node(plane, "control", CONTROL_PLANE)
    assert deployer("validate --json", status=1).out == (
        '{"success":false,"errors":[{"node":"","area":"cluster","component":"","setting":"",'
        '"expected":"worker nodes","detected":"none"}]}\n'
    )
    add_node(plane, "plain", {})
    assert nodes_with_findings() == ["", "plain"]
    add_node(plane, "worker", {"node-role.kubernetes.io/worker": "true"})
    assert nodes_with_findings() == ["", "worker"]

    assert 'ERROR#001: Incorrect configuration of node "worker"' in deployer("setup", status=1).err
    assert left_of(plane, rendered(deployer)) == []

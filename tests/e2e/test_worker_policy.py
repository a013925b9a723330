"""With the chart's defaults, the token of a worker's pod can write only for that pod's node."""

import gzip
import json

import pytest

from lab.cluster import NAMESPACE, grant
from lab.control_plane import wait_for
from nfd.api import names, shared
from nfd.kube.client import JSON, MERGE_PATCH, Client
from nfd.kube.config import load_in_cluster_or_file
from nfd.kube.errors import ApiError
from tests.e2e.rig import FEATURES, eventually
from tests.hosts import SERVER, write_tree
from tests.manifests import chart, of_kind

KINDS = ["ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"]
KINDS += ["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"]
SHARED_NAME = "shared-" + "0" * 40
SHARED_LABELS = {shared.SHARED_LABEL: "true"}


def feature(name, node=None, labels=None, **metadata):
    labels = (labels or {}) | ({names.NODE_NAME_LABEL: node} if node else {})
    metadata = {"name": name, "labels": labels, **metadata}
    return {"apiVersion": names.API_VERSION, "kind": "NodeFeature", "metadata": metadata, "spec": {}}


@pytest.fixture
def login(cluster, rig):
    """Installs the chart's accounts and policy. The result returns a kubeconfig for an account's pod on a node."""

    def login(account, node=None):
        binding = []
        if node:
            spec = {"nodeName": node, "serviceAccountName": account, "containers": [{"name": "c", "image": "pynfd"}]}
            pod = {"metadata": {"name": f"{account}-{node}"}, "spec": spec}
            cluster.request("POST", names.in_namespace("/api/v1/pods", NAMESPACE), pod)
            binding = ["--bound-object-kind=Pod", f"--bound-object-name={account}-{node}"]
        token = cluster.kubectl("create", "token", "-n", NAMESPACE, account, *binding).strip()
        return cluster.kubeconfig(f"{account}-{node}", token)

    def is_enforced():
        user = f"--as=system:serviceaccount:{NAMESPACE}:own-worker"
        try:
            cluster.kubectl("create", user, "-n", NAMESPACE, "--dry-run=server", "-f-", stdin=json.dumps(feature("x")))
        except RuntimeError as error:
            return "names no node" in str(error)
        return False

    rig.node("n1", "n2")
    values = {"fullnameOverride": "own", "postDeleteCleanup": False}
    objects = "\n".join(map(json.dumps, of_kind(chart(values), *KINDS)))
    cluster.kubectl("create", "-f-", stdin=objects)
    wait_for(is_enforced, 60, "the policy")
    yield login
    cluster.kubectl("delete", "-f-", stdin=objects)


async def outcome(cluster, kubeconfig, method, name, body=None):
    """Makes a dry run of a write, and returns "allowed", or "denied" if it is the policy that refuses it."""
    if method == "PUT":
        body["metadata"]["resourceVersion"] = cluster.get(f"{FEATURES}/{name}")["metadata"]["resourceVersion"]
    path = FEATURES if method == "POST" else f"{FEATURES}/{name}"
    async with Client(load_in_cluster_or_file(str(kubeconfig))) as client:
        try:
            content_type = MERGE_PATCH if method == "PATCH" else JSON
            await client.request(method, path, body, params={"dryRun": "All"}, content_type=content_type)
        except ApiError as error:
            is_policy = error.status == 403 and ("may only write" in str(error) or "names no node" in str(error))
            return "denied" if is_policy else str(error)
    return "allowed"


async def test_who_may_write_what(cluster, login):
    first, second, unbound = login("own-worker", "n1"), login("own-worker", "n2"), login("own-worker")
    vendor = cluster.account("vendor", [grant(names.GROUP, "nodefeatures", "create update patch delete")])
    gc, other_shared = login("own-gc", "n1"), "shared-" + "1" * 40
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "1"}
    for stored in (feature("n2", "n2"), feature("gpu", "n1"), feature(SHARED_NAME, labels=SHARED_LABELS)):
        cluster.put(FEATURES, stored)
    cases = {
        "create its own": ("allowed", first, "POST", "", feature("n1", "n1")),
        "change its own": ("allowed", second, "PUT", "n2", feature("n2", "n2", {"a": "b"})),
        "delete its own": ("allowed", second, "DELETE", "n2"),
        "create another's": ("denied", second, "POST", "", feature("n1", "n1")),
        "create one more for another": ("denied", first, "POST", "", feature("n1", "n2")),
        "take another's name": ("denied", second, "POST", "", feature("n1", "n2")),
        "create one without a node": ("denied", first, "POST", "", feature("n1")),
        "change another's": ("denied", first, "PUT", "n2", feature("n2", "n2", {"a": "b"})),
        "relabel another's": ("denied", first, "PUT", "n2", feature("n2", "n1")),
        "relabel its own": ("denied", second, "PUT", "n2", feature("n2", "n1")),
        "delete another's": ("denied", first, "DELETE", "n2"),
        "delete a vendor's": ("denied", first, "DELETE", "gpu"),
        "use a token without a pod": ("denied", unbound, "POST", "", feature("n1", "n1")),
        "create a shared one": ("allowed", first, "POST", "", feature(other_shared, None, SHARED_LABELS)),
        "change a shared one": ("denied", first, "PUT", SHARED_NAME, feature(SHARED_NAME, None, SHARED_LABELS)),
        "adopt a shared one": ("denied", first, "PUT", SHARED_NAME, feature(SHARED_NAME, "n1")),
        "delete a shared one": ("denied", first, "DELETE", SHARED_NAME),
        "share for a node": ("denied", first, "POST", "", feature(other_shared, "n2", SHARED_LABELS)),
        "share under a node's name": ("denied", second, "POST", "", feature("n1", None, SHARED_LABELS)),
        "share with an owner": (
            "denied",
            first,
            "POST",
            "",
            feature(other_shared, None, SHARED_LABELS, ownerReferences=[owner]),
        ),
        "share with a finalizer": (
            "denied",
            first,
            "POST",
            "",
            feature(other_shared, None, SHARED_LABELS, finalizers=["a.io/b"]),
        ),
        "gc deletes a node's": ("allowed", gc, "DELETE", "n2"),
        "gc deletes a shared one": ("allowed", gc, "DELETE", SHARED_NAME),
        "a vendor creates": ("allowed", vendor, "POST", "", feature("nic", "n2")),
        "a vendor changes": ("allowed", vendor, "PATCH", "gpu", {"spec": {"labels": {"a": "b"}}}),
    }
    found = {name: await outcome(cluster, *request) for name, (_, *request) in cases.items()}
    assert found == {name: expected for name, (expected, *_) in cases.items()}


def test_the_daemons_work_under_the_policy(cluster, rig, login, tmp_path):
    config = "".join(f"CONFIG_OPTION_{number}=m\n" for number in range(300))
    write_tree(tmp_path, SERVER | {"proc/config.gz": gzip.compress(config.encode())})
    flags = ["-config=", f"-host-root={tmp_path}", "-options=core: {shareFeatures: true}", "-oneshot"]
    kubeconfig = login("own-worker", "n1")
    rig.master(kubeconfig=login("own", "n2"))
    own, other = (
        cluster.start("nfd-worker", *flags, kubeconfig=kubeconfig, env={"NODE_NAME": n}) for n in ("n1", "n2")
    )
    assert (own.process.wait(60), other.process.wait(60)) == (0, 1)
    assert "the worker of n1 may only write" in other.log
    assert "kernel.config" in shared.read_references(cluster.get(f"{FEATURES}/n1")["metadata"]["annotations"])
    eventually(lambda: rig.marks("n1").get("label pci-0302_10de.present"), "true")

"""The chart, the overlays and the deployer, rendered by the real programs."""

import functools
import json
import os
import subprocess
from pathlib import Path

import yaml

from lab.cluster import BIN
from lab.programs import program

DEPLOYMENT = Path(__file__).resolve().parents[1] / "deployment"
CHART = DEPLOYMENT / "helm/node-feature-discovery"
OVERLAYS = sorted(
    str(path.parent.relative_to(DEPLOYMENT / "overlays")) for path in DEPLOYMENT.glob("overlays/**/kustomization.yaml")
)

WITH_UPDATER = {"topologyUpdater": {"enable": True, "createCRDs": True}}

_COMPONENT = {
    "port": 9090,
    "extraArgs": ["-v=2"],
    "extraEnvs": [{"name": "TZ", "value": "UTC"}],
    "initContainers": [{"name": "first", "image": "busybox"}],
    "revisionHistoryLimit": 0,
    "nodeSelector": {"pool": "1"},
    "labels": {"team": "007", "role": "other"},
    "annotations": {"note": 'a: "b"'},
    "serviceAccount": {"annotations": {"iam": "role"}},
    "livenessProbe": {"timeoutSeconds": 5, "initialDelaySeconds": 0},
    "networkPolicy": {"enabled": True},
}
EVERY_VALUE = {
    "featureGates": {"NodeFeatureGroupAPI": True, "NodeFeatureAPI": True},
    "priorityClassName": "system-cluster-critical",
    "global": {"imagePullSecrets": [{"name": "registry"}]},
    "prometheus": {"enable": True, "labels": {"release": "monitoring"}},
    "master": _COMPONENT
    | {
        "instance": "blue",
        "replicaCount": 2,
        "extraLabelNs": ["a.io", "b.io"],
        "denyLabelNs": ["*.c.io"],
        "enableTaints": True,
        "resyncPeriod": "2h",
        "nfdApiParallelism": 20,
        "hostNetwork": True,
        "config": {"safety": {"gracePeriod": "10m"}},
        "podDisruptionBudget": {"enable": True, "maxUnavailable": 1},
    },
    "worker": _COMPONENT
    | {
        "ownerRefs": ["node", "ds"],
        "mountUsrSrc": True,
        "restrictToOwnNode": True,
        "priorityClassName": "system-node-critical",
        "daemonsetAnnotations": {"a": "b"},
        "config": {"sources": {"pci": {"deviceClassWhitelist": ["02", "0300", "0880"]}}},
    },
    "topologyUpdater": _COMPONENT
    | WITH_UPDATER["topologyUpdater"]
    | {
        "updateInterval": "",
        "watchNamespace": "telco",
        "podSetFingerprint": False,
        "kubeletConfigPath": "/etc/kubelet.yaml",
        "kubeletStateDir": "",
        "kubeletPodResourcesSockPath": "/data/kubelet/pod-resources/kubelet.sock",
    },
    "gc": _COMPONENT | {"replicaCount": 0, "hostUsers": False, "podDisruptionBudget": {"enable": True}},
}


def run(*command, stdin="", env=None):
    """The output of a program that has to succeed."""
    done = attempt(*command, stdin=stdin, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def attempt(*command, stdin="", env=None):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("TAS_", "HELM_"))}
    return subprocess.run(
        command, input=stdin, env=inherited | (env or {}), capture_output=True, text=True, check=False
    )


def helm_on(cluster, *arguments, values=None):
    given = [] if values is None else ["--values=-"]
    where = [f"--kubeconfig={cluster.folder}/kubeconfig", "--namespace=node-feature-discovery"]
    env = {"KUBECACHEDIR": f"{cluster.folder}/cache"}
    return run(program("helm"), *where, *arguments, *given, stdin=json.dumps(values), env=env)


def deployer_on(cluster, *arguments):
    return attempt(BIN / "nfd", "deployer", *arguments, env={"KUBECONFIG": f"{cluster.folder}/kubeconfig"})


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node, deep=False):
        mapping = super().construct_mapping(node, deep)
        assert len(mapping) == len(node.value), f"a key is repeated near line {node.start_mark.line + 1}"
        return mapping


def load(text):
    return [each for each in yaml.load_all(text, _Loader) if each]


def chart(values=None, *options, release="nfd"):
    return load(_template(json.dumps(values or {}), release, *options))


@functools.cache
def _template(values, *arguments):
    return run(
        program("helm"),
        "template",
        arguments[0],
        CHART,
        "-n=node-feature-discovery",
        "-f=-",
        *arguments[1:],
        stdin=values,
    )


def overlay(name):
    return load(_kustomize(name).replace("NUM_NODES", "3"))


@functools.cache
def _kustomize(name):
    return run(program("kustomize"), "build", DEPLOYMENT / "overlays" / name)


def write_kustomization(folder, components):
    """As a user builds on the default overlay."""
    deployment = os.path.relpath(DEPLOYMENT, folder)
    own = {
        "resources": [f"{deployment}/overlays/default"],
        "components": [f"{deployment}/components/{component}" for component in components],
    }
    (folder / "kustomization.yaml").write_text(json.dumps(own))


def default_overlay_with(component, folder):
    write_kustomization(folder, [component])
    return load(run(program("kustomize"), "build", folder))


def of_kind(objects, *kinds):
    return [each for each in objects if each["kind"] in kinds]


def workloads(objects):
    return of_kind(objects, "Deployment", "DaemonSet", "Job")


def one(objects, kind, name_ending=""):
    [found] = [each for each in of_kind(objects, kind) if each["metadata"]["name"].endswith(name_ending)]
    return found


def pod(workload):
    return workload["spec"]["template"]["spec"]


def container(workload):
    return pod(workload)["containers"][0]


def rights(role):
    """As (group, resource, verb, name), so that the grouping of rules does not matter."""
    return {
        (group, resource, verb, name)
        for rule in role["rules"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", [None])
    }

"""What an operator types, and stand-ins for the charts of others."""

import json
import os
import re
import shlex

import yaml

from lab.cluster import BIN
from lab.control_plane import wait_for
from lab.programs import program
from nfd.api import crds, names
from tests.manifests import DEPLOYMENT, attempt

ROOT = DEPLOYMENT.parent
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
NAMESPACE = "node-feature-discovery"


class Admin:
    def __init__(self, cluster, helm_version):
        self.cluster = cluster
        self.helm_version = helm_version
        cluster.kubeconfig().chmod(0o600)

    def attempt(self, line, helm_version=None, kubeconfig=None):
        name, *arguments = shlex.split(line)
        helms = {3: self.cluster.programs / "helm", 4: program("helm")}
        paths = {"helm": helms[helm_version or self.helm_version], "kubectl": self.cluster.programs / "kubectl"}
        if name == "helm" and "--wait" in arguments:
            arguments.append("--timeout=90s")
        arguments = [str(ROOT / word) if word.startswith(("deployment/", "examples/")) else word for word in arguments]
        environment = {
            "KUBECONFIG": str(kubeconfig or self.cluster.kubeconfig()),
            "HOME": str(self.cluster.folder),
            "PATH": os.defpath,
        }
        return attempt(paths.get(name, BIN / name), *arguments, env=environment)

    def run(self, line, helm_version=None, kubeconfig=None):
        done = self.attempt(line, helm_version, kubeconfig)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    def follow_readme(self, only=("kubectl", "helm")):
        """Runs the README's commands for installing, but for those that build the image."""
        [block] = re.findall(r"## Installing\n.*?```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
        lines = [line for line in block.replace("\\\n", " ").splitlines() if line.startswith(only)]
        assert len(lines) == len(only)
        for line in lines:
            self.run(line)

    def apply(self, *objects):
        self.cluster.kubectl("apply", "-f-", stdin="\n".join(map(json.dumps, objects)))

    def chart_with(self, name, templates=(), definitions=()):
        folder = self.cluster.folder / "charts" / name
        for path, documents in {
            "Chart.yaml": [{"apiVersion": "v2", "name": name, "version": "1.0.0"}],
            "templates/all.yaml": templates,
            "crds/all.yaml": definitions,
        }.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if documents:
                (folder / path).write_text(yaml.safe_dump_all(documents))
        return folder

    def labels(self, node):
        return self.cluster.get(f"{names.NODES}/{node}")["metadata"]["labels"]

    def pods(self, namespace, selector=""):
        return self.cluster.get(f"/api/v1/namespaces/{namespace}/pods?labelSelector={selector}")["items"]

    def rules_have_a_status(self):
        [version] = self.cluster.get(f"{CRDS}/nodefeaturerules.{names.GROUP}")["spec"]["versions"]
        return "status" in version.get("subresources", {})

    def clear(self):
        for release in json.loads(self.run("helm list --all-namespaces -o json", 4)):
            self.run(f"helm uninstall {release['name']} -n {release['namespace']} --no-hooks", 3)
        self.run("kubectl delete daemonsets,deployments,replicasets,jobs --all --all-namespaces --wait=false")
        self.run("kubectl delete pods --all --all-namespaces --force")
        self.run("kubectl delete nodes,customresourcedefinitions --all")
        self.run(f"kubectl delete leases --all -n {NAMESPACE}")


def eventually(what, check):
    return wait_for(check, 60, what, every=0.2)


def crds_like_nfds():
    """Returns our three CRDs as NFD has them: rules have no status, and the descriptions differ."""
    theirs = json.loads(json.dumps(crds.nfd_crds()))
    for crd in theirs:
        [version] = crd["spec"]["versions"]
        schema = version["schema"]["openAPIV3Schema"]
        schema["description"] = "Another project's words."
        if crd["spec"]["names"]["kind"] == "NodeFeatureRule":
            del version["subresources"], version["additionalPrinterColumns"], schema["properties"]["status"]
    return theirs

"""The transcripts of the README, the quick start and the recipes are replayed in one playground."""

import re
import subprocess

import pytest

from lab.playground import ROOT, environment, lose_gpu, playground
from lab.transcript import Command, steps
from nfd.api import names
from tests.e2e.rig import eventually

CHART = "deployment/helm/node-feature-discovery"
README = (ROOT / "README.md").read_text()
RECIPES = [
    recipe
    for page in ("cookbook.md", "autoscalers.md")
    for recipe in (ROOT / "docs/guides" / page).read_text().split("\n## ")[1:]
]
STORIES = {"README": README, "quick start": (ROOT / "docs/start/quickstart.md").read_text()}
STORIES |= {recipe.partition("\n")[0]: recipe for recipe in RECIPES}


@pytest.fixture(scope="module")
def fleet():
    with playground() as cluster:
        yield cluster


def test_doctor_finds_nothing_in_a_new_playground(fleet):
    Command("nfd doctor > /dev/null && echo healthy", "healthy\n").play(fleet.folder, environment(fleet))


@pytest.mark.parametrize("title", STORIES)
def test_the_commands_print_what_is_shown(title, fleet):
    story = list(steps(STORIES[title]))
    assert any(isinstance(step, Command) for step in story)
    try:
        for step in story:
            step.play(fleet.folder, environment(fleet))
    finally:
        lose_gpu(fleet)
        fleet.request("DELETE", names.in_namespace(names.DAEMON_SETS, "default"))
        # A pod that stayed would keep its label in use.
        fleet.request("DELETE", names.in_namespace(names.PODS, "default"), {"gracePeriodSeconds": 0})
        fleet.request("DELETE", names.NODE_FEATURE_RULES)
        fleet.request("DELETE", names.NODE_BASELINES)
        eventually(lambda: outputs_of_rules(fleet), set())


def outputs_of_rules(cluster):
    nodes = cluster.get(names.NODES)["items"]
    keys = {key for node in nodes for key in node["metadata"].get("labels", {})}
    keys |= {taint["key"] for node in nodes for taint in node["spec"].get("taints", [])}
    return {key for key in keys if key.startswith("example.com/")} - {"example.com/canary"}


def dry_run(page, cluster):
    """Returns the kinds of workload that the page's `helm install` would create. No kubelet is there to wait for."""
    [line] = re.findall(r"^helm install .*", page.replace("\\\n", ""), re.MULTILINE)
    command = ["bash", "-c", line.replace("--wait", "") + " --dry-run=server"]
    variables = environment(cluster) | {"IMAGE": "registry.example.com/pynfd"}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "registry.example.com/pynfd:v0.2.0" in done.stdout
    return sorted(re.findall(r"^kind: (Deployment|DaemonSet|Job)$", done.stdout, re.MULTILINE))


def test_the_install_line_is_accepted(fleet):
    assert dry_run(README, fleet) == ["DaemonSet", "Deployment", "Deployment", "Job"]


def test_the_trial_installs_only_a_worker_and_no_uninstall_hook(fleet):
    assert dry_run((ROOT / "docs/start/switching.md").read_text(), fleet) == ["DaemonSet"]


def test_the_api_server_has_no_warning_for_the_chart(fleet):
    """The playground's values enable taints, which give the worker an affinity."""
    rendered = fleet_shell(fleet, f"helm template other {CHART} -f examples/cookbook-values.yaml")
    created = fleet_shell(fleet, "kubectl create --dry-run=server --warnings-as-errors -f -", rendered.stdout)
    assert "daemonset" in created.stdout
    assert (created.returncode, created.stderr) == (0, "")


def test_a_captured_baseline_counts_the_links_and_is_met(fleet):
    captured = fleet_shell(fleet, "nfd baseline capture gpu-1 -l kubernetes.io/hostname=gpu-2 --name h100")
    assert (captured.stderr, "network.device" in captured.stdout) == ("", True)
    assert fleet_shell(fleet, "nfd baseline check -f -", captured.stdout).returncode == 0


def fleet_shell(cluster, line, stdin=""):
    variables = environment(cluster)
    return subprocess.run(
        ["bash", "-c", line], cwd=ROOT, env=variables, input=stdin, capture_output=True, text=True, check=False
    )

"""The command line of `nfd deployer`, as far as it needs no cluster."""

import json
import re

import pytest

from nfd import VERSION
from nfd.cli.main import NFD
from nfd.deployer.images import VARIABLES
from tests.manifests import container, load, of_kind, one, pod

RENDER = "render -P kubernetes:v1.34"
RTE = "quay.io/k8stopologyawareschedwg/resource-topology-exporter"
SCHEDULER = "registry.k8s.io/scheduler-plugins/kube-scheduler:v0.34.7"
PAUSE = "registry.k8s.io/pause:3.10"


@pytest.fixture
def deployer(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", "no-kubeconfig")
    for name in (*VARIABLES.values(), "TAS_IMAGES_USE_SHA", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)

    def run(line, status=0):
        assert NFD.run(["deployer", *line.split()]) == status
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "line",
    [
        "-P kubernetes:v1.34 -R 2 --updater-pfp-enable=false --updater-sync-period 90s render",
        "render -P=Kubernetes:1.34 -R=2 --updater-pfp-enable=0 --updater-sync-period=1.5m",
        "-R 5 --updater-pfp-enable render --platform KUBERNETES:v1.34.3 -R2 "
        "--updater-pfp-enable=f --updater-sync-period 90s",
    ],
)
def test_flags_go_before_or_after_the_command(deployer, line):
    objects = load(deployer(line).out)
    assert one(objects, "Deployment")["spec"]["replicas"] == 2
    assert {"--sleep-interval=1m30s", "--pods-fingerprint=false"} < set(container(one(objects, "DaemonSet"))["args"])


def test_the_components_add_up_to_the_whole(deployer):
    line = f"{RENDER} --sched-profile-name numa --sched-verbose 6 --sched-ctrlplane-affinity=false"
    parts = [deployer(f"{line} {each}").out for each in ("api", "topology-updater", "scheduler-plugin")]
    assert "".join(parts) == deployer(line).out
    assert all(part.startswith("---\napiVersion") for part in parts)
    assert "schedulerName: numa" in parts[2]
    scheduler = one(load(parts[2]), "Deployment")
    assert "-v=6" in container(scheduler)["args"]
    assert "affinity" not in pod(scheduler)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("render", "must explicitly select a cluster platform"),
        ("render --platform=", "must explicitly select a cluster platform"),
        (f"{RENDER} policy", "must explicitly select the OpenShift platform"),
        ("render -P kubernetes", 'unsupported platform spec: "kubernetes"'),
        ("render -P foo:1.34", 'unsupported platform spec: "foo:1.34"'),
        ("render -P kubernetes:new", 'unsupported platform spec: "kubernetes:new"'),
        ("version --updater-type nfd", '"nfd" is invalid updater type'),
        ("--updater-scc v3 images", 'SCC version "v3" is invalid'),
        (f"{RENDER} -R 0", "non-positive replicas: 0"),
        (f"{RENDER} -R 2 --sched-leader-elect-resource a/b/c", 'malformed leader election resource: "a/b/c"'),
        (f"{RENDER} --updater-sync-period 10", '--updater-sync-period: "10" is not a duration'),
        (f"{RENDER} --pull-if-not-present=maybe", "neither true nor false"),
        (f"{RENDER} --rte-config-file gone.yaml", "gone.yaml: No such file"),
        (f"{RENDER} api more", "unexpected extra argument"),
        ("deplyo", 'unknown command "deplyo"'),
        ("deploy -E 0", "not above 0"),
        ("deploy", "no cluster is configured"),
    ],
)
def test_an_error_is_one_line_and_status_1(deployer, line, message):
    out, err = deployer(line, status=1)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("scoring-strat", "\ntype: Best", "file.yaml:2:7: unsupported scoringStrategyType: Best"),
        ("scoring-strat", "resources: [{name: cpu, weight: high}]", "resources[0].weight: expected a whole number"),
        ("cache-params", "resyncMethod: X", "unsupported cacheResyncMethod: X"),
        ("cache-params", "foreignPodsDetect: X", "unsupported foreignPodsDetectMode: X"),
        ("cache-params", "resyncScope: X", "unsupported cacheResyncScope: X"),
        ("cache-params", "informerMode: X", "unsupported cacheInformerMode: X"),
    ],
)
def test_a_bad_parameter_file(deployer, tmp_path, flag, content, message):
    (tmp_path / "file.yaml").write_text(content)
    assert message in deployer(f"{RENDER} --sched-{flag}-config-file file.yaml", status=1).err


def test_settings_that_can_stall_the_cache_get_a_warning(deployer, tmp_path):
    (tmp_path / "cache.yaml").write_text("informerMode: Dedicated")
    line = f"{RENDER} --updater-type NFD --updater-pfp-enable=false --sched-cache-params-config-file cache.yaml"
    assert [each.rpartition(": ")[2] for each in deployer(line).err.splitlines()] == [
        "pass --sched-resync-period 0",
        "use Shared",
    ]
    assert deployer(f"{line} --sched-resync-period 0").err == ""


def test_a_cache_that_is_asked_for_without_pynfds_image_gets_a_warning(deployer):
    assert "nothing restarts the scheduler" in deployer(f"{RENDER} --sched-resync-period 5s").err


def test_with_rte_pynfds_image_is_listed_once_it_is_named(deployer, monkeypatch):
    monkeypatch.setenv(VARIABLES["nfd"], "mine")
    assert json.loads(deployer("images -J").out)["scheduler_restarter"] == "mine"
    assert " image: mine\n" in deployer(RENDER).out


def test_a_parameter_file_from_windows_with_an_unknown_key(deployer, tmp_path):
    (tmp_path / "cache.yaml").write_bytes(b"\xef\xbb\xbfinformerMode: Shared\r\nresyncMetod: All\r\n")
    out, err = deployer(f"{RENDER} scheduler-plugin --updater-type NFD --sched-cache-params-config-file cache.yaml")
    assert "informerMode: Shared\n" in out
    assert err == 'Warning: cache.yaml:2:1: unknown key "resyncMetod"; did you mean resyncMethod?\n'


@pytest.mark.parametrize("content", ["", "# é\r\nresourceExclude:  \r\n\t'*': [memory]"])
def test_the_rte_config_is_passed_on_verbatim(deployer, tmp_path, content):
    (tmp_path / "rte.yaml").write_bytes(content.encode())
    objects = load(deployer(f"{RENDER} topology-updater --rte-config-file rte.yaml").out)
    assert [each["data"]["config.yaml"] for each in of_kind(objects, "ConfigMap")] == [content] * bool(content)


def test_the_forms_of_images(deployer):
    rte = f"{RTE}:v0.19.3"
    assert deployer("images").out.split() == [
        f"TAS_SCHEDULER_PLUGIN_IMAGE={SCHEDULER}",
        f"TAS_RESOURCE_EXPORTER_IMAGE={rte}",
        f"TAS_PAUSE_IMAGE={PAUSE}",
    ]
    by_key = {"topology_updater": rte, "scheduler_plugin": SCHEDULER, "pause": PAUSE}
    assert json.loads(deployer("images -J").out) == by_key
    assert json.loads(deployer("images -rJ").out) == deployer("images -r").out.split() == [rte, SCHEDULER, PAUSE]


def test_images_without_a_known_digest_are_named(deployer):
    out, err = deployer("images --sha --raw")
    assert out.startswith(f"{RTE}@sha256:6e9b01d6")
    assert f"no digest is known for {SCHEDULER}" in err


@pytest.mark.parametrize("updater_type", ["RTE", "NFD"])
def test_images_prints_the_variables_that_set_all_rendered_images(deployer, monkeypatch, updater_type):
    variables = [line.partition("=")[0] for line in deployer(f"images --updater-type {updater_type}").out.split()]
    for variable in variables:
        monkeypatch.setenv(variable, variable.lower())
    used = re.findall(r" image: (\S+)", deployer(f"{RENDER} --updater-type {updater_type}").out)
    assert set(used) == set(map(str.lower, variables))


def test_a_given_platform_needs_no_cluster(deployer):
    assert deployer("detect -P openshift:4.18.3").out == "OpenShift:4.18.3\n"
    assert deployer("detect -J -P hypershift:4.18").out == (
        '{"platform":{"autoDetected":"Unknown","userSupplied":"HyperShift","discovered":"HyperShift"},'
        '"version":{"autoDetected":"","userSupplied":"4.18","discovered":"4.18"}}\n'
    )


def test_version(deployer):
    assert deployer("version").out == f"{VERSION}\n"
    assert deployer("version --full").out == f"{VERSION}-{deployer('version --hash').out.strip()[:9]}\n"


def test_version_on_a_machine_without_git(deployer, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("NFD_COMMIT", raising=False)
    assert deployer("version --hash").out == "unknown\n"


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("", "Commands:"),
        ("-v 2", "Commands:"),
        ("help remove", "Example: nfd deployer remove"),
        ("completion fish", "complete"),
    ],
)
def test_help(deployer, line, text):
    assert text in deployer(line).out

"""The manual agrees with the code. tests/e2e/test_manual.py replays the transcripts that need a cluster."""

import json
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from docs import generate
from nfd.master.metrics import Metrics

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDE = (ROOT / "docs/guides/rules.md").read_text()
RULES = re.findall(r"```yaml\n(.*?)```\s+```text\n(.*?)```", GUIDE, re.DOTALL)
SESSIONS = re.findall(r"```console\n\$ nfd (.*?)\n(.*?)```", (ROOT / "docs/guides/commands.md").read_text(), re.DOTALL)
HEAD = "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureRule\nmetadata: {name: r}\nspec:\n  rules:\n"


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_no_example_is_overlooked():
    assert len(RULES) == GUIDE.count("```yaml")
    assert len(SESSIONS) == 3


@pytest.mark.parametrize(("source", "shown"), RULES, ids=range(len(RULES)))
def test_the_guides_rules_are_valid_and_give_what_is_shown(source, shown, run, write):
    rules = write("rules.yaml", source if source.startswith("apiVersion") else HEAD + textwrap.indent(source, "    "))
    assert run("lint", rules)[0] == 0
    config = write("master.conf", "enableTaints: true")
    _, out, _ = run("eval", "--features=examples/features.yaml", "--rules", rules, "--master-config", config, "-ojson")
    found = json.loads(out)
    nouns = {"labels": "label", "annotations": "annotation", "extendedResources": "extended resource"}
    lines = [f"{noun} {key}={value}" for kind, noun in nouns.items() for key, value in found[kind].items()]
    lines += ["taint {key}={value}:{effect}".format(**each) for each in found["taints"]]
    assert (lines, found["errors"]) == (shown.splitlines(), [])


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=[command for command, _ in SESSIONS])
def test_commands_print_what_is_shown(command, shown, run):
    assert run(*shlex.split(command))[1:] == (shown, "")


def test_the_example_rules_are_valid(run):
    others = ("features.yaml", "gitops-health.yaml", "mistakes.yaml", "new-node.yaml", "-pod.yaml", "-values.yaml")
    others += ("nightly.yaml", "one-switch.yaml")
    status, out, _ = run("lint", *(each for each in ROOT.glob("examples/*.yaml") if not each.name.endswith(others)))
    assert (status, out) == (0, "No findings in 19 rules.\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], path


def test_the_readme_lists_every_page():
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w/-]+\.md", PAGES[0].read_text())
    )


def test_the_reference_is_current():
    assert generate.PAGE.read_text() == generate.reference(), "run: python -m docs.generate"


def test_the_reference_describes_only_config_keys_that_exist():
    for _, config, meanings in generate.DAEMONS:
        assert set(meanings) == set(dict(generate.config_keys(config, meanings)) if config else ())


def test_the_reference_has_every_metric_of_the_master():
    names = {each.name + ("_total" if each.type == "counter" else "") for each in Metrics().registry.collect()}
    served = {name for name in names if name.startswith("nfd_")} - {"nfd_master_build_info"}
    assert served == set(re.findall(r"`(nfd_master_\w+)", generate.PAGE.read_text()))


def test_troubleshooting_covers_every_alert():
    alerts = re.findall(
        r"alert: (\w+)", (ROOT / "deployment/helm/node-feature-discovery/files/alerts.yaml").read_text()
    )
    assert alerts == re.findall(
        r"^\| `(\w+)`", (ROOT / "docs/guides/troubleshooting.md").read_text().partition("## Alerts")[2], re.MULTILINE
    )

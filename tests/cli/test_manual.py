"""The manual agrees with the code. tests/e2e/test_manual.py replays the transcripts that need a cluster."""

import json
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from docs.generate import daemons, runs
from docs.generate.commands import all_commands
from docs.generate.markdown import NOTICE
from docs.generate.pages import GENERATED
from lab.transcript import Command, steps
from nfd.cli.main import NFD
from nfd.master.metrics import Metrics

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
GUIDE = (ROOT / "docs/guides/rules.md").read_text()
RULES = re.findall(r"```yaml\n(.*?)```\s+```text\n(.*?)```", GUIDE, re.DOTALL)
SESSIONS = [step for step in steps((ROOT / "docs/guides/changes.md").read_text()) if isinstance(step, Command)]
MAX_WORDS = 18_000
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


@pytest.mark.parametrize("command", SESSIONS, ids=lambda command: command.line)
def test_commands_print_what_is_shown(command, run):
    _, out, err = run(*shlex.split(command.line)[1:])
    assert command.is_shown(out), out
    assert err == ""


def test_the_example_rules_are_valid(run):
    others = ("features.yaml", "gitops-health.yaml", "mistakes.yaml", "new-node.yaml", "-pod.yaml", "-values.yaml")
    others += ("driver.yaml", "nightly.yaml", "one-switch.yaml")
    status, out, _ = run("lint", *(each for each in ROOT.glob("examples/*.yaml") if not each.name.endswith(others)))
    assert (status, out) == (0, "No findings in 19 rules.\n")


def assert_exists(target, anchor):
    assert target.exists(), target
    if anchor:
        prose = re.sub(r"```.*?```", "", target.read_text(), flags=re.DOTALL)
        headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], target


@pytest.mark.parametrize(
    "page", sorted({*PAGES, *ROOT.glob("*.md"), ROOT / "lab/README.md"}), ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        assert_exists(page.parent / path if path else page, anchor)


def test_help_messages_and_manifests_name_only_pages_that_exist():
    """Searches the source, so that it covers every message, whichever input would cause it."""
    files = [path for directory in ("src/nfd", "deployment", "examples") for path in (ROOT / directory).rglob("*.*")]
    texts = [path.read_text() for path in files if path.suffix in (".py", ".yaml", ".conf", ".txt", ".html", ".js")]
    mentions = {mention for text in texts for mention in re.findall(r"([\w./-]+\.md)\b(?:#([\w-]+))?", text)}
    assert ("docs/start/quickstart.md", "") in mentions
    for path, anchor in mentions:
        # The description of a feature is Markdown for docs/reference.
        assert_exists(ROOT / "docs/reference" / path if path.startswith("../") else ROOT / path, anchor)


def test_the_manual_is_short():
    """Counts as `wc -w` does, so with code blocks and tables, in README.md and all pages of docs/ but the generated."""
    assert sum(len(page.read_text().split()) for page in PAGES if page not in GENERATED) <= MAX_WORDS


def test_the_readme_lists_every_page():
    assert {str(page.relative_to(ROOT)) for page in PAGES[1:]} <= set(
        re.findall(r"docs/[\w/-]+\.md", PAGES[0].read_text())
    )


@pytest.mark.parametrize("page", GENERATED, ids=lambda page: page.name)
def test_the_generated_pages_are_current_and_say_what_they_are(page):
    assert page.read_text() == GENERATED[page](), "run: python -m docs.generate"
    assert NOTICE in page.read_text()


def test_every_command_that_prints_json_has_samples():
    with_json = {name for name, command in all_commands() if any("-o" in option.opts for option in command.params)}
    assert with_json - {"nfd discover"} == set(runs.ARGUMENTS)  # discover prints a NodeFeature.


@pytest.mark.parametrize("name", runs.ARGUMENTS)
def test_the_samples_leave_no_list_of_objects_empty(name):
    """The keys of such a list's items would be missing from the reference."""
    of_texts = {"notes", "errors", "nodes", "startupTaints", "schedulers", "findings[].pods", "nodes[].caveats"}
    like_another = {"dropped[].overrides"}
    found = [pair for run in runs.runs(name) for pair in runs.values(run.result)]
    lists = {place for place, value in found if isinstance(value, list)}
    filled = {place for place, value in found if isinstance(value, list) and value}
    assert lists - filled <= of_texts | like_another


@pytest.mark.parametrize("name", runs.ARGUMENTS)
def test_a_command_exits_with_the_statuses_that_its_help_names(name):
    help_text = " ".join(dict(all_commands())[name].help.split())
    sentence = re.search(r"[Ee]xit status.*", help_text) or re.search(r"exit status is .*?\.", NFD.help)
    named = {int(digit) for digit in re.findall(r"\b\d\b", sentence[0])}
    seen = {run.status for run in runs.runs(name)}
    needs_a_cluster = {0} if name == "nfd doctor" else set()  # tests/e2e/test_doctor.py sees it.
    assert seen == named - needs_a_cluster


def test_the_reference_describes_only_config_keys_that_exist():
    for _, config, meanings in daemons.DAEMONS:
        assert set(meanings) == set(dict(daemons.config_keys(config, meanings)) if config else ())


def test_the_reference_has_every_metric_of_the_master():
    names = {each.name + ("_total" if each.type == "counter" else "") for each in Metrics().registry.collect()}
    served = {name for name in names if name.startswith("nfd_")} - {"nfd_master_build_info"}
    assert served == set(re.findall(r"`(nfd_master_\w+)", daemons.page()))

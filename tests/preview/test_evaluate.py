import json
import subprocess

import pytest

from lab.cluster import BIN
from nfd.api.names import FEATURE_PREFIX as F
from tests.engine.builders import taints, when
from tests.preview.objects import HAS_GPU, features, rule_object


@pytest.fixture
def evaluate(run, write):
    def evaluate(objects, *rule_files, config=""):
        files = [f"--rules={write(f'{number}.yaml', *each)}" for number, each in enumerate(rule_files)]
        files += f"--features={write('f.yaml', *objects)}", f"--master-config={write('master.conf', config)}"
        status, out, err = run("eval", *files, "-ojson")
        assert (status, err) == (0, "")
        return json.loads(out)

    return evaluate


def test_every_kind_of_output(evaluate):
    rule = {"labels": {"a": "1"}, "annotations": {"b": "2"}, "extendedResources": {"c": "@kernel.version.major"}}
    rule |= {"taints": taints("a.io/t=v:NoSchedule", "a.io/u:NoExecute"), **HAS_GPU}
    assert evaluate([features("n1", labels={"own": "1"})], [rule_object(rule)], config="enableTaints: true") == {
        "labels": {F + "a": "1", F + "own": "1"},
        "annotations": {F + "b": "2"},
        "extendedResources": {F + "c": "6"},
        "taints": [{"key": "a.io/t", "value": "v", "effect": "NoSchedule"}, {"key": "a.io/u", "effect": "NoExecute"}],
        "errors": [],
    }


def test_the_objects_of_all_files_are_sorted_together(evaluate):
    files = [rule_object({"labels": {"a": "last"}}, name="z")], ["", rule_object({"labels": {"a": "first"}}, name="b")]
    assert evaluate([features("n1")], *files)["labels"] == {F + "a": "last"}


def test_what_goes_wrong_costs_only_itself_and_is_listed(evaluate):
    listed = {"labels": {"a": "1", "b": "x y"}}, {"labels": {"c": "1"}, **when("system.osrelease", "ID", "Gt", "1")}
    answer = evaluate([features("n1"), features("n2", labels={"d": "1"})], [rule_object(*listed)])
    assert answer["labels"] == {F + "a": "1"}
    assert [
        cause in error for cause, error in zip(["another node's", "fails", "dropped"], answer["errors"], strict=True)
    ] == [True] * 3


@pytest.mark.parametrize(("content", "cause"), [("", "no NodeFeature in it"), ("spec: [", "invalid YAML")])
def test_a_bad_file_gives_status_1(content, cause, run, write):
    status, out, err = run("eval", "--features", write("f.yaml", content), "--rules", write("r.yaml", ""))
    assert (status, out) == (1, "") and "f.yaml" in err and cause in err


def test_a_dash_is_stdin(write):
    command = [BIN / "nfd", "eval", "--features", write("f.yaml", features("n1")), "--rules", "-", "-ojson"]
    out = subprocess.check_output(command, input=json.dumps(rule_object({"labels": {"a": "1"}})), text=True)
    assert json.loads(out)["labels"] == {F + "a": "1"}


def test_a_second_file_of_features_adds_to_the_first(run, write):
    vendors = features("n1", base=lambda _: {}, labels={"a.io/b": "1"}, name="vendor", namespace="vendor")
    files = ["--features", write("a.yaml", vendors), "--features", write("b.yaml", features("n1"))]
    rules = write("rules.yaml", rule_object({"labels": {"a.io/gpu": "1"}, **HAS_GPU}))
    assert json.loads(run("eval", *files, "--rules", rules, "-ojson")[1])["labels"] == {"a.io/b": "1", "a.io/gpu": "1"}

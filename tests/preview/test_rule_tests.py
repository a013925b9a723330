import json

import pytest

from tests.engine.builders import when
from tests.hosts import SERVER, write_tree
from tests.preview.objects import HAS_GPU, features, rule_object

TAINT = {"key": "a.io/t", "value": "v", "effect": "NoSchedule"}
RULES = rule_object(
    {"labels": {"gpu": "true", "bad": "a b"}, "extendedResources": {"x": "1Ki"}, "taints": [TAINT], **HAS_GPU},
    {"labels": {"a.io/arm": "true"}, **when("cpu.cpuid", "SVE")},
)


@pytest.fixture
def suite(write):
    write("rules.yaml", RULES)
    write("node.yaml", features("n1"))
    write("master.conf", "enableTaints: true")

    def suite(expect, node="node.yaml", **more):
        test = {"name": "t", "node": node, "expect": expect, **more}
        return write("suite.yaml", {"rules": ["rules.yaml"], "masterConfig": "master.conf", "tests": [test]})

    return suite


@pytest.mark.parametrize(
    "expect",
    [
        {"labels": {"gpu": True, "feature.node.kubernetes.io/gpu": "true", "a.io/arm": None, "bad": None}},
        {"extendedResources": {"x": 1024}},
        {"taints": {"a.io/t": "v", "a.io/t:NoSchedule": "v", "a.io/t:NoExecute": None}},
        {"taints": [TAINT, "a.io/t=v:NoSchedule"]},
    ],
)
def test_what_passes(expect, suite, run, tmp_path):
    suite(expect)
    status, out, err = run("test", tmp_path)
    assert (status, out.splitlines()[-1], err) == (0, "1 test passed.", "")


@pytest.mark.parametrize(
    ("expect", "reason"),
    [
        ({"labels": {"a.io/arm": "true"}}, "does not match: cpu.cpuid SVE: expected present, found nothing"),
        ({"labels": {"gpu": None}}, 'expected none, found "true": rule "rule-0" of r sets it: pci.device vendor'),
        ({"labels": {"gpu": "false"}}, 'expected "false", found "true"'),
        ({"labels": {"gpus": "true"}}, "no rule or NodeFeature would set it; did you mean gpu?"),
        ({"labels": {"bad": "a b"}}, "but it is dropped: the value"),
        ({"annotations": {"gpu": "true"}}, "annotation gpu: expected"),
        ({"taints": []}, "taint a.io/t:NoSchedule: expected none"),
    ],
)
def test_a_failure_has_its_reason(expect, reason, suite, run):
    status, out, _ = run("test", suite(expect), "-ojson")
    (result,) = json.loads(out)["tests"]
    assert (status, result["name"], result["passed"]) == (1, "t", False)
    assert reason in result["failures"][0]


def test_a_snapshot_is_a_node(suite, run, tmp_path):
    assert run("snapshot", tmp_path / "n.tar.gz", "--host-root", write_tree(tmp_path / "host", SERVER))[0] == 0
    assert run("test", suite({"labels": {"gpu": "true", "rack": "r7"}}, node="n.tar.gz"))[0] == 0


@pytest.mark.parametrize(
    ("expect", "more", "cause"),
    [
        ({}, {}, "expects nothing"),
        ({"label": {"gpu": "true"}}, {}, "did you mean labels?"),
        ({"labels": {"gpu": ["true"]}}, {}, "must be text"),
        ({"labels": {"gpu": "true"}}, {"node": "none.yaml"}, "none.yaml: No such file"),
        ({"labels": {"gpu": "true"}}, {"node": "rules.yaml"}, "there is no NodeFeature in it"),
    ],
)
def test_a_test_that_would_check_nothing_is_an_error(expect, more, cause, suite, run):
    status, out, err = run("test", suite(expect, **more))
    assert (status, out) == (2, "") and cause in err


def test_one_bad_file_hides_no_others_results(suite, run, write):
    status, out, err = run("test", write("none.yaml", "a: 1"), suite({"labels": {"gpu": "true"}}))
    assert status == 2 and "1 test passed" in out and "there are no tests in it" in err

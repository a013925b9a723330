import json
from fractions import Fraction

import pytest

from nfd.formats.errors import InputError
from tests.topology.workloads import read_workload

WHOLE = {"cpu": 1, "memory": "1Gi"}
SPEC = {"containers": [{"name": "c", "resources": {"limits": WHOLE}}]}
POD = "kind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: c\n"


def read(**fields):
    return read_workload(json.dumps({"kind": "Pod", **fields}), "f")


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": SPEC},
        {"kind": "Deployment", "spec": {"template": {"spec": SPEC}}},
        {"kind": "Rollout", "spec": {"template": {"spec": SPEC}}},
        {"kind": "PodTemplate", "template": {"spec": SPEC}},
        {"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"spec": SPEC}}}}},
        {"kind": "List", "items": [{"kind": "Service"}, {"kind": "Pod", "spec": SPEC}]},
    ],
)
def test_the_pod_is_found_and_limits_fill_in_for_requests(fields):
    assert read(**fields).containers[0].requests == {"cpu": 1, "memory": 2**30}


@pytest.mark.parametrize(
    ("resources", "qos"),
    [
        ([{}, {"requests": {"cpu": 0, "x.io/gpu": 1}}], "BestEffort"),
        ([{"limits": WHOLE}, {"limits": WHOLE, "requests": {"cpu": "1000m"}}], "Guaranteed"),
        ([{}, {"limits": WHOLE}], "Burstable"),
        ([{"limits": WHOLE}, {"limits": WHOLE, "requests": {"cpu": 0}}], "Burstable"),
        ([{"limits": WHOLE}, {"limits": {"cpu": 1}}], "Burstable"),
        ([{"limits": WHOLE}, {"requests": WHOLE}], "Burstable"),
    ],
)
def test_the_qos_class_counts_init_containers(resources, qos):
    init, app = ([{"resources": each}] for each in resources)
    assert read(spec={"initContainers": init, "containers": app}).qos == qos


def test_the_status_or_else_the_pods_own_resources_decide_the_qos_class():
    assert read(spec=SPEC, status={"qosClass": "Burstable"}).qos == "Burstable"
    assert read(spec={"containers": [{}], "resources": {"limits": WHOLE}}).qos == "Guaranteed"
    assert read(spec=SPEC | {"resources": {"requests": WHOLE}}).qos == "Burstable"


def test_unquoted_numbers_are_exact():
    workload = read_workload(POD + "    resources: {limits: {cpu: 0.1, memory: 1.073741825e9}, claims: []}", "f")
    assert workload.containers[0].requests == {"cpu": Fraction(1, 10), "memory": 2**30 + 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "f: expected a Pod.*found no object"),
        ("kind: Service", 'f: expected a Pod.*found kind: "Service"'),
        ("kind: Job\nspec: {}", "f:1:1: spec.template.spec.containers is missing"),
        (f"{POD}---\n{POD}", 'f:7:1: Pod "p" follows Pod "p"'),
        (POD + "    resources: {limits: {memory: 1GB}}", r'f:6:.*resources.limits.memory: "1GB" is not a quantity'),
        (POD + "    resources: {limits: {cpu: -1}}", "f:6:.*-1 is negative"),
        (POD + "    resources: {limit: {cpu: 1}}", 'f:6:.*did you mean "limits"'),
        (POD + "    resource: {limits: {cpu: 1}}", 'f:6:.*did you mean "resources"'),
        (POD + "    resources:\n    limits: {cpu: 1}", r'f:7:.*unknown key "spec.containers\[0\].limits"'),
    ],
)
def test_errors_name_the_place_and_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_workload(text, "f")

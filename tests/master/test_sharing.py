"""The master follows references to shared objects, and treats one that it cannot follow as unknown."""

import msgspec
import pytest

from nfd.api.features import AttributeSet, Features
from nfd.api.names import NODE_FEATURE_RULES, NODE_FEATURES
from nfd.api.shared import REFERENCES_ANNOTATION, reference_annotations, shared_object
from tests.engine.builders import feature_object, taints, when
from tests.master.fake_cluster import GROUPS

TAINTS = "enableTaints: true"
RIGHT = ({"gpus": "2"}, [])


def shared(count="2", feature="acme.gpu"):
    made = msgspec.to_builtins(shared_object(Features(attributes={feature: AttributeSet({"n": count})})))
    made["metadata"]["namespace"] = "nfd"
    return made


def refer(fake, target, labels=None, **options):
    made = feature_object(labels, **options)
    made["metadata"]["annotations"] = reference_annotations({"acme.gpu": target["metadata"]["name"]})
    fake.put(NODE_FEATURES, made)


def delete(fake, target):
    fake.delete_feature(target["metadata"]["name"])


def state(fake):
    return fake.labels(), fake.taints()


@pytest.fixture
def running(fake):
    taint = {"taints": taints("a.io/no-gpu:NoExecute"), **when("rule.matched", "gpus", "In", "0")}
    fake.put_rules({"labels": {"gpus": "0"}}, {"labels": {"gpus": "@acme.gpu.n"}, **when("acme.gpu", "n")}, taint)
    spec = {"featureGroupRules": [{"name": "gpu", **when("acme.gpu", "n")}]}
    fake.put(GROUPS, {"metadata": {"name": "g", "namespace": "nfd"}, "spec": spec})
    refer(fake, shared())
    fake.put(NODE_FEATURES, shared())  # The list brings it after the reference.
    fake.start(TAINTS, groups=True)
    assert state(fake) == RIGHT


def test_switching_between_the_forms_writes_nothing(fake, running):
    writes = len(fake.writes)
    fake.put_feature(gpu={"n": "2"})
    fake.wait()
    refer(fake, shared())
    assert (state(fake), len(fake.writes)) == (RIGHT, writes)


def test_a_reference_that_arrives_before_its_target_changes_nothing_until_then(fake, running):
    refer(fake, shared("4"))
    assert state(fake) == RIGHT
    fake.put(NODE_FEATURES, shared("4"))
    assert state(fake) == ({"gpus": "4"}, [])


def damage_the_annotation(fake):
    stored = fake.objects[NODE_FEATURES]["nfd/n1"]
    fake.put(NODE_FEATURES, stored | {"metadata": stored["metadata"] | {"annotations": {REFERENCES_ANNOTATION: "{"}}})


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    "accident",
    [
        lambda fake: delete(fake, shared()),
        lambda fake: fake.put(NODE_FEATURES, shared() | {"spec": shared("8")["spec"]}),
        lambda fake: (fake.put(NODE_FEATURES, other := shared(feature="acme.nic")), refer(fake, other)),
        damage_the_annotation,
    ],
    ids=["deleted", "edited", "another feature", "damaged"],
)
def test_a_reference_that_cannot_be_followed_is_unknown(fake, running, accident, restarts):
    accident(fake)
    if restarts:
        fake.restart(TAINTS, groups=True)
    fake.wait(4000)
    assert state(fake) == RIGHT
    assert fake.objects[GROUPS]["nfd/g"]["status"] == {"nodes": [{"name": "n1"}]}


def test_labels_that_do_not_depend_on_an_unknown_feature_still_go(fake, running):
    refer(fake, shared("4"), {"a": "1"})
    fake.wait()
    refer(fake, shared("4"))
    assert state(fake) == RIGHT


def test_a_typo_is_held_while_the_feature_that_would_reveal_it_is_unknown(fake, running):
    delete(fake, shared())
    fake.restart(TAINTS)
    listed = fake.objects[NODE_FEATURE_RULES]["r"]["spec"]["rules"]
    fake.put_rules(listed[0], listed[1] | when("pci.devices", "vendor"), listed[2])
    assert state(fake) == RIGHT
    fake.put(NODE_FEATURES, shared())
    fake.wait(10)
    assert state(fake) == RIGHT

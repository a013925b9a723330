"""The master under random edits, other writers, restarts and writes that stop half-way."""

import contextlib

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from nfd.api.names import NODE_FEATURE_RULES, NODE_FEATURES, NODES
from nfd.api.rules import NodeFeatureRule
from nfd.engine.outputs import OUTPUT_KINDS
from nfd.engine.ownership import owned_keys
from nfd.engine.patch import outputs_on
from nfd.kube.errors import api_error
from nfd.rules.rule import CompiledRule
from tests.engine.builders import POD, F, node, patched, taints, when
from tests.master.fake_cluster import FakeCluster

KEYS = st.sampled_from(["a", "b", "example.com/c", "bad key"])
VALUES = st.sampled_from(["1", "2", "@acme.gpu.n", "not valid"])
MAPS = st.dictionaries(KEYS, VALUES, max_size=2)
TAINTS = st.lists(
    st.sampled_from(["a.io/t=1:NoSchedule", "a.io/t=2:NoSchedule", "a.io/t:NoExecute", "bad:x"]), max_size=2
)
INVALID = [when("acme.gpu", "n", "InRegexp", "("), {"labelsTemplate": "{{", **when("acme.gpu", "n")}]
VALID = [
    {},
    when("acme.gpu", "n", "Gt", "1"),
    when("rule.matched", "a", "In", "1"),
    when("rule.matched", "b", "DoesNotExist"),
]
VALID += [{"labelsTemplate": "{{ range .acme.gpu }}n-{{ .Value }}=1{{ end }}", **when("acme.gpu", "n")}]
RULES = st.builds(
    lambda matcher, labels, annotations, resources, tainted: {
        **matcher,
        "labels": labels,
        "annotations": annotations,
        "extendedResources": resources,
        "taints": taints(*tainted),
    },
    st.sampled_from(VALID + INVALID),
    MAPS,
    MAPS,
    MAPS,
    TAINTS,
)
OBJECTS = st.sampled_from([("nfd", "n1"), ("nfd", "extra"), ("vendor", "n1")])
RULE_OBJECTS = st.sampled_from(["r1", "r2"])
# Keys that rules can want too, and one that none does.
FOREIGN = st.sampled_from(
    [(kind, key) for kind in OUTPUT_KINDS[:3] for key in (F + "a", "example.com/c", F + "theirs")]
)
FOREIGN |= st.sampled_from([("taint", "a.io/t:NoSchedule"), ("taint", "a.io/theirs:NoExecute")])
NEVER_DESIRED = {("taint", "a.io/theirs:NoExecute"), *((kind, F + "theirs") for kind in OUTPUT_KINDS)}


def edited(before, kind, key, value):
    """Returns the Node after somebody else's edit. None removes the key."""
    if kind == "extendedResource":
        return patched(before, [("/status", {"status": {"capacity": {key: value}, "allocatable": {key: value}}})])
    if kind != "taint":
        return patched(before, [("", {"metadata": {f"{kind}s": {key: value}}})])
    outputs = {**outputs_on(before)["taint"], key: value}
    texts = (name.replace(":", f"={each}:") for name, each in outputs.items() if each is not None)
    return patched(before, [("", {"spec": {"taints": taints(*texts)}})])


def flat(of):
    outputs = ((kind, key, value) for kind, each in outputs_on(of).items() for key, value in each.items())
    return {(kind, key): value for kind, key, value in outputs if not key.startswith("nfd.node.kubernetes.io/")}


def tracking(of):
    return {key: text for key, text in of.metadata.annotations.items() if not key.endswith("guard-record")}


class Master(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cluster, self.foreign = FakeCluster(), {}

    def teardown(self):
        self.cluster.close()

    @initialize(overwrite=st.booleans())
    def begin(self, overwrite):
        self.config = f"{{enableTaints: true, restrictions: {{allowOverwrite: {overwrite}}}}}"
        self.overwrite = overwrite
        self.cluster.put_node()
        self.restart()

    def owned(self):
        annotations = self.cluster.node().metadata.annotations
        return {(kind, key) for kind, keys in owned_keys(annotations, "").items() for key in keys}

    @rule()
    def restart(self):
        self.cluster.restart(self.config)

    @rule(key=OBJECTS, labels=MAPS, count=st.sampled_from(["1", "2", "two"]), owners=st.sampled_from([POD, []]))
    def put_feature(self, key, labels, count, owners):
        self.cluster.put_feature(labels, namespace=key[0], name=key[1], owners=owners, gpu={"n": count})

    @rule(key=OBJECTS)
    def delete_feature(self, key):
        if "/".join(key) in self.cluster.objects[NODE_FEATURES]:
            self.cluster.delete_feature(key[1], key[0])

    @rule(name=RULE_OBJECTS, listed=st.lists(RULES, max_size=3))
    def put_rules(self, name, listed):
        self.cluster.put_rules(*listed, name=name)

    @rule(name=RULE_OBJECTS)
    def delete_rules(self, name):
        if name in self.cluster.objects[NODE_FEATURE_RULES]:
            self.cluster.delete_rules(name)

    @rule(output=FOREIGN, value=st.sampled_from([None, "1", "7"]))
    def somebody_edits(self, output, value):
        self.cluster.put(NODES, msgspec.to_builtins(edited(self.cluster.node(), *output, value)))
        self.foreign.pop(output, None)
        if value is not None and output not in self.owned():
            self.foreign[output] = value

    @rule(fails=st.booleans())
    def run(self, fails):
        """Lets the master work. Its second write, to the Node's status, may fail."""

        def before_write(path, patch):
            self.forget_what_the_master_took_over()
            if fails and path.endswith("/status"):
                raise api_error(500, "no")

        self.cluster.before_write = before_write
        self.cluster.wait()

    @rule()
    def converge(self):
        """Checks that once every hold has ended, the Node is as a new master would make a new one."""
        for name, each in list(self.cluster.objects[NODE_FEATURE_RULES].items()):
            listed = msgspec.convert(each, NodeFeatureRule).spec.rules
            self.put_rules(name, [msgspec.to_builtins(rule) for rule in listed if not CompiledRule(rule).problems])
        self.run(fails=False)
        self.cluster.wait(400)
        self.delete_suspected_typos()
        self.forget_what_the_master_took_over()
        with contextlib.closing(FakeCluster()) as fresh:
            new = node()
            for output, value in self.foreign.items():
                new = edited(new, *output, value)
            fresh.put(NODES, msgspec.to_builtins(new))
            for collection in (NODE_FEATURES, NODE_FEATURE_RULES):
                for each in self.cluster.objects[collection].values():
                    fresh.put(collection, each)
            fresh.start(self.config)
            assert flat(self.cluster.node()) == flat(fresh.node())
            assert tracking(self.cluster.node()) == tracking(fresh.node())

    def delete_suspected_typos(self):
        """Ends the holds that only a person can end: a rule with an error gives nothing, and its keys were in use."""
        for name in list(self.cluster.leader.inputs.rules.by_object):
            if any(
                found["reason"] == "Held"
                for found in self.cluster.objects[NODE_FEATURE_RULES][name]["status"]["conditions"]
            ):
                self.cluster.delete_rules(name)
                self.cluster.wait()

    def forget_what_the_master_took_over(self):
        for output in self.foreign.keys() & self.owned():
            assert self.overwrite and output not in NEVER_DESIRED
            del self.foreign[output]

    @invariant()
    def nothing_unmanaged_is_touched_and_all_else_is_recorded_as_owned(self):
        if self.cluster.objects[NODES]:
            self.forget_what_the_master_took_over()
            owned = self.owned()
            assert {key: value for key, value in flat(self.cluster.node()).items() if key not in owned} == self.foreign


TestMaster = Master.TestCase
TestMaster.settings = settings(max_examples=80, stateful_step_count=40)

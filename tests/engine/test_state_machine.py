"""The decisions under random edits, foreign marks, restarts and writes that stop half-way."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from nfd.engine.outputs import OUTPUT_KINDS
from nfd.engine.ownership import owned_keys
from nfd.engine.patch import outputs_on
from tests.engine.builders import POD, F, feature, node, patched, rules, state_with, taints, when

KEYS = st.sampled_from(["a", "b", "example.com/c", "bad key"])
VALUES = st.sampled_from(["1", "2", "@acme.gpu.n", "not valid"])
MAPS = st.dictionaries(KEYS, VALUES, max_size=2)
TAINTS = st.lists(
    st.sampled_from(["a.io/t=1:NoSchedule", "a.io/t=2:NoSchedule", "a.io/t:NoExecute", "bad:x"]), max_size=2
)
BROKEN = [when("acme.gpu", "n", "InRegexp", "("), {"labelsTemplate": "{{", **when("acme.gpu", "n")}]
SOUND = [
    {},
    when("acme.gpu", "n", "Gt", "1"),
    when("rule.matched", "a", "In", "1"),
    when("rule.matched", "b", "DoesNotExist"),
]
SOUND += [{"labelsTemplate": "{{ range .acme.gpu }}n-{{ .Value }}=1{{ end }}", **when("acme.gpu", "n")}]
RULES = st.builds(
    lambda matcher, labels, annotations, resources, tainted: {
        **matcher,
        "labels": labels,
        "annotations": annotations,
        "extendedResources": resources,
        "taints": taints(*tainted),
    },
    st.sampled_from(SOUND + BROKEN),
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


def with_mark(before, kind, key, value):
    """What somebody else's edit makes of the Node. None removes the mark."""
    if kind == "extendedResource":
        return patched(before, [("/status", {"status": {"capacity": {key: value}, "allocatable": {key: value}}})])
    if kind != "taint":
        return patched(before, [("", {"metadata": {f"{kind}s": {key: value}}})])
    marks = {**outputs_on(before)["taint"], key: value}
    texts = (name.replace(":", f"={each}:") for name, each in marks.items() if each is not None)
    return patched(before, [("", {"spec": {"taints": taints(*texts)}})])


def flat(of):
    marks = ((kind, key, value) for kind, each in outputs_on(of).items() for key, value in each.items())
    return {(kind, key): value for kind, key, value in marks if not key.startswith("nfd.node.kubernetes.io/")}


class Master(RuleBasedStateMachine):
    @initialize(overwrite=st.booleans())
    def begin(self, overwrite):
        self.config = f"{{enableTaints: true, restrictions: {{allowOverwrite: {overwrite}}}}}"
        self.overwrite = overwrite
        self.objects, self.rule_objects, self.foreign, self.node = {}, {}, {}, node()
        self.restart()

    def fresh_state(self):
        state = state_with(self.config)
        for each in self.objects.values():
            state.put_feature(None, each)
        for name, listed in self.rule_objects.items():
            state.put_rules(rules(*listed, name=name))
        return state

    def tracked(self):
        return {(kind, key) for kind, keys in owned_keys(self.node.metadata.annotations, "").items() for key in keys}

    @rule()
    def restart(self):
        self.state = self.fresh_state()
        self.state.start(["n1"], lambda _: self.node)

    @rule(key=OBJECTS, labels=MAPS, count=st.sampled_from(["1", "2", "two"]), owners=st.sampled_from([POD, []]))
    def put_feature(self, key, labels, count, owners):
        new = feature(labels, namespace=key[0], name=key[1], owners=owners, gpu={"n": count})
        self.state.put_feature(self.objects.get(key), new)
        self.objects[key] = new

    @rule(key=OBJECTS)
    def remove_feature(self, key):
        if old := self.objects.pop(key, None):
            before = self.state.decide(self.node).wanted.outputs
            is_held = self.state.remove_feature(old, True, now=0)
            if is_held and len(self.state.features.objects_of("n1")) == 1:
                assert self.state.decide(self.node).wanted.outputs == before

    @rule(name=RULE_OBJECTS, listed=st.lists(RULES, max_size=3))
    def put_rules(self, name, listed):
        self.rule_objects[name] = listed
        self.state.put_rules(rules(*listed, name=name))

    @rule(name=RULE_OBJECTS)
    def remove_rules(self, name):
        self.rule_objects.pop(name, None)
        self.state.remove_rules(name)

    @rule(mark=FOREIGN, value=st.sampled_from([None, "1", "7"]))
    def somebody_edits(self, mark, value):
        self.node = with_mark(self.node, *mark, value)
        self.foreign.pop(mark, None)
        if value is not None and mark not in self.tracked():
            self.foreign[mark] = value

    @rule(writes=st.integers(1, 2), is_stale=st.booleans())
    def write(self, writes, is_stale):
        self.state.is_stale, before = is_stale, flat(self.node)
        decision = self.state.decide(self.node)
        assert len(decision.update.patches) <= 2
        self.node = patched(self.node, decision.update.patches[:writes])
        assert not is_stale or before.keys() <= flat(self.node).keys()
        for kind, key in self.foreign.keys() & self.tracked():
            assert self.overwrite and key in decision.wanted.outputs[kind]
            del self.foreign[kind, key]

    @rule()
    def come_to_rest(self):
        for name, listed in self.rule_objects.items():
            self.put_rules(name, [each for each in listed if not any(b.items() <= each.items() for b in BROKEN)])
        self.state.features.end_holds("n1")
        self.state.end_grace()
        self.state.resync()
        self.write(2, is_stale=False)
        assert self.state.decide(self.node).update.patches == []
        fresh = node()
        for mark, value in self.foreign.items():
            fresh = with_mark(fresh, *mark, value)
        fresh = patched(fresh, self.fresh_state().decide(fresh).update.patches)
        assert (flat(self.node), self.node.metadata.annotations) == (flat(fresh), fresh.metadata.annotations)

    @invariant()
    def nothing_foreign_is_touched_and_nothing_of_ours_is_untracked(self):
        tracked = self.tracked()
        assert {mark: value for mark, value in flat(self.node).items() if mark not in tracked} == self.foreign


TestMaster = Master.TestCase
TestMaster.settings = settings(max_examples=120, stateful_step_count=40)

"""The accident model: three Nodes, two replicas and workloads, under any order of accidents and true changes.

The model has no holds of its own. It knows which devices each Node truly has, and checks five things:

- A key that a workload uses takes only values that were true, in their order.
- A restart, or a change of leader, changes no decision.
- `nfd holds` equals the master's gauge.
- A true loss arrives, although a workload uses the key.
- A change that has nothing to do with an accident arrives.
"""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from lab.merge_patch import merge_patch
from nfd.api.names import DAEMON_SETS, NODE_FEATURE_RULES, NODE_FEATURES, NODES, PODS
from nfd.engine.holds.reasons import HOLD_REASONS
from tests.engine.builders import POD, F, daemon_set, pod, taints, when
from tests.master.fake_cluster import FakeCluster

GRACE_PERIOD = 60
CONFIG = f"{{enableTaints: true, safety: {{gracePeriod: {GRACE_PERIOD}s}}}}"
NAMES = ["n1", "n2", "n3"]
NAMESPACES = {"gpu": "nfd", "nic": "vendor"}
NODE = st.sampled_from(NAMES)
DEVICE = st.sampled_from(sorted(NAMESPACES))
MISTAKES = {
    "pattern": lambda feature: when(feature, "n", "InRegexp", "("),
    "renamed": lambda feature: {"name": "new", "labels": {"x": "1"}, **when(feature, "n", "Gt", "one")},
    "syntax": lambda feature: {"labels": {}, "labelsTemplate": "{{ end }}"},
    "feature": lambda feature: when("pci.devices", "vendor"),
    "field": lambda feature: {"labelsTemplate": "a={{ range ." + feature + " }}{{ .Valeu }}{{ end }}"},
}
# A DaemonSet selects the GPU's label everywhere. A pod on n1 selects the NIC's, and tolerates no taint.
IN_USE = [*((name, "gpu", "label") for name in NAMES), ("n1", "nic", "label"), ("n1", "gpu", "taint")]


def rules_for(device, mistake=None):
    """Returns a default, its override, and a taint for Nodes that keep the default."""
    feature = f"acme.{device}"
    override = {"name": device, "labels": {device: "true"}, **when(feature, "n", "In", "1")}
    taint = {"taints": taints(f"a.io/no-{device}:NoExecute"), **when("rule.matched", device, "IsFalse")}
    return {"labels": {device: "false"}}, override | (MISTAKES[mistake](feature) if mistake else {}), taint


def claims_device(node, device, kind):
    if kind == "label":
        return node["metadata"]["labels"].get(F + device) == "true"
    return all(taint["key"] != f"a.io/no-{device}" for taint in node["spec"].get("taints") or ())


class Accidents(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cluster = FakeCluster()
        self.has_device = {(name, device): True for name in NAMES for device in NAMESPACES}
        self.may_be_lost = set()
        """The keys in use whose device was truly missing at some time since they were last seen to be right."""
        self.violations = []
        self.lost_objects = set()
        self.unsound_rules = set()
        self.edition = 0
        self.is_reachable = True
        self.crd_returned_at = -GRACE_PERIOD
        self.has_standby = False

    def teardown(self):
        self.cluster.close()
        assert not self.violations

    @initialize()
    def begin(self):
        for name in NAMES:
            self.cluster.put_node(name=name)
        self.cluster.put(DAEMON_SETS, daemon_set(nodeSelector={F + "gpu": "true"}))
        self.cluster.put(PODS, pod(nodeSelector={F + "nic": "true"}))
        self.undo_all_accidents()
        self.cluster.start(CONFIG)
        self.cluster.before_write = self.check_write

    def check_write(self, path, patch):
        if path.startswith(NODES):
            before = self.cluster.objects[NODES][path.split("/")[4]]
            after = merge_patch(before, patch)
            for key in (key for key in IN_USE if key[0] == before["metadata"]["name"]):
                if claims_device(before, *key[1:]) and not claims_device(after, *key[1:]):
                    self.violations += [] if key in self.may_be_lost else [(key, self.cluster.loop.time())]

    def may_write(self, collection):
        return collection not in self.cluster.deleted_crds

    def is_calm(self):
        return self.is_reachable and not self.cluster.silent_watches

    @rule(seconds=st.sampled_from([1, 10, GRACE_PERIOD - 10, 3 * GRACE_PERIOD]))
    def wait(self, seconds):
        self.cluster.wait(seconds)

    @precondition(lambda self: self.may_write(NODE_FEATURES))
    @rule(name=NODE, device=DEVICE)
    def publish(self, name, device):
        features = {device: {"n": str(int(self.has_device[name, device]))}}
        self.cluster.put_feature(name=name, node=name, namespace=NAMESPACES[device], owners=POD, **features)
        self.lost_objects.discard((name, device))

    @rule(name=NODE, device=DEVICE)
    def lose_object(self, name, device):
        if (name, device) not in self.lost_objects:
            self.cluster.delete_feature(name, NAMESPACES[device])
            self.lost_objects.add((name, device))

    @precondition(lambda self: self.may_write(NODE_FEATURE_RULES))
    @rule(device=DEVICE, mistake=st.sampled_from([None, *MISTAKES]))
    def edit_rules(self, device, mistake):
        self.cluster.put_rules(*rules_for(device, mistake), name=device, uid="")
        self.unsound_rules = self.unsound_rules - {device} | ({device} if mistake else set())

    @rule(device=DEVICE)
    def delete_rules(self, device):
        if device in self.cluster.objects[NODE_FEATURE_RULES]:
            self.cluster.delete_rules(device)
            self.unsound_rules.add(device)

    @precondition(lambda self: self.is_reachable)
    @rule(collection=st.sampled_from([NODE_FEATURES, NODE_FEATURE_RULES]))
    def delete_crd(self, collection):
        self.is_reachable = False
        self.cluster.delete_crd(collection)
        if collection == NODE_FEATURES:
            self.lost_objects = set(self.has_device)
        else:
            self.unsound_rules = set(NAMESPACES)

    @precondition(lambda self: self.is_reachable)
    @rule(collections=st.sets(st.sampled_from([NODES, NODE_FEATURES, NODE_FEATURE_RULES, PODS]), min_size=1))
    def outage(self, collections):
        self.cluster.set_unreachable(*collections)
        self.is_reachable = False

    @rule(collection=st.sampled_from([NODE_FEATURES, NODE_FEATURE_RULES]))
    def watches_fall_silent(self, collection):
        self.cluster.silence_watches(collection)

    @precondition(lambda self: not self.is_calm())
    @rule()
    def recover(self):
        had_no_crd = bool(self.cluster.deleted_crds)
        self.cluster.set_unreachable()
        self.cluster.restore_crds()
        self.cluster.wait(65)  # The longest that a silent watch, or a backoff, lasts.
        self.cluster.silent_watches.clear()
        self.is_reachable = True
        if had_no_crd:
            self.crd_returned_at = self.cluster.loop.time()

    @rule()
    def restart(self):
        self.cluster.restart(CONFIG)
        self.has_standby = False

    @rule()
    def change_leader(self):
        """Starts a standby, or lets the one that has been running take over."""
        if self.has_standby:
            self.cluster.fail_over()
        else:
            self.cluster.start(CONFIG, is_standby=True)
        self.has_standby = not self.has_standby

    def is_whole(self, name):
        """Returns whether nothing that concerns the Node as a whole is unknown."""
        return self.is_calm() and not any((name, device) in self.lost_objects for device in NAMESPACES)

    @precondition(lambda self: self.may_write(NODE_FEATURES))
    @rule(name=NODE, device=DEVICE)
    def a_true_change_arrives(self, name, device):
        has_it = self.has_device[name, device] = not self.has_device[name, device]
        self.may_be_lost |= {(name, device, "label"), (name, device, "taint")}
        was_sound = self.is_whole(name) and device not in self.unsound_rules
        if was_sound:
            self.cluster.wait(3)
        self.publish(name, device)
        if was_sound and not has_it:
            self.cluster.wait(3)
            assert not claims_device(self.cluster.objects[NODES][name], device, "label")

    @precondition(lambda self: self.may_write(NODE_FEATURE_RULES))
    @rule()
    def an_unrelated_change_arrives(self):
        self.edition += 1
        self.cluster.put_rules({"labels": {"edition": str(self.edition)}}, name="edition", uid="")
        self.cluster.wait(3)
        for name in filter(self.is_whole, NAMES):
            assert self.cluster.node(name).metadata.labels[F + "edition"] == str(self.edition)

    def decisions(self):
        nodes = [self.cluster.node(name) for name in NAMES]
        gauge = {reason: self.cluster.leader.metric("marks_held", reason=reason) for reason in HOLD_REASONS}
        return [(node.metadata.labels, node.spec.taints) for node in nodes], +Counter(gauge)

    @precondition(lambda self: self.is_calm())
    @rule()
    def another_leader_decides_the_same(self):
        self.cluster.wait(5)
        if not self.has_standby:
            self.change_leader()
        before = self.decisions()
        self.change_leader()
        assert self.decisions() == before

    @precondition(lambda self: self.is_calm())
    @rule()
    def the_command_equals_the_gauge(self):
        self.cluster.wait(5)
        listed = Counter()
        for held in self.cluster.held_keys(CONFIG):
            listed[held.reason] += len(held.nodes)
        assert listed == self.decisions()[1]

    def undo_all_accidents(self):
        if not self.is_calm():
            self.recover()
        for name, device in self.has_device:
            self.publish(name, device)
        for device in NAMESPACES:
            self.edit_rules(device, None)

    @rule()
    def all_is_right_once_the_accidents_are_undone(self):
        self.undo_all_accidents()
        self.cluster.wait(2 * GRACE_PERIOD)
        for (name, device), has_it in self.has_device.items():
            node = self.cluster.objects[NODES][name]
            assert claims_device(node, device, "label") == has_it
            # A taint that came with a rule, and not with a loss, waits for the pod on n1.
            assert claims_device(node, device, "taint") == has_it or (name == "n1" and not has_it)
        self.may_be_lost = {key for key in self.may_be_lost if not self.has_device[key[:2]]}


TestAccidents = Accidents.TestCase
TestAccidents.settings = settings(max_examples=120, stateful_step_count=25, report_multiple_bugs=False)

"""The promise: under any order of accidents, nothing is removed or changed, and no taint added, without a reason.

The Node has a GPU and a NIC throughout, and each valid revision of the rules says so. So the model needs no holds of
its own: a write may take something away only if a source has been missing for a whole grace period of current caches.
"""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from lab.merge_patch import merge_patch
from nfd.api.names import NODE_FEATURE_RULES, NODE_FEATURES, NODES
from tests.engine.builders import POD, F, taints, when
from tests.master.fake_cluster import FakeCluster

GRACE_PERIOD = 300
CONFIG = "enableTaints: true"
NAMESPACES = {"gpu": "nfd", "nic": "vendor"}
DEVICE = st.sampled_from(sorted(NAMESPACES))
MISTAKES = {
    "pattern": lambda feature: when(feature, "n", "InRegexp", "("),
    "renamed": lambda feature: {"name": "new", "labels": {"x": "1"}, **when(feature, "n", "Gt", "one")},
    "syntax": lambda feature: {"labels": {}, "labelsTemplate": "{{ end }}"},
    "feature": lambda feature: when("pci.devices", "vendor"),
    "field": lambda feature: {"labelsTemplate": "a={{ range ." + feature + " }}{{ .Valeu }}{{ end }}"},
}


def rules_for(device, mistake=None):
    """Returns a default, its override, and a taint for Nodes that keep the default."""
    feature = f"acme.{device}"
    override = {"name": device, "labels": {device: "true"}, **when(feature, "n", "In", "1")}
    taint = {"taints": taints(f"a.io/no-{device}:NoExecute"), **when("rule.matched", device, "IsFalse")}
    return {"labels": {device: "false"}}, override | (MISTAKES[mistake](feature) if mistake else {}), taint


def signs_of(device, node):
    """Returns which of the device's three outputs are right."""
    labels, keys = node["metadata"]["labels"], {each["key"] for each in node["spec"].get("taints") or ()}
    signs = {"rule": labels.get(F + device) == "true", "label": f"{F}{device}-present" in labels}
    return {sign for sign, is_right in (signs | {"taint": f"a.io/no-{device}" not in keys}).items() if is_right}


class Accidents(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cluster, self.violations = FakeCluster(), []
        self.missing_since = {}
        """When each NodeFeature and rule object went, by device and collection."""
        self.expired = set()
        self.current_since, self.has_standby = 0.0, False

    def teardown(self):
        self.cluster.close()
        assert not self.violations

    @initialize()
    def begin(self):
        self.cluster.put_node()
        self.repair_all()
        self.cluster.start(CONFIG)
        self.cluster.before_write = self.check_write

    def now(self):
        return self.cluster.loop.time()

    def note_expiry(self):
        for (device, _), since in self.missing_since.items():
            if self.current_since is not None and self.now() >= max(since, self.current_since) + GRACE_PERIOD:
                self.expired.add(device)

    def check_write(self, path, patch):
        self.note_expiry()
        if path.startswith(NODES):
            before = self.cluster.objects[NODES]["n1"]
            for device in NAMESPACES.keys() - self.expired:
                if lost := signs_of(device, before) - signs_of(device, merge_patch(before, patch)):
                    self.violations.append((device, lost, self.now()))

    @rule(seconds=st.sampled_from([1, 30, GRACE_PERIOD - 20, 4000]))
    def wait(self, seconds):
        self.cluster.wait(seconds)
        self.note_expiry()

    @precondition(lambda self: NODE_FEATURES not in self.cluster.deleted_crds)
    @rule(device=DEVICE)
    def publish(self, device):
        features = {device: {"n": "1"}}
        self.cluster.put_feature({f"{device}-present": "1"}, namespace=NAMESPACES[device], owners=POD, **features)
        self.missing_since.pop((device, NODE_FEATURES), None)

    @rule(device=DEVICE)
    def lose(self, device):
        if (device, NODE_FEATURES) not in self.missing_since:
            self.cluster.delete_feature(namespace=NAMESPACES[device])
            self.missing_since[device, NODE_FEATURES] = self.now()

    @precondition(lambda self: NODE_FEATURE_RULES not in self.cluster.deleted_crds)
    @rule(device=DEVICE, mistake=st.sampled_from([None, *MISTAKES]))
    def edit_rules(self, device, mistake):
        if mistake and (device, NODE_FEATURE_RULES) in self.missing_since:
            return  # The rule would never have been valid.
        self.cluster.put_rules(*rules_for(device, mistake), name=device, uid="")
        self.missing_since.pop((device, NODE_FEATURE_RULES), None)
        self.cluster.wait()

    @precondition(lambda self: self.current_since is not None)
    @rule(collection=st.sampled_from([NODE_FEATURES, NODE_FEATURE_RULES]))
    def delete_crd(self, collection):
        self.wait(20)  # A CRD that is deleted and restored while no master watches looks like deleted objects.
        self.current_since = None
        self.missing_since |= {(device, collection): self.now() for device in NAMESPACES}
        self.cluster.delete_crd(collection)

    @precondition(lambda self: self.current_since is not None)
    @rule(
        collections=st.sampled_from([[NODE_FEATURES], [NODE_FEATURE_RULES], [NODES, NODE_FEATURES, NODE_FEATURE_RULES]])
    )
    def outage(self, collections):
        self.cluster.set_unreachable(*collections)
        self.current_since = None
        self.wait(1)

    @precondition(lambda self: self.current_since is None)
    @rule()
    def recover(self):
        self.cluster.set_unreachable()
        self.cluster.restore_crds()
        self.current_since = self.now()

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

    def repair_all(self):
        self.recover()
        for device in NAMESPACES:
            self.publish(device)
            self.edit_rules(device, None)

    @rule()
    def repair(self):
        """Checks that once every accident is undone, no hold is left and the Node is right."""
        self.repair_all()
        self.cluster.wait(2 * GRACE_PERIOD)
        node = self.cluster.objects[NODES]["n1"]
        assert all(signs_of(device, node) == {"rule", "label", "taint"} for device in NAMESPACES)
        assert not any(key.endswith("guard-holds") for key in node["metadata"]["annotations"])
        self.expired.clear()


TestAccidents = Accidents.TestCase
TestAccidents.settings = settings(max_examples=200, stateful_step_count=25, report_multiple_bugs=False)

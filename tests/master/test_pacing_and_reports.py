from nfd.kube.client import ApiError
from nfd.master.metrics import Metrics
from nfd.master.pacing import RepairLimit
from nfd.master.records import NodeRecord, read_node
from nfd.master.reports import Reports
from tests.engine.builders import POD, feature, node, rules, state_with, when


def test_repairs_slow_down_but_a_new_wish_is_never_held_back():
    limit, now, times = RepairLimit(), 0, []
    limit.settled("n1", 1, True, now)
    for _ in range(8):
        now += limit.delay("n1", 1, now)
        limit.settled("n1", 1, True, now)
        times.append(now)
    assert times == [0, 0, 0, 0, 0, 5, 10, 15]
    assert (limit.delay("n1", 2, now), limit.delay("n2", 1, now), limit.delay("n1", 1, now + 5)) == (0, 0, 0)


def test_a_heartbeat_leaves_a_nodes_record_equal():
    text = '{"metadata":{"name":"n1","resourceVersion":"%d"},"status":{"conditions":[{"reason":"%d"}]}}'
    assert read_node((text % (1, 1)).encode()).content == read_node((text % (2, 2)).encode()).content


class RecordedEvents(list):
    def warn(self, kind, name, uid, reason, message):
        self.append((kind, reason))


def test_a_problem_of_many_nodes_and_passes_is_told_once(logged):
    state, metrics, events = state_with(), Metrics(), RecordedEvents()
    reports, names = Reports(metrics, events), ["n1", "n2", "n3"]

    def passes():
        for name in names * 2:
            reports.rules(state.rules.active)
            reports.decision(NodeRecord(name, "1", "uid", b""), state.decide(node(name=name)))
        return metrics.registry.get_sample_value("nfd_master_marks_held", {"reason": "feature_lost"})

    for name in names:
        lost = feature({"a": "1"}, name=name, node=name, owners=POD, gpu={"n": name})
        state.put_feature(None, lost)
        state.remove_feature(lost, True, 0)
    state.put_rules(rules(when("acme.gpu", "n", "Gt", "1"), when("acme.gpu", "n", "In"), {"labels": {"bad": "a b"}}))
    assert passes() == 3
    assert metrics.registry.get_sample_value("nfd_master_rules_failing") == 2
    state.remove_rules("r")
    for name in names:
        state.node_gone(name)
    assert passes() == 0
    assert [line.split('"')[1] for line in logged()] == [
        "a rule is broken",
        "holding marks",
        "a rule fails, and gives nothing there",
        "dropping a mark",
        "a rule is no longer broken",
        "no longer holding marks",
        "a rule no longer fails",
        "no longer dropping a mark",
    ]
    on_rule = [("NodeFeatureRule", reason) for reason in ("RuleBroken", "RuleFailed", "MarkDropped")]
    assert sorted(events) == sorted(on_rule + [("Node", "MarksHeld")] * 3)


def test_an_outage_is_one_problem(logged):
    reports = Reports(Metrics(), RecordedEvents())
    for error in (ApiError(0, "down"), ApiError(0, "still down"), None):
        for name in ("n1", "n2"):
            reports.write(name, error)
    assert len(logged()) == 2

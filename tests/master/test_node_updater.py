import asyncio

import msgspec

from nfd.kube.informer import Informer
from nfd.master.events import Events
from nfd.master.metrics import Metrics
from nfd.master.node_updater import NodeUpdater
from nfd.master.pacing import Turn
from nfd.master.records import read_node
from nfd.master.reports import Reports
from tests.engine.builders import TRACK, F, node, rules, state_with


async def test_a_hold_ends_although_the_view_became_current_in_the_middle_of_the_decision():
    class Interrupted(Turn):
        def is_over(self):
            state.is_stale = False
            return False

    state, metrics = state_with("noPublish: true"), Metrics()
    state.put_rules(rules({}))
    state.is_stale = True
    nodes = Informer(None, "", read_node, lambda old, new: None, print)
    nodes.learn(read_node(msgspec.json.encode(node({F + "old": "1"}, {TRACK + "feature-labels": "old"}))))
    nodes.watching = True
    reports = Reports(metrics, Events(None))
    updater = NodeUpdater(None, nodes, state, Interrupted(), metrics, reports)
    updater.inputs_changed("n1")
    running = asyncio.create_task(updater.run())
    while len(updater.queue):
        await asyncio.sleep(0)
    running.cancel()
    assert metrics.registry.get_sample_value("nfd_master_node_update_requests_total") == 2
    assert reports.held_for("stale_view") == []

"""The master's metrics. None has a series for each node."""

from collections.abc import Callable, Iterator, Mapping

from prometheus_client import Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from nfd.daemon.serve import new_registry
from nfd.engine.holds.reasons import HOLD_REASONS
from nfd.engine.outputs import OutputKind

_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01)


class Metrics(Collector):
    def __init__(self) -> None:
        self.registry = new_registry("nfd_master")
        self.evaluations = self._counter("node_update_requests", "Evaluations of a Node, retries included.")
        self.updates = self._counter("node_updates", "Evaluations that changed the Node.")
        self.update_failures = self._counter("node_update_failures", "Failures of a Node after 15 in a row.")
        self.group_evaluations = self._counter("node_feature_group_update_requests", "Evaluations of a group.")
        self.rule_errors = self._counter("nodefeaturerule_processing_errors", "Rules that failed, for each Node.")
        self.rejected: dict[OutputKind, Counter] = {
            "label": self._counter("node_labels_rejected", "Labels dropped, at each evaluation."),
            "annotation": self._counter("node_annotations_rejected", "Annotations dropped, at each evaluation."),
            "extendedResource": self._counter("node_extendedresources_rejected", "Extended resources dropped."),
            "taint": self._counter("node_taints_rejected", "Taints dropped, at each evaluation."),
        }
        self.rule_seconds = Histogram(
            "nfd_master_nodefeaturerule_processing_duration_seconds",
            "Time to evaluate one NodeFeatureRule object, once for Nodes that are alike.",
            ["name"],
            buckets=_BUCKETS,
            registry=self.registry,
        )
        self.held = Gauge(
            "nfd_master_marks_held",
            "Labels, annotations, taints and extended resources on hold.",
            ["reason"],
            registry=self.registry,
        )
        for reason in HOLD_REASONS:
            self.held.labels(reason)
        self.rules_failing = Gauge(
            "nfd_master_rules_failing", "Rules that are invalid, or fail on some Node.", registry=self.registry
        )
        self.queued = Gauge("nfd_master_nodes_queued", "Nodes that wait for an evaluation.", registry=self.registry)
        self.matched_nodes: Callable[[], Mapping[tuple[str, str], int]] = dict
        """Returns the Nodes that each rule matches, by object and rule. It is called for each scrape."""
        self.deviating_nodes: Callable[[], Mapping[str, int]] = dict
        """Returns the Nodes that do not meet each baseline."""
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(
            "nfd_master_rule_matched_nodes", "Nodes that a rule matches.", labels=["object", "rule"]
        )
        for labels, nodes in self.matched_nodes().items():
            family.add_metric(labels, nodes)
        yield family
        family = GaugeMetricFamily(
            "nfd_master_baseline_deviating_nodes", "Nodes that do not meet a NodeBaseline.", labels=["baseline"]
        )
        for baseline, nodes in self.deviating_nodes().items():
            family.add_metric([baseline], nodes)
        yield family

    def _counter(self, name: str, help: str) -> Counter:
        return Counter(f"nfd_master_{name}_total", help, registry=self.registry)

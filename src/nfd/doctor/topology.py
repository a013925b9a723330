"""Makes the checks of `nfd topology check`."""

from collections import defaultdict
from collections.abc import Iterator

from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable
from nfd.reader.reader import Forbidden
from nfd.topology.check import check_node


def check_topology(facts: Facts) -> Iterator[Finding]:
    earlier_refusals = len(facts.cluster.refusals)
    if facts.scheduling is None:
        raise NotApplicable("no topology updater runs")
    nodes_by_problem = defaultdict(list)
    for node in facts.scheduling.nodes:
        for found in check_node(node, facts.scheduling.schedulers):
            nodes_by_problem[found.check, found.message, found.remedy].append(node.name)
    for (check, message, remedy), nodes in nodes_by_problem.items():
        yield Finding(check, "warning", message, remedy, nodes)
    if refusals := facts.cluster.refusals[earlier_refusals:]:
        raise Forbidden(f"the scheduler's state is not checked, since {refusals[0]}")

"""The fleet's machines from a Source, with their features merged as the master merges them."""

import sys
from collections.abc import Iterable

from nfd.api.meta import ObjectMeta
from nfd.api.names import NODE_NAME_LABEL
from nfd.cluster.master_inputs import MasterView
from nfd.cluster.reader import NODE_FEATURES, NODES, Absent, Source
from nfd.engine.ownership import owned_keys
from nfd.formats.errors import UserError, quote
from nfd.inventory.machine import Machine


def read_machines(source: Source, view: MasterView, selector: str) -> list[Machine]:
    """By name. A NodeFeature whose Node is gone is no machine, but a dump without any Node is taken at its word."""
    try:
        machines = _machines(source.metadata(NODES, selector), view)
    except Absent:
        if selector:
            raise
        names = {each.labels.get(NODE_NAME_LABEL, "") for each in source.metadata(NODE_FEATURES)}
        machines = _machines(map(ObjectMeta, sorted(names - {""})), view)
    if selector and not machines:
        raise UserError(f"no Node matches {quote(selector)} in {source.name}")
    return machines


def _machines(nodes: Iterable[ObjectMeta], view: MasterView) -> list[Machine]:
    return [
        Machine(
            node.name,
            {sys.intern(key): sys.intern(value) for key, value in node.labels.items()},  # Most are on every node.
            view.features.merged(node.name),
            owned_keys(node.annotations, view.settings.instance)["label"],
        )
        for node in nodes
    ]

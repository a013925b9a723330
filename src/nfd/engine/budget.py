"""The removal budget limits how many Nodes may lose one key, or get one NoExecute taint, within a window of time."""

import math
from collections import Counter
from collections.abc import Callable, Set

from nfd.engine.config import Safety
from nfd.engine.outputs import OutputId


def allowance(budget: str, count_nodes: Callable[[], int]) -> int:
    """Returns a budget as a number of Nodes. `count_nodes` counts the Nodes that have the key."""
    return max(1, math.floor(count_nodes() * int(budget[:-1]) / 100)) if budget.endswith("%") else int(budget)


class RemovalBudget:
    """Collects the Nodes' requests, and grants or refuses all requests for one key together.

    A key that is refused has tripped the budget. It is refused for every Node, as long as any Node has a hold on it.
    """

    def __init__(self, safety: Safety, count_nodes_with: Callable[[OutputId], int]) -> None:
        self._budget, self._window = safety.removal_budget, safety.removal_window
        self._count_nodes_with = count_nodes_with
        self._spent: dict[OutputId, dict[str, float]] = {}  # When each Node was granted the change.
        self._requested: dict[str, Set[OutputId]] = {}
        self._granted: dict[str, set[OutputId]] = {}
        self._held: dict[str, Set[OutputId]] = {}
        self._tripped: Counter[OutputId] = Counter()

    @property
    def is_tripped(self) -> bool:
        return bool(self._held)

    def request(self, node: str, outputs: Set[OutputId]) -> Set[OutputId] | None:
        """Returns the outputs that are refused, or None if the answer must wait for `decide_pending`."""
        self._requested.pop(node, None)
        if not (self._budget and outputs):
            return frozenset()
        not_granted = outputs - self._granted.get(node, set())
        if undecided := not_granted - self._tripped.keys():
            self._requested[node] = undecided
            return None
        return not_granted

    def decide_pending(self, now: float) -> list[str]:
        """Decides all open requests, and returns the Nodes that made them."""
        requested, self._requested = self._requested, {}
        nodes_by_output: dict[OutputId, list[str]] = {}
        for node, outputs in requested.items():
            for output in outputs:
                nodes_by_output.setdefault(output, []).append(node)
        for output, nodes in nodes_by_output.items():
            if output not in self._tripped and self._fits(output, nodes, now):
                self._spent.setdefault(output, {}).update(dict.fromkeys(nodes, now))
                for node in nodes:
                    self._granted.setdefault(node, set()).add(output)
            else:
                for node in nodes:
                    self.set_held(node, {output, *self._held.get(node, ())})
        return list(requested)

    def set_held(self, node: str, outputs: Set[OutputId]) -> None:
        """Records the outputs that the budget holds on a Node."""
        if not (outputs or node in self._held):
            return
        before = self._held.pop(node, frozenset())
        self._tripped.update(outputs)
        self._tripped.subtract(before)
        for output in before:
            if not self._tripped[output]:
                del self._tripped[output]
        if outputs:
            self._held[node] = outputs

    def end_grants(self, node: str) -> None:
        """Records that a Node has been written, so that a later change needs a new grant."""
        self._granted.pop(node, None)

    def forget(self, node: str) -> None:
        """Forgets a Node that is deleted, which does not count against the budget."""
        self._requested.pop(node, None)
        self.end_grants(node)
        self.set_held(node, frozenset())

    def forget_old(self, now: float) -> None:
        """Frees the records of keys that no Node has lost within the window."""
        self._spent = {key: spent for key, spent in self._spent.items() if max(spent.values()) > now - self._window}

    def _fits(self, output: OutputId, nodes: list[str], now: float) -> bool:
        spent = {node for node, time in self._spent.get(output, {}).items() if time > now - self._window}

        def count_before_the_window() -> int:
            return self._count_nodes_with(output) + (-len(spent) if output[0] == "taint" else len(spent))

        return len(spent.union(nodes)) <= allowance(self._budget, count_before_the_window)

"""The two limits on how many Nodes may change: the removal budget, and a baseline's maxTainted.

Each decision states its Node's `Claims`. Once all have done so, the questions about one key are answered together.
What has been spent and refused comes from the Nodes' records, so a restart refills nothing.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nfd.engine.baselines import ActiveBaseline
from nfd.engine.config import Safety
from nfd.engine.holds import Question
from nfd.engine.outputs import OutputId
from nfd.engine.record import fingerprint


class Standing(NamedTuple):
    """How a Node in service stands with a baseline that selects it."""

    baseline: str
    is_tainted: bool
    is_edit: bool = False
    """Whether it has deviated ever since the baseline was created or changed, and has no taint yet."""


class Claims(NamedTuple):
    questions: frozenset[Question] = frozenset()
    spent: tuple[tuple[str, int], ...] = ()
    """The fingerprints of the keys that the budget has let change, with the time."""
    removed: frozenset[str] = frozenset()
    """Those of them that the Node no longer has. The others have a new value."""
    refused: frozenset[str] = frozenset()
    """The fingerprints of the keys that the budget holds."""
    standings: tuple[Standing, ...] = ()


NO_CLAIMS = Claims()


def allowance(limit: int | str, count_nodes: Callable[[], int]) -> int:
    """Returns a limit as a number of Nodes. A percentage is of `count_nodes()`, and allows at least one."""
    if isinstance(limit, str) and limit.endswith("%"):
        return max(1, math.floor(count_nodes() * int(limit[:-1]) / 100))
    return int(limit)


class FleetLimits:
    def __init__(self, safety: Safety, count_nodes_with: Callable[[OutputId], int]) -> None:
        self._safety = safety
        self._count_nodes_with = count_nodes_with
        self._claims: dict[str, Claims] = {}
        self._answers: dict[str, dict[Question, bool]] = {}
        self._has_news = False

    def answers_for(self, node: str) -> Mapping[Question, bool]:
        return self._answers.get(node, {})

    def put(self, node: str, claims: Claims) -> None:
        """Records a Node's latest claims. An answer stands for as long as its question does."""
        if claims == self._claims.get(node, NO_CLAIMS):
            return
        self._has_news = True
        self._claims[node] = claims
        if claims == NO_CLAIMS:
            del self._claims[node]
        answers = self._answers.pop(node, {})
        if claims.questions:
            self._answers[node] = {question: answers[question] for question in claims.questions & answers.keys()}

    def settle(self, baselines: Mapping[str, ActiveBaseline], now: float, *, force: bool = False) -> set[str]:
        """Answers the questions, and returns the Nodes that have a new answer."""
        if not (self._answers and (self._has_news or force)):
            return set()
        self._has_news = False
        asking: defaultdict[Question, list[str]] = defaultdict(list)
        for node, answers in self._answers.items():
            for question in self._claims[node].questions:
                if not answers.get(question):
                    asking[question].append(node)
        informed = set()
        for question, nodes in asking.items():
            limit, output = question
            if limit == "budget":
                allowed = set(nodes if self._fits_budget(output, nodes, now) else ())
            else:
                allowed = set(self._within_max_tainted(output, nodes, baselines))
            for node in nodes:
                if self._answers[node].get(question) is not (node in allowed):
                    self._answers[node][question] = node in allowed
                    informed.add(node)
        return informed

    def _fits_budget(self, output: OutputId, nodes: Sequence[str], now: float) -> bool:
        key = fingerprint(output)
        question: Question = "budget", output
        spent = set()
        granted = set()
        for node, claims in self._claims.items():
            answer = self.answers_for(node).get(question)
            if key in claims.refused or answer is False:
                return False
            if answer:
                granted.add(node)
            elif dict(claims.spent).get(key, -math.inf) > now - self._safety.removal_window:
                spent.add(node)

        def count_before_the_window() -> int:
            if output[0] == "taint":
                return self._count_nodes_with(output) - len(spent)
            return self._count_nodes_with(output) + sum(key in self._claims[node].removed for node in spent)

        return len(spent.union(granted, nodes)) <= allowance(self._safety.removal_budget, count_before_the_window)

    def _within_max_tainted(
        self, taint: OutputId, nodes: Sequence[str], baselines: Mapping[str, ActiveBaseline]
    ) -> Iterator[str]:
        """Yields the Nodes that may get the taint. Baselines with the same taint each count their own Nodes."""
        question: Question = "max_tainted", taint
        refused = set()
        for name, baseline in baselines.items():
            if baseline.taint_key != taint[1] or baseline.problem:
                continue
            pool = {
                node: standing
                for node, claims in self._claims.items()
                for standing in claims.standings
                if standing.baseline == name
            }
            tainted = sum(pool[node].is_tainted or self.answers_for(node).get(question, False) for node in pool)
            room = max(0, max(1, allowance(baseline.compiled.spec.max_tainted, pool.__len__)) - tainted)
            waiting = [node for node in nodes if node in pool]
            by_edit = {node for node in pool if pool[node].is_edit and not self.answers_for(node).get(question)}
            if len(by_edit.union(waiting)) > room:
                refused.update(waiting if by_edit else waiting[room:])
        return (node for node in nodes if node not in refused)

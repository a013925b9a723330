"""The two limits on how many Nodes may change: the removal budget, and a baseline's maxTainted.

Each decision states its Node's `Claims`. Once all have done so, the questions about one key are answered together.
What has been spent and refused comes from the Nodes' records, so a restart refills nothing.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Set
from typing import NamedTuple

from nfd.engine.baselines import ActiveBaseline
from nfd.engine.config import Safety
from nfd.engine.holds.record import Record, fingerprint
from nfd.engine.holds.situation import Question, Situation
from nfd.engine.outputs import OutputId, taint_key

_Answers = dict[str, bool | None]
"""The Nodes that ask one question, each with its answer once it has one."""


class Standing(NamedTuple):
    """How a Node in service stands with a baseline that selects it."""

    is_tainted: bool
    is_edit: bool
    """Whether it has deviated ever since the baseline was created or changed, and has no taint yet."""


class Claims(NamedTuple):
    questions: Set[Question] = frozenset()
    spent: Mapping[str, int] = {}
    """The fingerprints of the keys that the budget has let change, with the time."""
    removed: Set[str] = frozenset()
    """Those of them that the Node no longer has. The others have a new value."""
    refused: Set[str] = frozenset()
    """The fingerprints of the keys that the budget holds."""
    standings: Mapping[str, Standing] = {}


NO_CLAIMS = Claims()


def claims_of(situation: Situation, questions: Set[Question], next_record: Record) -> Claims:
    spent = situation.record.spent
    # An empty set is 200 bytes, so most Nodes share those of NO_CLAIMS.
    removed = spent.keys() - map(fingerprint, situation.owned) if spent else NO_CLAIMS.removed
    refused = {key for key, reason in next_record.held.items() if reason == "budget"} or NO_CLAIMS.refused
    return Claims(questions or NO_CLAIMS.questions, spent, removed, refused, dict(_standings(situation)))


def _standings(situation: Situation) -> Iterator[tuple[str, Standing]]:
    for name, verdict in situation.desired.baselines.verdicts.items():
        baseline = situation.inputs.baselines[name]
        if baseline.taint_key and not situation.is_behind_startup_taint:
            is_tainted = baseline.taint_key in map(taint_key, situation.node.spec.taints)
            is_recorded = baseline.source in situation.record.baselines
            yield name, Standing(is_tainted, bool(verdict.result.deviations) and not (is_tainted or is_recorded))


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
        self._answers: dict[Question, _Answers] = {}
        self._has_news = False

    def answers_for(self, node: str) -> dict[Question, bool | None]:
        return {question: self._answers[question][node] for question in self._claims.get(node, NO_CLAIMS).questions}

    def put(self, node: str, claims: Claims) -> None:
        """Records a Node's latest claims. An answer stands for as long as its question does."""
        old = self._claims.pop(node, NO_CLAIMS)
        self._has_news |= claims != old
        if claims != NO_CLAIMS:
            self._claims[node] = claims
        for question in claims.questions - old.questions:
            self._answers.setdefault(question, {})[node] = None
        for question in old.questions - claims.questions:
            del self._answers[question][node]

    def settle(self, baselines: Mapping[str, ActiveBaseline], now: float, *, force: bool = False) -> set[str]:
        """Answers the questions, and returns the Nodes that have a new answer."""
        informed: set[str] = set()
        if not (self._has_news or force):
            return informed
        self._has_news = False
        self._answers = {question: answers for question, answers in self._answers.items() if answers}
        for (limit, output), answers in self._answers.items():
            if not (waiting := [node for node, answer in answers.items() if not answer]):
                continue
            if limit == "budget":
                refused = set(waiting) if self._exceeds_budget(output, answers, now) else set()
            else:
                refused = set(self._beyond_max_tainted(output[1], waiting, answers, baselines))
            news = {node: node not in refused for node in waiting if answers[node] is None or node not in refused}
            answers |= news
            informed |= news.keys()
        return informed

    def _exceeds_budget(self, output: OutputId, answers: _Answers, now: float) -> bool:
        key = fingerprint(output)
        if False in answers.values() or any(key in claims.refused for claims in self._claims.values()):
            return True
        since = now - self._safety.removal_window
        spent = {node for node, claims in self._claims.items() if claims.spent.get(key, since) > since}
        spent -= {node for node, answer in answers.items() if answer}

        def count_before_the_window() -> int:
            if output[0] == "taint":
                return self._count_nodes_with(output) - len(spent)
            return self._count_nodes_with(output) + sum(key in self._claims[node].removed for node in spent)

        return len(spent | answers.keys()) > allowance(self._safety.removal_budget, count_before_the_window)

    def _beyond_max_tainted(
        self, taint: str, waiting: list[str], answers: _Answers, baselines: Mapping[str, ActiveBaseline]
    ) -> Iterator[str]:
        """Yields the Nodes that may not get the taint. Baselines with the same taint each count their own Nodes."""
        for name, baseline in baselines.items():
            if baseline.taint_key != taint or baseline.problem:
                continue
            pool = {node: claims.standings[name] for node, claims in self._claims.items() if name in claims.standings}
            tainted = sum(bool(pool[node].is_tainted or answers.get(node)) for node in pool)
            room = max(0, max(1, allowance(baseline.compiled.spec.max_tainted, pool.__len__)) - tainted)
            asking = [node for node in waiting if node in pool]
            by_edit = {node for node in pool if pool[node].is_edit and not answers.get(node)}
            if len(by_edit.union(asking)) > room:
                yield from asking if by_edit else asking[room:]

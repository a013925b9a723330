"""From one node's features and the rules to the marks that it should have, with the reasons."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from nfd.formats.errors import FormatError, printable
from nfd.marks.filters import Refusal, disabled_by, refusal_of, resolve
from nfd.marks.kinds import KINDS, Kind, Marks, taint_key
from nfd.marks.objects import FeatureObject, NodeFeatures, requested_labels
from nfd.marks.rule_book import RuleInForce
from nfd.marks.settings import Settings
from nfd.rules.feature import Scope
from nfd.rules.rule import Outcome

Origin = FeatureObject | RuleInForce


@dataclass(frozen=True)
class Rejection:
    kind: Kind
    key: str
    value: str
    refusal: Refusal
    origin: Origin | None


@dataclass
class Wanted:
    marks: dict[Kind, dict[str, str]] = field(default_factory=lambda: {kind: {} for kind in KINDS})
    """Every kind is there. Taints are in the order of their rules."""
    offers: list[tuple[Origin, Marks]] = field(default_factory=list)
    """Who asked for what, in order and before any filter. Of several offers for a key, the last alone counts."""
    rejections: list[Rejection] = field(default_factory=list)
    """Not those of a kind that is switched off as a whole: see `filters.disabled_by`."""
    failures: list[tuple[RuleInForce, str]] = field(default_factory=list)

    def origin_of(self, kind: Kind, key: str) -> Origin | None:
        return next((origin for origin, marks in reversed(self.offers) if key in marks.get(kind, ())), None)

    def time_added(self, key: str) -> str | None:
        """What the rule that gives this taint says, if anything."""
        origin = self.origin_of("taint", key)
        taints = origin.running.source.taints if isinstance(origin, RuleInForce) else []
        return next((taint.time_added for taint in reversed(taints) if taint_key(taint) == key), None)


class Evaluation:
    """Rule by rule, so that a caller can pause between rules, or look at what each one sees."""

    def __init__(self, features: NodeFeatures, settings: Settings) -> None:
        self._features, self._settings = features, settings
        self.scope = Scope(features.lookup)
        self._wanted = Wanted()
        self._wanted.offers += ((each, {"label": requested_labels(each, settings)}) for each in features.objects)

    def apply(self, rule: RuleInForce) -> Outcome:
        outcome = rule.running.memo.run(self._features, self.scope)
        if outcome.matched:
            self._wanted.offers.append((rule, rule.running.marks(outcome)))
        elif outcome.error is not None:
            self._wanted.failures.append((rule, outcome.error))
        return outcome

    def finish(self) -> Wanted:
        offered: dict[Kind, dict[str, str]] = {kind: {} for kind in KINDS}
        for _, marks in self._wanted.offers:
            for kind, entries in marks.items():
                offered[kind].update(entries)
        for kind, entries in offered.items():
            if not disabled_by(kind, self._settings):
                self._admit(kind, entries)
        return self._wanted

    def _admit(self, kind: Kind, entries: dict[str, str]) -> None:
        admitted, is_dynamic = self._wanted.marks[kind], kind in ("label", "extendedResource")
        for key, value in entries.items():
            try:
                if is_dynamic and value.startswith("@"):
                    value = resolve(value, self.scope.lookup)
                refusal = refusal_of(kind, key, value, self._settings)
            except FormatError as error:
                refusal = Refusal("reference", printable(str(error)))
            if refusal:
                self._wanted.rejections.append(Rejection(kind, key, value, refusal, self._wanted.origin_of(kind, key)))
            else:
                admitted[key] = value


def wanted_marks(features: NodeFeatures, rules: Iterable[RuleInForce], settings: Settings) -> Wanted:
    evaluation = Evaluation(features, settings)
    for rule in rules:
        evaluation.apply(rule)
    return evaluation.finish()

"""All that is known about a Node before any change is held."""

import functools
from collections.abc import Hashable, Mapping, Set
from dataclasses import dataclass, field

from nfd.api.node import Node
from nfd.engine.desired import DesiredState
from nfd.engine.holds.annotations import listed_in
from nfd.engine.holds.grace import Waiting
from nfd.engine.holds.reasons import HoldReason
from nfd.engine.holds.record import Record
from nfd.engine.holds.unknowns import Unknowns
from nfd.engine.holds.usage import Workloads
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OUTPUT_KINDS, KeyPatterns, OutputId, output_ids
from nfd.engine.ownership import owned_keys

Question = tuple[HoldReason, OutputId]
"""Asks whether a limit on the whole fleet lets a key change: the budget, or a baseline's maxTainted."""


@dataclass(frozen=True)
class Context:
    """What a decision needs besides the Node and its inputs. A new leader starts with none of it."""

    noticed: Mapping[Hashable, float] = field(default_factory=dict)
    """Since when something has been missing, or a held key unused, as the last decision returned it."""
    workloads: Workloads = field(default_factory=dict)
    answers: Mapping[Question, bool | None] = field(default_factory=dict)
    contested: Set[OutputId] = frozenset()
    """The keys that another writer keeps undoing."""
    is_spared: bool = False
    """Whether NFD would remove nothing, because the Node has had no NodeFeature since the master's start."""


@dataclass
class Situation:
    node: Node
    inputs: NodeInputs
    context: Context
    now: float
    record: Record
    desired: DesiredState
    waiting: Waiting
    unknowns: Unknowns

    @functools.cached_property
    def owned(self) -> Set[OutputId]:
        return set(output_ids(owned_keys(self.node.metadata.annotations, self.inputs.settings.instance)))

    @functools.cached_property
    def approved(self) -> KeyPatterns:
        """Returns the keys that `nfd holds approve` has let go."""
        keys = listed_in(self.node.metadata.annotations, self.inputs.settings.instance, "approved")
        return KeyPatterns((kind, key) for key in keys for kind in OUTPUT_KINDS)

    @property
    def is_behind_startup_taint(self) -> bool:
        return any(taint.key in self.inputs.settings.config.startup_taints for taint in self.node.spec.taints)

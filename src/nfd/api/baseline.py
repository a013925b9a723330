"""The API types of NodeBaseline, which says what the machines of a pool must be."""

from typing import Annotated

import msgspec

from nfd.api.meta import Condition, ObjectMeta, Schema
from nfd.api.names import BASELINE_API_VERSION
from nfd.api.rules import MatchExpression, Taint
from nfd.formats.selector import Selector


class Expectation(msgspec.Struct, rename="camel", omit_defaults=True):
    name: Annotated[str, Schema("Names the expectation in messages.", required=True)] = ""
    feature: Annotated[str, Schema("The feature to test, as <domain>.<feature>.", required=True)] = ""
    match_expressions: Annotated[dict[str, MatchExpression], Schema("Tests by element; all must hold.")] = {}
    count: Annotated[int | None, Schema("How many instances must match, exactly. Without it, one or more.")] = None


class NodeBaselineSpec(msgspec.Struct, rename="camel", omit_defaults=True):
    node_selector: Annotated[Selector | None, Schema("The Nodes that it applies to. Without it, all.")] = None
    expect: Annotated[list[Expectation], Schema("A Node must meet all of these.", required=True)] = []
    taint: Annotated[Taint | None, Schema("A taint for the Nodes that deviate, if taints are enabled.")] = None


class NodeBaselineStatus(msgspec.Struct, rename="camel"):
    observed_generation: int = 0
    conditions: Annotated[list[Condition], Schema("Ready is false while the baseline is invalid.")] = []
    selected_nodes: Annotated[int, Schema("How many Nodes the selector matches.")] = 0
    deviating_nodes: Annotated[int, Schema("How many of them do not meet the baseline.")] = 0
    unknown_nodes: Annotated[int, Schema("For how many of them the features are not known.")] = 0
    deviating_node_names: Annotated[list[str], Schema("The first 20 names of those that deviate.")] = []


class NodeBaseline(msgspec.Struct, rename="camel"):
    """What the hardware of the selected Nodes must be."""

    api_version: str = BASELINE_API_VERSION
    kind: str = "NodeBaseline"
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: Annotated[NodeBaselineSpec, Schema(required=True)] = msgspec.field(default_factory=NodeBaselineSpec)
    status: NodeBaselineStatus | None = None

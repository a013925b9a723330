"""The API types of NodeBaseline, which says what the machines of a pool must be."""

from typing import Annotated

import msgspec

from nfd.api.meta import Condition, ObjectMeta, Schema
from nfd.api.names import BASELINE_API_VERSION
from nfd.api.rules import MatchExpression, Taint
from nfd.formats.binding import Read, Verbatim, bind
from nfd.formats.selector import Selector
from nfd.formats.yaml import Tree


class Expectation(msgspec.Struct, rename="camel", omit_defaults=True):
    name: Annotated[str, Schema("Names the expectation in messages.", required=True)] = ""
    feature: Annotated[str, Schema("The feature to test, as <domain>.<feature>.", required=True)] = ""
    match_expressions: Annotated[dict[str, MatchExpression], Schema("Tests by element; all must hold.")] = {}
    count: Annotated[int | None, Schema("How many instances must match, exactly. Without it, one or more.")] = None


def _duration(description: str) -> Schema:
    return Schema(description, pattern=r"^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$", maxLength=100)


def _read_number_or_share(tree: Tree) -> int | str:
    text = bind(tree, Verbatim, path="maxTainted")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else text


NumberOrShare = Annotated[int | str, Read(_read_number_or_share)]
_MAX_TAINTED = Schema(
    "How many of the selected Nodes may have the taint: a number, or a percentage. It is at least 1.",
    anyOf=[{"type": "integer"}, {"type": "string"}],
    pattern="^(100%|[0-9]{1,2}%|[0-9]{1,9})$",
    **{"x-kubernetes-int-or-string": True},
)


class NodeBaselineSpec(msgspec.Struct, rename="camel", omit_defaults=True):
    node_selector: Annotated[Selector | None, Schema("The Nodes that it applies to. Without it, all.")] = None
    expect: Annotated[list[Expectation], Schema("A Node must meet all of these.", required=True)] = []
    taint: Annotated[Taint | None, Schema("A taint for the Nodes that deviate, if taints are enabled.")] = None
    settle_time: Annotated[str, _duration("How long after a boot drivers and plugins may be missing.")] = "30m"
    hold_startup_taints: Annotated[bool, Schema("Whether a new Node keeps its startup taints until it is met.")] = False
    max_tainted: Annotated[NumberOrShare, _MAX_TAINTED] = "50%"
    pending_for: Annotated[str, _duration("How long a deviation must last before the taint comes.")] = msgspec.field(
        default="0s", name="for"
    )
    keep_for: Annotated[str, _duration("How long the taint outlasts the deviation.")] = "0s"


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

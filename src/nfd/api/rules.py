"""The API types of NodeFeatureRule and NodeFeatureGroup."""

from typing import Annotated, ClassVar

import msgspec

from nfd.api.meta import Condition, ObjectMeta, Schema
from nfd.api.names import API_VERSION

OPERATORS = ["In", "NotIn", "InRegexp", "Exists", "DoesNotExist"]
OPERATORS += ["Gt", "Ge", "Lt", "Le", "GtLt", "GeLe", "IsTrue", "IsFalse"]


class MatchExpression(msgspec.Struct, omit_defaults=True):
    op: Annotated[str, Schema("The test to apply.", required=True, enum=OPERATORS)] = ""
    value: Annotated[list[str], Schema("The operands; their number depends on op.")] = []
    type: Annotated[str, Schema('"version" makes a comparison read versions instead of integers.')] = ""

    key_advice: ClassVar = {
        "operator operation": "op",
        "values val": "value",
        "key name": "the element's name is the key under matchExpressions, as in vendor: {op: In, value: [...]}",
    }


class FeatureMatcherTerm(msgspec.Struct, rename="camel", omit_defaults=True):
    feature: Annotated[str, Schema("The feature to test, as <domain>.<feature>.", required=True)] = ""
    match_expressions: Annotated[dict[str, MatchExpression] | None, Schema("Tests by element; all must hold.")] = None
    match_name: Annotated[MatchExpression | None, Schema("A test that the name of some element must pass.")] = None

    key_advice: ClassVar = {
        "name source featurename": "feature",
        "match expressions matchlabels matchattributes matchelements": "matchExpressions",
    }


class MatchAnyElem(msgspec.Struct, rename="camel"):
    match_features: Annotated[list[FeatureMatcherTerm], Schema("Terms that must all match.", required=True)] = []

    key_advice: ClassVar = {
        "feature matchexpressions": 'each branch of matchAny starts with "- matchFeatures:", and lists its terms there',
        "matchall": "matchFeatures",
        "matchany": "matchAny cannot be nested; list all alternatives in the outer one",
    }


class Taint(msgspec.Struct, rename="camel", omit_defaults=True, frozen=True):
    key: Annotated[str, Schema("A qualified name with a namespace.", required=True)] = ""
    value: str = ""
    effect: Annotated[str, Schema("NoSchedule, PreferNoSchedule or NoExecute.", required=True)] = ""
    time_added: Annotated[str | None, Schema(format="date-time")] = None


class GroupRule(msgspec.Struct, rename="camel", omit_defaults=True):
    name: Annotated[str, Schema("Names the rule in logs and explanations.", required=True)] = ""
    vars: Annotated[dict[str, str], Schema("Values that later rules find in the feature rule.matched.")] = {}
    vars_template: Annotated[str, Schema("A Go template that prints further vars, as key=value lines.")] = ""
    match_features: Annotated[list[FeatureMatcherTerm], Schema("Terms that must all match.")] = []
    match_any: Annotated[list[MatchAnyElem], Schema("Alternatives, of which one must match.")] = []

    key_advice: ClassVar = {
        "matchall allof and": "list all the terms directly under matchFeatures, where every one must match",
        "anyof oneof or matchone": "matchAny",
        "match features conditions when": "matchFeatures",
        "matchnone matchnot not noneof exclude unless": "there is no negation; use op: NotIn or DoesNotExist, "
        "or set a var in an earlier rule and require its absence from rule.matched",
        "matchon": "NFD has removed this old format; write matchFeatures, or matchAny for several alternatives. "
        "pciId is now the feature pci.device, usbId usb.device, loadedKMod kernel.loadedmodule, "
        "kConfig kernel.config, cpuId cpu.cpuid and nodename system.name",
        "value": "NFD has removed this old format, in which the rule's name was the label; write labels: {NAME: VALUE}",
        "nodeselector matchlabels selector nodename": "rules match features; list a term under matchFeatures, "
        "such as one for nodename of system.name",
        "annotationstemplate taintstemplate extendedresourcestemplate": "only labels and vars have templates",
        "description comment": "a rule has no such field; use a YAML comment",
    }


class Rule(GroupRule):
    labels: Annotated[dict[str, str], Schema("Labels for matching nodes; a value may be @<feature>.<element>.")] = {}
    labels_template: Annotated[str, Schema("A Go template that prints further labels, as key=value lines.")] = ""
    annotations: Annotated[dict[str, str], Schema("Annotations for matching nodes.")] = {}
    taints: Annotated[list[Taint], Schema("Taints for matching nodes, if the master has them enabled.")] = []
    extended_resources: Annotated[dict[str, str], Schema("Quantities, or @<feature>.<element>, by resource.")] = {}

    key_advice: ClassVar = GroupRule.key_advice | {"resources capacity": "extendedResources", "nodelabels": "labels"}


class NodeFeatureRuleSpec(msgspec.Struct):
    rules: Annotated[list[Rule], Schema("Evaluated in order.", required=True)] = []


class RuleStatus(msgspec.Struct, rename="camel"):
    name: str = ""
    matched_nodes: Annotated[int, Schema("The Nodes on which the rule matches.")] = 0
    failed_nodes: Annotated[int, Schema("The Nodes on which its evaluation fails.")] = 0
    message: Annotated[str, Schema("What is wrong with the rule; empty if nothing is.")] = ""


class NodeFeatureRuleStatus(msgspec.Struct, rename="camel"):
    observed_generation: Annotated[int, Schema("The generation of the spec that this status describes.")] = 0
    matched_nodes: Annotated[int, Schema("The Nodes on which at least one of the rules matches.")] = 0
    conditions: Annotated[list[Condition], Schema("Ready: is the spec in effect? Degraded: has it errors?")] = []
    rules: list[RuleStatus] = []


class NodeFeatureRule(msgspec.Struct, rename="camel"):
    """Rules that turn features into labels, annotations, taints and extended resources."""

    api_version: str = API_VERSION
    kind: str = "NodeFeatureRule"
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: Annotated[NodeFeatureRuleSpec, Schema(required=True)] = msgspec.field(default_factory=NodeFeatureRuleSpec)
    status: NodeFeatureRuleStatus | None = None


class NodeFeatureGroupSpec(msgspec.Struct, rename="camel"):
    feature_group_rules: Annotated[list[GroupRule], Schema("A node that matches any is a member.", required=True)] = []


class GroupNode(msgspec.Struct, gc=False):
    name: Annotated[str, Schema(required=True)] = ""


_KEYED_BY_NAME = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}


class NodeFeatureGroupStatus(msgspec.Struct):
    nodes: Annotated[list[GroupNode], Schema("The members, by name.", required=False, **_KEYED_BY_NAME)] = []


class NodeFeatureGroup(msgspec.Struct, rename="camel"):
    """The nodes that have certain features."""

    api_version: str = API_VERSION
    kind: str = "NodeFeatureGroup"
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: Annotated[NodeFeatureGroupSpec, Schema(required=True)] = msgspec.field(default_factory=NodeFeatureGroupSpec)
    status: NodeFeatureGroupStatus = msgspec.field(default_factory=NodeFeatureGroupStatus)

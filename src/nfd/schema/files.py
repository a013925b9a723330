"""The schema of each kind of file: its type, and the forms that the readers of single fields take."""

from collections.abc import Callable

from nfd.api import names
from nfd.api.baseline import Expectation, NodeBaseline, NodeBaselineSpec
from nfd.api.features import NodeFeature
from nfd.api.rules import FeatureMatcherTerm, NodeFeatureGroup, NodeFeatureRule, Taint
from nfd.discovery.settings import SourceSettings
from nfd.discovery.worker_config import OWNER_KINDS, Core, WorkerConfig
from nfd.engine.config import MasterConfig, Safety
from nfd.preview.rule_tests import ExpectedOutputs, RuleTest, Suite
from nfd.schema.builder import DURATION_WITH_UNIT, TEXT, Json, SchemaBuilder, list_of, map_of, when
from nfd.schema.matching import add_catalog, add_operators, custom_rule
from nfd.topology_updater.config import UpdaterConfig

_NFD_VERSIONS = [names.API_VERSION, names.OPENSHIFT_API_VERSION]
_API_VERSIONS: dict[type, list[str]] = {
    NodeFeatureRule: _NFD_VERSIONS,
    NodeFeatureGroup: _NFD_VERSIONS,
    NodeFeature: _NFD_VERSIONS,
    NodeBaseline: [names.BASELINE_API_VERSION],
}
_NUMBER_OR_SHARE: Json = {
    "type": ["integer", "string", "null"],
    "minimum": 0,
    "pattern": "^(100%|[0-9]{1,2}%|[0-9]{0,9})$",
}
_EFFECT: Json = {"enum": ["NoSchedule", "PreferNoSchedule", "NoExecute"]}


def _objects(usual_kind: type) -> Json:
    """A file may mix kinds, and hold Lists. An object of another API is left alone."""
    builder = SchemaBuilder(for_api_server=True)
    add_catalog(builder, FeatureMatcherTerm)
    add_catalog(builder, Expectation)
    add_operators(builder)
    builder.replace(Taint, "effect", _EFFECT)
    builder.replace(Expectation, "count", {"type": ["integer", "null"], "minimum": 0})
    builder.replace(NodeBaselineSpec, "maxTainted", _NUMBER_OR_SHARE)
    for field in ("settleTime", "for", "keepFor"):
        builder.replace(NodeBaselineSpec, field, DURATION_WITH_UNIT)

    cases = []
    for kind, versions in _API_VERSIONS.items():
        builder.replace(kind, "apiVersion", {"enum": versions})
        cases.append(when("kind", {"const": kind.__name__}, builder.schema_of(kind)))
    cases.append({"if": {"required": ["kind"]}, "else": builder.schema_of(usual_kind)})
    cases.append(when("kind", {"pattern": "List$"}, {"properties": {"items": list_of({"$ref": "#"})}}))
    our_versions = {"enum": [*_NFD_VERSIONS, names.BASELINE_API_VERSION]}
    our_kinds = {"anyOf": [{"enum": [kind.__name__ for kind in _API_VERSIONS]}, {"pattern": "List$"}]}
    cases.append(when("apiVersion", our_versions, {"properties": {"kind": our_kinds}}))
    return builder.document(usual_kind.__name__, {"type": ["object", "null"], "allOf": cases})


def _tests() -> Json:
    builder = SchemaBuilder(for_api_server=False)
    builder.replace(Suite, "rules", {"type": ["string", "array"], "items": TEXT, "minItems": 1})
    builder.replace(Suite, "tests", {"type": "array", "items": builder.schema_of(RuleTest), "minItems": 1})
    builder.definition(Suite)["required"] = ["rules", "tests"]
    builder.definition(RuleTest)["required"] = ["node", "expect"]
    listed_taint = {"anyOf": [builder.schema_of(Taint), TEXT]}
    builder.replace(ExpectedOutputs, "taints", {"anyOf": [map_of(TEXT), list_of(listed_taint)]})
    return builder.document("Tests for nfd test", builder.schema_of(Suite))


def _master_config() -> Json:
    builder = SchemaBuilder(for_api_server=False)
    builder.replace(MasterConfig, "klog", map_of(TEXT))
    builder.replace(Safety, "gracePeriod", DURATION_WITH_UNIT)
    builder.replace(Safety, "removalWindow", DURATION_WITH_UNIT)
    builder.replace(Safety, "removalBudget", _NUMBER_OR_SHARE)
    return builder.document("nfd-master.conf", builder.schema_of(MasterConfig))


def _worker_config() -> Json:
    builder = SchemaBuilder(for_api_server=False)
    builder.replace(Core, "klog", map_of(TEXT))
    builder.replace(Core, "labelWhiteList", TEXT)
    builder.replace(Core, "ownerRefs", list_of({"enum": list(OWNER_KINDS)}) | {"uniqueItems": True})
    builder.replace(SourceSettings, "custom", list_of(custom_rule(builder)))
    del builder.definition(SourceSettings)["patternProperties"]  # The worker ignores a source's name in another case.
    return builder.document("nfd-worker.conf", builder.schema_of(WorkerConfig))


def _custom_rules() -> Json:
    builder = SchemaBuilder(for_api_server=False)
    return builder.document("A file of custom.d", list_of(custom_rule(builder)))


def _updater_config() -> Json:
    builder = SchemaBuilder(for_api_server=False)
    return builder.document("nfd-topology-updater.conf", builder.schema_of(UpdaterConfig))


SCHEMAS: dict[str, Callable[[], Json]] = {
    "rules": lambda: _objects(NodeFeatureRule),
    "baselines": lambda: _objects(NodeBaseline),
    "tests": _tests,
    "master-config": _master_config,
    "worker-config": _worker_config,
    "updater-config": _updater_config,
    "custom-rules": _custom_rules,
}

"""Adds to a schema what rules and baselines can match: the features, their elements, and each operator's values."""

from nfd.api.names import NODE_FEATURE_NAMES, RULE_MATCHED
from nfd.api.rules import FeatureMatcherTerm, MatchExpression, Rule
from nfd.discovery.catalog import FEATURES, SOURCES, ElementDefinition, FeatureDefinition
from nfd.rules.expression import COMPARISONS
from nfd.schema.builder import TEXT, Json, SchemaBuilder, in_any_case, list_of, when

_KNOWN_FEATURES = sorted([*FEATURES, RULE_MATCHED, *NODE_FEATURE_NAMES])


def add_catalog(builder: SchemaBuilder, term: type) -> None:
    """Lists the features and elements for a struct that has `feature` and `matchExpressions`."""
    builder.replace(term, "feature", _feature_name())
    builder.definition(term)["allOf"] = [
        when("feature", {"const": feature.name}, {"properties": {"matchExpressions": _elements(feature)}})
        for feature in FEATURES.values()
    ]


def _feature_name() -> Json:
    """Any name is valid outside the domains of the built-in sources, since other programs publish features too."""
    vendors = f"^(?!({'|'.join(SOURCES)})\\.)."
    known = "|".join(map(in_any_case, _KNOWN_FEATURES))
    return {"type": "string", "anyOf": [{"enum": _KNOWN_FEATURES}, {"pattern": f"{vendors}|^({known})$"}]}


def _elements(feature: FeatureDefinition) -> Json:
    properties = {name: {"description": _describe(element)} for name, element in feature.elements.items()}
    return {"properties": properties, "additionalProperties": feature.unlisted is not None}


def _describe(element: ElementDefinition) -> str:
    values = " or ".join(element.choices) or element.form.description
    return f"{element.about} ({values})" if element.about else values


def add_operators(builder: SchemaBuilder) -> None:
    """Says how many values each operator takes."""
    counts: dict[str, Json] = {}
    for operator in ("Exists", "DoesNotExist", "IsTrue", "IsFalse"):
        counts[operator] = {"properties": {"value": {"type": ["array", "null"], "maxItems": 0}}}
    for operator in ("In", "NotIn", "InRegexp"):
        counts[operator] = {"properties": {"value": {"minItems": 1}}, "required": ["value"]}
    for operator, bounds in COMPARISONS.items():
        value = {"minItems": len(bounds), "maxItems": len(bounds)}
        counts[operator] = {"properties": {"value": value}, "required": ["value"]}
    builder.definition(MatchExpression)["allOf"] = [
        when("op", {"const": operator}, count) for operator, count in counts.items()
    ]
    builder.replace(MatchExpression, "type", {"enum": ["version", "", None]})


def custom_rule(builder: SchemaBuilder) -> Json:
    """Returns the schema of the worker's own rules, which only give labels and vars, and can use shorthand."""
    add_catalog(builder, FeatureMatcherTerm)
    add_operators(builder)
    for field in ("annotations", "taints", "extendedResources"):
        builder.remove(Rule, field)

    texts = {"items": {"type": "string"}}
    builder.replace(MatchExpression, "value", texts | {"type": ["array", "string", "number", "boolean"]})
    long_form = builder.schema_of(MatchExpression)
    expression = {"anyOf": [long_form, TEXT, list_of({"type": "string"})]}
    builder.replace(FeatureMatcherTerm, "matchName", expression)
    expressions = texts | {"type": ["object", "array", "null"], "additionalProperties": expression}
    builder.replace(FeatureMatcherTerm, "matchExpressions", expressions)
    return builder.schema_of(Rule)

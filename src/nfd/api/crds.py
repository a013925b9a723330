"""Generates the CustomResourceDefinitions from the API types, so that the two cannot differ."""

import types
from typing import Annotated, Any, get_args, get_origin

from nfd.api import names
from nfd.api.baseline import NodeBaseline
from nfd.api.features import NodeFeature
from nfd.api.meta import ObjectMeta, Schema
from nfd.api.rules import NodeFeatureGroup, NodeFeatureRule
from nfd.api.topology import NodeResourceTopology, NodeResourceTopologyV1alpha1
from nfd.formats.binding import fields_of

Json = dict[str, Any]

_SCALARS = {str: "string", int: "integer", bool: "boolean"}


def nfd_crds() -> list[Json]:
    """Returns the CRDs of NodeFeature, NodeFeatureRule and NodeFeatureGroup."""
    element = ".spec.features.attributes.{}.elements.{}".format
    features = _version(
        "v1alpha1",
        NodeFeature,
        additionalPrinterColumns=_columns(
            Node=".metadata.labels." + names.NODE_NAME_LABEL.replace(".", r"\."),
            CPU=element(r"cpu\.model", "vendor_id"),
            Kernel=element(r"kernel\.version", "full"),
            OS=element(r"system\.osrelease", "ID"),
            Worker=".metadata.annotations." + names.WORKER_VERSION_ANNOTATION.replace(".", r"\."),
        ),
    )
    # A column shows only the first item of a list, and its title says so.
    ready = '.status.conditions[?(@.type=="Ready")].status'
    columns = _columns(Ready=ready, Matched=".status.matchedNodes", First_rule=".spec.rules[0].name")
    columns[1]["type"] = "integer"
    rules = _version("v1alpha1", NodeFeatureRule, additionalPrinterColumns=columns, subresources={"status": {}})
    groups = _version(
        "v1alpha1",
        NodeFeatureGroup,
        additionalPrinterColumns=_columns(
            First_rule=".spec.featureGroupRules[0].name", First_member=".status.nodes[0].name"
        ),
        subresources={"status": {}},
    )
    return [
        _crd(names.NODE_FEATURES, "NodeFeature", "Namespaced", None, [features]),
        _crd(names.NODE_FEATURE_RULES, "NodeFeatureRule", "Cluster", "nfr", [rules]),
        _crd(names.NODE_FEATURE_GROUPS, "NodeFeatureGroup", "Namespaced", "nfg", [groups]),
    ]


def baseline_crd() -> Json:
    columns = _columns(
        Ready='.status.conditions[?(@.type=="Ready")].status',
        Selected=".status.selectedNodes",
        Deviating=".status.deviatingNodes",
        Names=".status.deviatingNodeNames",
    )
    version = _version("v1alpha1", NodeBaseline, additionalPrinterColumns=columns, subresources={"status": {}})
    return _crd(names.NODE_BASELINES, "NodeBaseline", "Cluster", None, [version])


def topology_crd() -> Json:
    old = _version("v1alpha1", NodeResourceTopologyV1alpha1, storage=False)
    versions = [old, _version("v1alpha2", NodeResourceTopology)]
    crd = _crd(names.TOPOLOGIES, "NodeResourceTopology", "Cluster", "node-res-topo", versions)
    # The API server demands this for a group under k8s.io: the proposal in which the API was approved.
    approval = "https://github.com/kubernetes/enhancements/pull/1870"
    crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": approval}
    return crd


def all_crds() -> list[Json]:
    return [*nfd_crds(), baseline_crd(), topology_crd()]


def _crd(collection: str, kind: str, scope: str, short_name: str | None, versions: list[Json]) -> Json:
    *_, group, _, plural = collection.split("/")
    crd_names: Json = {"kind": kind, "listKind": f"{kind}List", "plural": plural, "singular": kind.lower()}
    if short_name:
        crd_names["shortNames"] = [short_name]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "names": crd_names, "scope": scope, "versions": versions},
    }


def _version(name: str, kind: type, **more: Any) -> Json:
    schema = {"description": kind.__doc__, **_schema(kind)}
    return {"name": name, "served": True, "storage": True, **more, "schema": {"openAPIV3Schema": schema}}


def _columns(**paths: str) -> list[Json]:
    columns = [{"name": name.replace("_", " "), "type": "string", "jsonPath": path} for name, path in paths.items()]
    return [*columns, {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]


def _schema(kind: Any) -> Json:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        keywords: Json = next(marker.keywords for marker in arguments if isinstance(marker, Schema))
        return dict(keywords) if "anyOf" in keywords else keywords | _schema(arguments[0])
    if origin is types.UnionType:  # X | None
        return _schema(arguments[0])
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1])}
    if kind in _SCALARS:
        return {"type": _SCALARS[kind]}
    fields = {} if kind is ObjectMeta else {name: hint for name, (_, hint) in fields_of(kind).items()}
    required = sorted(name for name, hint in fields.items() if _is_required(hint))
    properties = {name: _schema(hint) for name, hint in fields.items()}
    schema = {"type": "object", "properties": properties, "required": required}
    return {key: value for key, value in schema.items() if value}


def _is_required(hint: Any) -> bool:
    return any(isinstance(each, Schema) and each.required for each in get_args(hint))

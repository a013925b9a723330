from nfd.api.crds import all_crds

TEXT = {"type": "string"}
ATOMIC = {"x-kubernetes-map-type": "atomic"}


def fields(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def map_of(values):
    return {"type": "object", "additionalProperties": values}


def list_of(items):
    return {"type": "array", "items": items}


def root(spec, **more):
    return fields("spec", apiVersion=TEXT, kind=TEXT, metadata={"type": "object"}, spec=spec, **more)


def undescribed(value):
    if isinstance(value, dict):
        return {key: undescribed(each) for key, each in value.items() if key != "description"}
    return value


def schema_of(kind):
    [crd] = (crd for crd in all_crds() if crd["spec"]["names"]["kind"] == kind)
    return undescribed(crd["spec"]["versions"][-1]["schema"]["openAPIV3Schema"])


OPS = ["In", "NotIn", "InRegexp", "Exists", "DoesNotExist", "Gt", "Ge", "Lt", "Le", "GtLt", "GeLe", "IsTrue", "IsFalse"]
EXPRESSION = fields("op", op=TEXT | {"enum": OPS}, value=list_of(TEXT), type=TEXT)
TERMS = list_of(fields("feature", feature=TEXT, matchExpressions=map_of(EXPRESSION), matchName=EXPRESSION))
GROUP_RULE = {"name": TEXT, "vars": map_of(TEXT), "varsTemplate": TEXT, "matchFeatures": TERMS}
GROUP_RULE["matchAny"] = list_of(fields("matchFeatures", matchFeatures=TERMS))


def test_node_feature_has_nfds_schema_with_atomic_sets():
    features = fields(
        flags=map_of(fields("elements", elements=map_of({"type": "object"}) | ATOMIC)),
        attributes=map_of(fields("elements", elements=map_of(TEXT) | ATOMIC)),
        instances=map_of(fields("elements", elements=list_of(fields("attributes", attributes=map_of(TEXT))))),
    )
    assert schema_of("NodeFeature") == root(fields(features=features, labels=map_of(TEXT)))


def test_node_feature_rule_has_nfds_schema_and_a_status():
    taint = fields("effect", "key", key=TEXT, effect=TEXT, value=TEXT, timeAdded=TEXT | {"format": "date-time"})
    maps = dict.fromkeys(("labels", "annotations", "extendedResources"), map_of(TEXT))
    rule = fields("name", **GROUP_RULE, **maps, labelsTemplate=TEXT, taints=list_of(taint))
    schema = schema_of("NodeFeatureRule")
    status = schema["properties"].pop("status")
    assert schema == root(fields("rules", rules=list_of(rule)))
    assert list(status["properties"]) == ["observedGeneration", "matchedNodes", "conditions", "rules"]


def test_node_feature_group_has_nfds_schema():
    nodes = list_of(fields("name", name=TEXT)) | {
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
    }
    spec = fields("featureGroupRules", featureGroupRules=list_of(fields("name", **GROUP_RULE)))
    assert schema_of("NodeFeatureGroup") == root(spec, status=fields(nodes=nodes))


def test_names_scopes_and_versions():
    found = {
        crd["metadata"]["name"]: (
            crd["spec"]["scope"],
            crd["spec"]["names"].get("shortNames"),
            [(each["name"], each["storage"], "subresources" in each) for each in crd["spec"]["versions"]],
        )
        for crd in all_crds()
    }
    topology_versions = [("v1alpha1", False, False), ("v1alpha2", True, False)]
    assert found == {
        "nodefeatures.nfd.k8s-sigs.io": ("Namespaced", None, [("v1alpha1", True, False)]),
        "nodefeaturerules.nfd.k8s-sigs.io": ("Cluster", ["nfr"], [("v1alpha1", True, True)]),
        "nodefeaturegroups.nfd.k8s-sigs.io": ("Namespaced", ["nfg"], [("v1alpha1", True, True)]),
        "nodebaselines.pynfd.dev": ("Cluster", None, [("v1alpha1", True, True)]),
        "noderesourcetopologies.topology.node.k8s.io": ("Cluster", ["node-res-topo"], topology_versions),
    }

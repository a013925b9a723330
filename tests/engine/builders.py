"""Objects as an API server would hold them, for tests of the master's decisions."""

import json

import msgspec

from lab.merge_patch import merge_patch
from nfd.api.names import FEATURE_PREFIX as F
from nfd.api.names import NODE_NAME_LABEL
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.daemon.config import read_layers
from nfd.engine.config import MasterSettings, read_config
from nfd.engine.decision import State
from nfd.features.objects import decode_node_feature

__all__ = ["F"]

TRACK = "nfd.node.kubernetes.io/"
POD = [{"kind": "Pod"}]


def state_with(config="", **more):
    return State(MasterSettings(read_config(read_layers("", config)), "nfd", **more))


def feature(labels=None, *, name="n1", namespace="nfd", node="n1", owners=(), **features):
    """`gpu={"count": "2"}` is the attribute feature acme.gpu, and a list is an instance feature."""
    sets = {"attributes": {}, "instances": {}}
    for key, elements in features.items():
        if isinstance(elements, list):
            sets["instances"][f"acme.{key}"] = {"elements": [{"attributes": each} for each in elements]}
        else:
            sets["attributes"][f"acme.{key}"] = {"elements": elements}
    metadata = {"name": name, "namespace": namespace, "labels": {NODE_NAME_LABEL: node}, "ownerReferences": owners}
    return decode_node_feature(
        json.dumps({"metadata": metadata, "spec": {"labels": labels, "features": sets}}).encode()
    )


def rules(*listed, name="r", uid="1"):
    spec = {"rules": [{"name": f"rule-{index}", **each} for index, each in enumerate(listed)]}
    return msgspec.convert({"metadata": {"name": name, "uid": uid}, "spec": spec}, NodeFeatureRule)


def when(feature, element, op="Exists", *values):
    return {"matchFeatures": [{"feature": feature, "matchExpressions": {element: {"op": op, "value": values}}}]}


def taints(*texts):
    """From `key=value:Effect`."""
    parts = (text.rpartition(":") for text in texts)
    return [
        {"key": pair.partition("=")[0], "value": pair.partition("=")[2], "effect": effect} for pair, _, effect in parts
    ]


def node(labels=None, annotations=None, capacity=None, allocatable=None, tainted=(), name="n1"):
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    status = {"capacity": capacity or {}, "allocatable": allocatable or {}}
    return msgspec.convert({"metadata": metadata, "spec": {"taints": taints(*tainted)}, "status": status}, Node)


def patched(before, patches):
    content = msgspec.to_builtins(before)
    for subresource, patch in patches:
        assert ("spec" if subresource else "status") not in patch, "the API server would ignore that part"
        content = merge_patch(content, patch)
    return msgspec.convert(content, Node)


def converged(state, before):
    """The Node after the master's writes, which must leave nothing more to write."""
    after = patched(before, state.decide(before).update.patches)
    assert state.decide(after).update.patches == []
    return after

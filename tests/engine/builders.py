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
from nfd.engine.decide import decide
from nfd.engine.holds.situation import Context
from nfd.engine.holds.usage import NO_WORKLOADS
from nfd.engine.inputs import Inputs
from nfd.engine.ruleset import compile_rules
from nfd.engine.steps import run_to_end
from nfd.engine.store.objects import decode_node_feature

__all__ = ["F"]

TRACK = "nfd.node.kubernetes.io/"
POD = [{"kind": "Pod"}]


def settings_with(config="", **more):
    return MasterSettings(read_config(read_layers("", config)), "nfd", **more)


def inputs_with(objects=(), listed=(), config="", **settings):
    inputs = Inputs(settings_with(config, **settings))
    inputs.rules = compile_rules([rules(*listed)], inputs.settings)
    for each in objects:
        inputs.features.put(each)
    return inputs


def decision(inputs, before, now=0, workloads=NO_WORKLOADS, **context):
    return run_to_end(decide(before, inputs.of_node(before), Context(workloads=workloads, **context), now))


def feature(*arguments, **options):
    return decode_node_feature(json.dumps(feature_object(*arguments, **options)).encode())


def feature_object(labels=None, *, name="n1", namespace="nfd", node="n1", owners=(), annotations=None, **features):
    """`gpu={"count": "2"}` is the attribute feature acme.gpu, and a list is an instance feature."""
    sets = {"attributes": {}, "instances": {}}
    for key, elements in features.items():
        if isinstance(elements, list):
            sets["instances"][f"acme.{key}"] = {"elements": [{"attributes": each} for each in elements]}
        else:
            sets["attributes"][f"acme.{key}"] = {"elements": elements}
    metadata = {"name": name, "namespace": namespace, "labels": {NODE_NAME_LABEL: node}, "ownerReferences": owners}
    metadata["annotations"] = annotations or {}
    return {"metadata": metadata, "spec": {"labels": labels, "features": sets}}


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


def pod(name="p", node="n1", phase="Running", **spec):
    return {
        "metadata": {"name": name, "namespace": "apps"},
        "spec": {"nodeName": node, **spec},
        "status": {"phase": phase},
    }


def daemon_set(name="d", **spec):
    return {"metadata": {"name": name, "namespace": "apps"}, "spec": {"template": {"spec": spec}}}


def patched(before, patches):
    content = msgspec.to_builtins(before)
    for subresource, patch in patches:
        assert ("spec" if subresource else "status") not in patch, "the API server would ignore that part"
        content = merge_patch(content, patch)
    return msgspec.convert(content, Node)


def converged(inputs, before):
    """Returns the Node after the master's writes, which must leave nothing more to write."""
    after = patched(before, decision(inputs, before).patch.patches)
    assert decision(inputs, after).patch.patches == []
    return after

"""Writes the top-level attributes of a NodeResourceTopology, and reads them as the scheduler plugin does."""

import re

from nfd.api.topology import Attribute, NodeResourceTopology
from nfd.topology.kubelet import TopologyManager

FINGERPRINT = "nodeTopologyPodsFingerprint"
FINGERPRINT_METHOD = f"{FINGERPRINT}Method"

_POLICY = "topologyManagerPolicy"
_SCOPE = "topologyManagerScope"
_OPTION_PREFIX = "topologyManagerOption"
_MAX_NODES = "topologyManagerMaxNUMANodes"
_OWNED_NAMES = {_POLICY, _SCOPE, _MAX_NODES, FINGERPRINT, FINGERPRINT_METHOD}

_POLICIES = {"single-numa-node": "SingleNUMANode", "restricted": "Restricted", "best-effort": "BestEffort"}
_SCOPES = {"container": "ContainerLevel", "pod": "PodLevel"}
_LEVELS = {(policy, scope): _POLICIES[policy] + _SCOPES[scope] for policy in _POLICIES for scope in _SCOPES}
_TRUE, _FALSE = ("1", "t", "T", "TRUE", "True"), ("0", "f", "F", "FALSE", "False")
_BOOLEANS = dict.fromkeys(_TRUE, "true") | dict.fromkeys(_FALSE, "false")


def manager_attributes(manager: TopologyManager) -> dict[str, str]:
    attributes = {_POLICY: manager.policy, _SCOPE: manager.scope}
    for option, value in sorted(manager.options.items()):
        name = _OPTION_PREFIX + "".join(word[:1].upper() + word[1:] for word in option.split("-"))
        attributes[name] = _BOOLEANS.get(value, value) if option == "prefer-closest-numa-nodes" else value
    if limit := manager.options.get("max-allowable-numa-nodes"):
        attributes[_MAX_NODES] = limit
    return attributes


def deprecated_policy(manager: TopologyManager) -> str:
    """Returns the only entry of `topologyPolicies`."""
    return _LEVELS.get((manager.policy, manager.scope), "None")


def is_owned(attribute: Attribute) -> bool:
    """Returns whether the updater owns the attribute, and therefore removes it when it no longer applies."""
    is_core_type = attribute.name.startswith("cpu_") and re.fullmatch(r"[0-9,-]*", attribute.value) is not None
    return is_core_type or attribute.name in _OWNED_NAMES or attribute.name.startswith(_OPTION_PREFIX)


def parse_manager(topology: NodeResourceTopology) -> TopologyManager:
    """Returns the policy and scope as the scheduler plugin reads them: valid attributes win over `topologyPolicies`."""
    named = (pair for pair, level in _LEVELS.items() if [level] == topology.topology_policies[:1])
    policy, scope = next(named, ("none", "container"))
    for attribute in topology.attributes:
        if attribute.name == _POLICY and attribute.value in ("none", *_POLICIES):
            policy = attribute.value
        elif attribute.name == _SCOPE and attribute.value in _SCOPES:
            scope = attribute.value
    return TopologyManager(policy, scope)

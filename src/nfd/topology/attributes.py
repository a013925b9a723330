"""How the kubelet's topology settings are written into the object, and how the scheduler reads them back."""

import re

from nfd.api.topology import Attribute, NodeResourceTopology
from nfd.topology.kubelet import TopologyManager

FINGERPRINT = "nodeTopologyPodsFingerprint"

_POLICY = "topologyManagerPolicy"
_SCOPE = "topologyManagerScope"
_OPTION_PREFIX = "topologyManagerOption"
_MAX_NODES = "topologyManagerMaxNUMANodes"
_OWN_NAMES = {_POLICY, _SCOPE, _MAX_NODES, FINGERPRINT, f"{FINGERPRINT}Method"}

_POLICIES = {"single-numa-node": "SingleNUMANode", "restricted": "Restricted", "best-effort": "BestEffort"}
_SCOPES = {"container": "ContainerLevel", "pod": "PodLevel"}
_LEVELS = {(policy, scope): _POLICIES[policy] + _SCOPES[scope] for policy in _POLICIES for scope in _SCOPES}
_BOOLEANS = dict.fromkeys(("1", "t", "T", "TRUE", "True"), "true") | dict.fromkeys(
    ("0", "f", "F", "FALSE", "False"), "false"
)


def manager_attributes(manager: TopologyManager) -> dict[str, str]:
    attributes = {_POLICY: manager.policy, _SCOPE: manager.scope}
    for option, value in sorted(manager.options.items()):
        name = _OPTION_PREFIX + "".join(word[:1].upper() + word[1:] for word in option.split("-"))
        attributes[name] = _BOOLEANS.get(value, value) if option == "prefer-closest-numa-nodes" else value
    if limit := manager.options.get("max-allowable-numa-nodes"):
        attributes[_MAX_NODES] = limit
    return attributes


def deprecated_policy(manager: TopologyManager) -> str:
    """The one entry of `topologyPolicies`."""
    return _LEVELS.get((manager.policy, manager.scope), "None")


def is_own(attribute: Attribute) -> bool:
    """Whether the updater could have written it, and so removes it when it no longer applies."""
    is_core_type = attribute.name.startswith("cpu_") and re.fullmatch(r"[0-9,-]*", attribute.value) is not None
    return is_core_type or attribute.name in _OWN_NAMES or attribute.name.startswith(_OPTION_PREFIX)


def published_manager(topology: NodeResourceTopology) -> TopologyManager:
    """Policy and scope as the scheduler plugin takes them: valid attributes win over `topologyPolicies`."""
    named = (pair for pair, level in _LEVELS.items() if [level] == topology.topology_policies[:1])
    policy, scope = next(named, ("none", "container"))
    for attribute in topology.attributes:
        if attribute.name == _POLICY and attribute.value in ("none", *_POLICIES):
            policy = attribute.value
        elif attribute.name == _SCOPE and attribute.value in _SCOPES:
            scope = attribute.value
    return TopologyManager(policy, scope)

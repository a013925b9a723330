"""Network interfaces: sys/class/net."""

import errno

from nfd.discovery.feature import Attributes, ElementDefinition, Feature, Instances, Labels, ValueFormat, where
from nfd.discovery.probe import Probe
from nfd.discovery.text import is_positive, valid_utf8

_INTERFACES = "sys/class/net"
# A link that is down has no speed (EINVAL), and a pod's interface may go while it is being read (ENODEV).
_NORMAL = errno.ENOENT, errno.EINVAL, errno.ENODEV


def _names(probe: Probe, *, physical: bool) -> list[str]:
    names = [name for name in probe.entries(_INTERFACES) if name != "bonding_masters"]
    return [name for name in names if _has_device(probe, name) == physical]


def _has_device(probe: Probe, name: str) -> bool:
    with probe.attempt():
        return probe.kind(f"{_INTERFACES}/{name}/device") is not None
    return False


def _link(probe: Probe, name: str) -> Attributes:
    return {"name": valid_utf8(name)} | probe.readable(f"{_INTERFACES}/{name}", ("operstate", "speed", "mtu"), _NORMAL)


def devices(probe: Probe) -> Instances:
    return [
        _link(probe, name) | probe.readable(f"{_INTERFACES}/{name}/device", ("sriov_numvfs", "sriov_totalvfs"))
        for name in _names(probe, physical=True)
    ]


def virtual(probe: Probe) -> Instances:
    return [_link(probe, name) for name in _names(probe, physical=False)]


def labels(probe: Probe, found: Instances) -> Labels:
    counts = {"sriov.capable": "sriov_totalvfs", "sriov.configured": "sriov_numvfs"}
    return where({label: any(is_positive(each.get(count)) for each in found) for label, count in counts.items()})


_STATES = "up", "down", "unknown", "dormant", "lowerlayerdown", "notpresent", "testing"
_LINK = [
    ElementDefinition("name", ValueFormat.TEXT, "The interface's name"),
    ElementDefinition("operstate", ValueFormat.CHOICE, "The state of the link", _STATES),
    ElementDefinition("speed", ValueFormat.INTEGER, "In Mb/s; `-1` or left out when it is not known"),
    ElementDefinition("mtu", ValueFormat.INTEGER, "In bytes"),
]

FEATURES = (
    Feature(
        "network.device",
        "instance",
        "Each interface that has a device behind it.",
        devices,
        [
            *_LINK,
            ElementDefinition("sriov_numvfs", ValueFormat.INTEGER, "How many virtual functions are set up"),
            ElementDefinition("sriov_totalvfs", ValueFormat.INTEGER, "How many virtual functions there can be"),
        ],
        labels=labels,
        labels_about={
            "network-sriov.capable": "If some `sriov_totalvfs` is above 0",
            "network-sriov.configured": "If some `sriov_numvfs` is above 0",
        },
    ),
    Feature("network.virtual", "instance", "Each other interface: bridges, bonds, VLANs, pods' veths.", virtual, _LINK),
)

"""The network source reads sys/class/net."""

import errno

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Instances, Labels, true_if
from nfd.discovery.reader import HostReader
from nfd.discovery.text import is_positive, valid_utf8

_INTERFACES = "sys/class/net"
# A link that is down has no speed (EINVAL), and a pod's interface may be deleted while it is being read (ENODEV).
_EXPECTED_ERRORS = errno.ENOENT, errno.EINVAL, errno.ENODEV


def _names(reader: HostReader, *, physical: bool) -> list[str]:
    names = [name for name in reader.entries(_INTERFACES) if name != "bonding_masters"]
    return [name for name in names if _has_device(reader, name) == physical]


def _has_device(reader: HostReader, name: str) -> bool:
    with reader.skip_errors():
        return reader.exists(f"{_INTERFACES}/{name}/device")
    return False


def _link(reader: HostReader, name: str) -> Attributes:
    return {"name": valid_utf8(name)} | reader.optional_texts(
        f"{_INTERFACES}/{name}", ("operstate", "speed", "mtu"), _EXPECTED_ERRORS
    )


def devices(reader: HostReader) -> Instances:
    return [
        _link(reader, name) | reader.optional_texts(f"{_INTERFACES}/{name}/device", ("sriov_numvfs", "sriov_totalvfs"))
        for name in _names(reader, physical=True)
    ]


def virtual(reader: HostReader) -> Instances:
    return [_link(reader, name) for name in _names(reader, physical=False)]


def labels(reader: HostReader, found: Instances) -> Labels:
    counts = {"sriov.capable": "sriov_totalvfs", "sriov.configured": "sriov_numvfs"}
    return true_if({label: any(is_positive(port.get(count)) for port in found) for label, count in counts.items()})


_STATES = "up", "down", "unknown", "dormant", "lowerlayerdown", "notpresent", "testing"
_LINK = [
    element.text("name", "The interface's name"),
    element.choice("operstate", "The state of the link", _STATES),
    element.integer("speed", "In Mb/s; `-1` or left out when it is not known"),
    element.integer("mtu", "In bytes"),
]

FEATURES = (
    Feature(
        "network.device",
        "instance",
        "Each interface that has a device behind it.",
        devices,
        [
            *_LINK,
            element.integer("sriov_numvfs", "How many virtual functions are set up"),
            element.integer("sriov_totalvfs", "How many virtual functions there can be"),
        ],
        labels=labels,
        label_patterns=["network-sriov.*"],
        label_docs={
            "network-sriov.capable": "If some `sriov_totalvfs` is above 0",
            "network-sriov.configured": "If some `sriov_numvfs` is above 0",
        },
    ),
    Feature("network.virtual", "instance", "Each other interface: bridges, bonds, VLANs, pods' veths.", virtual, _LINK),
)

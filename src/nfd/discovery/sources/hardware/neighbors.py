"""The switches that the node's interfaces lead to. No file has them: a worker hears them, in nfd.worker.lldp."""

import hashlib
import re
from collections.abc import Iterable

from nfd.api.names import FEATURE_PREFIX
from nfd.discovery import element
from nfd.discovery.feature import Feature, Instances, Labels
from nfd.discovery.reader import HostReader
from nfd.discovery.text import label_safe
from nfd.formats.names import label_value_problem
from nfd.hardware.kinds import switch_of

SWITCH_LABEL = f"{FEATURE_PREFIX}network-switch"

_MAC_ADDRESS = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")
_DIGEST_LENGTH = 10
_READABLE_LENGTH = 63 - len("-") - _DIGEST_LENGTH


def switch_label_value(switches: Iterable[str]) -> str | None:
    """Returns a label value that is equal exactly for equal sets of switches, or None for no switch."""
    names = sorted({name.replace(":", "-") if _MAC_ADDRESS.fullmatch(name) else name for name in switches})
    if not names:
        return None
    if len(names) == 1 and not label_value_problem(names[0]):
        return names[0]
    # Joining, replacing and cutting can each make different names equal, so a digest of the exact ones follows.
    digest = hashlib.sha256("\0".join(names).encode()).hexdigest()[:_DIGEST_LENGTH]
    readable = label_safe("_".join(names))[:_READABLE_LENGTH].strip("-_.")
    return f"{readable}-{digest}" if readable else digest


def labels(reader: HostReader, found: Instances) -> Labels:
    value = switch_label_value(map(switch_of, found))
    return {SWITCH_LABEL: value} if value and reader.settings.hardware.lldp.enable else {}


FEATURE = Feature(
    "hardware.neighbor",
    "instance",
    "Each interface that has heard a switch. Only a worker with `sources.hardware.lldp.enable` has this feature.",
    lambda _: None,
    [
        element.text("interface", "The local interface"),
        element.text("address", "Its PCI function, if it has one"),
        element.text("chassis", "The switch's chassis id, which is usually a MAC address such as `02:00:00:00:00:01`"),
        element.text("system", "The switch's name, if it states one"),
        element.text("port", "The switch's id for the port"),
    ],
    labels=labels,
    label_patterns=["network-switch"],
    label_docs={"network-switch": "The switch's name, or else its chassis id. For several, their names and a digest"},
)

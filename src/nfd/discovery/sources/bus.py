"""What PCI and USB share: which devices get a label, and what it calls them."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from nfd.discovery.feature import Attributes, Instances
from nfd.discovery.probe import Probe
from nfd.formats.errors import quote

if TYPE_CHECKING:
    from nfd.discovery.settings import Bus


def labelled_devices(
    probe: Probe, devices: Instances, settings: "Bus", *, known: Sequence[str], usual: Sequence[str]
) -> Iterator[tuple[str, Attributes]]:
    """Each device of a listed class, with its id: the chosen fields, always in the order of `known`."""
    probe.mistakes += [
        f"deviceLabelFields: {quote(name)} is ignored, since it is none of {', '.join(known)}"
        for name in settings.device_label_fields
        if name not in known
    ]
    fields = [name for name in known if name in settings.device_label_fields] or usual
    classes = tuple(prefix.lower() for prefix in settings.device_class_whitelist)
    for device in devices:
        if device.get("class", "").startswith(classes):
            yield "_".join(device.get(name, "") for name in fields), device

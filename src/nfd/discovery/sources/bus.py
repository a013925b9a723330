"""Selects and names the PCI and USB devices that get a label."""

from collections.abc import Iterator, Sequence

from nfd.discovery.feature import Attributes, Instances
from nfd.discovery.reader import HostReader
from nfd.discovery.settings import BusSettings
from nfd.formats.errors import quote


def labelled_devices(
    reader: HostReader, devices: Instances, settings: BusSettings, *, known: Sequence[str], default: Sequence[str]
) -> Iterator[tuple[str, Attributes]]:
    """Yields each device of a whitelisted class with its id, which has the label fields in the order of `known`."""
    reader.warnings += [
        f"deviceLabelFields: {quote(name)} is ignored, since it is not one of {', '.join(known)}"
        for name in settings.device_label_fields
        if name not in known
    ]
    fields = [name for name in known if name in settings.device_label_fields] or default
    classes = tuple(prefix.lower() for prefix in settings.device_class_whitelist)
    for device in devices:
        if device.get("class", "").startswith(classes):
            yield "_".join(device.get(name, "") for name in fields), device

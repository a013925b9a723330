"""USB devices: sys/bus/usb/devices."""

import errno

from nfd.discovery.feature import ElementDefinition, Feature, Instances, Labels, ValueFormat
from nfd.discovery.probe import MISSING, Probe, Unreadable
from nfd.discovery.sources.bus import labelled_devices

_DEVICES = "sys/bus/usb/devices"
_FILES = {"class": "bDeviceClass", "vendor": "idVendor", "device": "idProduct", "serial": "serial"}
_FIELDS = tuple(_FILES)
_CLASS_BY_INTERFACE = "00"


def devices(probe: Probe) -> Instances:
    found: Instances = []
    with probe.attempt():
        for name in probe.entries(_DEVICES):
            with probe.attempt():
                found += _instances(probe, f"{_DEVICES}/{name}")
    return found


def _instances(probe: Probe, folder: str) -> Instances:
    if not probe.kind(f"{folder}/idProduct"):
        return []
    device = {name: text for name, file in _FILES.items() if (text := probe.optional(f"{folder}/{file}"))}
    if device.get("class") != _CLASS_BY_INTERFACE:
        return [device]
    classes = (_interface_class(probe, f"{folder}/{name}") for name in probe.entries(folder))
    return [device | {"class": each} for each in classes if each is not None]


def _interface_class(probe: Probe, folder: str) -> str | None:
    try:
        return probe.text(f"{folder}/bInterfaceClass")
    except Unreadable as error:
        if error.code in (*MISSING, errno.ENOTDIR):
            return None
        raise


def labels(probe: Probe, found: Instances) -> Labels:
    labelled = labelled_devices(probe, found, probe.settings.usb, known=_FIELDS, usual=_FIELDS[:3])
    return {f"{name}.present": "true" for name, _ in labelled}


FEATURES = (
    Feature(
        "usb.device",
        "instance",
        "Each USB device; or each of its interfaces, if only those have a class.",
        devices,
        [
            ElementDefinition("class", ValueFormat.HEX2, "`0e` is video, `ef` miscellaneous, `ff` the vendor's own"),
            ElementDefinition("vendor", ValueFormat.HEX4, "The maker"),
            ElementDefinition("device", ValueFormat.HEX4, "The maker's number for the product"),
            ElementDefinition("serial", ValueFormat.TEXT, "The serial number, where there is one"),
        ],
        labels=labels,
        labels_about={
            "usb-<id>.present": "For each device of a class in `deviceClassWhitelist`: `usb-ff_1a6e_089a.present`"
        },
    ),
)

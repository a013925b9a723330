"""The usb source reads sys/bus/usb/devices."""

import errno

from nfd.discovery import element
from nfd.discovery.feature import Feature, Instances, Labels
from nfd.discovery.reader import MISSING, HostReader, ReadError
from nfd.discovery.sources.bus import labelled_devices

_DEVICES = "sys/bus/usb/devices"
_FILES = {"class": "bDeviceClass", "vendor": "idVendor", "device": "idProduct", "serial": "serial"}
LABEL_FIELDS = tuple(_FILES)
_CLASS_BY_INTERFACE = "00"


def devices(reader: HostReader) -> Instances:
    found: Instances = []
    with reader.skip_errors():
        for name in reader.entries(_DEVICES):
            with reader.skip_errors():
                found += _instances(reader, f"{_DEVICES}/{name}")
    return found


def _instances(reader: HostReader, directory: str) -> Instances:
    if not reader.exists(f"{directory}/idProduct"):
        return []
    device = {name: text for name, file in _FILES.items() if (text := reader.optional_text(f"{directory}/{file}"))}
    if device.get("class") != _CLASS_BY_INTERFACE:
        return [device]
    classes = (_interface_class(reader, f"{directory}/{name}") for name in reader.entries(directory))
    return [device | {"class": code} for code in classes if code is not None]


def _interface_class(reader: HostReader, directory: str) -> str | None:
    try:
        return reader.text(f"{directory}/bInterfaceClass")
    except ReadError as error:
        if error.code in (*MISSING, errno.ENOTDIR):
            return None
        raise


def labels(reader: HostReader, found: Instances) -> Labels:
    labelled = labelled_devices(reader, found, reader.settings.usb, known=LABEL_FIELDS, default=LABEL_FIELDS[:3])
    return {f"{name}.present": "true" for name, _ in labelled}


FEATURES = (
    Feature(
        "usb.device",
        "instance",
        "Each USB device; or each of its interfaces, if only those have a class.",
        devices,
        [
            element.hex2("class", "`0e` is video, `ef` miscellaneous, `ff` the vendor's own"),
            element.hex4("vendor", "The vendor"),
            element.hex4("device", "The vendor's number for the product"),
            element.text("serial", "The serial number, where there is one"),
        ],
        labels=labels,
        label_patterns=["usb-*"],
        label_docs={
            "usb-<id>.present": "For each device of a class in `deviceClassWhitelist`: `usb-ff_1a6e_089a.present`"
        },
    ),
)

"""The system source reads the node's name, etc/os-release and the firmware's DMI tables."""

import re

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Labels
from nfd.discovery.reader import HostReader
from nfd.discovery.text import valid_utf8

_DMI = {
    "bios_date": "The firmware's date, as MM/DD/YYYY",
    "bios_vendor": "The firmware's vendor",
    "bios_version": "The firmware's version",
    "board_asset_tag": "The owner's tag for the mainboard",
    "board_name": "The mainboard's model",
    "board_vendor": "The mainboard's vendor",
    "board_version": "The mainboard's revision",
    "chassis_asset_tag": "The owner's tag for the chassis; some clouds name themselves here",
    "chassis_type": "The SMBIOS number of the chassis type: `23` is a rack mount",
    "chassis_vendor": "The chassis's vendor",
    "chassis_version": "The chassis's revision",
    "product_family": "The machine's product line",
    "product_name": "The machine's model; in some clouds the instance type",
    "product_sku": "The machine's order number",
    "product_version": "The machine's revision",
    "sys_vendor": "The machine's vendor",
}
_LABELLED = "ID", "VERSION_ID", "VERSION_ID.major", "VERSION_ID.minor"


def os_release(reader: HostReader) -> Attributes:
    lines = (re.match(r"(\w+)=(.+)", line.removesuffix("\r"), re.ASCII) for line in reader.lines("etc/os-release"))
    found = {line[1]: line[2].strip("\"'") for line in lines if line}
    if numbers := re.fullmatch(r"(?P<major>[0-9]+)(?:\.(?P<minor>[0-9]+))?(?:\..*)?", found.get("VERSION_ID", "")):
        found |= {f"VERSION_ID.{part}": number for part, number in numbers.groupdict().items() if number}
    return found


def os_release_labels(reader: HostReader, found: Attributes) -> Labels:
    return {f"os_release.{name}": found[name] for name in _LABELLED if name in found}


FEATURES = (
    Feature(
        "system.name",
        "attribute",
        "The node's name.",
        lambda reader: {"nodename": valid_utf8(reader.host.node_name)},
        [element.text("nodename", "`$NODE_NAME`, never the host name")],
    ),
    Feature(
        "system.osrelease",
        "attribute",
        "The operating system, from `/etc/os-release`.",
        os_release,
        [
            element.text("ID", "Such as `ubuntu` or `rhel`"),
            element.text("VERSION_ID", "Such as `22.04`"),
            element.integer("VERSION_ID.major", "Its first number"),
            element.integer("VERSION_ID.minor", "Its second number, as written: `04`"),
            *(element.text(name) for name in ("ID_LIKE", "NAME", "PRETTY_NAME", "VARIANT_ID", "VERSION")),
        ],
        element.text("<variable>", "Each other variable of the file, without its quotes"),
        labels=os_release_labels,
        label_patterns=["system-os_release.*"],
        label_docs={f"system-os_release.{name}": "The element" for name in _LABELLED},
    ),
    Feature(
        "system.dmiid",
        "attribute",
        "The firmware's description of the machine. Absent where there is no DMI.",
        lambda reader: reader.optional_texts("sys/devices/virtual/dmi/id", _DMI) or None,
        [element.text(name, about) for name, about in _DMI.items()],
    ),
)

"""The system: the node's name, etc/os-release and the firmware's DMI tables."""

import re

from nfd.discovery.feature import Attributes, ElementDefinition, Feature, Labels, ValueFormat
from nfd.discovery.probe import Probe
from nfd.discovery.text import valid_utf8

_DMI = {
    "bios_date": "The firmware's date, as MM/DD/YYYY",
    "bios_vendor": "The firmware's maker",
    "bios_version": "The firmware's version",
    "board_asset_tag": "The owner's tag for the mainboard",
    "board_name": "The mainboard's model",
    "board_vendor": "The mainboard's maker",
    "board_version": "The mainboard's revision",
    "chassis_asset_tag": "The owner's tag for the case; some clouds name themselves here",
    "chassis_type": "The SMBIOS number of the case's form: `23` is a rack mount",
    "chassis_vendor": "The case's maker",
    "chassis_version": "The case's revision",
    "product_family": "The machine's product line",
    "product_name": "The machine's model; in some clouds the instance type",
    "product_sku": "The machine's order number",
    "product_version": "The machine's revision",
    "sys_vendor": "The machine's maker",
}
_LABELLED = "ID", "VERSION_ID", "VERSION_ID.major", "VERSION_ID.minor"


def os_release(probe: Probe) -> Attributes:
    lines = (re.match(r"(\w+)=(.+)", line.removesuffix("\r"), re.ASCII) for line in probe.lines("etc/os-release"))
    found = {line[1]: line[2].strip("\"'") for line in lines if line}
    if numbers := re.fullmatch(r"(?P<major>[0-9]+)(?:\.(?P<minor>[0-9]+))?(?:\..*)?", found.get("VERSION_ID", "")):
        found |= {f"VERSION_ID.{part}": number for part, number in numbers.groupdict().items() if number}
    return found


def os_release_labels(probe: Probe, found: Attributes) -> Labels:
    return {f"os_release.{name}": found[name] for name in _LABELLED if name in found}


FEATURES = (
    Feature(
        "system.name",
        "attribute",
        "What the node is called.",
        lambda probe: {"nodename": valid_utf8(probe.host.node_name)},
        [ElementDefinition("nodename", ValueFormat.TEXT, "`$NODE_NAME`, never the host name")],
    ),
    Feature(
        "system.osrelease",
        "attribute",
        "The operating system, from `/etc/os-release`.",
        os_release,
        [
            ElementDefinition("ID", ValueFormat.TEXT, "Such as `ubuntu` or `rhel`"),
            ElementDefinition("VERSION_ID", ValueFormat.TEXT, "Such as `22.04`"),
            ElementDefinition("VERSION_ID.major", ValueFormat.INTEGER, "Its first number"),
            ElementDefinition("VERSION_ID.minor", ValueFormat.INTEGER, "Its second number, as written: `04`"),
            *(
                ElementDefinition(name, ValueFormat.TEXT)
                for name in ("ID_LIKE", "NAME", "PRETTY_NAME", "VARIANT_ID", "VERSION")
            ),
        ],
        ElementDefinition("<variable>", ValueFormat.TEXT, "Each other variable of the file, without its quotes"),
        labels=os_release_labels,
        labels_about={f"system-os_release.{name}": "The element" for name in _LABELLED},
    ),
    Feature(
        "system.dmiid",
        "attribute",
        "What the firmware says of the machine. Absent where there is no DMI.",
        lambda probe: probe.readable("sys/devices/virtual/dmi/id", _DMI) or None,
        [ElementDefinition(name, ValueFormat.TEXT, about) for name, about in _DMI.items()],
    ),
)

"""Reads sys/firmware/efi, sys/kernel/security, sys/module/module and sys/devices/system/cpu/vulnerabilities."""

import errno

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, known
from nfd.discovery.reader import HostReader
from nfd.discovery.sources.hardware.system import selected_mode
from nfd.discovery.text import valid_utf8

_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_VULNERABILITIES = "sys/devices/system/cpu/vulnerabilities"
# Some kernels let only root read these files, and some firmware answers no call after boot.
_EXPECTED_ERRORS = errno.ENOENT, errno.EACCES, errno.EPERM, errno.EINVAL, errno.EIO
_STATES = {
    "Not affected": "not_affected",
    "Mitigation": "mitigated",
    "Vulnerable": "vulnerable",
    "Processor vulnerable": "vulnerable",
}


def security(reader: HostReader) -> Attributes | None:
    enforces_signatures = reader.optional_text("sys/module/module/parameters/sig_enforce", _EXPECTED_ERRORS)
    found = known(
        secure_boot=_secure_boot(reader),
        lockdown=selected_mode(reader.optional_text("sys/kernel/security/lockdown", _EXPECTED_ERRORS)),
        module_signing={"Y": "true", "N": "false"}.get(enforces_signatures or ""),
    )
    return found or None


def _secure_boot(reader: HostReader) -> str | None:
    """Reads the variable only once. Each read calls the firmware, which can stall CPUs, and only a boot changes it."""
    if _SECURE_BOOT not in reader.memory:
        with reader.skip_errors(_EXPECTED_ERRORS):
            value = reader.content(_SECURE_BOOT)[4:5]  # Four bytes of attributes come first.
            reader.memory[_SECURE_BOOT] = {b"\1": "true", b"\0": "false"}.get(value)
    return reader.memory.get(_SECURE_BOOT)


def vulnerabilities(reader: HostReader) -> Attributes | None:
    texts = reader.optional_texts(_VULNERABILITIES, reader.optional_entries(_VULNERABILITIES), _EXPECTED_ERRORS)
    return {valid_utf8(name): _state(text) for name, text in texts.items()} or None


def _state(text: str) -> str:
    """Returns the kernel's verdict, which comes first. What follows are details, such as "SMT vulnerable"."""
    verdict = text.removeprefix("KVM: ")
    return next((state for start, state in _STATES.items() if verdict.startswith(start)), "unknown")


FEATURES = (
    Feature(
        "hardware.security",
        "attribute",
        "What the firmware and the kernel let run.",
        security,
        [
            element.boolean("secure_boot", "Whether UEFI Secure Boot is on. Left out without UEFI"),
            element.choice("lockdown", "The kernel's lockdown mode", ("none", "integrity", "confidentiality")),
            element.boolean("module_signing", "Whether the kernel's `sig_enforce` is set, to load only signed modules"),
        ],
    ),
    Feature(
        "hardware.vulnerability",
        "attribute",
        "The processor's vulnerabilities that the kernel knows of.",
        vulnerabilities,
        unlisted=element.choice(
            "<name>", "Such as `spectre_v2`", ("not_affected", "mitigated", "vulnerable", "unknown")
        ),
    ),
)

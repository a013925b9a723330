"""Parses image references and platforms."""

import re
from dataclasses import dataclass

from nfd.formats.errors import FormatError, quote

DIGEST = re.compile("sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")

_REGISTRY = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?", re.ASCII)
_COMPONENT = "[a-z0-9]++(?:(?:[.]|__?|-++)[a-z0-9]++)*+"
_REPOSITORY = re.compile(f"{_COMPONENT}(?:/{_COMPONENT})*+")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    version: str
    """Is a tag, a digest, or empty."""

    @property
    def host(self) -> str:
        return "registry-1.docker.io" if self.registry == "docker.io" else self.registry

    @property
    def digest(self) -> str | None:
        return self.version if ":" in self.version else None

    def __str__(self) -> str:
        return f"{self.registry}/{self.repository}{'@' if self.digest else ':'}{self.version}"


def parse_reference(text: str) -> Reference:
    """Parses a reference, with no default registry or tag. A digest takes precedence over a tag."""
    registry, slash, path = text.partition("/")
    if not slash:
        raise FormatError("invalid reference: missing registry or repository")
    name, at, digest = path.partition("@")
    repository, _, tag = name.partition(":")
    parts = [("registry", _REGISTRY, registry), ("repository", _REPOSITORY, repository)]
    parts += [("digest", DIGEST, digest)] if at else [("tag", _TAG, tag)] if tag else []
    for what, pattern, part in parts:
        if not pattern.fullmatch(part):
            raise FormatError(f"invalid reference: invalid {what} {quote(part)}")
    return Reference(registry, repository, digest or tag)


@dataclass(frozen=True)
class Platform:
    os: str = ""
    architecture: str = ""
    variant: str = ""
    os_version: str = ""

    def accepts(self, available: "Platform") -> bool:
        return (
            (self.os, self.architecture) == (available.os, available.architecture)
            and self.variant in ("", available.variant)
            and self.os_version in ("", available.os_version)
        )

    def __str__(self) -> str:
        path = "/".join(filter(None, (self.os, self.architecture, self.variant)))
        return f"{path}:{self.os_version}" if self.os_version else path


def parse_platform(text: str, host_architecture: str) -> Platform:
    path, _, os_version = text.partition(":")
    os, *rest = path.split("/")
    architecture, *variant = rest or [host_architecture]
    if not os or not architecture or len(variant) > 1:
        raise FormatError(f"invalid platform {quote(text)}: expected os[/arch[/variant]][:os_version]")
    return Platform(os, architecture, "".join(variant), os_version)

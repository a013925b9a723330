"""The fields of API objects that only the checks read."""

from typing import Any

import msgspec

from nfd.api.meta import Condition


class _Metadata(msgspec.Struct):
    name: str = ""
    generation: int = 0


class _Status(msgspec.Struct, rename="camel"):
    observed_generation: int = 0
    conditions: list[Condition] = []


class ObjectWithStatus(msgspec.Struct):
    """A NodeFeatureRule or a NodeBaseline."""

    metadata: _Metadata
    status: _Status | None = None

    @property
    def conditions(self) -> list[Condition]:
        """Returns none if the status is about an earlier spec."""
        if self.status and self.status.observed_generation >= self.metadata.generation:
            return self.status.conditions
        return []


class _Version(msgspec.Struct):
    subresources: dict[str, Any] = {}


class _DefinitionSpec(msgspec.Struct):
    versions: list[_Version] = []


class Definition(msgspec.Struct):
    """A CustomResourceDefinition."""

    spec: _DefinitionSpec = msgspec.field(default_factory=_DefinitionSpec)

    @property
    def has_status(self) -> bool:
        return any("status" in version.subresources for version in self.spec.versions)

"""The devices that DRA drivers advertise in ResourceSlices, by node, as the feature `node.device`."""

import sys
from dataclasses import dataclass

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.engine.store.interning import InternedSet, InternedSets, intern_value

_ADDRESS_ATTRIBUTE = "resource.kubernetes.io/pciBusID"
_NO_DEVICES = intern_value("instances", {"elements": []})


class _Attribute(msgspec.Struct):
    string: str | None = None
    version: str | None = None
    number: int | None = msgspec.field(default=None, name="int")
    truth: bool | None = msgspec.field(default=None, name="bool")

    @property
    def text(self) -> str:
        if self.truth is not None:
            return str(self.truth).lower()
        return str(self.number) if self.number is not None else self.string or self.version or ""


class _Device(msgspec.Struct):
    name: str = ""
    attributes: dict[str, _Attribute] = {}


class _Pool(msgspec.Struct, rename="camel"):
    name: str = ""
    generation: int = 0
    resource_slice_count: int = 1


class _Spec(msgspec.Struct, rename="camel"):
    driver: str = ""
    node_name: str = ""
    pool: _Pool = msgspec.field(default_factory=_Pool)
    devices: list[_Device] = []


class _ResourceSlice(msgspec.Struct):
    metadata: ObjectMeta
    spec: _Spec


@dataclass(frozen=True, slots=True)
class CachedSlice:
    key: str
    resource_version: str
    node: str
    """It is empty for devices that belong to no single node."""
    pool: str
    generation: int
    slices_in_pool: int
    devices: InternedSet


def decode_slice(raw: bytes | msgspec.Raw) -> CachedSlice:
    found = msgspec.json.decode(raw, type=_ResourceSlice)
    spec = found.spec
    instances = [{"attributes": _elements_of(device, spec)} for device in spec.devices]
    return CachedSlice(
        found.metadata.name,
        found.metadata.resource_version,
        sys.intern(spec.node_name),
        f"{spec.driver}/{spec.pool.name}",
        spec.pool.generation,
        spec.pool.resource_slice_count,
        intern_value("instances", {"elements": instances}),
    )


def _elements_of(device: _Device, spec: _Spec) -> dict[str, str]:
    # A name without a domain belongs to the driver's, so both spellings mean the same.
    elements = {name.removeprefix(f"{spec.driver}/"): value.text for name, value in device.attributes.items()}
    if _ADDRESS_ATTRIBUTE in elements:
        elements["address"] = elements[_ADDRESS_ATTRIBUTE]
    return elements | {"driver": spec.driver, "pool": spec.pool.name, "name": device.name}


class DeviceIndex:
    def __init__(self) -> None:
        self._pools: dict[str, dict[str, CachedSlice]] = {}
        self._pools_of: dict[str, set[str]] = {}

    def replace(self, old: CachedSlice | None, new: CachedSlice | None) -> set[str]:
        """Records a change of a slice, and returns the affected nodes."""
        affected = set()
        if old:
            others = self._pools[old.pool]
            del others[old.key]
            affected |= {old.node, *(other.node for other in others.values())}
            if all(other.node != old.node for other in others.values()):
                self._forget_pool_of(old)
            if not others:
                del self._pools[old.pool]
        if new:
            self._pools.setdefault(new.pool, {})[new.key] = new
            self._pools_of.setdefault(new.node, set()).add(new.pool)
            affected |= {other.node for other in self._pools[new.pool].values()}
        return affected - {""}

    def of_node(self, node: str) -> InternedSets | None:
        """Returns the devices of the newest generation of each pool, or None while one of these is incomplete."""
        sets: list[InternedSet] = []
        for pool in sorted(self._pools_of.get(node, ())):
            slices = [cached for _, cached in sorted(self._pools[pool].items())]
            generation = max(cached.generation for cached in slices)
            newest = [cached for cached in slices if cached.generation == generation]
            if len(newest) != newest[0].slices_in_pool:
                return None
            sets += (cached.devices for cached in newest if cached.node == node)
        return tuple(sets) or (_NO_DEVICES,)

    def _forget_pool_of(self, old: CachedSlice) -> None:
        self._pools_of[old.node].discard(old.pool)
        if not self._pools_of[old.node]:
            del self._pools_of[old.node]

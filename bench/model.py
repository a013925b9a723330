"""A seeded, synthetic fleet, as the JSON that an API server would send.

There are ten kinds of machine and three kernels. Each node has its own name, loaded modules and pod interfaces, and a
NodeFeature of about 200 kB.
"""

import functools
import random
import string
from typing import Any

import msgspec

from lab.cluster import NAMESPACE
from nfd.api.features import Features
from nfd.api.names import API_VERSION, FEATURE_PREFIX, NODE_NAME_LABEL
from nfd.api.shared import reference_annotations, shared_object

KINDS = 10
KERNELS = ("5.15.0-130-generic", "6.8.0-51-generic", "6.12.20-amd64")
LAST_LABEL = f"{FEATURE_PREFIX}done"

Json = dict[str, Any]


def node_name(index: int) -> str:
    return f"worker-{index:05d}"


@functools.cache
def _names(seed: str, count: int, length: int) -> list[str]:
    rng = random.Random(seed)
    return sorted({"".join(rng.choices(string.ascii_uppercase + "___", k=length)).strip("_") for _ in range(count)})


def _raw(elements: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode({"elements": elements}, order="sorted"))


def _flags(names: list[str]) -> msgspec.Raw:
    return _raw({name: {} for name in names})


def _instances(rows: list[dict[str, str]]) -> msgspec.Raw:
    return _raw([{"attributes": row} for row in rows])


@functools.lru_cache(maxsize=8)
def _kernel_config(kernel: int, build: int | None) -> msgspec.Raw:
    options = dict.fromkeys(_names(f"options{kernel}", 7000, 17), "y") | {"VFIO": "m", "HZ": "1000"}
    return _raw(options if build is None else options | {"BUILD_SALT": str(build)})


@functools.cache
def _pci(kind: int) -> msgspec.Raw:
    rng = random.Random(kind)
    devices = [("0604", "8086", f"{rng.getrandbits(16):04x}") for _ in range(140)]
    devices += [("0200", "15b3", "101d")] * 2 + [("0302", "10de", f"20b{kind}")] * (8 if kind < 3 else 0)
    common = {"subsystem_vendor": "1028", "subsystem_device": "0001", "iommu_group/type": "DMA-FQ"}
    return _instances([{"class": c, "vendor": v, "device": d, **common} for c, v, d in devices])


def node_feature(index: int, *, own_kernel: bool = False, labels: dict[str, str] | None = None) -> Json:
    rng, kind, kernel = random.Random(index), index % KINDS, index % len(KERNELS)
    modules = [name.lower() for name in _names(f"modules{kernel}", 400, 11)]
    loaded = modules[200:330] + rng.sample(modules[330:], 20) + ["nvidia"] * (kind < 3)
    cpuid = ["AVX2", *_names(f"cpuid{kind}", 90, 7)]
    major, minor, _ = KERNELS[kernel].split(".")
    version = {"full": KERNELS[kernel], "major": major, "minor": minor}
    veths = [{"name": f"veth{rng.getrandbits(32):08x}", "operstate": "up", "mtu": "1450"} for _ in range(20)]
    features = {
        "flags": {
            "cpu.cpuid": _flags(cpuid),
            "kernel.enabledmodule": _flags(modules[:200] + loaded),
            "kernel.loadedmodule": _flags(loaded),
        },
        "attributes": {
            "cpu.model": _raw({"vendor_id": "Intel", "family": "6", "id": str(140 + kind)}),
            "kernel.config": _kernel_config(kernel, index if own_kernel else None),
            "kernel.version": _raw(version),
            "memory.numa": _raw({"is_numa": "true", "node_count": "2"}),
            "system.dmiid": _raw({"sys_vendor": "Example", "product_name": f"Model {kind}"}),
            "system.name": _raw({"nodename": node_name(index)}),
            "system.osrelease": _raw({"ID": "debian", "VERSION_ID": "12"}),
        },
        "instances": {
            "network.device": _instances([{"name": "eth0", "operstate": "up", "speed": "100000"}]),
            "network.virtual": _instances(veths),
            "pci.device": _pci(kind),
        },
    }
    requested = {f"{FEATURE_PREFIX}cpu-cpuid.{flag}": "true" for flag in cpuid[:50]}
    requested |= {f"{FEATURE_PREFIX}kernel-version.{part}": value for part, value in version.items()}
    name = node_name(index)
    metadata = {"name": name, "namespace": NAMESPACE, "labels": {NODE_NAME_LABEL: name}}
    spec = {"features": features, "labels": requested | (labels or {})}
    return {"apiVersion": API_VERSION, "kind": "NodeFeature", "metadata": metadata, "spec": spec}


def share(whole: Json, shared: dict[str, Json]) -> Json:
    """Moves the large features of a NodeFeature into `shared`, by name, and returns it with references to them."""
    references = {}
    for kind, feature in (("attributes", "kernel.config"), ("instances", "pci.device")):
        part = _shared_object(kind, feature, bytes(whole["spec"]["features"][kind].pop(feature)))
        references[feature] = shared.setdefault(part["metadata"]["name"], part)["metadata"]["name"]
    whole["metadata"]["annotations"] = reference_annotations(references)
    return whole


@functools.lru_cache(maxsize=64)
def _shared_object(kind: str, feature: str, content: bytes) -> Json:
    part = shared_object(msgspec.convert({kind: {feature: msgspec.json.decode(content)}}, Features))
    part.metadata.namespace = NAMESPACE
    result: Json = msgspec.to_builtins(part)
    return result


_IMAGES = [{"names": [f"images.example/app-{n}@sha256:{n:064x}"], "sizeBytes": 10**8 + n} for n in range(50)]


def node(index: int) -> Json:
    name = node_name(index)
    resources = {"cpu": "128", "memory": "1056000000Ki", "pods": "110"}
    metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}}
    status = {"capacity": resources, "allocatable": resources, "images": _IMAGES}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def term(feature: str, **tests: str) -> Json:
    """`term("pci.device", vendor="In 10de")`."""
    expressions = {name: {"op": test.split()[0], "value": test.split()[1:]} for name, test in tests.items()}
    return {"feature": feature, "matchExpressions": expressions}


def of_kind(kind: int) -> list[Json]:
    """Terms that a tenth of the fleet matches."""
    return [term("cpu.model", id=f"In {140 + kind % KINDS}")]


def rule_object(name: str, rules: list[Json]) -> Json:
    return {"apiVersion": API_VERSION, "kind": "NodeFeatureRule", "metadata": {"name": name}, "spec": {"rules": rules}}


def rule_objects(count: int = 10) -> list[Json]:
    """Six rules in each. The last object gives LAST_LABEL to every node."""
    objects = []
    for team in range(count):
        gpus = [term("pci.device", vendor="In 10de", **{"class": "InRegexp ^03"})]
        template = f"{{{{ range .pci.device }}}}t{team}-gpu-{{{{ .device | upper }}}}=true\n{{{{ end }}}}"
        kernel = [term("kernel.version", major="Ge 6"), term("kernel.config", VFIO="In y m")]
        driver = [term("rule.matched", **{f"gpu{team}": "IsTrue"}), term("kernel.loadedmodule", nvidia="Exists")]
        rules = [
            {"labels": {f"t{team}-kind": "true"}, "matchFeatures": of_kind(team)},
            {"labelsTemplate": template, "vars": {f"gpu{team}": "true"}, "matchFeatures": gpus},
            {"labels": {f"t{team}-kernel": "@kernel.version.major"}, "matchFeatures": kernel},
            {"labels": {f"t{team}-fast": "true"}, "matchFeatures": [term("network.device", speed="Gt 25000")]},
            {"labels": {f"t{team}-driver": "true"}, "matchFeatures": driver},
            {
                "labels": {LAST_LABEL: "true"} if team == count - 1 else {},
                "extendedResources": {"numa-nodes": "@memory.numa.node_count"},
                "matchFeatures": [term("cpu.cpuid", AVX2="Exists")],
            },
        ]
        objects.append(rule_object(f"team-{team:03d}", [{"name": f"r{n}", **rule} for n, rule in enumerate(rules)]))
    return objects


def group(number: int) -> Json:
    rules = [{"name": "kind", "matchFeatures": [*of_kind(number), term("kernel.loadedmodule", absent="DoesNotExist")]}]
    metadata = {"name": f"group-{number}", "namespace": NAMESPACE}
    spec = {"featureGroupRules": rules}
    return {"apiVersion": API_VERSION, "kind": "NodeFeatureGroup", "metadata": metadata, "spec": spec}

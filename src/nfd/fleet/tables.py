"""The tables of `nfd fleet query`: their columns, and where their rows come from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from nfd.api.files import Warn
from nfd.api.node import Node
from nfd.discovery.catalog import FEATURES, ElementDefinition, ValueFormat
from nfd.engine.store.interning import InternedSets
from nfd.fleet.database import Cell, Row, SharedRows, Table
from nfd.fleet.fleet import read_history
from nfd.fleet.machine import UNKNOWN, Machine
from nfd.formats.errors import FormatError
from nfd.formats.quantity import parse_quantity
from nfd.reader.reader import NODES, ClusterReader
from nfd.reader.workloads import WorkloadReader
from nfd.rules.feature import Feature

MAX_COLUMNS = 1000

_SPLIT_FROM = 256
_PARTS = 32
_VALUE = "TEXT COLLATE numeric"
_VERSION = "TEXT COLLATE version"
_HOLDS_VERSIONS = re.compile("version|firmware|microcode", re.IGNORECASE)


def _attribute(feature: str, element: str) -> Callable[[Machine], Cell]:
    return lambda machine: machine.attributes(feature).get(element)


def _count_accelerators(machine: Machine) -> int | None:
    is_known = "pci.device" in machine.features.sets or "hardware.pci" in machine.features.sets
    return len(machine.inventory.accelerators) if is_known else None


_NODE_COLUMNS: dict[str, tuple[str, Callable[[Machine], Cell]]] = {
    "product": ("TEXT", _attribute("system.dmiid", "product_name")),
    "vendor": ("TEXT", _attribute("system.dmiid", "sys_vendor")),
    "machine_type": ("TEXT", lambda machine: machine.machine_type),
    "cpu": ("TEXT", lambda machine: machine.cpu),
    "kernel": (_VERSION, lambda machine: machine.kernel),
    "os": (_VERSION, lambda machine: machine.os),
    "arch": ("TEXT", lambda machine: machine.labels.get("kubernetes.io/arch")),
    "bios": (_VERSION, _attribute("system.dmiid", "bios_version")),
    "sockets": ("INTEGER", _attribute("cpu.topology", "socket_count")),
    "numa_nodes": ("INTEGER", _attribute("memory.numa", "node_count")),
    "accelerators": ("INTEGER", _count_accelerators),
    "is_virtual": ("INTEGER", lambda machine: machine.is_virtual if machine.features.sets else None),
    "switch": ("TEXT", lambda machine: machine.switch or None),
}
_ELEMENT_COLUMNS = {"feature": "TEXT", "element": "TEXT"}
_HISTORY_COLUMNS = {"time": "TEXT", "feature": "TEXT", "id": "TEXT", "element": "TEXT", "from": _VALUE, "to": _VALUE}
_SELECTOR_COLUMNS = dict.fromkeys(["kind", "namespace", "name", "key", "operator"], "TEXT") | {"value": _VALUE}


class FleetTables:
    """Describes the tables. Nothing more is read from the cluster until a query needs the rows."""

    def __init__(self, cluster: ClusterReader, machines: Sequence[Machine], warn: Warn) -> None:
        self._cluster = cluster
        self._machines = {machine.name: machine for machine in machines}
        self._warn = warn
        self._variants: dict[str, dict[InternedSets, list[str]]] = defaultdict(lambda: defaultdict(list))
        """The nodes that have each distinct content of each feature."""
        for machine in machines:
            for name, sets in machine.features.sets.items():
                self._variants[name][sets].append(machine.name)

    def by_name(self) -> dict[str, Table]:
        tables = {
            "nodes": Table({name: kind for name, (kind, _) in _NODE_COLUMNS.items()}, self._node_rows),
            "labels": Table({"key": "TEXT", "value": _VALUE}, self._label_rows),
            "taints": Table({"key": "TEXT", "value": _VALUE, "effect": "TEXT"}, self._taint_rows),
            "resources": Table({"key": "TEXT", "value": _VALUE}, self._resource_rows),
            "history": Table(_HISTORY_COLUMNS, self._history_rows),
            "attributes": Table(_ELEMENT_COLUMNS | {"value": _VALUE}, self._attribute_rows, ("element", "feature")),
            "flags": Table(_ELEMENT_COLUMNS, self._flag_rows, ("element", "feature")),
            "selectors": Table(_SELECTOR_COLUMNS, self._selector_rows, ("key",), is_about_nodes=False),
        }
        declared = [name for name, entry in FEATURES.items() if "instance" in entry.kinds and name != "fake.instance"]
        published = [name for name in self._variants if next(self._features(name, "instances"), None)]
        taken = set(tables)
        for feature in dict.fromkeys([*declared, *sorted(published)]):
            name = re.sub(r"[.\s]|^(?=sqlite.)", "_", feature, flags=re.IGNORECASE)
            tables[_unique(name, taken)] = self._instance_table(feature)
        return tables

    def _features(self, name: str, kind: str) -> Iterator[tuple[list[str], Feature]]:
        """Yields each distinct content of a feature that has sets of that kind, with the nodes that have it."""
        for sets, nodes in self._variants.get(name, {}).items():
            if any(interned.kind == kind for interned in sets):
                yield nodes, self._machines[nodes[0]].feature(name)

    def _node_rows(self) -> Iterator[SharedRows]:
        for name, machine in self._machines.items():
            values = (read(machine) for _, read in _NODE_COLUMNS.values())
            yield [name], [[None if value == UNKNOWN else value for value in values]]

    def _label_rows(self) -> Iterator[SharedRows]:
        for name, machine in self._machines.items():
            yield [name], list(machine.labels.items())

    def _selected_nodes(self) -> Iterator[Node]:
        return (node for node in self._cluster.objects(NODES, Node) if node.metadata.name in self._machines)

    def _taint_rows(self) -> Iterator[SharedRows]:
        for node in self._selected_nodes():
            yield [node.metadata.name], [(taint.key, taint.value, taint.effect) for taint in node.spec.taints]

    def _resource_rows(self) -> Iterator[SharedRows]:
        for node in self._selected_nodes():
            yield [node.metadata.name], [(key, _in_digits(amount)) for key, amount in node.status.capacity.items()]

    def _history_rows(self) -> Iterator[SharedRows]:
        for node, entry in read_history(self._cluster, "", self._warn).changes:
            if node in self._machines:
                time = f"{entry.time:%Y-%m-%dT%H:%M:%SZ}"
                yield [node], [(time, entry.feature, entry.id, entry.element, entry.old, entry.new)]

    def _selector_rows(self) -> Iterator[SharedRows]:
        workloads = WorkloadReader(self._cluster, must_read=True)  # Otherwise a label in use would look unused.
        for workload in workloads:
            rows: list[Row] = []
            for need in workload.placement.needs():
                is_amount = need.kind == "extendedResource"
                values: list[Cell] = [_in_digits(value) if is_amount else value for value in need.values]
                asked = workload.kind, workload.namespace, workload.name, need.key, need.operator
                rows += ((*asked, value) for value in values or [None])
            yield [], rows
        for note in workloads.notes:
            self._warn(note)

    def _attribute_rows(self) -> Iterator[SharedRows]:
        for name in self._variants:
            for nodes, feature in self._features(name, "attributes"):
                yield from _split(nodes, [(name, *pair) for pair in (feature.attributes or {}).items()])

    def _flag_rows(self) -> Iterator[SharedRows]:
        for name in self._variants:
            for nodes, feature in self._features(name, "flags"):
                yield from _split(nodes, [(name, flag) for flag in feature.flags or ()])

    def _instance_table(self, name: str) -> Table:
        declared = FEATURES[name].elements if name in FEATURES else {}
        found: set[str] = set()
        for _, feature in self._features(name, "instances"):
            found.update(*(feature.instances or ()))
        elements = [*declared, *sorted(found - declared.keys())]
        if len(elements) > MAX_COLUMNS:
            self._warn(f"{name} has {len(elements):,} elements, of which only {MAX_COLUMNS:,} become columns")
            del elements[MAX_COLUMNS:]

        def rows() -> Iterator[SharedRows]:
            for nodes, feature in self._features(name, "instances"):
                yield nodes, [[instance.get(key) for key in elements] for instance in feature.instances or ()]

        taken = {"node"}
        return Table({_unique(key, taken): _column_type(key, declared.get(key)) for key in elements}, rows)


def _column_type(element: str, definition: ElementDefinition | None) -> str:
    if definition and definition.form is ValueFormat.INTEGER:
        return "INTEGER"
    if _HOLDS_VERSIONS.search(element):
        return _VERSION
    return "TEXT" if definition else _VALUE


def _in_digits(quantity: str) -> str:
    """Returns a quantity such as 1k, which is how the API server writes 1000, in a form that SQL can add up."""
    try:
        amount = parse_quantity(quantity)
    except FormatError:
        return quantity
    return str(amount if amount.denominator == 1 else float(amount))


def _split(nodes: list[str], rows: Sequence[Sequence[str]]) -> Iterable[SharedRows]:
    """Splits a large set by its elements' names, so that sets which differ in a few rows still share the rest."""
    parts: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        parts[hash(row[1]) % _PARTS if len(rows) >= _SPLIT_FROM else 0].append(row)
    return ((nodes, part) for part in parts.values())


def _unique(name: str, taken: set[str]) -> str:
    """Returns the name with underscores added until SQLite, which ignores case, can tell it from the others."""
    name = name.replace("\0", "") or "_"
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name

"""A fleet as an in-memory SQLite database that can only be read.

What nodes share is stored once, as numbered sets of rows, and views join those to the nodes. A table is filled only
when a query reads it.
"""

import contextlib
import hashlib
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from nfd.discovery.catalog import FEATURES, ValueFormat
from nfd.engine.store.interning import InternedSets
from nfd.fleet import hardware
from nfd.fleet.machine import UNKNOWN, Machine
from nfd.formats.errors import UserError, did_you_mean
from nfd.formats.regexp import compile_regexp
from nfd.rules.feature import Feature

MAX_ROWS = 1_000_000
MAX_RESULT_BYTES = 256 * 2**20
MAX_VALUE_BYTES = 10 * 2**20
MAX_COLUMNS = 1000

_SPLIT_FROM, _PARTS = 256, 32
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_TEXT = "TEXT COLLATE numeric"

Cell = str | int | float | None
Row = Sequence[Cell]
_Group = tuple[Sequence[Machine], Sequence[Row]]


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[Row]


_NODE_COLUMNS: dict[str, tuple[str, Callable[[Machine], Cell]]] = {
    "product": ("TEXT", lambda each: each.attributes("system.dmiid").get("product_name")),
    "vendor": ("TEXT", lambda each: each.attributes("system.dmiid").get("sys_vendor")),
    "machine_type": ("TEXT", lambda each: each.machine_type),
    "cpu": ("TEXT", lambda each: each.cpu),
    "kernel": ("TEXT", lambda each: each.kernel),
    "os": ("TEXT", lambda each: each.os),
    "arch": ("TEXT", lambda each: each.labels.get("kubernetes.io/arch")),
    "bios": ("TEXT", lambda each: each.attributes("system.dmiid").get("bios_version")),
    "sockets": ("INTEGER", lambda each: each.attributes("cpu.topology").get("socket_count")),
    "numa_nodes": ("INTEGER", lambda each: each.attributes("memory.numa").get("node_count")),
    "accelerators": ("INTEGER", lambda each: _count_accelerators(each)),
    "is_virtual": ("INTEGER", lambda each: each.is_virtual if each.features.sets else None),
}


def _count_accelerators(machine: Machine) -> int | None:
    is_known = "pci.device" in machine.features.sets
    return len(hardware.accelerators(machine.instances("pci.device"))) if is_known else None


class FleetDatabase:
    def __init__(self, machines: Sequence[Machine]) -> None:
        self._machines = machines
        self._db = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
        self._db.execute("PRAGMA temp_store = MEMORY")
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        self._db.create_collation("numeric", _compare_numerically)
        self._db.create_function("regexp", 2, _matches, deterministic=True)
        self._fillers: dict[str, Callable[[], None]] = {}
        self.tables: dict[str, dict[str, str]] = {}
        """The type of each column, by table."""
        self.notes: list[str] = []

        self._variants: dict[str, dict[InternedSets, list[Machine]]] = defaultdict(lambda: defaultdict(list))
        for machine in machines:
            for name, sets in machine.features.sets.items():
                self._variants[name][sets].append(machine)
        self._add_table("nodes", {name: kind for name, (kind, _) in _NODE_COLUMNS.items()}, self._node_rows)
        self._add_table("labels", {"key": "TEXT", "value": _TEXT}, self._label_rows)
        self._add_table("attributes", {"feature": "TEXT", "element": "TEXT", "value": _TEXT}, self._attribute_rows)
        self._add_table("flags", {"feature": "TEXT", "element": "TEXT"}, self._flag_rows)
        declared = [name for name, entry in FEATURES.items() if "instance" in entry.kinds and name != "fake.instance"]
        published = [name for name in self._variants if next(self._features(name, "instances"), None)]
        for name in dict.fromkeys([*declared, *sorted(published)]):
            self._add_instance_table(name)

    def close(self) -> None:
        self._db.close()

    def query(self, sql: str, timeout: float) -> QueryResult:
        """Runs one SELECT statement. Raises UserError."""
        deadline = float("inf")
        try:
            for name in self._tables_read_by(sql):
                self._fillers.pop(name, lambda: None)()
            deadline = time.monotonic() + timeout
            self._db.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            with self._read_only(set()):
                return _fetch(self._db.execute(sql))
        except (sqlite3.Error, sqlite3.Warning, UnicodeError, ValueError, MemoryError) as error:
            if time.monotonic() > deadline:
                raise UserError(f"the query took more than {timeout:g} s; see --timeout") from None
            if str(error) == "interrupted":  # The progress handler has swallowed the KeyboardInterrupt.
                raise KeyboardInterrupt from None
            raise UserError(self._explain(error)) from None
        finally:
            self._db.set_progress_handler(None, 0)

    def _tables_read_by(self, sql: str) -> set[str]:
        """Prepares the statement on the empty tables, and stops it before it has done much."""
        read: set[str] = set()
        self._db.set_progress_handler(lambda: True, 100_000)
        with self._read_only(read), contextlib.suppress(sqlite3.OperationalError):  # The real run reports errors.
            self._db.execute(sql).close()
        self._db.set_progress_handler(None, 0)
        return read

    @contextlib.contextmanager
    def _read_only(self, read: set[str]) -> Iterator[None]:
        def authorize(action: int, table: str | None, *_: str | None) -> int:
            if action == sqlite3.SQLITE_READ and table:
                read.add(table.removesuffix(" nodes").removesuffix(" rows"))
            return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY

        self._db.set_authorizer(authorize)
        try:
            yield
        finally:
            self._db.set_authorizer(None)

    def _explain(self, error: Exception) -> str:
        cause, _, name = str(error).partition(": ")
        if cause in ("no such table", "no such column"):
            known = self.tables if cause == "no such table" else {each for one in self.tables.values() for each in one}
            return f"{error}{did_you_mean(name.replace('.', '_'), known) or '; see --tables'}"
        if "authoriz" in cause or cause.startswith("cannot modify"):
            return "the database can only be read, with SELECT"
        if cause.startswith("user-defined function"):
            return "the pattern after REGEXP is invalid; it has the syntax of RE2"
        return f"the query failed: {error}"

    def _add_table(self, name: str, columns: dict[str, str], groups: Callable[[], Iterable[_Group]]) -> None:
        """Adds a view of `node` and those columns. `groups` yields machines with rows that all of them have."""
        view, rows, nodes = _quoted(name), _quoted(f"{name} rows"), _quoted(f"{name} nodes")
        selected = "".join(f", r.c{number} AS {_quoted(column)}" for number, column in enumerate(columns))
        stored = "".join(f", c{number} {kind}" for number, kind in enumerate(columns.values()))
        self._db.execute(f"CREATE TABLE {rows} (id INTEGER{stored})")
        self._db.execute(f"CREATE TABLE {nodes} (id INTEGER, node TEXT)")
        self._db.execute(
            f"CREATE VIEW {view} AS SELECT n.node AS node{selected} FROM {nodes} n JOIN {rows} r USING (id)"
        )
        self.tables[name] = {"node": "TEXT"} | {column: kind.split()[0] for column, kind in columns.items()}

        def fill() -> None:
            ids: dict[bytes, int] = {}
            self._db.execute("BEGIN")
            for machines, content in groups():
                digest = hashlib.sha256(msgspec.json.encode(content)).digest()
                if digest not in ids:
                    ids[digest] = len(ids)
                    self._db.executemany(f"INSERT INTO {rows} VALUES ({ids[digest]}{', ?' * len(columns)})", content)
                self._db.executemany(
                    f"INSERT INTO {nodes} VALUES ({ids[digest]}, ?)", ([each.name] for each in machines)
                )
            indexes = [(rows, "id"), (nodes, "id"), (nodes, "node")]
            if name in ("attributes", "flags"):
                indexes.append((rows, "c1, c0"))
            for number, (table, key) in enumerate(indexes):
                self._db.execute(f"CREATE INDEX {_quoted(f'{name} index {number}')} ON {table} ({key})")
            self._db.execute("COMMIT")
            self._db.execute(f"ANALYZE {rows}")
            self._db.execute(f"ANALYZE {nodes}")

        self._fillers[name] = fill

    def _features(self, name: str, kind: str) -> Iterator[tuple[list[Machine], Feature]]:
        """Yields each distinct content of a feature that has sets of that kind, with the machines that have it."""
        for sets, machines in self._variants.get(name, {}).items():
            if any(each.kind == kind for each in sets):
                yield machines, machines[0].feature(name)

    def _node_rows(self) -> Iterator[_Group]:
        for machine in self._machines:
            values = (read(machine) for _, read in _NODE_COLUMNS.values())
            yield [machine], [[None if each == UNKNOWN else each for each in values]]

    def _label_rows(self) -> Iterator[_Group]:
        return (([each], list(each.labels.items())) for each in self._machines)

    def _attribute_rows(self) -> Iterator[_Group]:
        for name in self._variants:
            for machines, feature in self._features(name, "attributes"):
                yield from _split(machines, [(name, *pair) for pair in (feature.attributes or {}).items()])

    def _flag_rows(self) -> Iterator[_Group]:
        for name in self._variants:
            for machines, feature in self._features(name, "flags"):
                yield from _split(machines, [(name, flag) for flag in feature.flags or ()])

    def _add_instance_table(self, name: str) -> None:
        declared = FEATURES[name].elements if name in FEATURES else {}
        found = {key for _, each in self._features(name, "instances") for one in each.instances or () for key in one}
        elements = [*declared, *sorted(found - declared.keys())]
        if len(elements) > MAX_COLUMNS:
            self.notes.append(f"{name} has {len(elements):,} elements, of which only {MAX_COLUMNS:,} become columns")
            del elements[MAX_COLUMNS:]
        columns, taken = {}, {"node"}
        for element in elements:
            is_integer = element in declared and declared[element].form is ValueFormat.INTEGER
            columns[_unique(element, taken)] = "INTEGER" if is_integer else "TEXT" if element in declared else _TEXT

        def groups() -> Iterator[_Group]:
            for machines, feature in self._features(name, "instances"):
                yield machines, [[each.get(key) for key in elements] for each in feature.instances or ()]

        table = re.sub(r"[.\s]|^(?=sqlite.)", "_", name, flags=re.IGNORECASE)
        self._add_table(_unique(table, {each.lower() for each in self.tables}), columns, groups)


def _split(machines: list[Machine], rows: list[Sequence[str]]) -> Iterator[_Group]:
    """Splits a large set by its elements' names, so that sets which differ in a few rows still share the rest."""
    parts: dict[int, list[Row]] = defaultdict(list)
    for row in rows:
        parts[hash(row[1]) % _PARTS if len(rows) >= _SPLIT_FROM else 0].append(row)
    return ((machines, part) for part in parts.values())


def _fetch(cursor: sqlite3.Cursor) -> QueryResult:
    if not cursor.description:
        raise UserError("the query is empty")
    rows: list[Row] = []
    size = 0
    for row in cursor:
        rows.append([each.hex() if isinstance(each, bytes) else each for each in row])
        size += sum(len(each) for each in rows[-1] if isinstance(each, str))
        if len(rows) > MAX_ROWS or size > MAX_RESULT_BYTES:
            raise UserError(f"the result has more than {MAX_ROWS:,} rows or {MAX_RESULT_BYTES >> 20} MiB; add a LIMIT")
    return QueryResult([each[0] for each in cursor.description], rows)


def _unique(name: str, taken: set[str]) -> str:
    """Returns the name with underscores added until SQLite, which ignores case, can tell it from the others."""
    name = name.replace("\0", "") or "_"
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _compare_numerically(left: str, right: str) -> int:
    """Orders integers by their value and before other text, so that `value > 5` and `value = '250'` both work."""
    keys = [(0, int(each), "") if _INTEGER.fullmatch(each) else (1, 0, each) for each in (left, right)]
    return (keys[0] > keys[1]) - (keys[0] < keys[1])


def _matches(pattern: Cell, value: Cell) -> bool | None:
    return None if pattern is None or value is None else bool(compile_regexp(str(pattern)).search(str(value)))

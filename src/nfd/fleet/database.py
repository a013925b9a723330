"""Runs one query on tables about nodes, in an in-memory SQLite database that the query can only read.

What nodes share is stored once, as numbered sets of rows, and views join those to the nodes. A table is made only if
the query names it, and filled only if the query reads it.
"""

import contextlib
import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import NamedTuple

import msgspec

from nfd.fleet.collations import COLLATIONS
from nfd.formats.errors import FormatError, UserError, did_you_mean
from nfd.formats.regexp import compile_regexp

MAX_ROWS = 1_000_000
MAX_CELLS = 10_000_000
MAX_RESULT_BYTES = 256 * 2**20
MAX_VALUE_BYTES = 10 * 2**20
MAX_MEMORY_BYTES = 768 * 2**20

_SECONDS_TO_STOP = 1
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_WITHOUT_QUOTES = str.maketrans("", "", "\"'`")

Cell = str | int | float | None
Row = Sequence[Cell]
SharedRows = tuple[Sequence[str], Sequence[Row]]
"""The names of some nodes, and rows that all of them have."""


class Table(NamedTuple):
    columns: Mapping[str, str]
    """The SQL type of each column that follows `node`."""
    rows: Callable[[], Iterable[SharedRows]]
    indexed_by: Sequence[str] = ()
    is_about_nodes: bool = True
    """Otherwise it has no column `node`, and its rows come with no names."""


class QueryResult(NamedTuple):
    columns: list[str]
    rows: list[Row]


def run_query(tables: Mapping[str, Table], sql: str, timeout: float) -> QueryResult:
    """Runs one SELECT statement. Raises UserError."""
    database = _Database()
    try:
        # SQLite takes quadratic time to make many tables, and one NodeFeature can bring thousands.
        words = sql.translate(_WITHOUT_QUOTES).lower()
        named = {name: table for name, table in tables.items() if name.translate(_WITHOUT_QUOTES).lower() in words}
        for name, table in named.items():
            database.create(name, table)
        for name in sorted(database.tables_read_by(sql) & named.keys()):
            database.fill(name, named[name])
        return database.run(sql, timeout)
    except TimeoutError:
        raise UserError(f"the query took more than {timeout:g} s; see --timeout") from None
    except MemoryError:
        cause = f"the query needs more than {MAX_MEMORY_BYTES >> 20} MiB of memory"
        raise UserError(f"{cause}; sort or group fewer rows, or select fewer Nodes with -l") from None
    except (sqlite3.Error, sqlite3.Warning, UnicodeError) as error:
        raise UserError(database.refusal or _with_hint(error, tables)) from None
    finally:
        database.close()


class _Database:
    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0, check_same_thread=False)
        self._db.execute("PRAGMA temp_store = MEMORY")
        self._db.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY_BYTES}")
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        for name, compare in COLLATIONS.items():
            self._db.create_collation(name, compare)
        self._db.create_function("regexp", 2, self._matches, deterministic=True)
        self._read: set[str] = set()
        self._is_closed = False
        self._result: Future[QueryResult] = Future()
        self.refusal: str | None = None
        """Why one of the callbacks made the statement fail, which SQLite does not pass on."""

    def create(self, name: str, table: Table) -> None:
        rows, nodes = _stored_as(name)
        selected = ", ".join(f"r.c{number} AS {_quoted(column)}" for number, column in enumerate(table.columns))
        stored = "".join(f", c{number} {kind}" for number, kind in enumerate(table.columns.values()))
        self._db.execute(f"CREATE TABLE {rows} (id INTEGER{stored})")
        self._db.execute(f"CREATE TABLE {nodes} (id INTEGER, node TEXT)")
        if table.is_about_nodes:
            selected = ", ".join(filter(None, ["n.node AS node", selected]))
        source = f"{nodes} n JOIN {rows} r USING (id)" if table.is_about_nodes else f"{rows} r"
        self._db.execute(f"CREATE VIEW {_quoted(name)} AS SELECT {selected} FROM {source}")

    def fill(self, name: str, table: Table) -> None:
        rows, nodes = _stored_as(name)
        ids: dict[bytes, int] = {}
        self._db.execute("BEGIN")
        for node_names, content in table.rows():
            digest = hashlib.sha256(msgspec.json.encode(content)).digest()
            if digest not in ids:
                ids[digest] = len(ids)
                self._db.executemany(f"INSERT INTO {rows} VALUES ({ids[digest]}{', ?' * len(table.columns)})", content)
            self._db.executemany(f"INSERT INTO {nodes} VALUES ({ids[digest]}, ?)", ([node] for node in node_names))
        indexes = [(rows, "id"), (nodes, "id"), (nodes, "node")]
        if table.indexed_by:
            indexes.append((rows, ", ".join(f"c{list(table.columns).index(column)}" for column in table.indexed_by)))
        for number, (indexed, key) in enumerate(indexes):
            self._db.execute(f"CREATE INDEX {_quoted(f'{name} index {number}')} ON {indexed} ({key})")
        self._db.execute("COMMIT")
        self._db.execute(f"ANALYZE {rows}")
        self._db.execute(f"ANALYZE {nodes}")

    def tables_read_by(self, sql: str) -> set[str]:
        """Compiles the statement without running it."""
        self._db.set_authorizer(self._authorize)
        with contextlib.suppress(sqlite3.OperationalError):  # The real run reports errors.
            self._db.execute(f"EXPLAIN {sql}").close()
        self._db.set_authorizer(None)
        return self._read

    def run(self, sql: str, timeout: float) -> QueryResult:
        """Runs the statement in a thread that can be left behind, since SQLite cannot be stopped within a function."""

        def fetch() -> None:
            try:
                self._result.set_result(_fetch(self._db.execute(sql)))
            except Exception as error:
                self._result.set_exception(error)

        self._db.set_authorizer(self._authorize)
        self._result.set_running_or_notify_cancel()
        threading.Thread(target=fetch, daemon=True).start()
        return self._result.result(min(timeout, threading.TIMEOUT_MAX))

    def close(self) -> None:
        """Stops the statement, and closes the database as soon as that has ended."""
        self._db.interrupt()
        self._is_closed = True
        self._result.add_done_callback(lambda _: self._db.close())
        if not self._result.cancel():
            wait([self._result], _SECONDS_TO_STOP)  # RE2 aborts the process if it returns while Python exits.

    def _authorize(self, action: int, table: str | None, *_: str | None) -> int:
        if action not in _READING:
            self.refusal = "the database can only be read, with SELECT"
            return sqlite3.SQLITE_DENY
        if action == sqlite3.SQLITE_READ and table:
            self._read.add(table.removesuffix(" nodes").removesuffix(" rows"))
        return sqlite3.SQLITE_OK

    def _matches(self, pattern: Cell, value: Cell) -> bool | None:
        if pattern is None or value is None or self._is_closed:
            return None
        try:
            return bool(compile_regexp(str(pattern)).search(str(value)))
        except FormatError as error:
            self.refusal = f"the pattern after REGEXP has the syntax of RE2: {error}"
            raise


def _with_hint(error: Exception, tables: Mapping[str, Table]) -> str:
    """Returns SQLite's message. It has no code for a misspelt name, but ends such a message with that name."""
    _, colon, name = str(error).rpartition(": ")
    if not colon or " " in name:
        return f"the query failed: {error}"
    known = {"node", *tables, *(column for table in tables.values() for column in table.columns)}
    return f"{error}{did_you_mean(name.replace('.', '_'), sorted(known - {name})) or '; see --tables'}"


def _fetch(cursor: sqlite3.Cursor) -> QueryResult:
    if not cursor.description:
        raise UserError("the query is empty")
    columns = [description[0] for description in cursor.description]
    most_rows = min(MAX_ROWS, MAX_CELLS // len(columns))
    rows: list[Row] = []
    size = 0
    for row in cursor:
        cells = [cell.hex() if isinstance(cell, bytes) else cell for cell in row]
        size += sum(len(cell) for cell in cells if isinstance(cell, str))
        rows.append(cells)
        if len(rows) > most_rows or size > MAX_RESULT_BYTES:
            limits = f"{MAX_ROWS:,} rows, {MAX_CELLS:,} values or {MAX_RESULT_BYTES >> 20} MiB"
            raise UserError(f"the result has more than {limits}; add a LIMIT")
    return QueryResult(columns, rows)


def _stored_as(name: str) -> tuple[str, str]:
    """Returns the table with the sets of rows behind a view, and the one that says which node has which set."""
    return _quoted(f"{name} rows"), _quoted(f"{name} nodes")


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'

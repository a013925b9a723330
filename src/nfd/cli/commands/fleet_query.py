"""The command `nfd fleet query`."""

import csv
import re
import sys
from collections.abc import Mapping

import click
from rich.cells import cell_len

from nfd.cli.options import FILE, selector_option, with_cluster, with_master
from nfd.cli.output import output_option, print_json, warn
from nfd.fleet.database import Cell, QueryResult, Row, Table, run_query
from nfd.fleet.fleet import read_machines
from nfd.fleet.tables import FleetTables
from nfd.formats import yaml
from nfd.formats.errors import InputError, printable
from nfd.formats.selector import parse_selector
from nfd.formats.words import count
from nfd.reader.master_inputs import MasterOptions, read_master
from nfd.reader.reader import ClusterReader

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_MAX_COLUMN_WIDTH = 80


class _Query(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keeps a query that begins with a comment from being taken for an option."""
        words = [f" {word}" if word.startswith("--") and "\n" in word else word for word in args]
        return super().parse_args(ctx, words)


@click.command(cls=_Query, epilog='Example: nfd fleet query "select kernel, count(*) from nodes group by kernel"')
@click.argument("sql", required=False)
@click.option("-f", "--filename", "file", type=FILE, metavar="FILE", help='Read the query from a file; "-" is stdin.')
@click.option("--tables", is_flag=True, help="Print the tables and their columns instead.")
@click.option("--timeout", type=click.FloatRange(0, min_open=True), default=30, metavar="SECONDS", help="Default: 30.")
@selector_option
@output_option("json", "csv")
@with_cluster
@with_master
def query(
    cluster: ClusterReader,
    master_options: MasterOptions,
    sql: str | None,
    file: str | None,
    tables: bool,
    timeout: float,
    selector: str,
    output: str,
) -> None:
    """Answer a question in SQL, in the dialect of SQLite.

    The tables are nodes, labels, taints, resources, history, attributes, flags, selectors, and one for each instance
    feature, such as pci_device. Without SQL or -f, the query is read from a pipe on stdin.
    """
    if sum((sql is not None, file is not None, tables)) > 1:
        raise click.UsageError("give only one of a query, -f and --tables")
    if not tables and sql in (None, "-"):
        sql = _read_query(file)
    parse_selector(selector)  # A typo in it is reported before the long read.
    master = read_master(cluster, master_options)
    machines = read_machines(cluster, master, selector)
    for note in master.notes:
        warn(note)
    by_name = FleetTables(cluster, machines, warn).by_name()
    if sql is None:
        _print_tables(by_name, output)
    else:
        _print(run_query(by_name, sql, timeout), output)


def _read_query(file: str | None) -> str:
    if file is None and (sys.stdin is None or sys.stdin.isatty()):
        raise click.UsageError("give a query, -f or --tables")
    path = file or "/dev/stdin"
    try:
        sql = yaml.read_file(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(path, "save the query as UTF-8") from None
    if not sql.strip():
        raise InputError(path, "there is no query in it; give one, or --tables")
    return sql


def _print_tables(tables: Mapping[str, Table], output: str) -> None:
    rows: list[Row] = []
    for name, table in tables.items():
        types = {"node": "TEXT"} if table.is_about_nodes else {}
        types |= {column: kind.split()[0] for column, kind in table.columns.items()}
        rows += ((name, column, kind) for column, kind in types.items())
        if output == "text":
            listed = ", ".join(f"{_identifier(column)} {kind}" for column, kind in types.items())
            click.echo(printable(f"{_identifier(name)} ({listed})"))
    if output != "text":
        _print(QueryResult(["table", "column", "type"], rows), output)


def _identifier(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name) and name not in ("from", "to")
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def _print(result: QueryResult, output: str) -> None:
    if output == "json":
        print_json(result._asdict())
    elif output == "csv":
        csv.writer(sys.stdout).writerows(map(_as_csv_cell, row) for row in (result.columns, *result.rows))
    else:
        lines = [result.columns, *result.rows]
        widths = [
            min(_MAX_COLUMN_WIDTH, max(cell_len(_as_text(line[column])) for line in lines))
            for column in range(len(result.columns))
        ]
        for line in lines:
            cells = zip(map(_as_text, line), widths, strict=True)
            padded = (cell + " " * (width - cell_len(cell)) for cell, width in cells)
            sys.stdout.write("  ".join(padded).rstrip() + "\n")
        sys.stdout.flush()
        click.echo(count(len(result.rows), "row"), err=True)


def _as_text(cell: Cell) -> str:
    return printable("NULL" if cell is None else str(cell))


def _as_csv_cell(cell: Cell) -> Cell:
    """Puts an apostrophe before text that a spreadsheet would run as a formula, and escapes control characters."""
    if not isinstance(cell, str):
        return cell
    escaped = "\n".join(map(printable, cell.split("\n")))
    return f"'{escaped}" if _FORMULA.match(cell) else escaped

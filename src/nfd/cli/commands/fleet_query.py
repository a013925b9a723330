"""The command `nfd fleet query`."""

import contextlib
import csv
import re
import sys

import click
from rich.cells import cell_len

from nfd.cli.options import selector_option, with_cluster, with_master
from nfd.cli.output import output_option, print_json, warn
from nfd.fleet.database import Cell, FleetDatabase, QueryResult
from nfd.fleet.fleet import read_machines
from nfd.formats.errors import printable
from nfd.formats.selector import parse_selector
from nfd.formats.words import count
from nfd.reader.master_inputs import MasterOptions, read_master
from nfd.reader.reader import ClusterReader

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_MAX_COLUMN_WIDTH = 80


@click.command(epilog='Example: nfd fleet query "select kernel, count(*) from nodes group by kernel"')
@click.argument("sql", required=False)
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
    tables: bool,
    timeout: float,
    selector: str,
    output: str,
) -> None:
    """Answer a question in SQL, in the dialect of SQLite.

    The tables are nodes, labels, attributes, flags, and one for each instance feature, such as pci_device.
    """
    if tables == (sql is not None):
        raise click.UsageError("give either a query or --tables")
    parse_selector(selector)  # A typo in it is reported before the long read.
    master = read_master(cluster, master_options)
    with contextlib.closing(FleetDatabase(read_machines(cluster, master, selector))) as database:
        for note in (*master.notes, *database.notes):
            warn(note)
        if sql is not None:
            _print(database.query(sql, timeout), output)
        elif output == "text":
            for table, columns in database.tables.items():
                listed = ", ".join(f"{_identifier(name)} {kind}" for name, kind in columns.items())
                click.echo(printable(f"{_identifier(table)} ({listed})"))
        else:
            rows = [(table, *column) for table, columns in database.tables.items() for column in columns.items()]
            _print(QueryResult(["table", "column", "type"], list(rows)), output)


def _identifier(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else '"' + name.replace('"', '""') + '"'


def _print(result: QueryResult, output: str) -> None:
    if output == "json":
        print_json(result._asdict())
    elif output == "csv":
        csv.writer(sys.stdout).writerows(map(_as_csv_cell, row) for row in (result.columns, *result.rows))
    else:
        lines = [
            [printable("NULL" if cell is None else str(cell)) for cell in row] for row in (result.columns, *result.rows)
        ]
        widths = [min(_MAX_COLUMN_WIDTH, max(map(cell_len, column))) for column in zip(*lines, strict=True)]
        for line in lines:
            padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
            sys.stdout.write("  ".join(padded).rstrip() + "\n")
        sys.stdout.flush()
        click.echo(count(len(result.rows), "row"), err=True)


def _as_csv_cell(cell: Cell) -> Cell:
    """Puts an apostrophe before text that a spreadsheet would run as a formula, and escapes control characters."""
    if not isinstance(cell, str):
        return cell
    escaped = "\n".join(map(printable, cell.split("\n")))
    return f"'{escaped}" if _FORMULA.match(cell) else escaped

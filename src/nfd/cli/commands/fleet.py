"""nfd fleet: what the fleet is made of, and which nodes differ from their peers."""

from pathlib import Path

import click

from nfd.cli.master_options import with_master
from nfd.cli.options import with_source
from nfd.cli.output import console, output_option, print_json, text
from nfd.cli.render import fleet_page
from nfd.cli.render.fleet import show_outliers, show_summary
from nfd.cluster.master_inputs import MasterHints, MasterView, view_master
from nfd.cluster.reader import Source
from nfd.formats.errors import InputError, printable
from nfd.formats.selector import parse_selector
from nfd.inventory.machine import Machine
from nfd.inventory.outliers import Outlier, comparable, find_outliers
from nfd.inventory.reading import read_machines
from nfd.inventory.report import read_atlas
from nfd.inventory.summary import summarise

_selector_option = click.option(
    "-l", "--selector", default="", metavar="SELECTOR", help="Only the Nodes with these labels, as with kubectl."
)


@click.group("fleet", epilog="Example: nfd fleet outliers")
def command() -> None:
    """Summarise the fleet, and find nodes that differ from their peers."""


@command.command(epilog="Example: nfd fleet summary -l kubernetes.io/arch=amd64 --html fleet.html")
@_selector_option
@click.option(
    "--html",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Also write one self-contained page: kinds, outliers, labels and NUMA zones, with a search box.",
)
@output_option("json")
@with_source
@with_master
def summary(source: Source, hints: MasterHints, selector: str, html: Path | None, output: str) -> None:
    """Show the kinds of machine, kernel and OS, and shared CPU flags."""
    view, machines = _read(source, hints, selector)
    if html:
        atlas = read_atlas(source, machines, view.settings)
        try:
            html.write_text(fleet_page.render(atlas, f"{source.name} {selector}".strip()), encoding="utf-8")
        except OSError as error:
            raise InputError(str(html), f"cannot write the page: {error.strerror}") from None
    found = summarise(machines)
    if output == "json":
        print_json(found)
    else:
        show_summary(found)
    if html:
        click.echo(f"Wrote {printable(str(html))}", err=True)


@command.command(epilog="Example: nfd fleet outliers -l pool=gpu")
@_selector_option
@output_option("json")
@with_source
@with_master
def outliers(source: Source, hints: MasterHints, selector: str, output: str) -> int:
    """Find nodes that differ from their peers.

    A GPU fewer, a slow link, another BIOS or kernel. Peers are the nodes of the same DMI product, else of the same
    CPU model. The exit status is 0 if there is no outlier, 1 if there is one, and 2 on an error.
    """
    _, machines = _read(source, hints, selector)
    found = find_outliers(machines)
    compared = {each.name for peers in comparable(machines).values() for each in peers}
    skipped = [each for each in machines if each.name not in compared]
    if output == "json":
        print_json({"outliers": [_as_json(each) for each in found], "notCompared": [each.name for each in skipped]})
    else:
        show_outliers(found, len(compared), skipped)
    return 1 if found else 0


def _read(source: Source, hints: MasterHints, selector: str) -> tuple[MasterView, list[Machine]]:
    parse_selector(selector)  # A slip in it should not have to wait for the long read.
    view = view_master(source, hints)
    machines = read_machines(source, view, selector)
    for note in (f"Master settings: {view.settings_origin}", *view.notes):
        console(stderr=True).print(text(note, "dim"), soft_wrap=True)
    return view, machines


def _as_json(outlier: Outlier) -> dict[str, object]:
    return {
        "node": outlier.node,
        "kind": outlier.kind,
        "feature": outlier.feature,
        "found": {each.about: each.found for each in outlier.differences},
        "peers": {each.about: each.usual for each in outlier.differences},
    }

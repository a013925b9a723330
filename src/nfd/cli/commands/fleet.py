"""The command `nfd fleet`."""

import click

from nfd.cli.commands.fleet_query import query
from nfd.cli.options import FILE, NotJudged, allow_unknown_option, selector_option, with_cluster, with_master
from nfd.cli.output import console, output_option, print_json, text, write_file
from nfd.cli.render import fleet_page
from nfd.cli.render.facts import describe_differences, summary_as_json
from nfd.cli.render.fleet import show_outliers, show_summary
from nfd.cli.render.fleet_page.report import FleetReport
from nfd.fleet.fleet import read_machines
from nfd.fleet.machine import Machine
from nfd.fleet.outliers import MIN_PEERS, Outlier, comparable, find_outliers
from nfd.fleet.summary import summarise
from nfd.formats.errors import printable
from nfd.formats.selector import parse_selector
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, read_master
from nfd.reader.reader import ClusterReader


@click.group("fleet", epilog="Example: nfd fleet outliers")
def command() -> None:
    """Summarise and query the fleet, and find nodes that differ from their peers."""


command.add_command(query)


@command.command(epilog="Example: nfd fleet summary -l kubernetes.io/arch=amd64 --html fleet.html")
@selector_option
@click.option("--html", type=FILE, metavar="FILE", help="Also write one self-contained page, with a search box.")
@output_option("json")
@with_cluster
@with_master
def summary(
    cluster: ClusterReader, master_options: MasterOptions, selector: str, html: str | None, output: str
) -> None:
    """Show the machine types, kernels, operating systems and shared CPU flags."""
    master, machines = _read(cluster, master_options, selector)
    if html:
        report = FleetReport(cluster, master, machines).as_json()
        write_file(html, fleet_page.render(report, f"{cluster.name} {selector}".strip()).encode())
    found = summarise(machines)
    if output == "json":
        print_json(summary_as_json(found))
    else:
        show_summary(found)
    if html:
        click.echo(f"Wrote {printable(html)}", err=True)


@command.command(epilog="Example: nfd fleet outliers -l pool=gpu")
@selector_option
@allow_unknown_option("no node has enough peers to be compared")
@output_option("json")
@with_cluster
@with_master
def outliers(
    cluster: ClusterReader, master_options: MasterOptions, selector: str, allow_unknown: bool, output: str
) -> int:
    """Find nodes that differ from their peers.

    It finds a missing GPU, a slow link, or another BIOS or kernel. Peers have the same DMI product, else the same
    CPU model.

    It compares the number of PCI and USB devices of each model, and which device is at each place, with its driver,
    link, NUMA node and firmware. Of the network it compares the number of links at each speed, MTUs, SR-IOV settings
    and bonds. Disks count only if a node has fewer, and memory may differ by 1 GiB. Kernel options, drivers' versions
    and the modules of accelerators, network cards, RDMA, VFIO and KVM are compared among peers with the same kernel,
    and CPU features among those with the same model. Of any other feature, it compares every element.

    It leaves out names, serial numbers, the BIOS date, the board's revision, virtual functions, pods' interfaces,
    keyboards, USB sticks and hubs, and all other modules. On virtual machines it also leaves out the disks and the
    number of links.

    The exit status is 0 if there is no outlier, 1 if there is one, and 2 on an error or if no node could be compared.
    """
    _, machines = _read(cluster, master_options, selector)
    found = find_outliers(machines)
    compared = {each.name for peers in comparable(machines).values() for each in peers}
    skipped = [each for each in machines if each.name not in compared]
    if output == "json":
        print_json({"outliers": [_as_json(each) for each in found], "notCompared": [each.name for each in skipped]})
    else:
        show_outliers(found, len(compared), skipped)
    if not compared and not allow_unknown:
        raise NotJudged(f"no node was compared, since no machine type has {MIN_PEERS} nodes with features")
    return 1 if found else 0


def _read(cluster: ClusterReader, master_options: MasterOptions, selector: str) -> tuple[ClusterMaster, list[Machine]]:
    parse_selector(selector)  # A typo in it is reported before the long read.
    master = read_master(cluster, master_options)
    machines = read_machines(cluster, master, selector)
    for note in (f"Master settings: {master.settings_origin}", *master.notes):
        console(stderr=True).print(text(note, "dim"), soft_wrap=True)
    return master, machines


def _as_json(outlier: Outlier) -> dict[str, object]:
    return {
        "node": outlier.node,
        "kind": outlier.machine_type,
        "feature": outlier.feature,
        "found": {each.subject: each.found for each in describe_differences(outlier)},
        "peers": {each.subject: each.usual for each in describe_differences(outlier)},
    }

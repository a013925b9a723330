"""The command `nfd autoscaler`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import click
from rich.console import Console

from nfd.api.node import Node
from nfd.cli.options import (
    assume_defaults_option,
    cluster_options,
    files_option,
    machine_options,
    no_cluster,
    open_cluster,
    with_master,
)
from nfd.cli.output import console, output_option, print_json, show_footer, text, warn
from nfd.cli.render.node_template import FORMATS
from nfd.engine.outputs import NOUNS
from nfd.formats.errors import NoCluster
from nfd.formats.selector import parse_selector
from nfd.formats.words import abridged, count
from nfd.preview.machines import master_of_machines, new_node
from nfd.preview.node_template import NodeTemplate, make_template, nodes_of_pool
from nfd.preview.outcome import format_output, taints_of
from nfd.preview.proposal import read_proposal
from nfd.reader.master_inputs import MasterOptions, read_master

_MAX_NAMES = 5
_MAX_VALUES = 5


@click.group("autoscaler", epilog="Example: nfd autoscaler template -l pool=h100 --for aws")
def command() -> None:
    """Tell an autoscaler what a pool's nodes will have, so that it can scale the pool from zero."""


@command.command("template", epilog="Example: nfd autoscaler template -l pool=h100 --for aws")
@click.option("-l", "--selector", default="", metavar="SELECTOR", help="The pool's Nodes, or the labels of --node.")
@machine_options("A snapshot or NodeFeature of a machine, for a pool that has no Node now. Repeatable.")
@files_option("Rules or master settings to try as if they were applied. Repeatable.")
@click.option("--all", "every_key", is_flag=True, help="Print every key, and not only those that workloads use.")
@click.option("--for", "autoscaler", type=click.Choice(list(FORMATS)), help="Print it as this autoscaler reads it.")
@assume_defaults_option
@output_option("json")
@cluster_options
@with_master
def template_command(
    master_options: MasterOptions,
    selector: str,
    machines: Sequence[str],
    worker_config: str | None,
    files: Sequence[str],
    every_key: bool,
    autoscaler: str | None,
    assume_defaults: bool,
    output: str,
    kubeconfig: str | None,
    context: str | None,
    dumps: Sequence[str],
) -> int:
    """Print the labels, extended resources and taints that every node of a pool gets.

    A key that varies within the pool is left out. The exit status is 1 if a workload uses such a key, 2 on an error,
    and 0 otherwise.
    """
    master_options = replace(master_options, needs_settings=not assume_defaults)
    if not (selector or machines):
        raise click.UsageError("name the pool with -l SELECTOR, or one of its machines with --node FILE")
    parsed_selector = parse_selector(selector)
    proposal = read_proposal(files, warn)
    try:
        opened = open_cluster(kubeconfig, context, dumps)
    except NoCluster:
        if not (machines and every_key):  # Anything else needs the Nodes or the workloads.
            raise
        opened = no_cluster()
    with opened as cluster:
        pool: Iterable[Node]
        if machines:
            master = master_of_machines(cluster, master_options, machines, worker_config, warn)
            pool = [new_node(name, selector) for name in sorted(master.from_files)]
        else:
            master = read_master(cluster, master_options)
            pool = nodes_of_pool(cluster, selector)
        template = make_template(cluster, master, proposal, pool, every_key=every_key)

    if output == "json":
        print_json(_as_json(template))
    elif autoscaler:
        rendered = FORMATS[autoscaler](template, parsed_selector)
        click.echo(rendered.content, nl=False)
        for warning in rendered.warnings:
            warn(warning)
        _show_caveats(console(stderr=True), template)
    else:
        _show(console(), template)
    return 1 if template.varying.keys() & template.used else 0


def _as_json(template: NodeTemplate) -> dict[str, object]:
    variants = [
        {"kind": kind, "key": key, "value": value, "nodes": nodes}
        for (kind, key), values in template.varying.items()
        for value, nodes in values.items()
    ]
    return {
        "labels": template.outputs["label"],
        "extendedResources": template.outputs["extendedResource"],
        "taints": taints_of(template.outputs),
        "varying": sorted({key for _, key in template.varying}),
        "variants": variants,
        "startupTaints": template.startup_taints,
        "settings": template.settings_origin,
        "notes": template.notes,
    }


def _show(out: Console, template: NodeTemplate) -> None:
    if any(template.outputs.values()):
        out.print(text(f"Every node of the pool gets, judging by {count(len(template.nodes), 'node')}:", "bold"))
    for kind, entries in template.outputs.items():
        for key, value in entries.items():
            out.print(text(f"  {NOUNS[kind]} ") + text(format_output(kind, key, value), "bold"), soft_wrap=True)
    _show_caveats(out, template)


def _show_caveats(out: Console, template: NodeTemplate) -> None:
    if not any(template.outputs.values()) and not template.varying:
        out.print(text("No workload uses a key that this pool gets; --all prints every key."), soft_wrap=True)
    if unused := [key for (_, key), values in template.varying.items() if not values]:
        out.print(text(f"These vary and are left out: {abridged(unused, _MAX_NAMES)}"), soft_wrap=True)
    for (kind, key), values in template.varying.items():
        if not values:
            continue
        is_used = (kind, key) in template.used
        message = f"The {NOUNS[kind]} {key} varies and is left out" + (", but a workload uses it:" if is_used else ":")
        out.print(text(message, "bold red" if is_used else "bold"), soft_wrap=True)
        for value, nodes in list(values.items())[:_MAX_VALUES]:
            shown = "missing" if value is None else value or "empty"
            out.print(text(f"  {shown} on {count(len(nodes), 'node')}: {abridged(nodes, _MAX_NAMES)}"), soft_wrap=True)
        if len(values) > _MAX_VALUES:
            out.print(text(f"  and {count(len(values) - _MAX_VALUES, 'other value')}; -o json lists them", "dim"))
    show_footer(out, template.settings_origin, template.notes)

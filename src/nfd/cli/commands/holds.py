"""The commands `nfd holds` and `nfd holds approve`."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import click
from rich.console import Console

from nfd.api import names
from nfd.cli.options import open_cluster, with_cluster, with_master
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.engine.holds.reasons import WHY_HELD
from nfd.engine.outputs import NOUNS
from nfd.formats.errors import UserError
from nfd.formats.words import abridged, count
from nfd.kube.client import Client
from nfd.kube.config import load_kubeconfig
from nfd.kube.errors import ApiError, NotFound
from nfd.preview.holds import HeldKey, HoldFinder
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, read_master
from nfd.reader.reader import ClusterReader

_MAX_NAMES = 5
_MAX_PODS = 10
_CONCURRENT_WRITES = 10

_selector_option = click.option("-l", "--selector", default="", help="A label selector that narrows the Nodes.")


def _read_master(cluster: ClusterReader, options: MasterOptions) -> ClusterMaster:
    """Returns the master's inputs. With other settings than its own, the holds would be others too."""
    return read_master(cluster, replace(options, needs_settings=True))


@with_cluster
@with_master
def _list_holds(cluster: ClusterReader, master_options: MasterOptions, selector: str, output: str) -> int:
    finder = HoldFinder(cluster, _read_master(cluster, master_options))
    holds = finder.held_keys(selector)
    notes = finder.notes
    if output == "json":
        print_json({"holds": holds, "notes": notes})
    else:
        _show(holds)
        for note in notes:
            warn(note)
    return 1 if holds else 0


@click.group("holds", invoke_without_command=True, epilog="Example: nfd holds -o json")
@_selector_option
@output_option("json")
@click.pass_context
def command(context: click.Context, /, **options: Any) -> int | None:
    """List the changes that the master holds back, and why.

    The exit status is 0 if nothing is held, 1 if something is, and 2 on an error.
    """
    return None if context.invoked_subcommand else _list_holds(**options)


command.params += click.command()(_list_holds).params


@command.command("approve", epilog="Example: nfd holds approve example.com/gpu -l pool=test")
@click.argument("keys", nargs=-1, metavar="[KEY]...")
@click.option("--all", "approves_all", is_flag=True, help="Approve every key that waits for it.")
@_selector_option
@click.option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")
@click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
@with_master
@click.pass_context
def approve(
    click_context: click.Context,
    /,
    keys: Sequence[str],
    approves_all: bool,
    master_options: MasterOptions,
    **given: str | None,
) -> None:
    """Let held changes through: those of keys in use, and those beyond the budget or a baseline's maxTainted.

    A key may be a shell pattern. It annotates the Nodes, so you need the permission to patch them. An approval is used
    once.
    """
    before = click_context.parent.params if click_context.parent else {}
    if before.get("dumps"):
        raise UserError("an approval is written to a cluster, so --from cannot be used")
    if bool(keys) == approves_all:
        raise click.UsageError("give either the keys to approve, or --all")
    kubeconfig, context, selector = (given[name] or before.get(name) for name in ("kubeconfig", "context", "selector"))
    namespace = master_options.namespace or before.get("nfd_namespace")
    config_file = master_options.config_file or before.get("master_config")
    with open_cluster(kubeconfig, context) as cluster:
        finder = HoldFinder(cluster, _read_master(cluster, MasterOptions(namespace, config_file)))
        annotations = finder.approvals(keys or ["*"], selector or "")
    asyncio.run(_annotate(Client(load_kubeconfig(kubeconfig, context)), annotations))
    console().print(text(f"Approved on {count(len(annotations), 'node')}: {abridged(list(annotations), _MAX_NAMES)}"))


async def _annotate(client: Client, annotations: Mapping[str, Mapping[str, str]]) -> None:
    waiting = iter(annotations)
    errors = []

    async def work() -> None:
        for node in waiting:
            try:
                await client.patch(f"{names.NODES}/{node}", {"metadata": {"annotations": annotations[node]}})
            except NotFound:
                continue
            except ApiError as error:
                errors.append(error)

    async with client:
        await asyncio.gather(*(work() for _ in range(_CONCURRENT_WRITES)))
    if errors:
        raise UserError(f"{len(errors):,} of {count(len(annotations), 'node')} could not be annotated: {errors[0]}")


def _show(holds: Sequence[HeldKey]) -> None:
    out = console()
    if not holds:
        out.print(text("Nothing is held.", "bold green"))
    for reason, of_reason in groupby(holds, lambda held: held.reason):
        out.print(text(f"Held because {WHY_HELD[reason]} ({reason}):", "bold"), soft_wrap=True)
        by_cause = sorted(of_reason, key=lambda held: held.cause)
        for cause, of_cause in groupby(by_cause, lambda held: held.cause):
            if cause:
                out.print(text(f"  {cause[0].upper()}{cause[1:]}:"), soft_wrap=True)
            for held in of_cause:
                _show_key(out, held, indent="    " if cause else "  ")


def _show_key(out: Console, held: HeldKey, indent: str) -> None:
    nodes = text(f" on {count(len(held.nodes), 'node')}") + text(f": {abridged(held.nodes, _MAX_NAMES)}", "dim")
    out.print(text(f"{indent}{NOUNS[held.kind]} ") + text(held.key, "bold") + nodes, soft_wrap=True)
    if held.users:
        out.print(text(f"{indent}  Used by {abridged(held.users, _MAX_NAMES)}"), soft_wrap=True)
    for pod in held.pods[:_MAX_PODS]:
        place = text(f"{indent}  If approved, {pod.namespace}/{pod.name} on {pod.node}: ")
        out.print(place + text(pod.effect, "red"), soft_wrap=True)
    if len(held.pods) > _MAX_PODS:
        out.print(text(f"{indent}  and {len(held.pods) - _MAX_PODS:,} more pods; -o json lists them", "dim"))

"""The commands `nfd holds` and `nfd holds approve`."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

import click

from nfd.api import names
from nfd.api.node import Node
from nfd.cli.options import open_cluster, with_cluster, with_master
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.engine.holds import WHY_HELD
from nfd.engine.outputs import NOUNS
from nfd.formats.errors import UserError
from nfd.formats.words import abridged, count
from nfd.kube.client import Client
from nfd.kube.config import load_kubeconfig
from nfd.kube.errors import ApiError
from nfd.preview.holds import HeldKey, approvals, find_holds
from nfd.reader.master_inputs import MasterOptions
from nfd.reader.reader import NODES, ClusterReader

_MAX_NAMES = 5
_MAX_PODS = 10
_CONCURRENT_WRITES = 10

_selector_option = click.option("-l", "--selector", default="", help="A label selector that narrows the Nodes.")


@with_cluster
@with_master
def _list_holds(cluster: ClusterReader, master_options: MasterOptions, selector: str, output: str) -> int:
    holds, notes = find_holds(cluster, master_options, selector)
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
@click.argument("keys", nargs=-1, required=True, metavar="KEY...")
@_selector_option
@click.option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")
@click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
@click.pass_context
def approve(click_context: click.Context, /, keys: Sequence[str], **given: str | None) -> None:
    """Let the changes through that the removal budget holds for these keys.

    It annotates the Nodes, so you need the permission to patch them. An approval is used once.
    """
    before = click_context.parent.params if click_context.parent else {}
    if before.get("dumps"):
        raise UserError("an approval is written to a cluster, so --from cannot be used")
    kubeconfig, context, selector = (given[name] or before.get(name) for name in ("kubeconfig", "context", "selector"))
    with open_cluster(kubeconfig, context) as cluster:
        annotations = approvals(cluster.objects(NODES, Node, selector or ""), keys)
    asyncio.run(_annotate(Client(load_kubeconfig(kubeconfig, context)), annotations))
    console().print(text(f"Approved on {count(len(annotations), 'node')}: {abridged(list(annotations), _MAX_NAMES)}"))


async def _annotate(client: Client, annotations: Mapping[str, Mapping[str, str]]) -> None:
    waiting, errors = iter(annotations), []

    async def work() -> None:
        for node in waiting:
            try:
                await client.patch(f"{names.NODES}/{node}", {"metadata": {"annotations": annotations[node]}})
            except ApiError as error:
                if error.status != 404:
                    errors.append(error)

    async with client:
        await asyncio.gather(*(work() for _ in range(_CONCURRENT_WRITES)))
    if errors:
        raise UserError(f"{len(errors):,} of {count(len(annotations), 'node')} could not be annotated: {errors[0]}")


def _show(holds: Sequence[HeldKey]) -> None:
    out, last_reason = console(), None
    if not holds:
        out.print(text("Nothing is held.", "bold green"))
    for each in holds:
        if each.reason != last_reason:
            out.print(text(f"Held because {WHY_HELD[each.reason]} ({each.reason}):", "bold"), soft_wrap=True)
            last_reason = each.reason
        nodes = text(f" on {count(len(each.nodes), 'node')}") + text(f": {abridged(each.nodes, _MAX_NAMES)}", "dim")
        out.print(text(f"  {NOUNS[each.kind]} ") + text(each.key, "bold") + nodes, soft_wrap=True)
        for pod in each.pods[:_MAX_PODS]:
            place = text(f"    If approved, {pod.namespace}/{pod.name} on {pod.node}: ")
            out.print(place + text(pod.effect, "red"), soft_wrap=True)
        if len(each.pods) > _MAX_PODS:
            out.print(text(f"    and {len(each.pods) - _MAX_PODS:,} more pods; -o json lists them", "dim"))

"""The options that name files, a cluster or its dump, and the cluster's master."""

import contextlib
import functools
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from nfd.api.files import expand, is_kustomization
from nfd.cli.output import F, warn
from nfd.formats.errors import UserError, printable
from nfd.reader.dump import DumpReader
from nfd.reader.master_inputs import MasterOptions
from nfd.reader.reader import ClusterReader

T = TypeVar("T")

_QUIET_SECONDS = 0.7
_REDRAW_SECONDS = 0.1


class _File(click.Path):
    """A parameter type that completes as a path, takes "-" for stdin, and leaves errors to the code that reads it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return "/dev/stdin" if value == "-" else str(value)


FILE = _File()


selector_option = click.option(
    "-l", "--selector", default="", metavar="SELECTOR", help="Only the Nodes with these labels, as with kubectl."
)


assume_defaults_option = click.option(
    "--assume-defaults", is_flag=True, help="Go on if you may not read the master's settings."
)


class NotJudged(UserError):
    """A check found nothing, but could not look at all that it should."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}; --allow-unknown lets that pass")


def allow_unknown_option(case: str) -> Callable[[F], F]:
    return click.option("--allow-unknown", is_flag=True, help=f"Exit with 0 and not 2 if {case}.")


def files_option(help: str) -> Callable[[F], F]:
    return click.option("-f", "--filename", "files", type=FILE, multiple=True, metavar="PATH", help=help)


def machine_options(help: str) -> Callable[[F], F]:
    """Adds --node as the parameter `machines`, and --worker-config."""

    def add(command: F) -> F:
        about = "The config with which a snapshot is examined. Default: that of the cluster's workers."
        click.option("--worker-config", type=FILE, metavar="FILE", help=about)(command)
        return click.option("--node", "machines", type=FILE, multiple=True, metavar="FILE", help=help)(command)

    return add


def master_config_option(default: str) -> Callable[[F], F]:
    about = f"An nfd-master.conf, its ConfigMap or a chart's values. Default: {default}."
    return click.option("--master-config", type=FILE, metavar="FILE", help=about)


def with_master(command: Callable[..., T]) -> Callable[..., T]:
    """Adds --nfd-namespace and --master-config, and passes them as the parameter `master_options`."""

    @functools.wraps(command)
    def run(*, nfd_namespace: str | None, master_config: str | None, **others: Any) -> T:
        return command(master_options=MasterOptions(nfd_namespace, master_config), **others)

    master_config_option("the settings of the master in the cluster")(run)
    namespace_help = "The master's namespace. Default: where the workers' objects are."
    click.option("--nfd-namespace", metavar="NAME", help=namespace_help)(run)
    return run


def with_cluster(command: Callable[..., T]) -> Callable[..., T]:
    """Adds --kubeconfig, --context and --from, and passes what they name as the parameter `cluster`."""

    @functools.wraps(command)
    def run(*, kubeconfig: str | None, context: str | None, dumps: Sequence[str], **others: Any) -> T:
        with open_cluster(kubeconfig, context, dumps) as cluster:
            return command(cluster=cluster, **others)

    return cluster_options(run)


def cluster_options(command: F) -> F:
    """Adds --kubeconfig, --context and --from, as the arguments of `open_cluster`."""
    file = click.Path(readable=False, allow_dash=True)
    from_help = 'Read the output of "kubectl get -o json" or "-o yaml", not a cluster. Repeatable; "-" is stdin.'
    click.option("--from", "dumps", type=file, multiple=True, metavar="FILE", help=from_help)(command)
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")(command)
    click.option("--kubeconfig", type=file, metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")(command)
    return command


def open_cluster(
    kubeconfig: str | None, context: str | None = None, dumps: Sequence[str] = ()
) -> contextlib.closing[ClusterReader]:
    if dumps:
        files = [each for each in expand(dumps, warn) if each in dumps or not is_kustomization(each)]
        return contextlib.closing(DumpReader(files, _StatusLine()))
    # The HTTP libraries take a third of a second to load, which --help and --from need not wait for.
    from nfd.kube.config import load_kubeconfig
    from nfd.reader.live import LiveReader

    return contextlib.closing(LiveReader(load_kubeconfig(kubeconfig, context), _StatusLine()))


def no_cluster() -> contextlib.closing[ClusterReader]:
    """Returns an empty dump, for a command that has all its input in other files."""
    reader = DumpReader([], _StatusLine())
    reader.name = "the files"
    return contextlib.closing(reader)


class _StatusLine:
    """Shows progress on stderr, if that is a terminal and the wait is noticeable. It leaves no trace."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
        self._width = 0

    def __call__(self, status: str) -> None:
        must_erase = not status and self._width
        if must_erase or (status and time.monotonic() >= self._due):
            line = printable(status)[: shutil.get_terminal_size().columns - 1]
            click.echo(f"\r{line.ljust(self._width)}\r", nl=False, err=True)
            self._due, self._width = time.monotonic() + _REDRAW_SECONDS, len(line)

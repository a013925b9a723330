"""The options with which a command finds its cluster, or a dump of one."""

import contextlib
import functools
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from nfd.cluster.dump import DumpSource
from nfd.cluster.reader import Source
from nfd.formats.errors import printable

T = TypeVar("T")

_QUIET_SECONDS = 0.7
_REDRAW_SECONDS = 0.1


def with_source(command: Callable[..., T]) -> Callable[..., T]:
    """Adds --kubeconfig, --context and --from, and passes what they name as the parameter `source`."""

    @functools.wraps(command)
    def run(*, kubeconfig: str | None, context: str | None, dumps: Sequence[str], **others: Any) -> T:
        with open_source(kubeconfig, context, dumps) as source:
            return command(source=source, **others)

    file = click.Path(readable=False, allow_dash=True)
    from_help = 'Read the output of "kubectl get -o json" or "-o yaml", not a cluster. Repeatable; "-" is stdin.'
    click.option("--from", "dumps", type=file, multiple=True, metavar="FILE", help=from_help)(run)
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")(run)
    click.option("--kubeconfig", type=file, metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")(run)
    return run


def open_source(
    kubeconfig: str | None, context: str | None = None, dumps: Sequence[str] = ()
) -> contextlib.closing[Source]:
    if dumps:
        return contextlib.closing(DumpSource(dumps, _StatusLine()))
    # The HTTP libraries take a third of a second to load, which --help and --from need not wait for.
    from nfd.cluster.live import LiveSource
    from nfd.kube.config import load_kubeconfig

    return contextlib.closing(LiveSource(load_kubeconfig(kubeconfig, context), _StatusLine()))


class _StatusLine:
    """Progress on stderr, if that is a terminal and the wait is long enough to notice. It leaves no trace."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS if sys.stderr.isatty() else float("inf")
        self._width = 0

    def __call__(self, status: str) -> None:
        if time.monotonic() >= self._due if status else self._width:
            line = printable(status)[: shutil.get_terminal_size().columns - 1]
            click.echo(f"\r{line.ljust(self._width)}\r", nl=False, err=True)
            self._due, self._width = time.monotonic() + _REDRAW_SECONDS, len(line)

"""What the commands that look at a machine share: which machine, which settings, and how problems are told."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from nfd.daemon.config import read_layers
from nfd.discovery.discoverer import DiscoveryProblem
from nfd.formats.errors import InputError, printable
from nfd.worker.config import load_config

F = TypeVar("F", bound=Callable[..., Any])


def host_options(function: F) -> F:
    """The parameters `host_root` and `cpuid_dump`, for `open_host`."""
    root = click.option(
        "--host-root", metavar="PATH", help="A host's root folder or a snapshot, instead of this machine."
    )
    dump = click.option("--cpuid-dump", metavar="FILE", help="Recorded CPUID leaves, instead of this processor.")
    return root(dump(function))


def config_option(function: F) -> F:
    """The parameter `config`."""
    return click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False),
        callback=lambda _context, _option, path: load_config(read_layers(path or "")),
        help="nfd-worker's configuration, instead of the defaults.",
    )(function)


def report(problems: Iterable[DiscoveryProblem]) -> None:
    for problem in problems:
        click.echo(printable(f"Warning: {problem.source}: {problem.message}"), err=True)


def write_file(path: str, content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise InputError(path, f"cannot write it: {error.strerror}") from None

"""The options and warnings that the commands which examine a machine share."""

from collections.abc import Iterable

import click

from nfd.cli.output import F, warn
from nfd.discovery.discoverer import DiscoveryProblem
from nfd.discovery.worker_config import WorkerConfig
from nfd.host.locate import open_host, root_problem
from nfd.host.machine import Host
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import WORKER, Daemon


def host_options(function: F) -> F:
    """Adds the parameters `host_root` and `cpuid_dump`, which `open_host` takes."""
    click.option("--cpuid-dump", metavar="FILE", help="Recorded CPUID leaves, instead of this processor.")(function)
    click.option("--host-root", metavar="PATH", help="A host's root directory or a snapshot to examine.")(function)
    return function


def config_option(function: F) -> F:
    """Adds the parameter `config`, a worker's configuration."""
    return click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False),
        callback=lambda _context, _option, path: _read_config(path),
        help="nfd-worker's configuration, instead of the defaults.",
    )(function)


def _read_config(path: str | None) -> WorkerConfig:
    daemon = daemon_from_file(path, WORKER) if path else Daemon()
    return daemon.worker_config()


def warn_of(problems: Iterable[DiscoveryProblem]) -> None:
    for problem in problems:
        warn(f"{problem.source}: {problem.message}")


def open_checked_host(root: str | None, cpuid_dump: str | None) -> Host:
    host = open_host(root, cpuid_dump)
    if problem := root_problem(host):
        warn(problem)
    return host

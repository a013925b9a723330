"""The options with which a command is told about the cluster's master."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

from nfd.cluster.master_inputs import MasterHints

T = TypeVar("T")


class _File(click.Path):
    """Completes as a path, takes "-" for stdin, and leaves errors to whoever reads it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return "/dev/stdin" if value == "-" else str(value)


FILE = _File()


def master_config_option(default: str) -> Callable[[Callable[..., T]], Callable[..., T]]:
    return click.option("--master-config", type=FILE, metavar="FILE", help=f"An nfd-master.conf. Default: {default}.")


def with_master(command: Callable[..., T]) -> Callable[..., T]:
    """Adds --nfd-namespace and --master-config, and passes them as the parameter `hints`."""

    @functools.wraps(command)
    def run(*, nfd_namespace: str | None, master_config: str | None, **others: Any) -> T:
        return command(hints=MasterHints(nfd_namespace, master_config), **others)

    master_config_option("the settings of the master in the cluster")(run)
    namespace_help = "The master's namespace. Default: where the workers' objects are."
    click.option("--nfd-namespace", metavar="NAME", help=namespace_help)(run)
    return run

"""Accepts the flag syntax of Go's pflag, which scripts for NFD's own commands and for the deployer use."""

import click

from nfd.daemon.values import boolean
from nfd.formats.errors import FormatError


class PflagCommand(click.Command):
    """A command that also accepts `-f=VALUE`, `--switch=true` and `--switch=false`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [word for argument in args for word in self._for_click(argument)])

    def _for_click(self, argument: str) -> list[str]:
        name, equals, value = argument.partition("=")
        option = next((each for each in self.params if isinstance(each, click.Option) and name in each.opts), None)
        if not option or not equals:
            return [argument]
        if not option.is_flag:
            return [f"{option.opts[-1]}={value}"]
        try:
            return [name] if boolean(value) else option.secondary_opts[:1]
        except FormatError as error:
            raise click.UsageError(f"{name}: {error}") from None

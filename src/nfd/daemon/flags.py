"""Parses command lines as Go's `flag` package does, on top of click.

    @flags.command("nfd-gc")
    @flags.flag("list-size", values.integer, "Objects in each page of a list.", default="200")
    def main(list_size: int, logging_flags: dict[str, Any]) -> None: ...

A flag without a default is None unless it is given, so that it can override a config file.
"""

import sys
from collections.abc import Callable, Mapping, Set
from typing import Any, TypeVar

import click

from nfd import VERSION
from nfd.daemon import klog, log, values
from nfd.formats.errors import UserError, nearest, printable

F = TypeVar("F", bound=Callable[..., Any])

_SHOWN_LOGGING_FLAGS = {"v": "Log verbosity, from 0 to 4."}


class _Flag(click.Option):
    def __init__(self, names: list[str], parse: Callable[[str], Any], **kwargs: Any) -> None:
        self.parse = parse
        self.is_boolean = parse is values.boolean
        super().__init__(names, type=click.UNPROCESSED, **kwargs)

    def type_cast_value(self, ctx: click.Context, value: Any) -> Any:
        text = ",".join(value) if isinstance(value, tuple | list) else value
        try:
            return self.parse(text) if isinstance(text, str) else text
        except UserError as error:
            raise click.UsageError(f"invalid value for flag {self.opts[0][1:]}: {error}", ctx) from None

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        default = f" [default: {self.default}]" if isinstance(self.default, str) and self.default else ""
        usage = self.opts[0][1:] + ("" if self.is_boolean else f" {self.metavar or 'VALUE'}")
        return None if self.hidden else (usage, f"{self.help}{default}")


def flag(
    name: str, parse: Callable[[str], Any], help: str, *, default: str | None = None, metavar: str | None = None
) -> Callable[[F], F]:
    """Declares a flag. `parse` converts its text and its default; with `values.boolean`, the bare flag is true."""
    return click.option(f"--{name}", cls=_Flag, parse=parse, help=help, default=default, metavar=metavar)


def feature_gates(defaults: Mapping[str, bool], locked: Set[str]) -> Callable[[F], F]:
    """Declares -feature-gates, which may be repeated. Its value has an entry for every gate."""
    return click.option(
        "--feature-gates",
        cls=_Flag,
        parse=lambda text: {**defaults, **values.feature_gates(text, defaults, locked)},
        multiple=True,
        default=(),
        metavar="NAME=BOOL,...",
        help=f"Enable or disable {' or '.join(sorted(defaults.keys() - locked))}.",
    )


def command(program: str, *, drop_empty_arguments: bool = False) -> Callable[[Callable[..., None]], click.Command]:
    """Adds -version, -help and the logging flags, and turns a UserError into a log line and exit status 1.

    Logging is set up from the flags before the function runs. It gets them as `logging_flags`, for a second
    `klog.configure` once it has read its config.
    """

    def decorate(function: Callable[..., None]) -> click.Command:
        cmd = click.command(program, cls=_Command, add_help_option=False)(function)
        cmd.drop_empty_arguments = drop_empty_arguments
        for name, parse in klog.FLAGS.items():
            help = _SHOWN_LOGGING_FLAGS.get(name)
            cmd.params.append(_Flag([f"--{name}"], parse, help=help, hidden=not help, default=None, metavar="LEVEL"))
        cmd.params.append(_Flag(["--version"], values.boolean, help="Print the version and exit.", default=None))
        return cmd

    return decorate


def read_arguments(cmd: click.Command, arguments: list[str]) -> dict[str, Any]:
    """Returns the values that a command would get from the arguments, without running it."""
    assert isinstance(cmd, _Command)
    context = click.Context(cmd)
    try:
        click.Command.parse_args(cmd, context, cmd.normalize(context, arguments))
    except click.UsageError as error:
        raise UserError(error.message) from None
    return context.params


class _Command(click.Command):
    drop_empty_arguments = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, self.normalize(ctx, args))
        except click.UsageError as error:
            click.echo(f"{printable(error.message)}\n\n{ctx.get_help()}", err=True)
            ctx.exit(2)

    def normalize(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Returns the arguments with every flag as --name=value, which is unambiguous to click."""
        known = {each.opts[0][2:]: each for each in self.params if isinstance(each, _Flag)}
        words = iter(word for word in args if word or not self.drop_empty_arguments)
        rewritten = []
        for word in words:
            if word == "--":
                if (positional := next(words, None)) is not None:
                    raise click.UsageError(f"unknown command line argument: {positional}")
                break
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            if not word.startswith("-") or not name:
                raise click.UsageError(f"unknown command line argument: {word}")
            if name in ("h", "help"):
                click.echo(ctx.get_help(), err=True)
                ctx.exit(0)
            if name not in known:
                suggestion = nearest(name, known)
                raise click.UsageError(
                    f"unknown flag -{name}" + (f"; did you mean -{suggestion}?" if suggestion else "")
                )
            given = value if equals else ("true" if known[name].is_boolean else next(words, None))
            if given is None:
                raise click.UsageError(f"the flag -{name} needs a value")
            rewritten.append(f"--{name}={given}")
        return rewritten

    def invoke(self, ctx: click.Context) -> None:
        if ctx.params.pop("version"):
            click.echo(f"{self.name} {VERSION}")
            return
        logging_flags = {name: value for name in klog.FLAGS if (value := ctx.params.pop(name)) is not None}
        ctx.params["logging_flags"] = logging_flags
        try:
            klog.configure(logging_flags)
            super().invoke(ctx)
        except UserError as error:
            log.error("fatal error", err=error)
            sys.exit(1)

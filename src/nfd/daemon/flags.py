"""Command lines in the manner of Go's `flag` package, on top of click.

    @flags.command("nfd-gc")
    @flags.flag("list-size", values.integer, "Objects in each page of a list.", default="200")
    def main(list_size: int, logging_flags: dict[str, Any]) -> None: ...

A flag without a default is None unless it is given, so that it can be laid over a config file.
"""

import sys
from collections.abc import Callable, Mapping, Set
from typing import Any, TypeVar

import click

from nfd import VERSION
from nfd.daemon import klog, log, values
from nfd.formats.errors import UserError, nearest, printable

F = TypeVar("F", bound=Callable[..., Any])

_SHOWN_LOGGING_FLAGS = {"v": "Log more: 1 to 4."}


class _Flag(click.Option):
    def __init__(self, names: list[str], parse: Callable[[str], Any], **more: Any) -> None:
        self.parse = parse
        self.is_boolean = parse is values.boolean
        super().__init__(names, type=click.UNPROCESSED, **more)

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
    """`parse` turns the text, the default's too, into the value. With `values.boolean`, the bare flag means true."""
    return click.option(f"--{name}", cls=_Flag, parse=parse, help=help, default=default, metavar=metavar)


def feature_gates(defaults: Mapping[str, bool], locked: Set[str]) -> Callable[[F], F]:
    """-feature-gates, the one flag whose repeats add up. Its value has every gate."""
    return click.option(
        "--feature-gates",
        cls=_Flag,
        parse=lambda text: {**defaults, **values.feature_gates(text, defaults, locked)},
        multiple=True,
        default=(),
        metavar="NAME=BOOL,...",
        help=f"Switch {' or '.join(sorted(defaults.keys() - locked))}.",
    )


def command(program: str, *, drop_empty_arguments: bool = False) -> Callable[[Callable[..., None]], click.Command]:
    """Adds -version, -help and the logging flags, and turns a UserError into a log line and exit status 1.

    Logging is set up from the flags before the function runs. It gets them as `logging_flags`, for a second
    `klog.configure` once it has read its config.
    """

    def decorate(function: Callable[..., None]) -> click.Command:
        made = click.command(program, cls=_Command, add_help_option=False)(function)
        made.drop_empty_arguments = drop_empty_arguments
        for name, parse in klog.FLAGS.items():
            help = _SHOWN_LOGGING_FLAGS.get(name)
            made.params.append(_Flag([f"--{name}"], parse, help=help, hidden=not help, default=None, metavar="LEVEL"))
        made.params.append(_Flag(["--version"], values.boolean, help="Print the version and exit.", default=None))
        return made

    return decorate


def read_arguments(made: click.Command, arguments: list[str]) -> dict[str, Any]:
    """The values that a command would get from that command line, without running it."""
    assert isinstance(made, _Command)
    context = click.Context(made)
    try:
        click.Command.parse_args(made, context, made.in_long_form(context, arguments))
    except click.UsageError as error:
        raise UserError(error.message) from None
    return context.params


class _Command(click.Command):
    drop_empty_arguments = False

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, self.in_long_form(ctx, args))
        except click.UsageError as error:
            click.echo(f"{printable(error.message)}\n\n{ctx.get_help()}", err=True)
            ctx.exit(2)

    def in_long_form(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Every flag as --name=value, which click can read in one way only."""
        known = {each.opts[0][2:]: each for each in self.params if isinstance(each, _Flag)}
        words = iter(word for word in args if word or not self.drop_empty_arguments)
        rewritten = []
        for word in words:
            if word == "--":
                for stray in words:
                    raise click.UsageError(f"unknown command line argument: {stray}")
                break
            name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
            if not word.startswith("-") or not name:
                raise click.UsageError(f"unknown command line argument: {word}")
            if name in ("h", "help"):
                click.echo(ctx.get_help(), err=True)
                ctx.exit(0)
            if name not in known:
                guess = nearest(name, known)
                raise click.UsageError(f"unknown flag -{name}" + (f"; did you mean -{guess}?" if guess else ""))
            given = value if equals else "true" if known[name].is_boolean else next(words, None)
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
            log.error(f"{self.name} cannot go on", err=error)
            sys.exit(1)

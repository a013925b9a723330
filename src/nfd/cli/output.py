"""Prints for people and for programs. Colour goes only to a terminal, and never with NO_COLOR."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

from nfd.formats.errors import InputError, printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

F = TypeVar("F", bound=Callable[..., Any])

_PIPE_WIDTH = 200


def output_option(*formats: str) -> Callable[[F], F]:
    """Adds -o as the parameter `output`, whose default is "text"."""
    choice = click.Choice(["text", *formats])
    return click.option("-o", "--output", type=choice, default="text", help="Output for a person, or for a program.")


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def console(*, stderr: bool = False) -> "Console":
    """Returns a console that reads no markup and no emoji codes. Pass users' text through `text`."""
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if made.no_color or not made.is_terminal:
        width = made.width if made.is_terminal else _PIPE_WIDTH
        made = Console(stderr=stderr, markup=False, emoji=False, highlight=False, color_system=None, width=width)
    return made


def text(value: object, style: str = "") -> "Text":
    """Returns the value as text that cannot move the cursor or change the colours."""
    from rich.text import Text

    return Text(printable(str(value)), style)


def show_footer(out: "Console", settings_origin: str, notes: Iterable[str]) -> None:
    for note in notes:
        out.print(text("Note: ", "bold yellow") + text(note), soft_wrap=True)
    if settings_origin:
        out.print(text(f"Master settings: {settings_origin}", "dim"), soft_wrap=True)


def write_file(path: str, content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise InputError(path, f"cannot write it: {error.strerror}") from None

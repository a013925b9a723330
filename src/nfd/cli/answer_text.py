"""What the answers of explain, plan and lint have in common, for a person."""

from collections.abc import Iterable

from rich.console import Console

from nfd.cli.output import text


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show_footer(out: Console, settings_origin: str, notes: Iterable[str]) -> None:
    for note in notes:
        out.print(text("Note: ", "bold yellow") + text(note), soft_wrap=True)
    out.print(text(f"Master settings: {settings_origin}", "dim"), soft_wrap=True)

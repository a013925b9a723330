"""The forms that all generated pages share."""

from collections.abc import Iterable, Sequence

NOTICE = "<!-- Generated from the code: python -m docs.generate -->"


def document(title: str, *blocks: str) -> str:
    return "\n\n".join([f"# {title}", NOTICE, *blocks]) + "\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)

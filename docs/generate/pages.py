"""The generated pages, each with the function that makes its text."""

from pathlib import Path

from docs.generate import commands, daemons, diagnostics, features, functions

_DIRECTORY = Path(__file__).parents[1] / "reference"
GENERATED = {
    _DIRECTORY / "commands.md": commands.page,
    _DIRECTORY / "daemons.md": daemons.page,
    _DIRECTORY / "diagnostics.md": diagnostics.page,
    _DIRECTORY / "features.md": features.page,
    _DIRECTORY / "functions.md": functions.page,
}

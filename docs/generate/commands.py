"""The page on the commands, from their help and from the JSON that they print for the samples."""

import inspect
from collections import Counter
from collections.abc import Iterator

import click

from docs.generate.markdown import codes, document, table
from docs.generate.runs import inner_keys, result_keys
from nfd.cli.main import KUBECTL_NFD, NFD

Option = tuple[str, str]
"""The names of an option, and its help."""

_SHARED_FROM = 6
"""An option that this many commands have is described once."""


def page() -> str:
    commands = dict(all_commands())
    options = {name: _own_options(name, commands) for name in commands}
    uses = Counter(option for own in options.values() for option in own)
    shared = [option for option, number in uses.items() if number >= _SHARED_FROM]
    plugin = [name for name, entry in KUBECTL_NFD.entries.items() if NFD.entries.get(name) == entry]
    blocks = [
        _paragraphs(NFD.help),
        f"With `kubectl-nfd` on `PATH`, these also run as `kubectl nfd`: {codes(plugin)}.",
        "In the tables of JSON keys, `[]` is each item of a list, and `*` is each key of a map.",
        "## Shared options",
        _option_table(shared),
    ]
    for name, command in commands.items():
        blocks += [f"## {name}", *_section(name, command, options[name], shared)]
    return document("Commands", *blocks)


def all_commands() -> Iterator[tuple[str, click.Command]]:
    """Yields each command that does something, with the words that run it."""
    for name in NFD.list_commands(click.Context(NFD)):
        yield from _with_subcommands("nfd", NFD, name)
    for name, entry in KUBECTL_NFD.entries.items():
        if NFD.entries.get(name) != entry:
            yield from _with_subcommands("kubectl nfd", KUBECTL_NFD, name)


def _with_subcommands(prefix: str, parent: click.Group, name: str) -> Iterator[tuple[str, click.Command]]:
    command = parent.get_command(click.Context(parent), name)
    if name == "help":
        return
    if not isinstance(command, click.Group) or command.invoke_without_command:
        yield f"{prefix} {name}", command
    if isinstance(command, click.Group):
        for subcommand in command.list_commands(click.Context(command)):
            yield from _with_subcommands(f"{prefix} {name}", command, subcommand)


def _section(name: str, command: click.Command, options: list[Option], shared: list[Option]) -> Iterator[str]:
    usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))])
    yield f"```text\n{usage}\n{command.epilog}\n```"
    yield _paragraphs(command.help)
    if len(options) < len(_options(command)):
        yield f"It takes the options of `{name.rpartition(' ')[0]}`."
    if own := [option for option in options if option not in shared]:
        yield _option_table(own)
    if common := [option[0].split(", ")[-1].split()[0] for option in options if option in shared]:
        yield f"It takes the [shared options](#shared-options) {codes(common)}."
    if forms := result_keys(name):
        rows = [("The result", "; or ".join(map(codes, forms)))]
        rows += [(f"`{place}`", codes(keys)) for place, keys in inner_keys(name).items()]
        yield table(("In JSON", "Keys"), rows)


def _own_options(name: str, commands: dict[str, click.Command]) -> list[Option]:
    """Returns a command's options, without those of its parent if it takes them all."""
    options = _options(commands[name])
    parent = commands.get(name.rpartition(" ")[0])
    inherited = _options(parent) if parent else []
    return [option for option in options if option not in inherited] if set(inherited) <= set(options) else options


def _options(command: click.Command) -> list[Option]:
    options = (parameter for parameter in command.params if isinstance(parameter, click.Option))
    return [record for option in options if (record := option.get_help_record(click.Context(command)))]


def _option_table(options: list[Option]) -> str:
    return table(("Option", "Meaning"), [(f"`{names}`", meaning) for names, meaning in options])


def _paragraphs(help_text: str) -> str:
    """Returns help as Markdown. click marks a paragraph whose lines must stay with a backspace."""
    paragraphs = inspect.cleandoc(help_text).split("\n\n")
    return "\n\n".join(f"```text{text[1:]}\n```" if text.startswith("\b") else text for text in paragraphs)

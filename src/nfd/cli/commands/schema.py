"""The command `nfd schema`."""

import click

from nfd.cli.output import print_json
from nfd.schema.files import SCHEMAS


@click.command("schema", epilog="Example: nfd schema rules > rules.schema.json")
@click.argument("kind", type=click.Choice(list(SCHEMAS)))
def command(kind: str) -> None:
    """Print the JSON Schema of a kind of file, so that an editor completes its keys, features and elements.

    For an editor that uses yaml-language-server, save the schema, and begin your file with its path, which is relative
    to that file:

    \b
        # yaml-language-server: $schema=rules.schema.json

    "rules" also covers groups, and "custom-rules" is for the files of the worker's custom.d. A vendor's own feature is
    valid. A schema checks only names and shapes, so still run "nfd lint", which also finds wrong values and missing
    quotes.
    """
    print_json(SCHEMAS[kind]())

"""The command `nfd compat`."""

import asyncio
import sys
from collections.abc import Iterator, Sequence

import click
import msgspec
from rich.text import Text

from nfd.api.features import Features
from nfd.cli import output as terminal
from nfd.cli.host import host_options, open_checked_host, warn_of
from nfd.cli.pflag import PflagCommand
from nfd.compat.artifact import fetch_spec
from nfd.compat.reference import parse_platform, parse_reference
from nfd.compat.registry import Credentials
from nfd.compat.spec import read_spec
from nfd.compat.validation import CompatRuleResult, ExpressionResult, SetResult, validate
from nfd.discovery.discoverer import discover
from nfd.discovery.settings import DiscoverySettings
from nfd.formats.errors import UserError
from nfd.host.machine import Host

_EXAMPLE = "Example: nfd compat validate-node --image registry.example.com/team/app:1.0"
_HEADINGS = ("", "Feature", "Expression", "Matcher Type", "Status")


@click.group("compat", epilog=_EXAMPLE)
def command() -> None:
    """Check this machine against the compatibility spec that is attached to an image."""


@command.command("validate-node", cls=PflagCommand, epilog=_EXAMPLE)
@click.option("--image", metavar="REFERENCE", help="registry/repository:tag, or ...@sha256:...  [required]")
@click.option("--tags", metavar="TAG,...", multiple=True, help="Only the spec's sets with one of these tags.")
@click.option("--platform", metavar="OS[/ARCH[/VARIANT]][:VERSION]", help="Use that platform's manifest of the image.")
@click.option("--plain-http", is_flag=True, help="Reach the registry by HTTP instead of HTTPS.")
@click.option("--output-json", is_flag=True, help="Print JSON instead of tables.")
@click.option("--registry-username", metavar="NAME", default="", help="Goes with --registry-password-stdin.")
@click.option("--registry-password-stdin", is_flag=True, help="Read the password from standard input.")
@click.option("--registry-token-stdin", is_flag=True, help="Read a bearer token from standard input.")
@host_options
def validate_node(
    image: str | None,
    tags: tuple[str, ...],
    platform: str | None,
    plain_http: bool,
    output_json: bool,
    registry_username: str,
    registry_password_stdin: bool,
    registry_token_stdin: bool,
    host_root: str | None,
    cpuid_dump: str | None,
) -> None:
    """Show which of an image's requirements this machine meets.

    The exit status is 0 whenever there is a result, compatible or not.
    """
    if image is None:
        raise click.UsageError('required flag(s) "image" not set')
    if registry_password_stdin and registry_token_stdin:
        raise UserError("cannot use --registry-token-stdin and --registry-password-stdin at the same time")
    reference, host = parse_reference(image), open_checked_host(host_root, cpuid_dump)
    target = parse_platform(platform, host.processor.architecture) if platform else None
    credentials = Credentials(registry_username, _secret(registry_password_stdin), _secret(registry_token_stdin))
    spec, warnings = read_spec(asyncio.run(fetch_spec(reference, target, credentials, plain_http=plain_http)))
    for warning in warnings:
        terminal.warn(warning)
    results = validate(spec, _features(host), [tag for group in tags if group for tag in group.split(",")])
    if output_json:
        click.echo(msgspec.json.encode(results), nl=False)
    elif results:
        terminal.console().print(Text("\n").join(_lines(results)), soft_wrap=True)
    else:
        click.echo(f"The spec has no compatibility set{' with one of those tags' if any(tags) else ''}.", err=True)


def _secret(on_stdin: bool) -> str:
    content = sys.stdin.buffer.read() if on_stdin else b""
    return content.removesuffix(b"\n").removesuffix(b"\r").decode(errors="surrogateescape")


def _features(host: Host) -> Features:
    found = discover(host, DiscoverySettings(label_sources=()))
    for source, cause in found.failed_sources.items():
        raise UserError(f"error during discovery of source {source}: {cause}")
    warn_of(found.problems)
    return found.features


def _lines(results: list[SetResult]) -> Iterator[Text]:
    for number, result in enumerate(results, 1):
        tag = f"; Tag: {result.tag}" if result.tag else ""
        yield terminal.text(f"COMPATIBILITY SET #{number} Weight: {result.weight}{tag}", "cyan")
        yield from map(terminal.text, f"Description: {result.description}".removesuffix("\n").split("\n"))
        for rule in result.rules or ():
            yield from _table(rule)
        yield Text()


def _table(rule: CompatRuleResult) -> Iterator[Text]:
    """Yields the lines of a rule's table. They are drawn here because rich has no title inside the frame."""
    result = Text(" OK ", "on green") if rule.is_match else Text(" FAIL ", "on red")
    title = terminal.text(f"RULE: {rule.name.upper()} - ", "bold") + result
    sections, count = [[[Text(heading) for heading in _HEADINGS]]], 0
    for entries in filter(None, [rule.matched_expressions, *(each.matched_expressions for each in rule.matched_any)]):
        sections.append([_cells(number, entry) for number, entry in enumerate(entries, count + 1)])
        count += len(entries)
    rows = [row for section in sections for row in section]
    widths = [max(1, *(cell.cell_len for cell in column)) for column in zip(*rows, strict=True)]
    natural = sum(widths) + len(" │ ") * (len(widths) - 1)
    widths[_HEADINGS.index("Expression")] += max(0, title.cell_len - natural)
    whole = [max(natural, title.cell_len)]
    yield _ruled("┌─┐", whole)
    yield _row([title], whole)
    for position, section in enumerate(sections):
        yield _ruled("├┼┤" if position else "├┬┤", widths)
        for row in section:
            row[0].align("right", widths[0])
            yield _row(row, widths)
    yield _ruled("└┴┘", widths)


def _cells(number: int, entry: ExpressionResult) -> list[Text]:
    feature = f"{entry.feature}.{entry.name}" if entry.name else entry.feature
    status = Text("OK", "green") if entry.is_match else Text("FAIL", "red")
    return [*map(terminal.text, (number, feature, entry.expression_text, entry.matcher_type)), status]


def _row(cells: Sequence[Text], widths: Sequence[int]) -> Text:
    padded = (Text.assemble(cell, " " * (width - cell.cell_len)) for cell, width in zip(cells, widths, strict=True))
    return Text.assemble("│ ", Text(" │ ").join(padded), " │")


def _ruled(corners: str, widths: Sequence[int]) -> Text:
    return Text(corners[0] + corners[1].join("─" * (width + 2) for width in widths) + corners[2])

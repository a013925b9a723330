"""The command `nfd lint`."""

import re
from collections import Counter

import click
from rich.console import Console

from nfd.checks.finding import Finding
from nfd.cli.options import FILE, master_config_option
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.formats.errors import UserError, printable
from nfd.formats.words import count
from nfd.lint.files import Report, lint_files
from nfd.lint.outputs import DEFAULT_SETTINGS
from nfd.reader.master_inputs import read_settings

_CONTEXT = 80
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]]*\]|\{[^}]*\}|[^,\]}]+?(?=:\s|:?$|\s#|[,\]}])""")


@click.command("lint", epilog="Example: nfd lint rules/")
@click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE_OR_DIR...")
@master_config_option("the master's defaults, with taints enabled")
@output_option("json")
def command(files: tuple[str, ...], master_config: str | None, output: str) -> int:
    """Find errors in rules, groups, baselines and the configs of worker and master, without a cluster.

    The exit status is 0 if there is no finding, 1 if there is one, and 2 if a file cannot be read or is not YAML.
    """
    report = lint_files(files, read_settings(master_config) if master_config else DEFAULT_SETTINGS, warn)
    if report.lines or not report.errors:
        if output == "json":
            print_json({"findings": [finding_as_json(each) for each in report.findings], "errors": report.errors})
        else:
            _show(report)
    if report.errors:
        raise UserError("\n".join(report.errors))
    return 1 if report.findings else 0


def finding_as_json(finding: Finding) -> dict[str, object]:
    place = {"file": finding.tree.source, "line": finding.tree.line, "column": finding.tree.column}
    return place | {name: getattr(finding, name) for name in ("rule", "severity", "message", "suggestion")}


def _show(report: Report) -> None:
    out = console()
    for each in report.findings:
        _show_finding(out, each, report.line_of(each))
    severities = Counter(each.severity for each in report.findings)
    found = " and ".join(count(number, severity) for severity, number in sorted(severities.items())) or "No findings"
    subjects = [count(report.rules, "rule")] if report.rules or not report.configs else []
    subjects += [count(report.configs, "config")] if report.configs else []
    out.print(text(f"{found} in {' and '.join(subjects)}.", "bold" if severities else "bold green"))


def _show_finding(out: Console, finding: Finding, line: str) -> None:
    style = "bold red" if finding.severity == "error" else "bold yellow"
    place = finding.tree
    start = place.column - 1 if place.column else len(line) - len(line.lstrip())
    token = _TOKEN.match(line, start, start + _CONTEXT) if place.column else None
    width = len(printable(token[0] if token else line[start : start + _CONTEXT])) or 1
    before, after = printable(line[max(0, start - _CONTEXT) : start]), printable(line[start : start + _CONTEXT])
    margin = " " * len(str(place.line))

    position = f":{place.line}:{start + 1}" if place.line else ""
    head = text(f"{place.source}{position}: ", "bold") + text(f"{finding.severity}: ", style)
    rule = text(f' (rule "{finding.rule}")' if finding.rule else "", "dim")
    excerpt = [
        text(f"  {place.line} | ", "blue") + text(before + after),
        text(f"  {margin} | ", "blue") + text(" " * text(before).cell_len + "^" * width, style),
    ]
    rows = [head + text(finding.message, "bold") + rule, *(excerpt if place.line else ())]
    if finding.suggestion:
        rows.append(text(f"  {margin} = ", "blue") + text("fix: ", "bold green") + text(finding.suggestion))
    for row in (*rows, text("")):
        out.print(row, soft_wrap=True)

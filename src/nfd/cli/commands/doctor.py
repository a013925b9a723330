"""The command `nfd doctor`."""

from collections.abc import Iterator

import click
from rich.text import Text

from nfd.cli.options import with_cluster, with_master
from nfd.cli.output import console, output_option, print_json, text
from nfd.doctor.checks import CHECKS, Result, run_check
from nfd.doctor.facts import Facts
from nfd.doctor.finding import some
from nfd.formats.words import count
from nfd.reader.master_inputs import MasterOptions
from nfd.reader.reader import ClusterReader

_NAME_WIDTH = max(len(check.name) for check in CHECKS)
_STYLES = {"ok": "green", "skipped": "dim", "unknown": "bold yellow", "warning": "bold yellow", "error": "bold red"}


@click.command("doctor", epilog="Example: nfd doctor")
@output_option("json")
@with_cluster
@with_master
def command(cluster: ClusterReader, master_options: MasterOptions, output: str) -> int:
    """Check that the installation is doing its job, and say what to do if not. It changes nothing.

    Exit status: 1 if there is a finding, else 2 if a check could not run, else 0.
    """
    facts = Facts(cluster, master_options)
    results = []
    for check in CHECKS:
        results.append(run_check(check, facts))
        if output == "text":
            console().print(*_render(results[-1]), sep="\n", soft_wrap=True)
    findings = [finding for result in results for finding in result.findings]
    if output == "json":
        checks = [{"check": result.check.name, "status": result.status, "reason": result.reason} for result in results]
        print_json({"findings": findings, "checks": checks})
    if findings:
        return 1
    return 2 if any(result.status == "unknown" for result in results) else 0


def _render(result: Result) -> Iterator[Text]:
    def line(status: str, message: str) -> Text:
        return text(f"{status:<8}", _STYLES[status]) + text(f"{result.check.name:<{_NAME_WIDTH}}  {message}")

    indent = " " * (_NAME_WIDTH + 10)
    for finding in result.findings:
        yield line(finding.severity, finding.message[0].upper() + finding.message[1:])
        if finding.nodes:
            yield text(f"{indent}On {count(len(finding.nodes), 'node')}: {some(finding.nodes)}")
        yield text(f"{indent}Remedy: {finding.remedy}", "green")
    if result.status == "ok":
        yield line("ok", result.check.description)
    elif result.status == "skipped":
        yield line("skipped", f"Not needed: {result.reason}")
    elif result.status == "unknown":
        yield line("unknown", f"Could not run: {result.reason}")

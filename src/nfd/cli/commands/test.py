"""The command `nfd test`."""

import click

from nfd.cli.options import FILE
from nfd.cli.output import console, output_option, print_json, text, warn
from nfd.formats.errors import UserError
from nfd.formats.words import count
from nfd.preview.rule_tests import RuleTestResult, run_tests


@click.command("test", epilog="Example: nfd test examples/tests")
@click.argument("files", nargs=-1, required=True, type=FILE, metavar="FILE_OR_DIR...")
@output_option("json")
def command(files: tuple[str, ...], output: str) -> int:
    """Run unit tests of rules, without a cluster.

    \b
    A file of tests looks like this, with paths that are relative to it:
      rules: [../rules]
      tests:
        - name: a GPU node is labelled
          node: gpu.tar.gz   # a snapshot, or a file of NodeFeatures
          expect:
            labels: {example.com/gpu: "true", example.com/cpu-only: null}

    The exit status is 0 if all tests pass, 1 if one fails, and 2 if one cannot be run.
    """
    run = run_tests(files, warn)
    if run.results and output == "json":
        print_json({"tests": run.results, "errors": run.errors})
    elif run.results:
        _show(run.results)
    if run.errors:
        raise UserError("\n".join(dict.fromkeys(run.errors)))
    return 0 if all(each.passed for each in run.results) else 1


def _show(results: list[RuleTestResult]) -> None:
    out = console()
    for each in results:
        status = text("ok   ", "green") if each.passed else text("FAIL ", "bold red")
        out.print(status + text(each.name) + text(f"  ({each.file})", "dim"), soft_wrap=True)
        for failure in each.failures:
            out.print(text(f"     {failure}"), soft_wrap=True)
    failed, total = sum(not each.passed for each in results), count(len(results), "test")
    out.print(text(f"{failed:,} of {total} failed.", "bold red") if failed else text(f"{total} passed.", "bold green"))

"""Defines the two programs. A command's module is imported only when the command is named, so each starts quickly."""

import contextlib
import importlib
import io
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import click
from click.shell_completion import get_completion_class

from nfd import VERSION
from nfd.formats.errors import UserError, did_you_mean, printable


@dataclass(frozen=True)
class _Entry:
    target: str
    summary: str
    error_status: int = 2
    usage_status: int = 2


def _as_upstream(target: str, summary: str) -> _Entry:
    """Returns the entry of one of NFD's own commands, from which scripts expect status 1 for any error."""
    return _Entry(target, summary, error_status=1, usage_status=1)


_ON_CLUSTERS = {
    "doctor": _Entry("doctor:command", "Check that the installation is doing its job."),
    "lint": _Entry("lint:command", "Find errors in rules and configs."),
    "explain": _Entry("explain:command", "Say where a label or taint came from, or why it is missing."),
    "plan": _Entry("plan:command", "Preview what a change of rules or settings would do to Nodes and pods."),
    "holds": _Entry("holds:command", "List the changes that the master holds back, and approve them."),
    "fleet": _Entry("fleet:command", "Summarise and query the fleet, and find nodes that differ."),
    "baseline": _Entry("baseline:command", "Write down what a pool's hardware must be, and check the fleet."),
    "autoscaler": _Entry("autoscaler:command", "Tell an autoscaler what a pool's nodes will have."),
    "history": _Entry("history:history", "Show what changed in the nodes' hardware, and when."),
    "diff": _Entry("history:diff", "Show how two nodes, snapshots or NodeFeature files differ."),
    "topology": _Entry("topology:command", "Show NUMA zones, and where a pod would fit."),
}
_NFD = {
    "discover": _Entry("machine:discover_command", "Show what this machine is, and the labels it would get."),
    "snapshot": _Entry("machine:snapshot", "Capture what discovery reads, for a bug report or a test."),
    "eval": _Entry("evaluate:command", "Evaluate rules on features, without a cluster.", error_status=1),
    **_ON_CLUSTERS,
    "test": _Entry("test:command", "Run unit tests of rules."),
    "crds": _Entry("crds:command", "Print the CustomResourceDefinitions."),
    "schema": _Entry("schema:command", "Print a JSON Schema of rules, baselines, tests or configs, for an editor."),
    "export": _as_upstream("machine:export", "Print this machine's features or labels as JSON."),
    "compat": _as_upstream("compat:command", "Check this machine against an image's compatibility spec."),
    "deployer": _as_upstream("deployer:command", "Install topology-aware scheduling."),
}
_KUBECTL_NFD = {
    **_ON_CLUSTERS,
    "validate": _as_upstream("rule_checks:validate", "Check a NodeFeatureRule file."),
    "dryrun": _as_upstream("rule_checks:dryrun", "Evaluate a NodeFeatureRule file on a NodeFeature file."),
    "test": _as_upstream("rule_checks:test", "Evaluate a NodeFeatureRule file on a node of the cluster."),
}


class _Program(click.Group):
    def __init__(self, name: str, entries: Mapping[str, _Entry], help: str, example: str) -> None:
        settings = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
        super().__init__(name, [_help, _completion], help=help, epilog=f"Example: {example}", context_settings=settings)
        self.entries = entries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.entries, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.entries:
            return self.commands.get(cmd_name)
        module, _, attribute = self.entries[cmd_name].target.partition(":")
        command: click.Command = getattr(importlib.import_module(f"nfd.cli.commands.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = [(name, entry.summary) for name, entry in self.entries.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows + [(name, each.get_short_help_str(80)) for name, each in self.commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _quiet_on_closed_pipe():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _quiet_on_closed_pipe():
            return super().invoke(ctx)

    def run(self, arguments: list[str]) -> int:
        """Returns the exit status. Errors go to stderr alone."""
        first = arguments[0] if arguments else ""
        entry = self.entries.get(first, _as_upstream("", ""))
        try:
            if first and not first.startswith("-") and first not in (known := [*self.entries, *self.commands]):
                raise UserError(f'unknown command "{first}"{did_you_mean(first, known)}')
            self._warn_of_repeats(arguments)
            status = self.main(arguments, self.name, standalone_mode=False)
            sys.stdout.flush()
            return status if isinstance(status, int) else 0
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message(), err=entry.usage_status == 2)
            return 2 if entry.usage_status == 2 else 0
        except click.UsageError as error:
            hint = f"\nTry '{error.ctx.command_path} --help'." if error.ctx else ""
            return _fail(printable(error.format_message()) + hint, entry.usage_status)
        except (UserError, click.ClickException) as error:
            return _fail("\n".join(map(printable, str(error).split("\n"))), entry.error_status)
        except RecursionError:  # msgspec skips over JSON as deep as the stack allows, which differs between callers.
            return _fail("an object in the input is nested too deeply", entry.error_status)
        except click.Abort:
            return 130
        except BrokenPipeError:
            return _stop_writing(141)
        except OSError as error:
            return _stop_writing(
                _fail(f"{error.filename or 'cannot write the output'}: {error.strerror}", entry.usage_status)
            )

    def _warn_of_repeats(self, arguments: list[str]) -> None:
        """Warns of an option that takes one value and is given several times, since only the last counts."""
        command: click.Command = self
        while arguments and isinstance(command, click.Group):
            context = click.Context(command, resilient_parsing=True)
            if not (found := command.get_command(context, arguments[0])):
                return
            command, arguments = found, arguments[1:]
        names = [word.partition("=")[0] for word in arguments]
        for option in command.params:
            takes_one = isinstance(option, click.Option) and not option.multiple and not option.is_flag
            if takes_one and sum(name in option.opts for name in names) > 1:
                click.echo(f"Warning: {option.opts[-1]} is given more than once, and only the last counts", err=True)


@contextlib.contextmanager
def _quiet_on_closed_pipe() -> Iterator[None]:
    """Ends with the status of SIGPIPE. click and rich would end with 1, which here means a finding."""
    try:
        yield
    except (BrokenPipeError, SystemExit) as error:
        if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
            raise click.exceptions.Exit(_stop_writing(141)) from None
        raise


def _stop_writing(status: int) -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes stdout once more as it exits.
    return status


def _fail(message: str, status: int) -> int:
    with contextlib.suppress(OSError):
        click.echo(f"Error: {message}", err=True)
    return status


@click.command("help", epilog="Example: nfd help plan")
@click.argument("words", nargs=-1, metavar="[COMMAND]...")
@click.pass_context
def _help(context: click.Context, words: tuple[str, ...]) -> None:
    """Show a command's help."""
    root = context.find_root()
    root.command.main([*words, "--help"], root.info_name, standalone_mode=False)


_POWERSHELL = """Register-ArgumentCompleter -Native -CommandName 'PROGRAM' -ScriptBlock {
    param($word, $ast, $position)
    $env:COMP_WORDS = $ast.ToString()
    $env:COMP_CWORD = $ast.CommandElements.Count - [int]($word -ne '')
    $env:VARIABLE = 'bash_complete'
    & 'PROGRAM' | Where-Object { $_ -like 'plain,*' } | ForEach-Object { $_.Substring(6) }
    Remove-Item Env:VARIABLE, Env:COMP_WORDS, Env:COMP_CWORD
}"""


@click.command("completion", epilog="Example: source <(nfd completion bash)")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
@click.pass_context
def _completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script."""
    root = context.find_root()
    program = str(root.info_name)
    variable = f"_{program.replace('-', '_').upper()}_COMPLETE"
    if completer := get_completion_class(shell):
        click.echo(completer(root.command, {}, program, variable).source())
    else:
        click.echo(_POWERSHELL.replace("PROGRAM", program).replace("VARIABLE", variable))


_HELP = """Node feature discovery and NUMA topology for Kubernetes.

Unless a command's help says otherwise, the exit status is 0, or 2 on an error. export, compat and deployer
exit with 1 on an error, as NFD's do. A closed pipe gives 141. Errors, warnings and progress go to stderr,
so "-o json" leaves one JSON value on stdout. Colour goes only to a terminal, and never with NO_COLOR.

The manual begins at docs/start/quickstart.md in the source tree.
"""
NFD = _Program("nfd", _NFD, _HELP, "nfd discover")
click.version_option(VERSION, message="nfd %(version)s")(NFD)
KUBECTL_NFD = _Program("kubectl-nfd", _KUBECTL_NFD, "Rules and features of a cluster.", "kubectl nfd explain worker-3")


def _main(program: _Program) -> None:
    if sys.stdout is None:
        sys.exit(_fail("cannot write the output: stdout is closed", 2))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(program.run(sys.argv[1:]))


def nfd() -> None:
    _main(NFD)


def kubectl_nfd() -> None:
    _main(KUBECTL_NFD)

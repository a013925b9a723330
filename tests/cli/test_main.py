import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from lab.cluster import BIN
from nfd.cli.main import KUBECTL_NFD, NFD
from nfd.formats import yaml


def leaves(command, path=()):
    context = click.Context(command)
    children = command.list_commands(context) if isinstance(command, click.Group) else []
    for name in children:
        yield from leaves(command.get_command(context, name), (*path, name))
    if not children:
        yield path


@pytest.mark.parametrize("program", [NFD, KUBECTL_NFD])
def test_every_command_has_help_with_an_example(program, capsys):
    for path in leaves(program):
        assert program.run([*path, "--help"]) == 0
        assert "Example" in capsys.readouterr().out, path


@pytest.mark.parametrize(("arguments", "status"), [(["crds", "--nope"], 2), (["export", "--nope"], 1), (["lnit"], 1)])
def test_usage_errors_go_to_stderr_with_each_commands_status(arguments, status, capsys):
    assert NFD.run(arguments) == status
    out, err = capsys.readouterr()
    assert out == "" and err.startswith("Error: ")


def test_no_command_prints_the_help(capsys):
    assert (NFD.run([]), NFD.run(["help", "crds"])) == (0, 0)
    assert capsys.readouterr().out.count("Usage: nfd") == 2


def test_crds(capsys):
    assert NFD.run(["crds"]) == 0
    assert [tree.text_of("kind") for tree in yaml.parse(capsys.readouterr().out, "")] == [
        "CustomResourceDefinition"
    ] * 5


@pytest.mark.parametrize("program", ["nfd", "kubectl-nfd"])
def test_completion_in_bash(program):
    function = f"_{program.replace('-', '_')}_completion"
    script = f"source <({program} completion bash); COMP_WORDS=({program} fleet ou); COMP_CWORD=2"
    script += f"; {function} {program}; echo $COMPREPLY"
    done = subprocess.run(
        ["bash", "-c", script], env={"PATH": f"{BIN}:{os.environ['PATH']}"}, capture_output=True, text=True, check=True
    )
    assert done.stdout == "outliers\n"


def start(*arguments, **streams):
    code = "from nfd.cli.main import nfd; nfd()"
    return subprocess.run([sys.executable, "-c", code, *arguments], stderr=subprocess.PIPE, text=True, **streams)


EXAMPLE = str(Path(__file__).parents[2] / "examples/fleet.yaml")
WRITERS = [["plan", "--from", EXAMPLE], ["plan", "--from", EXAMPLE, "-ojson"], ["--help"]]


@pytest.mark.parametrize("arguments", WRITERS[:2])
def test_a_failed_write_is_status_2(arguments):
    with Path("/dev/full").open("w") as full:
        done = start(*arguments, stdout=full)
    assert (done.returncode, done.stderr) == (2, "Error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("arguments", WRITERS)
def test_a_closed_pipe_is_quiet_and_no_finding(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = start(*arguments, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_an_option_that_is_overridden_gets_a_warning(run):
    _, _, err = run("fleet", "outliers", "--from", EXAMPLE, "-l", "a=b", "--selector=!a")
    assert "--selector is given more than once" in err

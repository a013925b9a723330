import re

import pytest
from click.testing import CliRunner

from nfd import VERSION
from nfd.daemon import flags, log, values
from nfd.formats.errors import UserError


@flags.command("demo")
@flags.flag("port", values.port, "A port.", default="8080")
@flags.flag("one-shot", values.boolean, "A switch.")
@flags.flag("sources", values.comma_list, "A list.")
@flags.feature_gates({"Open": False, "Other": False, "Locked": True}, {"Locked"})
def demo(port, one_shot, sources, feature_gates, logging_flags):
    if port == 1:
        raise UserError("no\nway")
    log.verbose(2, "chatty")
    print(port, one_shot, sources, [name for name, is_on in feature_gates.items() if is_on])


def run(*arguments):
    return CliRunner().invoke(demo, arguments)


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ([], "8080 None None ['Locked']"),
        (["-port", "0x10", "--one-shot", "--"], "16 True None ['Locked']"),
        (["--port=1", "-port=010", "-one-shot=F"], "8 False None ['Locked']"),
        (["-sources", "-usb, ,a"], "8080 None ['-usb', 'a'] ['Locked']"),
        (["-sources=a", "-sources="], "8080 None [] ['Locked']"),
        (["-feature-gates=Open=true", "-feature-gates", " Other = 1,"], "8080 None None ['Open', 'Other', 'Locked']"),
        (["-logtostderr", "-stderrthreshold=INFO", "-vmodule=x=3", "-one_output"], "8080 None None ['Locked']"),
    ],
)
def test_go_forms(arguments, printed):
    assert run(*arguments).stdout == f"{printed}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-por=1"], "unknown flag -por; did you mean -port?"),
        (["-v3"], "unknown flag -v3"),
        (["-one-shot", "false"], "unknown command line argument: false"),
        (["--", "-port=2"], "unknown command line argument: -port=2"),
        ([""], "unknown command line argument: "),
        (["-port"], "the flag -port needs a value"),
        (["-port=70000"], "invalid value for flag -port: 70000 is not a port number"),
        (["-feature-gates=Locked=false"], "locked to true"),
        (["-feature-gates=Nope=true"], "unknown feature gate"),
    ],
)
def test_a_bad_command_line_gives_status_2_and_the_usage(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr and "-one-shot" in result.stderr


def test_version_and_help():
    assert run("-version").stdout == f"demo {VERSION}\n"
    assert (run("-h").exit_code, run("-h").stdout) == (0, "")
    assert "[default: 8080]" in run("-help").stderr


def test_an_error_is_one_klog_line_and_status_1():
    result = run("-port=1")
    assert result.exit_code == 1
    assert re.fullmatch(
        r'E\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ flags.py:\d+\] "fatal error" err="no\\nway"\n', result.stderr
    )


def test_verbosity_and_log_files(tmp_path):
    chatty = ["chatty" in run(flag).stderr for flag in ("-v=1", "-v=2", "-vmodule=test_fl*=2", "-vmodule=other=2")]
    assert chatty == [False, True, True, False]
    assert run("-v=2", "-logtostderr=false", f"-log_file={tmp_path}/log", "-skip_headers").stderr == ""
    assert (tmp_path / "log").read_text() == '"chatty"\n'

import io
import json
import re
from pathlib import Path

import pytest

from nfd.cli.main import NFD
from tests.hosts import DIRECTORY, SERVER, write_tree

PAGE = (Path(__file__).parents[2] / "docs/guides/compat.md").read_text()
SPEC = Path(__file__).with_name("spec.yaml").read_text()
TABLES = Path(__file__).with_name("tables.txt").read_text()
HOST = SERVER | {"proc/modules": "vfio_pci 1 0 - Live 0x0\n"}


@pytest.fixture
def run(stub, tmp_path, capsys, monkeypatch):
    def run(*flags, spec=SPEC, stdin=b"", host=HOST):
        stub.publish(stub.artifact(spec.encode()))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        image = ["--image", f"{stub.host}/app:v1", "--plain-http"]
        status = NFD.run(["compat", "validate-node", *image, f"--host-root={write_tree(tmp_path, host)}", *flags])
        return status, *capsys.readouterr()

    return run


def test_the_documented_spec_gives_the_documented_tables(run):
    assert run() == (0, TABLES + "\n", "")


@pytest.mark.parametrize(
    ("flags", "tags"),
    [(["--tags", "fast"], ["fast"]), (["--tags=x,fast", "--tags=base"], ["base", "fast"]), (["--tags=x"], [])],
)
def test_json_is_one_line_of_the_chosen_sets(run, flags, tags):
    status, output, _ = run("--output-json=true", *flags)
    assert (status, "\n" in output, [each["tag"] for each in json.loads(output)]) == (0, False, tags)


@pytest.mark.parametrize(
    ("environment", "coloured"),
    [
        ({"FORCE_COLOR": "1", "TERM": "xterm"}, True),
        ({"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": "1"}, False),
        ({"FORCE_COLOR": "1", "TERM": "dumb"}, False),
    ],
)
def test_colour(run, monkeypatch, environment, coloured):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    output = run()[1]
    assert ("\x1b[" in output, re.sub("\x1b\\[[0-9;]*m", "", output)) == (coloured, TABLES + "\n")


def test_text_from_the_spec_stays_text_and_in_its_frame(run):
    rule = {"name": "[red]\x1b[2J" + "長" * 200, "matchFeatures": [{"feature": "a\nb", "matchName": {"op": "Exists"}}]}
    output = run(spec=json.dumps({"compatibilities": [{"description": "\x1b[2J", "rules": [rule]}]}))[1]
    assert "\x1b" not in output and "[RED]" in output
    assert len({len(line) + line.count("長") for line in output.splitlines()[2:-1]}) == 1


@pytest.mark.parametrize(
    ("flags", "challenge", "sent"),
    [
        (["--registry-username=user", "--registry-password-stdin"], "Basic", "Basic dXNlcjpzZWNyZXQ="),
        (["--registry-token-stdin"], "Bearer", "Bearer secret"),
    ],
)
def test_a_secret_comes_from_stdin_without_its_line_end(run, stub, flags, challenge, sent):
    stub.intercept = lambda request: None if len(stub.requests) > 1 else (401, {"WWW-Authenticate": challenge}, b"")
    assert run(*flags, stdin=b"secret\r\n")[0] == 0
    assert stub.authorizations[-1] == sent


@pytest.mark.parametrize(
    ("flags", "options", "message"),
    [
        (["--registry-token-stdin", "--registry-password-stdin"], {}, "cannot use --registry-token-stdin and"),
        (["--image", "alpine"], {}, "invalid reference: missing registry or repository\n"),
        (["--platform", "plan9"], {}, "failed to fetch compatibility spec: the image has no manifest"),
        ([], {"spec": "compatibilities:\n- weight: heavy"}, "compatibility spec:2:11: "),
        ([], {"host": {"proc/sys/kernel/osrelease": DIRECTORY}}, "error during discovery of source kernel: "),
    ],
)
def test_errors_go_to_stderr_alone(run, flags, options, message):
    status, output, error = run("--output-json", *flags, **options)
    assert (status, output) == (1, "")
    assert re.match(f"(Warning: .*\n)*Error: {re.escape(message)}", error)


def test_the_image_is_required(capsys):
    assert NFD.run(["compat", "validate-node"]) == 1
    assert capsys.readouterr().err.startswith('Error: required flag(s) "image" not set')


def test_the_guides_spec_is_met(run):
    status, output, errors = run(spec=re.search("```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    assert (status, errors) == (0, "")
    assert "RULE: VFIO -  OK" in output

import json

import pytest

from nfd.cli.main import NFD


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and gives its status, stdout and stderr."""

    def run(*arguments, program=NFD):
        return program.run([str(each) for each in arguments]), *capsys.readouterr()

    return run


@pytest.fixture
def write(tmp_path):
    """Saves text, or objects as YAML documents, and gives the path."""

    def write(name, *content):
        documents = (each if isinstance(each, str) else json.dumps(each) for each in content)
        (tmp_path / name).write_text("\n---\n".join(documents))
        return str(tmp_path / name)

    return write

import json
import logging
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from nfd.cli.main import NFD
from nfd.daemon import log

pytest.register_assert_rewrite("tests.e2e.rig")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# No test may depend on whether the system has a pci.ids, or on its version.
os.environ["NFD_PCI_IDS"] = str(Path(__file__).parent / "hardware/device-names.txt")

# The seconds for tests with these markers. The first of each kind also fetches programs, or builds and boots a machine.
_TIME_LIMITS = {"install": 1200, "node": 3600}


def pytest_collection_modifyitems(items):
    for item in items:
        for marker, seconds in _TIME_LIMITS.items():
            if item.get_closest_marker(marker):
                item.add_marker(pytest.mark.timeout(seconds))


@pytest.fixture
def logged(monkeypatch):
    """A function that gives the lines logged so far, without their headers."""
    lines = []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    log.configure(log.LogConfig())
    monkeypatch.setattr(logging.getLogger("nfd"), "handlers", [handler])
    return lambda: lines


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

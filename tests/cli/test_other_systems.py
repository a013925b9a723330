"""The commands on a Python that lacks what only Linux has. It is simulated by removing those names."""

import json
import subprocess
import sys

import pytest

from tests.hosts import SERVER, write_tree

NO_MEMFD = "vars(os).pop('memfd_create', None)"
NOT_LINUX = f"{NO_MEMFD}; del os.uname, os.O_NONBLOCK; sys.platform = 'other'"


def nfd(prelude, *arguments):
    code = f"import os, sys; {prelude}; from nfd.cli.main import nfd; nfd()"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_the_labels_do_not_depend_on_memfd_create():
    with_it, without = (nfd(prelude, "export", "labels") for prelude in ("pass", NO_MEMFD))
    assert json.loads(without.stdout) == json.loads(with_it.stdout)
    assert without.stderr == with_it.stderr


@pytest.mark.parametrize(
    ("arguments", "status"), [(["discover"], 2), (["export", "labels"], 1), (["export", "features"], 1)]
)
def test_discovery_says_that_it_needs_linux(arguments, status):
    done = nfd(NOT_LINUX, *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith("Error: discovery needs Linux") and done.stderr.count("\n") == 1


def test_a_snapshot_opens_on_any_system(tmp_path):
    snapshot = tmp_path / "host.tar.gz"
    assert nfd("pass", "snapshot", "--host-root", write_tree(tmp_path / "host", SERVER), snapshot).returncode == 0
    on_linux, elsewhere = (nfd(each, "discover", "--host-root", snapshot, "-o", "json") for each in ("pass", NOT_LINUX))
    assert json.loads(elsewhere.stdout)["spec"] == json.loads(on_linux.stdout)["spec"]

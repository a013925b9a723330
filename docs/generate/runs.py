"""Runs the commands on samples, to learn their JSON keys and exit statuses from what they do.

tests/cli/test_manual.py checks that the samples reach every list's items, and each status that `--help` names.
"""

import contextlib
import functools
import io
import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nfd.cli.main import NFD

ROOT = Path(__file__).parents[2]
_SAMPLES = "docs/generate/samples"
_CLEAN = "--from examples/fleet.yaml"
_TROUBLED = f"{_CLEAN} --from {_SAMPLES}/troubles.yaml"

ARGUMENTS = {
    "nfd autoscaler template": [f"{_TROUBLED} -l pool=gpu --all", f"{_TROUBLED} -l rack=1", "--from missing"],
    "nfd baseline check": [_TROUBLED, f"{_TROUBLED} -l rack=1", "--from missing"],
    "nfd diff": [f"gpu-1 gpu-2 {_CLEAN}", f"gpu-1 gpu-1 {_CLEAN}", f"gpu-1 missing {_CLEAN}"],
    "nfd doctor": [_TROUBLED, "--from missing"],
    "nfd eval": [
        f"--features examples/features.yaml --rules examples/taint.yaml --master-config {_SAMPLES}/master.conf",
        "--features missing --rules missing",
    ],
    "nfd explain": [
        f"gpu-2 {_TROUBLED}",
        f"gpu-1 feature.node.kubernetes.io/pci-0200_15b3.present {_CLEAN}",
        f"render-1 {_TROUBLED} -f examples/fleet-change.yaml",
        f"pod/waiting -n ml {_TROUBLED}",
        f"missing {_CLEAN}",
    ],
    "nfd fleet outliers": [_TROUBLED, f"{_TROUBLED} -l rack=1 --allow-unknown", f"{_TROUBLED} -l rack=1"],
    "nfd fleet query": [f"'select node from nodes' {_CLEAN}", f"nonsense {_CLEAN}"],
    "nfd fleet summary": [_TROUBLED, "--from missing"],
    "nfd history": [_TROUBLED, "--from missing"],
    "nfd holds": [_TROUBLED, _CLEAN, "--from missing"],
    "nfd lint": ["examples/mistakes.yaml", "examples/gpu.yaml", "missing"],
    "nfd plan": [
        f"{_TROUBLED} -f examples/fleet-change.yaml -f examples/mistakes.yaml --sync",
        _CLEAN,
        "--from missing",
    ],
    "nfd test": [f"{_SAMPLES}/failing-test.yaml", "examples/tests", "missing"],
    "nfd topology check": [_TROUBLED, f"--from {_SAMPLES}/zones.yaml", "--from missing"],
    "nfd topology fit": [
        f"-f examples/pinned-pod.yaml --from {_SAMPLES}/zones.yaml",
        f"-f examples/pinned-pod.yaml {_TROUBLED}",
        "-f missing --from missing",
    ],
    "nfd topology show": [f"--from {_SAMPLES}/zones.yaml", "--from missing"],
}

_MAPS = {"labels", "annotations", "extendedResources", "found", "peers", "resources"}
_MAPS |= {"usual", "kernels", "operatingSystems", "otherCpuFlags"}
"""The keys of these are the user's data."""


class Run(NamedTuple):
    status: int
    result: object


@functools.cache
def runs(command: str) -> list[Run]:
    return [_run([*command.split()[1:], *shlex.split(line), "-ojson"]) for line in ARGUMENTS.get(command, [])]


def _run(arguments: list[str]) -> Run:
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.chdir(ROOT), contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        status = NFD.run(arguments)
    return Run(status, json.loads(printed.buffer.getvalue() or "null"))


def values(value: object, place: str = "") -> Iterator[tuple[str, object]]:
    """Yields a JSON value and all that is in it, each with its place, such as `holds[].nodes`."""
    yield place, value
    if isinstance(value, list):
        for item in value:
            yield from values(item, f"{place}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from values(item, f"{place}.{'*' if _is_map(place) else key}".removeprefix("."))


def _is_map(place: str) -> bool:
    return place.rpartition(".")[2] in _MAPS


def result_keys(command: str) -> list[tuple[str, ...]]:
    """Returns the top-level keys of each form that a command's result takes."""
    return list(dict.fromkeys(tuple(run.result) for run in runs(command) if isinstance(run.result, dict)))


def inner_keys(command: str) -> dict[str, list[str]]:
    """Returns the keys of the objects at each place within a command's result."""
    keys: dict[str, list[str]] = {}
    for run in runs(command):
        for place, value in values(run.result):
            if place and isinstance(value, dict) and not _is_map(place):
                keys[place] = list(dict.fromkeys([*keys.get(place, []), *value]))
    return keys

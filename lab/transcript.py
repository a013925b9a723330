"""Reads the transcripts of a page of the manual, and replays them.

A `console` block has commands after `$ `, each followed by what it prints, where `...` stands for any text.
A `yaml` block whose first line is `# NAME.yaml` is a file that the reader saves.
"""

import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

_READS = ("kubectl get ", "nfd holds", "nfd explain ", "nfd doctor")
_SECONDS_TO_CONVERGE = 40


class Mismatch(Exception):
    """A command did not print what the page shows."""


@dataclass(frozen=True)
class File:
    name: str
    content: str

    def play(self, directory: Path, _: Mapping[str, str]) -> str:
        (directory / self.name).write_text(self.content)
        return self.content


@dataclass(frozen=True)
class Command:
    line: str
    shown: str

    def is_shown(self, output: str) -> bool:
        return bool(re.fullmatch(re.escape(self.shown).replace(re.escape("..."), ".*"), output, re.DOTALL))

    def play(self, directory: Path, environment: Mapping[str, str]) -> str:
        """Returns the output. A command that only reads is repeated until the cluster has caught up."""
        deadline = time.monotonic() + _SECONDS_TO_CONVERGE
        while True:
            done = subprocess.run(
                ["bash", "-c", self.line],
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                check=False,
            )
            output = re.sub(r" +$", "", done.stdout, flags=re.MULTILINE)
            # nfd reports a finding or a change with the status 1.
            succeeded = done.returncode == 0 or (done.returncode == 1 and self.line.startswith("nfd "))
            if succeeded and self.is_shown(output):
                return output
            if not self.line.startswith(_READS) or time.monotonic() > deadline:
                raise Mismatch(f"$ {self.line}\nexited with {done.returncode} after:\n{output}expected:\n{self.shown}")
            time.sleep(0.2)


def steps(markdown: str) -> Iterator[File | Command]:
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE):
        if language == "yaml" and (named := re.match(r"# ([\w-]+\.yaml)\n", block)):
            yield File(named[1], block)
        elif language == "console":
            for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                line, _, shown = entry.partition("\n")
                yield Command(line, shown)

"""`make demo`: plays the quick start in the playground, from a pending pod to one that a rule's label has placed."""

import sys

from lab.fleet import MACHINES
from lab.playground import ROOT, environment, exit_on_signals, playground
from lab.transcript import Command, Mismatch, steps
from nfd.cli.output import console, text


def main() -> None:
    exit_on_signals()
    out = console()
    out.print(f"Starting a throw-away control plane, and pynfd on {len(MACHINES)} made-up machines.", style="bold")
    with playground() as cluster:
        for step in steps((ROOT / "docs/start/quickstart.md").read_text()):
            line = step.line if isinstance(step, Command) else f"cat {step.name}"
            out.print()
            out.print(text(f"$ {line}", "bold"), soft_wrap=True)
            try:
                print(step.play(cluster.folder, environment(cluster)), end="", flush=True)
            except Mismatch as error:
                sys.exit(str(error))
    out.print("\nEverything is stopped and removed. `make playground` lets you type the commands.", style="bold")


if __name__ == "__main__":
    main()

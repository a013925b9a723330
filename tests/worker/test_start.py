"""What the worker needs and loads at its start."""

import subprocess
import sys

from tests.hosts import SERVER, write_tree

# On a base with only glibc and Python, and a read-only root, each of these would fail.
RUN_WITHOUT_HELP = """
import sys

def forbid(event, arguments):
    if event.startswith(("subprocess.", "os.exec", "os.posix_spawn", "os.system", "tempfile.")):
        raise SystemExit(f"{event} {arguments}")

sys.addaudithook(forbid)
from nfd.worker.main import main
main()
"""


def test_it_runs_no_program_and_makes_no_temporary_file(tmp_path):
    flags = ["-config=", "-oneshot", "-no-publish", "-v=1", f"-host-root={write_tree(tmp_path, SERVER)}"]
    done = subprocess.run([sys.executable, "-c", RUN_WITHOUT_HELP, *flags], capture_output=True, text=True)
    assert done.returncode == 0 and '"rack":"r7"' in done.stderr, done.stderr


def test_it_does_not_import_the_lldp_listener():
    code = "import sys, nfd.worker.main; sys.exit('nfd.worker.lldp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

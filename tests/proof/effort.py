"""The quick form runs in `make test`; `make soak` sets ATM_TEST_SOAK for the long one."""

import os
import shutil
import subprocess

from tests.world import need

SOAK = bool(os.environ.get("ATM_TEST_SOAK"))


def size(quick, long):
    return long if SOAK else quick


def strace(world, *options):
    """A command prefix that traces, or tampers with, system calls from outside."""
    works = shutil.which("strace") and subprocess.run(["strace", "-o", os.devnull, "true"]).returncode == 0
    need(works, "strace")
    return [shutil.which("strace"), "-qq", "-o", str(world.folder / "trace"), *options]


def private_mounts(script):
    """A command prefix that runs `script` in a mount namespace of its own, and then the command."""
    prefix = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    need(shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0, "mount namespaces")
    return [*prefix, f'{script} && exec "$@"', "sh"]

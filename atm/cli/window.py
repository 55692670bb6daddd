"""`python -m atm.cli.window ORDER MARK`, which `atm up` has tmux start. See atm.launch.window."""

import sys

from atm.launch.window import run
from atm.wiring import new_caller

if __name__ == "__main__":
    path, mark = sys.argv[1:]
    sys.exit(run(path, mark, lambda: new_caller(unattended=True)))

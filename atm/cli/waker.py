"""`python -m atm.cli.waker SESSION PID KEY`, which a hook starts. See atm.agents.waker."""

import sys

from atm.agents.waker import attend
from atm.wiring import new_caller

if __name__ == "__main__":
    session, pid, key = sys.argv[1:]
    attend(lambda: new_caller(session=session, unattended=True), int(pid), key)

"""`python -m atm.cli.waker SESSION PID KEY CLIENT TRANSCRIPT`, which a hook starts. See atm.agents.waking.waker."""

import sys

from atm.agents import adapters
from atm.agents.waking.waker import watch_client
from atm.wiring import new_caller

if __name__ == "__main__":
    session, pid, key, client, transcript = sys.argv[1:]
    watch_client(
        lambda: new_caller(session=session, unattended=True), adapters.named(client), int(pid), key, transcript
    )

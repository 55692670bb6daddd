"""A stand-in for a client that `atm up` starts, copied under the client's name.

It logs each start in MEMBER.log beside itself, runs the start hook, and waits. Words in MEMBER.does change that.
"""

import atexit
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

folder, client, words = Path(sys.argv[0]).parent, Path(sys.argv[0]).name, sys.argv[1:]
if "--version" in words:
    print((folder / "version").read_text() if (folder / "version").exists() else "99.0.0")
    sys.exit(0)

me = os.environ["ATM_IDENTITY"]
(folder / f"{me}.told").unlink(missing_ok=True)  # `up` may return before this start has written its own
does = (folder / f"{me}.does").read_text().split() if (folder / f"{me}.does").exists() else []
resumed = next((word for word in words if word.startswith("id-")), None)
session, children = resumed or f"id-{uuid.uuid4().hex}", []
if "stubborn" in does:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
if "slow-to-exit" in does:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    atexit.register(time.sleep, 2)
if "children" in does:  # one with no environment, and one whose parent is gone
    children.append(subprocess.Popen(["/bin/sleep", "600"], env={}, start_new_session=True).pid)
    children.append(
        int(subprocess.check_output("sleep 600 >/dev/null 2>&1 & echo $!", shell=True, start_new_session=True))
    )
with (folder / f"{me}.log").open("a") as log:
    seen = {"client": client, "words": words, "cwd": os.getcwd(), "env": dict(os.environ), "at": time.monotonic()}
    print(json.dumps(seen | {"pid": os.getpid(), "children": children, "session": session}), file=log)

if "exit" in does or (resumed and "forget" in does):
    sys.exit("first line\nerror: the key is wrong")
if "dialog" in does:
    input("Do you trust this folder?\n❯ 1. Yes\n  2. No\n")
    print("\x1b[2J")
if "silent" in does:
    print("loading")
else:
    payload = json.dumps({"session_id": session, "hook_event_name": "SessionStart", "cwd": os.getcwd()})
    told = subprocess.run(["atm", "hook", client], input=payload, text=True, capture_output=True).stdout
    (folder / f"{me}.told").write_text(json.loads(told)["hookSpecificOutput"]["additionalContext"])
input()

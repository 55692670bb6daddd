#!/usr/bin/env python3
"""A post-send hook: raise a desktop notification, on Linux or macOS, for everything but acks."""

import json
import os
import shutil
import subprocess

event = json.loads(os.environ["ATM_POST_SEND"])
what = f"Task {event['task_id']}" if "task_id" in event else "Mail"
text = f"{what} from {event['from']} for {event['to']}"

if event["is_ack"]:
    pass
elif shutil.which("notify-send"):
    subprocess.run(["notify-send", "atm", text], check=True)
elif shutil.which("osascript"):
    # The text is an argument, never part of the script.
    script = 'on run argv\ndisplay notification (item 1 of argv) with title "atm"\nend run'
    subprocess.run(["osascript", "-e", script, text], check=True)
else:
    print(json.dumps({"level": "warn", "message": "no notify-send or osascript here"}))

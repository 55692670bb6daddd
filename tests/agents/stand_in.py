"""A stand-in for a client, copied under the client's name. It runs each command that it is handed as a file.

In a terminal it draws the file `screen` with {} for its prompt, and logs every key. `queue` logs its arguments.
"""

import os
import select
import subprocess
import sys
import time
import tty
from pathlib import Path

folder = Path(sys.argv[0]).parent
if sys.argv[1:2] == ["queue"]:
    with (folder / "queued").open("a") as log:
        print(*sys.argv[1:], file=log)
    sys.exit("no such thread" if (folder / "broken").exists() else 0)
if "--version" in sys.argv:
    sys.exit(0)

terminal = os.isatty(0)
if terminal:
    tty.setcbreak(0)
draft, drawn, last_key = "", None, 0.0
while True:
    if (job := folder / "job").exists():
        done = subprocess.run(job.read_text(), shell=True, stdin=subprocess.DEVNULL, capture_output=True)
        (folder / "output").write_bytes(done.stdout + done.stderr)
        job.unlink()
    if terminal:
        screen = (folder / "screen").read_text().format(draft or "Type your message or @path/to/file")
        if screen != drawn:
            print(f"\x1b[2J\x1b[H{(drawn := screen)}", flush=True)
    if select.select([0] if terminal else [], [], [], 0.05)[0]:
        for key in os.read(0, 1000).decode():
            # Like the real ones, it takes an Enter hard on the heels of other keys for part of a paste.
            submits = key == "\n" and time.monotonic() - last_key > 0.05
            with (folder / "keys").open("a") as log:
                log.write("<submit>" if submits else key)
            draft, last_key = "" if submits or key == "\x18" else draft + key, time.monotonic()

"""One process of the load test: a sender, a reader, a hook or the caretaker. Run by test_load.py."""

import json
import os
import random
import re
import subprocess
import sys
import time

from atm import Busy, Client


def send(name, count, inboxes):
    client, chance = Client(name, "dev"), random.Random(name)
    for number in range(int(count)):
        key = f"k{number}" if number % 10 == 0 else None
        while True:
            try:
                client.send(f"w{chance.randrange(int(inboxes))}", f"<{name} {number}>", key=key)
                break
            except Busy as error:  # nothing was written, so trying again is right
                print(error, file=sys.stderr)


def until_told(work):
    while not os.path.exists("stop"):
        work()
        time.sleep(0.05)


def take(name, texts):
    for text in texts:
        print(name, text, flush=True)


def read(*names):
    clients = {name: Client(name, "dev") for name in names}

    def work():
        for name, client in clients.items():
            try:
                with client.claim() as messages:
                    take(name, [each.text for each in messages])
            except Busy as error:
                print(error, file=sys.stderr)

    until_told(work)


def hook(*names):
    def work():
        for name in names:
            payload = json.dumps({"session_id": name, "cwd": ".", "hook_event_name": "PostToolUse"}).encode()
            environment = os.environ | {"ATM_IDENTITY": f"{name}@dev"}
            run = subprocess.run(["atm", "hook", "codex"], input=payload, env=environment, stdout=subprocess.PIPE)
            take(name, re.findall(r"<s\d+ \d+>", run.stdout.decode()))

    until_told(work)


def tidy(*names):
    def work():
        for words in [["clear", "--as", f"{name}@dev"] for name in names] + [["gc", "--older-than", "0"]]:
            status = subprocess.run(["atm", *words], stdout=subprocess.DEVNULL).returncode
            assert status in (0, 5), words
        print("tidied", flush=True)

    until_told(work)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

"""One worker that drains the board, and writes what it starts and ends to a shared file. Run by test_drain.py."""

import os
import sys

from atm import Client

me = Client()
journal = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def work(task):
    for moment in ("start", "end"):
        os.write(journal, f"{moment} {task.task_id} {task.assignee.name}\n".encode())
    return me.done(task.task_id, "fine", next=True).next


print("ready", flush=True)
# What it accepted before it was killed comes first.
waiting = [task for task in me.tasks(mine=True) if task.state == "accepted"]
while True:
    if not waiting:
        result = me.next_task(timeout=2)
        if not result and not result.more:
            break
        waiting = [result.task]
    if task := waiting.pop():
        waiting.append(work(task))

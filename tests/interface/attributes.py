"""Run in a scratch home: prints the attributes of all that a day's `Client` calls return."""

import os

from atm import AtmError, Client, Message

LEAD = "team-lead"
found = set()


def walk(value, path):
    if isinstance(value, Message):
        path = "Message"
    if not type(value).__module__.startswith("atm"):
        for item in value if isinstance(value, list) else ():
            walk(item, f"{path}[]")
        return
    for name in dir(value):
        inherited = name in ("count", "index", "args", "add_note", "with_traceback")
        if name.startswith("_") or inherited or (line := f"attribute {path}.{name}") in found:
            continue
        found.add(line)
        if path.count(".") < 3:
            walk(getattr(value, name), f"{path}.{name}")


def call(who, method, *arguments, **options):
    result = getattr(Client(who), method)(*arguments, **options)
    walk(result, f"{method}()")
    return result


call(LEAD, "init", "dev", ["builder", "reviewer"], project_file=True)
with open(".atm.toml", "a") as file:
    file.write('\n[[atm.post_send_hooks]]\nrecipient = "nobody"\ncommand = ["true"]\n')
events = Client("builder").watch()
call(LEAD, "send", "builder", "work", task_id="T-1", due="1h", wait="ack", timeout=0)
walk(next(events), "watch()")
call(LEAD, "send", "builder", "more work", task_id="T-2")
question = call(LEAD, "ask", "builder", "which", options=["a"], timeout=0).message_id
Client("builder").read(ack=True)
call("builder", "read")
call("builder", "ack", "T-1")
call("builder", "reply", question, "a")
for method in ("tasks", "status", "teams", "members", "whoami", "config", "aliases", "trust", "doctor", "log"):
    call(LEAD, method)
call("builder", "done", "T-1", "note")
call("builder", "fail", "T-2")
for method, *arguments in (
    *(("wait", "T-1"), ("show", "T-1"), ("search", "work"), ("reassign", "T-2", "reviewer"), ("retract", question)),
    *(("remove_member", "dev", "reviewer"), ("cancel", "T-2"), ("add_member", "dev", "new"), ("hold", True)),
    *(("set_alias", "b", "builder"), ("remove_alias", "b"), ("clear",), ("gc",), ("backup", "dev"), ("restore", "dev")),
    *(("setup", "claude"), ("relay_init", ["one", "two"])),
):
    call(LEAD, method, *arguments)
call(LEAD, "add_task", "a", "first")
call(LEAD, "add_plan", [{"id": "b", "after": "a"}])
call("builder", "next_task")
call("builder", "release", "a")
call(LEAD, "wait_all", ["a", "b"], timeout=0)
call(LEAD, "report")
for team in ("old", "native"):
    os.makedirs(folder := os.path.expanduser(f"~/.claude/teams/{team}/inboxes"))
    with open(f"{folder}/../config.json", "w") as file:
        file.write('{"members": [{"name": "team-lead"}]}')
call(LEAD, "import_team", "old")
call(LEAD, "link", "dev", "native")
os.environ["CODEX_SESSION_ID"] = "one"
call(None, "join", "builder")
try:
    Client(LEAD).send("nobody", "hi")
except AtmError as error:
    walk(error, "AtmError")
print("\n".join(sorted(found)))

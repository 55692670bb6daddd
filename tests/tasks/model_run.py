"""Random commands against atm and against a small model written from the docs. Run by test_model.py."""

import os
import random
import shutil
import sys
from dataclasses import dataclass

from atm import AtmError, Client

NAMES = ["team-lead", "builder", "reviewer"]


@dataclass
class Mail:
    id: str
    sender: str
    to: str
    kind: str  # plain, request, question or task
    state: str = "unread"

    @property
    def owes_ack(self):
        return self.kind != "plain" and self.state in ("unread", "read")

    @property
    def open(self):
        return self.kind in ("task", "question") and self.state in ("unread", "read", "acknowledged")


def step(chance, clients, mails, number):
    action = chance.choice(["send"] * 3 + ["read", "read --ack", "ack", "reply", "done", "fail", "cancel", "retract"])
    if action == "send" or not mails:
        sender, to = chance.sample(NAMES, 2)
        kind = chance.choice(["plain", "request", "question", "task"])
        if kind == "question":
            sent = clients[sender].ask(to, "?", wait=False)
        else:
            task_id = f"T-{number}" if kind == "task" else None
            sent = clients[sender].send(to, "text", requires_ack=kind == "request", task_id=task_id)
        mails.append(Mail(sent.message_id, sender, to, kind))
        return
    mail = chance.choice(mails[-8:])
    if action.startswith("read"):
        shown = {each.message_id for each in clients[mail.to].read(ack=action != "read").messages}
        for each in mails:
            due = each.to == mail.to and (each.state == "unread" or each.owes_ack)
            assert (each.id in shown) == due
            if due:
                each.state = "acknowledged" if action != "read" and each.owes_ack else "read"
        return
    live, task = mail.state in ("unread", "read", "acknowledged"), mail.kind == "task"
    after = {"done": "done", "fail": "failed", "cancel": "cancelled", "retract": "retracted"}.get(action)
    if action == "ack":
        allowed, after = mail.state not in ("cancelled", "retracted"), "acknowledged" if live else mail.state
    elif action == "reply":
        allowed = True
        after = "answered" if live and not task else mail.state
    elif action == "retract":
        allowed = live or mail.state in ("answered", "cancelled", "retracted")
    else:
        allowed = task and (live or mail.state == after or (action, mail.state) == ("cancel", "retracted"))
        after = after if live else mail.state
    actor = clients[mail.sender if action in ("cancel", "retract") else mail.to]
    try:
        getattr(actor, action)(mail.id, *["text"] * (action == "reply"))
    except AtmError as error:
        assert not allowed and error.exit_code == 2, (action, mail, error)
    else:
        assert allowed, (action, mail)
        mail.state = after


def compare(clients, mails):
    stored = {each.message_id: each for name in NAMES for each in clients[name].read(mode="all", mark=False).messages}
    for mail in mails:
        assert stored[mail.id].state == mail.state.replace("cancelled", "retracted"), mail
    assert {task.first.message_id for task in clients["builder"].tasks().tasks} == {m.id for m in mails if m.open}
    for member in clients["builder"].status().members:
        own = [mail for mail in mails if mail.to == member.name]
        assert (member.pending_ack, member.owed) == (sum(m.owes_ack for m in own), sum(m.open for m in own))
    acks = [each.in_reply_to for each in stored.values() if each.kind == "ack"]
    assert len(acks) == len(set(acks))


def main(seed, steps):
    chance, mails = random.Random(seed), []
    clients = {name: Client(name, "dev") for name in NAMES}
    for number in range(steps):
        step(chance, clients, mails, number)
        if chance.random() < 0.1:
            shutil.rmtree(os.path.join(os.environ["ATM_HOME"], ".atm/teams/dev/cache"), ignore_errors=True)
        if chance.random() < 0.2:
            compare(clients, mails)
    compare(clients, mails)
    print(len({mail.state for mail in mails}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

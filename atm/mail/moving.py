"""What goes with a task to its next owner."""

from __future__ import annotations

from collections.abc import Sequence

from atm.caller import Caller
from atm.mail import attempts, lookup
from atm.model import records, states
from atm.model.address import Address
from atm.model.message import Message
from atm.model.records import Record
from atm.model.task import Task
from atm.model.text import shortened
from atm.store import files, share

MOST_ROUNDS = 5  # that `show` gives before the present one
NOTE_CHARS = 1000  # of a note that is repeated to someone else


def copy_of(message: Message, message_id: str) -> Record:
    """A task's message as its new owner holds it: in the same thread, less what applied only to the first send."""
    copy = {key: value for key, value in message.record.items() if key not in ("key", "expires_at", "chain")}
    return copy | {"message_id": message_id, "thread": message.thread, "first_id": message.first_id}


def history(caller: Caller, task: Task, mover: Address, note: str | None) -> list[str]:
    """What the next owner is told of the last."""
    said = attempts.last_note(caller, task)
    lines = [had_it(task.first.to.seen_from(task.assigner.team), task.ending.get("was", task.state), said)]
    if note and note != said:
        lines.append(f"{mover.name} adds: {note}")
    return [*first_round(caller, task), *lines]


def first_round(caller: Caller, task: Task) -> list[str]:
    """Mail that reopens a task may say only "try again", which is not enough for someone new."""
    if task.first.first_id != task.first.message_id:
        return []  # it has moved before
    earlier = earlier_rounds(caller, task, task.assigner.team)[:1]
    shown = [each for each in earlier if each.first.state != states.RETRACTED and each.first.text != task.first.text]
    return [earlier_round(each.state, each.first.text) for each in shown]


def earlier_rounds(caller: Caller, task: Task, team: str) -> list[Task]:
    """The last few closed rounds that the inboxes have under its id, each as it ended with its last owner."""
    places, ours, present = lookup.inboxes(caller, team), lookup.concerns(team), task.first
    rounds = [each for place in places for each in attempts.rounds(caller, task.name, place, MOST_ROUNDS + 1)]
    rounds.sort(key=lambda each: (each.first.sent_at, not each.left_owner))
    by_send = {each.first.first_id: each for each in rounds if ours(each.first) and not each.is_open}
    by_send.pop(present.first_id, None)
    return [each for each in by_send.values() if task.is_open or each.first.sent_at <= present.sent_at][-MOST_ROUNDS:]


def earlier_round(state: str, text: str) -> str:
    return f"An earlier round ({state}): {shortened(text, NOTE_CHARS)}"


def paths_line(paths: Sequence[str]) -> str:
    return f"Paths: {', '.join(paths)}"


def had_it(owner: str, state: str, said: str | None) -> str:
    line = f"{owner} had this task before"
    if state in ("accepted", "failed"):
        line += f" ({state})"
    return f"{line}, and last said: {shortened(said, NOTE_CHARS)}" if said else f"{line}."


def with_file_for(caller: Caller, copy: Record, old_owner: Address, to: Address) -> Record:
    """A task's shared files go along to another team."""
    before, after = (caller.root.team(each.team, each.machine) for each in (old_owner, to))
    if "file" not in copy or before.path == after.path:
        return copy
    text, references = copy["text"], []
    for old in records.files_of(copy):
        content = files.read_file(share.path(before, old), 2**31)
        references.append(old if content is None else share.put(after, old.partition("/")[2], content))
        if content is not None:
            text = text.replace(share.path(before, old), share.path(after, references[-1]))
    return copy | records.file_keys(references) | {"text": text}

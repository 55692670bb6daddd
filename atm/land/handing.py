"""The two things that happen to a member's worktree, each with its record on the board."""

from __future__ import annotations

import os

from atm.board import hand_over, steps
from atm.caller import Caller
from atm.land import merging
from atm.land.setting import Landing
from atm.land.worktree import LaidOut
from atm.mail import attempts
from atm.model import states
from atm.model.address import parse_address
from atm.model.entry import REFUSED, Entry
from atm.model.jsontext import Json
from atm.store import events
from atm.store.board import Board


def may_lay_out(caller: Caller, entry: Entry) -> bool:
    """Only while the member is idle or waits for a task, or two pieces of work would mix in one commit."""
    member = parse_address(entry.bench)
    there = caller.extensions.presence(member)
    at_rest = there.state in ("idle", "listening", "offline")
    return at_rest and not there.running_task and not attempts.owes_a_task(caller, member)


def lay_out(landing: Landing, entry: Entry) -> None:
    """Then the member gets the task."""
    name = parse_address(entry.bench).name
    with landing.worktree(name).lock():
        laid, failures = _put_in(landing, name, entry)
    notes = [*_notes(landing, entry, laid), *failures]
    conflicts = list(dict.fromkeys([*entry.conflicts, *laid.merged.conflicts]))
    with landing.updating() as update:
        if (now := update.board.entry(entry.task_id)) and _is_the_same_attempt(now, entry) and now.state == states.HELD:
            record = steps.step("note", now, laid_out=True, worktree_notes=notes, conflicts=conflicts)
            update.record([record])
            update.stored += hand_over.deliver(update.caller, update.board, [now.after_record(record)])
            landing.tell("laid_out", [entry.task_id], member=name)


def collect(landing: Landing, entry: Entry) -> None:
    """Then the member is free."""
    name = parse_address(entry.bench).name
    with landing.worktree(name).lock():
        found = landing.worktree(name).collect(entry) if entry.laid_out else None
    if found and found.moved_the_branch:
        text = f"{name} has committed on {landing.branch.name} itself, so nothing has checked that. See its git log."
        landing.alert(f"moved {entry.message_id}", text)
    facts: Json = {"bench": "", "laid_out": False}
    if found and found.work != entry.work:
        facts |= {"work": found.work, "authors": steps.with_name(entry.authors, entry.bench) if found.work else None}
    facts |= {"conflicts": found.marked} if found and found.marked else {}
    with landing.updating() as update:
        if not (now := update.board.entry(entry.task_id)) or (now.bench, now.first_id) != (entry.bench, entry.first_id):
            return
        if found and found.faults and now.state == states.LANDING and not now.approved:
            why = " ".join(["atm could not land it.", *found.faults])
            update.record([steps.sent_back(now, REFUSED, why, **facts)])
            landing.tell("sent_back", [entry.task_id], member=name, note=why)
        else:
            update.record([steps.step("note", now, **facts)])
            if found:
                landing.tell("collected", [entry.task_id], member=name, commit=found.work or None)


def clear(landing: Landing, name: str) -> None:
    """Bring a worktree that has no task to the branch's tip. Its member is not at work there."""
    with landing.worktree(name).lock():
        its = [each for each in landing.look(Board.on_benches) if each.bench == str(landing.team.address(name))]
        if not its:
            _put_in(landing, name, None)
        elif its[0].state == states.HELD and its[0].laid_out and not landing.worktree(name).has(its[0]):
            _put_in(landing, name, its[0])  # it was deleted, and has just been made again


def _put_in(landing: Landing, name: str, entry: Entry | None) -> tuple[LaidOut, list[str]]:
    """With what the member must know if set-up failed. It gets the task all the same, as that may be to mend this."""
    worktree, failures = landing.worktree(name), []

    def set_up() -> None:
        line, folder = landing.lines.setup, landing.repository.folder_for(name)
        os.makedirs(folder, exist_ok=True)
        if line and (failure := landing.shell.failure(line, folder)):
            failures.append(f"Set-up failed in your worktree: {failure}")
            if not (entry and entry.work):
                landing.alert(f"set-up {landing.branch.tip()}", f"Set-up fails on {landing.branch.name}: {failure}")

    landing.repository.make(name)
    was_used = worktree.has_had_a_task()
    laid = worktree.lay_out(entry, set_up)
    for warning in laid.warnings:
        landing.warn(warning)
    for sentence in laid.set_aside:
        events.append(landing.team, events.SET_ASIDE, name, reason=sentence)
        if was_used:
            landing.tell("set_aside", member=name, note=sentence)
        else:  # from before the team's work landed, so it may matter
            landing.alert(sentence, sentence, kind="set_aside")
    return laid, failures


def _is_the_same_attempt(now: Entry, then: Entry) -> bool:
    return (now.bench, now.message_id, now.work) == (then.bench, then.message_id, then.work)


def _notes(landing: Landing, entry: Entry, laid: LaidOut) -> list[str]:
    notes, merged = [], laid.merged
    if entry.work and entry.reviewing:
        notes.append("The change is in your worktree: git diff HEAD. What you edit there does not land.")
    elif entry.work:
        notes.append(f"The work so far is in your worktree, on top of {landing.branch.name}: git diff HEAD.")
    if merged.conflicts:
        notes.append(f"Settle the conflict markers in {merging.named(merged.conflicts)}. HEAD is what has landed.")
    if merged.unmarked:
        notes.append(f"Settle these too, which no marker shows. The task's own side is in: git show {entry.work[:12]}")
    return [*notes, *merged.unmarked[:20], *(laid.set_aside if entry.sent_back and not entry.reviewing else ())]

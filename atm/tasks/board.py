"""Moving the board on: learn how held tasks ended, hand over what is ready, and alert.

The inboxes are the truth about a task that has been handed over, and the board follows them. Each step can be done
again, so whoever touches the board next finishes what a crash left half done.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from atm.caller import Caller
from atm.mail import claim, lookup, post
from atm.model import records, states
from atm.model.address import HUMAN, Address, parse_address
from atm.model.ids import task_key
from atm.model.message import Message
from atm.model.presence import ANY_MAIL
from atm.model.records import Record
from atm.model.states import HELD, QUEUED
from atm.model.text import shell_word, shortened
from atm.model.times import parse_timestamp, timestamp
from atm.store import clock, roster
from atm.store.board import Board, Row
from atm.store.index import Query
from atm.store.lock import is_held
from atm.tasks import board_alerts, find, moving, on_board, returning
from atm.tasks.on_board import Pool
from atm.tasks.task import Task

ANY_TASK = "task"  # what a member in `tasks next` is listening for
_NOTES_CHARS = 4000  # for the closing notes of all of a task's prerequisites


def advance(
    caller: Caller, team: str, *, taker: Address | None = None, changed: str | None = None, in_passing: bool = False
) -> None:
    """`taker` asks for a task and is served first. `changed` names a task that may have come back to life."""
    folder = caller.root.team(team)
    if os.path.lexists(folder.board if changed else folder.board_active):
        with changing(caller, team, taker=taker, in_passing=in_passing) as step:
            if changed and task_key(changed) not in step.followed:
                step.follow([changed])


def advance_in_passing(caller: Caller, team: str) -> None:
    """For any command, hook or waiter that comes by. If someone else is at it, that will do."""
    with caller.best_effort("the board was not updated"):
        path = caller.root.team(team).board
        if os.access(path, os.W_OK) and not is_held(f"{path}.lock"):  # a read-only sandbox only looks
            with changing(caller, team, in_passing=True):
                pass


@contextmanager
def changing(caller: Caller, team: str, *, taker: Address | None = None, in_passing: bool = False) -> Iterator[Step]:
    """The board, up to date and locked. Afterwards whatever has become ready is handed over."""
    step = Step(caller, on_board.open_board(caller, team))
    try:
        with step.board.lock():
            step.catch_up()
            yield step
            with caller.best_effort("ready tasks were not handed over yet"):
                step.hand_over(taker)
                step.stored += board_alerts.store_due(caller, step.board, step.has_member)
                step.board.rest_if_finished()
    finally:
        for each in step.stored:
            post.announce(caller, *each, in_passing=in_passing)


def owes_a_task(caller: Caller, member: Address) -> bool:
    inbox = caller.inbox(member)
    return inbox.tally().owed > 0 and inbox.index.count(Query("open_tasks")) > 0


def not_yet_accepted(caller: Caller, member: Address) -> Task | None:
    inbox = caller.inbox(member)
    pending = inbox.index.select(Query("unaccepted_tasks")) if inbox.tally().pending_ack else ()
    for message in claim.deliverable(pending, clock.now()):
        if message.task_state == states.ASSIGNED:
            return find.round_of(caller, message)
    return None


def word_of_owners(row: Row | None, tasks: list[Task]) -> Record:
    """The record that tells the board in which inboxes to follow a task."""
    owners = {str(task.first.to): task.first.message_id for task in tasks}
    from_board = any(task.first.record.get("from_board") for task in tasks) and row and row.message_id
    return records.board("board_held", tasks[0].name, clock.now(), owners=owners, outside=None if from_board else True)


def word_of(caller: Caller, row: Row | None, tasks: list[Task]) -> Record:
    """The record that tells the board how these rounds of one task stand."""
    if still_open := [task for task in tasks if task.is_open]:
        return word_of_owners(row, still_open)
    last = next((task for task in tasks if task.state != states.DONE), tasks[-1])
    note = find.last_note(caller, last)
    return records.board(
        "board_closed",
        tasks[0].name,
        clock.now(),
        state=last.state,
        by=str(last.first.to),
        note=note and shortened(note, _NOTES_CHARS),
    )


class Step:
    """One hold of the board's lock."""

    def __init__(self, caller: Caller, board: Board) -> None:
        self.caller, self.board, self.team = caller, board, board.team
        self.stored: list[post.Stored] = []
        self.followed: set[str] = set()

    def catch_up(self) -> None:
        """Look in each inbox that holds a task of the board's and has changed since the last look."""
        caller, board = self.caller, self.board
        blocking = [row.task_id for row in board.blocking()]  # these may be given out again, to anyone
        inboxes = {*board.holding_inboxes(), *map(str, lookup.inboxes(caller, self.team.name) if blocking else ())}
        before, stamps, ended = board.checked(), {}, []
        for name in inboxes:
            with caller.best_effort(f"the board could not look at the tasks of {name}"):
                inbox = caller.inbox(parse_address(name))
                if (stamp := _stamp(inbox.path)) != before.get(name):
                    still_open = inbox.index.ids(Query("open_tasks"))
                    ended += [task_id for task_id, message_id in board.held_in(name) if message_id not in still_open]
                    stamps[name] = stamp
        if stamps:
            self.follow([*ended, *blocking])
            board.note_checked(stamps)

    def follow(self, task_ids: list[str]) -> None:
        """Record what the inboxes say of these tasks, where that is news."""
        news = []
        self.followed.update(map(task_key, task_ids))
        for row in self.board.rows(task_ids).values() if task_ids else ():
            if row.state != QUEUED and (record := self._news(row)):
                news.append(record)
        self.board.append(news)

    def hand_over(self, taker: Address | None) -> None:
        pools = {text: on_board.pool(text) for text in self.board.ready_pools()}
        pools = {text: pool for text, pool in pools.items() if self.has_member(pool)}
        if not pools:
            return
        free = self._free_members(taker, [pool for pool in pools.values() if not pool.only])
        held, position = on_board.held_paths(self.board), -1
        chosen: list[tuple[Row, Address]] = []
        taken_paths: set[str] = set()  # thousands of tasks may wait for one path, and the index skips them faster
        while wanted := [text for text, pool in pools.items() if pool.only or any(map(pool.admits, free))]:
            if not (rows := self.board.ready(wanted, position, taken_paths)):
                break
            taken_paths.clear()
            for row in rows:
                pool, position = pools[row.pool or ""], row.position or 0
                owner = parse_address(pool.only) if pool.only else next(filter(pool.admits, free), None)
                if owner and held.holders(row.paths):
                    taken_paths.add(row.paths_json)
                elif owner:
                    chosen.append((row, owner))
                    held.add(row.task_id, row.paths)
                    free = [each for each in free if each != owner]
        now = clock.now()
        self.board.append(
            [records.board("board_held", row.task_id, now, owners={str(to): row.message_id}) for row, to in chosen]
        )
        for owner in dict.fromkeys(to for _, to in chosen):
            with self.caller.best_effort(f"a task is not yet in the inbox of {owner}"):
                self._deliver(owner, [row for row, to in chosen if to == owner], now)

    def empty_pools(self) -> list[str]:
        """Those of the ready tasks that no member may take."""
        return [text for text in self.board.ready_pools() if not self.has_member(on_board.pool(text))]

    def has_member(self, pool: Pool) -> bool:
        if pool.only and ((named := parse_address(pool.only)).machine or named.team != self.team.name):
            return True
        return any(map(pool.admits, self._members)) or pool.only == str(self.team.address(HUMAN))

    @cached_property
    def _members(self) -> list[Address]:
        listed = roster.load(self.team)
        if listed is None:
            return [*map(self.team.address, self.team.inbox_names())]
        here = ("", self.caller.machine)
        return [self.team.address(each.name) for each in listed.members.values() if each.machine.lower() in here]

    def _free_members(self, taker: Address | None, pools: list[Pool]) -> list[Address]:
        """Those who would start on a task now: the taker, and then whoever has been idle longest."""
        idle = []
        for member in self._members:
            if member != taker and any(pool.admits(member) for pool in pools):
                there = self.caller.extensions.presence(member)
                waiting = ANY_MAIL in there.waiting_for or ANY_TASK in there.waiting_for
                if (waiting or there.wakeable) and not there.held and not owes_a_task(self.caller, member):
                    idle.append((there.last_seen or 0, member))
        free = [member for _, member in sorted(idle)]
        # Someone else may have served the taker while it waited for the lock.
        if taker and taker in self._members and not not_yet_accepted(self.caller, taker):
            free.insert(0, taker)
        return free

    def _deliver(self, owner: Address, rows: list[Row], now: int) -> None:
        messages = [each for record in self.board.records(rows) for each in self._as_given(record, owner, now)]
        fresh = post.store(self.caller, owner, messages, once=True, always_fits=True)
        self.stored += [post.Stored(owner, message, new) for message, new in zip(messages, fresh, strict=True)]

    def _as_given(self, record: Record, owner: Address, now: int) -> list[Record]:
        now = max(now, parse_timestamp(record["timestamp"]))
        context = [f"Paths: {', '.join(record['paths'])}"] if record.get("paths") else []
        before = self.board.rows(record.get("after", []))
        for row in before.values():
            who = parse_address(row.by).seen_from("" if owner.machine else owner.team) if row.by else "someone"
            line = f"After {row.task_id}, done by {who}"
            room = max(_NOTES_CHARS // len(before), 200)
            if row.note and len(row.note) > room:
                line += f": {shortened(row.note, room)} (atm show {shell_word(row.task_id)} --thread)"
            elif row.note:
                line += f": {row.note}"
            context.append(line)
        given = {"timestamp": timestamp(now), "from_board": True}
        message = on_board.as_mail(record) | given
        if context := context + record.get("task_context", []):
            message["task_context"] = context
        if "due" in record:
            message["due_at"] = timestamp(now + record["due"])
        mail = [message, *(each | given for each in record.get("follow_ups", []))]
        return [moving.with_file_for(self.caller, each, self.team.address(""), owner) for each in mail]

    def _news(self, row: Row) -> Record | None:
        caller, owners = self.caller, self.board.owners(row.task_id)
        if row.message_id and list(owners.values()) == [row.message_id]:  # it is where the board put it
            owner, message_id = parse_address(*owners), row.message_id
            message = caller.inbox(owner).message(message_id)
            if message and (task := find.round_of(caller, message)).state == states.DONE:
                return word_of(caller, row, [task])  # the usual case, with no other inbox opened
            if message is None and not caller.inbox(owner).holds({"message_id": message_id}):
                self._deliver(owner, [row], clock.now())  # a hand-over that a crash cut short
                return None
        tasks = find.in_inboxes(caller, row.task_id, self.team.name)
        if row.message_id:  # an earlier use of its id says nothing of it, and nor does another team's
            since = parse_timestamp(self.board.record(row)["timestamp"])
            ours = [task for task in tasks if any(map(self._sent, task.messages))]
            tasks = [task for task in ours if task.is_open or task.messages[-1].sent_at >= since]
        elif any(self._sent(task.first) for task in tasks):  # another team's counts only if it is the one followed
            tasks = [task for task in tasks if self._sent(task.first) or str(task.first.to) in (*owners, row.by)]
        if not tasks:
            gone = records.board("board_closed", row.task_id, clock.now(), state=states.CANCELLED)
            return gone if row.state == HELD else None
        tasks = find.standing(tasks, None)
        # Other boards may follow a task too, as a prerequisite. It goes back only to its assigner's.
        released = [task for task in tasks if task.ending.get("released") is True and self._sent(task.first)]
        if released and not any(task.is_open for task in tasks):
            return returning.released(caller, self.board, row, released[0])
        record = word_of(caller, row, tasks)
        return None if (record.get("state", HELD), record.get("owners", {})) == (row.state, owners) else record

    def _sent(self, message: Message) -> bool:
        return (message.sender.team, message.sender.machine) == (self.team.name, "")


def _stamp(path: str) -> str:
    try:
        info = os.lstat(path)
    except FileNotFoundError:
        return "missing"
    return f"{info.st_size} {info.st_mtime_ns} {info.st_ino}"

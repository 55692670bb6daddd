"""Choosing an owner for each ready task, and putting the attempt in its inbox."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from atm.board import steps, views
from atm.board.members import Members
from atm.board.paths import HeldPaths
from atm.caller import Caller
from atm.mail import attempts, moving, post
from atm.model import records
from atm.model.address import Address, parse_address
from atm.model.entry import REJECTED, Entry, Pool
from atm.model.ids import derived_id
from atm.model.records import Record
from atm.model.text import shell_word, shortened
from atm.model.times import timestamp
from atm.settings.sources import WORKTREES
from atm.store import clock
from atm.store.board import Board


def all_ready(caller: Caller, board: Board, members: Members, taker: Address | None) -> list[post.Stored]:
    """The caller holds the board's lock. A task for a member whose work lands is delivered once it is laid out."""
    pools = [pool for pool in board.ready_pools() if members.can_fill(pool)]
    if not pools:
        return []
    choice, chosen = _Choice(caller, board, members, taker, pools), []
    on_a_bench: list[bool] = []
    taken_paths: set[str] = set()  # thousands of tasks may wait for one path, and the index skips them faster
    pools[:] = filter(choice.has_room, pools)
    for entry in board.ready(pools, taken_paths):
        if entry.bench or (owner := choice.owner_for(entry)) is None:  # its last owner's work is not collected yet
            continue
        if entry.waits and entry.paths and choice.held_paths().holders(entry.paths):
            taken_paths.add(json.dumps(entry.paths))
            continue
        chosen.append((entry, owner))
        on_a_bench.append(members.lands(owner) and owner not in {*choice.occupied, *choice.waiting})
        choice.give(entry, owner)
        pools[:] = filter(choice.has_room, pools)
    if not chosen:
        return []
    specs = board.specs([entry for entry, _ in chosen])
    held = [_held(*pair, spec, bench) for pair, spec, bench in zip(chosen, specs, on_a_bench, strict=True)]
    board.append(held)
    given = [entry.after_record(record) for (entry, _), record in zip(chosen, held, strict=True)]
    return deliver(caller, board, [entry for entry in given if not entry.bench])


def deliver(caller: Caller, board: Board, entries: Sequence[Entry]) -> list[post.Stored]:
    """Each goes to the owner that the board has recorded, once however often this is called."""
    stored, now = [], clock.now()
    for name in dict.fromkeys(name for entry in entries for name in entry.owners):
        with caller.best_effort(f"a task is not yet in the inbox of {name}"):
            owner, its = parse_address(name), [entry for entry in entries if name in entry.owners]
            pairs = zip(its, board.specs(its), strict=True)
            mail = [each for entry, spec in pairs for each in _as_given(caller, board, entry, spec, owner)]
            reported = [entry.message_id for entry in its if entry.alerted]
            no_second_alert = [records.event("overdue", reported, now)] if reported else []
            fresh = post.store(caller, owner, mail, no_second_alert, once=True, always_fits=True)
            stored += [post.Stored(owner, *each) for each in zip(mail, fresh, strict=True)]
    return stored


class _Choice:
    """Who is still free, in one round of hand-overs."""

    def __init__(self, caller: Caller, board: Board, members: Members, taker: Address | None, pools: list[Pool]):
        self.caller, self.board, self.members = caller, board, members
        # A worktree holds one task at a time.
        self.occupied = {parse_address(each.bench) for each in board.on_benches()} if members.rules.landers else set()
        wanted = [each for each in members.here if any(not pool.only and pool.admits(each) for pool in pools)]
        idle = [each for each in wanted if each != taker and members.is_free(each, to_review=True)]
        self.free = sorted(idle, key=lambda each: (members.presence(each).last_seen or 0, each))  # idle longest first
        self.taker = taker if taker and members.may_take_now(taker) else None
        self.free = [each for each in [*filter(None, [self.taker]), *self.free] if each not in self.occupied]
        # These review only if nobody is free, and from the diff, as their worktrees are in use.
        any_review = board.has_a_review_ready()
        self.waiting = [each for each in members.here if any_review and members.waits_within_a_task(each)]
        self._held: HeldPaths | None = None

    def has_room(self, pool: Pool) -> bool:
        if any(map(pool.admits, self.waiting)):
            return True
        if pool.only:
            return parse_address(pool.only) not in self.occupied
        return any(map(pool.admits, [*self.free, self.members.person]))

    def owner_for(self, entry: Entry) -> Address | None:
        pool, members = entry.pool, self.members
        if not self.has_room(pool):
            return None
        if entry.reviewing and not any(map(pool.admits, self.free)) and any(map(pool.admits, self.waiting)):
            return next(filter(pool.admits, self.waiting))
        if pool.only:
            return None if (named := parse_address(pool.only)) in self.occupied else named
        able = [each for each in self.free if entry.reviewing or each == self.taker or members.is_free(each)]
        takers = set(filter(pool.admits, members.here))
        if entry.work and not entry.reviewing:
            takers = set(filter(members.lands, takers)) or takers  # only they can go on from its work
        if not entry.reviewing:
            takers = takers - {members.only_reviewer(entry)} or takers
        able = [each for each in able if each in takers]
        authors = [each for each in map(parse_address, entry.authors) if each in members.here and pool.admits(each)]
        if authors and not entry.reviewing:
            able = [each for each in able if each in authors or members.leaves_a_reviewer(entry, [str(each)])]
        if entry.prefer and pool.admits(preferred := parse_address(entry.prefer)):
            if preferred in able:
                return preferred
            # A reviewer knows the work, and is worth waiting for. So is an author, unless it has other work by now.
            busy = preferred in self.occupied or attempts.owes_a_task(self.caller, preferred)
            if members.is_there(preferred) and (entry.reviewing or not busy):
                return None
        if entry.reviewing and entry.author and len(able) > 1:
            client = members.presence(parse_address(entry.author)).where.client
            able.sort(key=lambda each: members.presence(each).where.client == client)
        return able[0] if able else members.person if pool.admits(members.person) else None

    def give(self, entry: Entry, owner: Address) -> None:
        self.free = [each for each in self.free if each != owner]
        self.waiting = [each for each in self.waiting if each != owner]
        if self.members.lands(owner):
            self.occupied.add(owner)
        if entry.paths:
            self.held_paths().add(entry.task_id, entry.paths)

    def held_paths(self) -> HeldPaths:
        """Also those of a task that has left its worker, whose command has yet to end."""
        if self._held is None:
            self._held = views.held_paths(self.board)
            running = filter(None, (self.members.presence(each).running_task for each in self.members.here))
            for entry in self.board.entries(running).values():
                self._held.add(entry.task_id, entry.paths)
        return self._held


def _held(entry: Entry, owner: Address, spec: Record, on_a_bench: bool) -> Record:
    record = steps.step("held", entry, owners={str(owner): entry.message_id})
    if entry.reviewing:
        record["reviewer"] = str(owner)
    elif "due" in spec and not entry.due_at:  # it is set once, and then stays with the task
        record["due_at"] = timestamp(clock.now() + spec["due"])
    if on_a_bench:
        record |= {"bench": str(owner), "laid_out": False}
    return record | ({"worktree_notes": []} if entry.worktree_notes else {})


def _as_given(caller: Caller, board: Board, entry: Entry, spec: Record, owner: Address) -> list[Record]:
    first, *more = views.mail_of(entry, spec)
    team = "" if owner.machine else owner.team
    context = [moving.paths_line(entry.paths)] if entry.paths else []
    if entry.reviewing:
        branches = _branches(caller, board, [] if entry.work else [entry.author], owner)
        context += [*(entry.context if entry.opening else ()), *branches, *_for_the_reviewer(entry, team)]
    else:
        before = [*board.entries(entry.after).values()]
        branches = _branches(caller, board, [each.by for each in before], owner)
        context += [*_prerequisites(before, team), *branches, *entry.context, *filter(None, [entry.sent_back])]
    if entry.work and not entry.bench:
        context.append(f"{'The change' if entry.reviewing else 'The work so far'}: atm tasks diff {_name(entry)}")
    if context := [*context, *entry.worktree_notes]:
        first["task_context"] = context
    more = [each | {"message_id": derived_id(entry.message_id, each["message_id"])} for each in more]
    given = {"timestamp": timestamp(clock.now()), "from_board": True} | ({"reviewing": True} if entry.reviewing else {})
    return [moving.with_file_for(caller, each | given, board.team.address(""), owner) for each in (first, *more)]


def _branches(caller: Caller, board: Board, authors: Sequence[str], owner: Address) -> list[str]:
    """Where the code is of those who have a worktree and whose work does not land."""
    members, lines = Members(caller, board), []
    for author in map(parse_address, filter(None, dict.fromkeys(authors))):
        if author != owner and author in members.here and not members.lands(author):
            folder = os.path.join(members.presence(author).where.cwd or "", "")
            if os.path.join("", WORKTREES, author.name, "") in folder:
                lines.append(f"What {author.name} has committed is on the git branch atm/{author.name}.")
    return lines


def _prerequisites(before: Sequence[Entry], team: str) -> list[str]:
    lines = []
    for each in before:
        line = f"After {each.task_id}, done" + (f" by {parse_address(each.by).seen_from(team)}" if each.by else "")
        room = max(steps.NOTE_CHARS // len(before), 200)
        if len(each.note) > room:
            line += f": {shortened(each.note, room)} (atm show {_name(each)} --thread)"
        elif each.note:
            line += f": {each.note}"
        lines.append(line)
    return lines


def _for_the_reviewer(entry: Entry, team: str) -> list[str]:
    name, author = _name(entry), parse_address(entry.author).seen_from(team)
    lines = [f"Review this. Do not do it: {author} has" + (f", and says: {entry.note}" if entry.note else ".")]
    objections = [each for each in entry.events if each.cause == REJECTED]
    lines += [f"{parse_address(each.who).seen_from(team)} objected before: {each.why}" for each in objections]
    lines += ["The check passed."] if entry.work and entry.log else []
    return [*lines, f"To approve: atm tasks done {name} NOTE --next. To send it back: atm tasks reject {name} WHY"]


def _name(entry: Entry) -> str:
    return shell_word(entry.task_id)

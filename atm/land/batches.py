"""Landing the work that waits: merge it onto the tip, check the result, and move the branch to just that commit.

What waits together is checked together, and halved if that fails.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

from atm.board import steps, views
from atm.git import task_work
from atm.git.run import GitFailed
from atm.land import merging
from atm.land.checking import Checker, Verdict
from atm.land.setting import Landing
from atm.model import states
from atm.model.address import parse_address
from atm.model.entry import CONFLICT, RED, Entry
from atm.model.errors import AtmError
from atm.model.records import Record
from atm.model.text import one_line, shortened, visible
from atm.store.board import Board

_MOST = 16  # a larger batch is seldom green
_RED_TIP_SECONDS, _LONGEST_SECONDS = 60.0, 1800.0


class Link(NamedTuple):
    """A task's commit, on top of those before it in the batch."""

    entry: Entry
    commit: str
    tree: str


class Delay(NamedTuple):
    """Work that cannot land through no fault of its own. It is tried again in time, or once the branch has moved."""

    tip: str
    until: float
    seconds: float


def waiting(board: Board) -> list[Entry]:
    return [each for each in board.begun() if each.state == states.LANDING and not each.bench]


class Batches:
    def __init__(self, landing: Landing) -> None:
        self.landing, self.branch, self.git = landing, landing.branch, landing.repository.git
        self.checker = Checker(landing)
        self.delays: dict[str, Delay] = {}  # by the commit of the work
        self._red_tip: tuple[str, Verdict] | None = None  # found in this round
        self._signing = ["-S"] if self.git.ask("config", "--type=bool", "commit.gpgSign") == "true" else []

    def has_any_due(self, entries: list[Entry]) -> bool:
        delays = [self.delays.get(each.work) for each in entries]
        if not all(each and each.until > time.monotonic() for each in delays):
            return True
        return bool(delays) and {each.tip for each in delays if each} != {self.branch.tip()}

    def land_all(self) -> None:
        """One round. What is delayed goes with the rest, since new work may be what makes the check pass."""
        self._red_tip = None
        to_land: list[Entry] = []
        to_review: list[Entry] = []
        with self.landing.updating() as update:
            for entry in waiting(update.board):
                reviewed = entry.approved or not steps.needs_review(update.board, entry)
                if entry.commit:  # the last run was killed about as it moved the branch
                    update.record([self._after_a_move(entry)])
                elif not entry.work:
                    update.record([_done(entry) if reviewed else steps.for_review(update.board, entry)])
                    self.landing.tell("unchanged", [entry.task_id])
                else:
                    (to_land if reviewed else to_review).append(entry)
        for batch, final in ((to_land, True), (to_review, False)):
            batch.sort(key=lambda each: (each.work in self.delays, -each.priority))
            # What was left out for a task that is now delayed must get its turn.
            while batch:
                before = self.delays.copy()
                self._land(batch[:_MOST], final=final)
                delayed = {work for work, delay in self.delays.items() if before.get(work) is not delay}
                batch = [each for each in batch if each.work not in delayed] if delayed else []
                with self.landing.step() as caller:
                    board = views.open_board(caller, self.landing.team.name)
                    batch = [each for each in batch if _unchanged(board, each)]

    def _land(self, batch: list[Entry], *, final: bool) -> None:
        """Unless `final`, work that passes goes to its reviewer, and the branch stays where it is."""
        tip = self.branch.tip()
        if chain := self._chain(tip, batch, final=final):
            self._try(tip, chain, final=final)

    def _try(self, tip: str, chain: list[Link], *, final: bool) -> None:
        entries = [link.entry for link in chain]
        try:
            verdict = self.checker.check(chain[-1].commit, chain[-1].tree, [each.task_id for each in entries])
            if not verdict.failure:
                return self._move(tip, chain, verdict) if final else self._to_review(entries, verdict)
        except GitFailed as error:
            if self.branch.tip() != tip:  # someone else has moved it, so the next round starts from there
                return None
            if len(chain) == 1:
                return self._delay(entries[0], tip, error, 1)
        if len(chain) == 1:
            return self._blame(entries[0], tip, verdict)
        self._try(tip, chain[: len(chain) // 2], final=final)
        return self._land(entries[len(chain) // 2 :], final=final)

    def _chain(self, tip: str, batch: list[Entry], *, final: bool) -> list[Link]:
        """What clashes only with another of the batch waits for the next round, since that one may not land."""
        chain: list[Link] = []
        head, head_tree = tip, self.git.text("rev-parse", f"{tip}^{{tree}}")
        for entry in batch:
            try:
                merged = self.checker.merge(head, task_work.checked(entry.work))
                if merged.is_clean and merged.tree != head_tree:
                    head, head_tree = self._commit(entry, merged.tree, head, final=final), merged.tree
                    chain.append(Link(entry, head, head_tree))
                elif not chain and merged.is_clean:  # the same change has landed already
                    self._record([entry], lambda board, now: _done(now) if final else steps.for_review(board, now))
                    self.landing.tell("unchanged", [entry.task_id])
                elif not chain:
                    where = "; ".join(filter(None, [merging.named(merged.conflicts), *merged.unmarked[:5]]))
                    self._send_back(entry, CONFLICT, f"It conflicts with what has landed since: {where}")
            except AtmError as error:
                self._delay(entry, tip, error, 5)
        return chain

    def _commit(self, entry: Entry, tree: str, parent: str, *, final: bool) -> str:
        with self.landing.step() as caller:
            asked = (entry.opening or views.open_board(caller, self.landing.team.name).spec(entry))["text"]
        subject = one_line(asked.strip().partition("\n")[0])
        subject = subject if len(subject) <= 72 else f"{subject[:69].rsplit(' ', 1)[0]}..."
        people = {"Written-By": entry.authors, "Reviewed-By": [entry.reviewer] if entry.approved else []}
        trailers = [f"Atm-Task: {one_line(entry.task_id)}"]
        trailers += [f"Atm-{key}: {parse_address(name)}" for key, names in people.items() for name in names if name]
        message = "\n\n".join(filter(None, [subject or entry.task_id, visible(entry.note), "\n".join(trailers)]))
        words = ("commit-tree", *(self._signing if final else ["--no-gpg-sign"]), "-p", parent, tree)
        return self.git.run(*words, stdin=f"{message}\n".encode(errors="replace"), seconds=120).text

    def _move(self, tip: str, chain: list[Link], verdict: Verdict) -> None:
        """The board names each commit first. From then on the task cannot be cancelled, and a crash is put right."""
        facts = {
            link.entry.task_id: {
                "commit": link.commit,
                "branch": self.branch.name,
                "size": task_work.size(self.git, link.commit),
                "log": verdict.log,
            }
            for link in chain
        }
        with self.landing.updating() as update:
            now = [_unchanged(update.board, link.entry) for link in chain]
            if not all(each and (each.approved or not steps.needs_review(update.board, each)) for each in now):
                return
            update.record([steps.step("note", each, **facts[each.task_id]) for each in now if each], all_or_none=True)
        entries = [link.entry for link in chain]
        try:
            self.branch.move(tip, chain[-1].commit)
        except GitFailed:
            self._record(entries, lambda _, each: self._after_a_move(each))
            raise
        self._record(entries, lambda _, each: _done(each))
        for link in chain:
            self.landing.tell("landed", [link.entry.task_id], commit=link.commit)

    def _after_a_move(self, entry: Entry) -> Record:
        return _done(entry) if self.branch.has(entry.commit) else steps.step("note", entry, commit="", size="")

    def _to_review(self, entries: list[Entry], verdict: Verdict) -> None:
        for entry in self._record(entries, lambda board, now: steps.for_review(board, now, log=verdict.log)):
            self.landing.tell("in_review", [entry.task_id])

    def _blame(self, entry: Entry, tip: str, verdict: Verdict) -> None:
        """Only if the tip passes without it."""
        if self._red_tip is None or self._red_tip[0] != tip:
            alone = self.checker.check_tip(tip)
            if not alone.failure:
                why = f"The check failed with this work on {self.branch.name}: {verdict.failure}"
                return self._send_back(entry, RED, f"{why}\nThe whole log: {verdict.log}", log=verdict.log)
            self._red_tip = tip, alone
        failure, log = self._red_tip[1]
        what = "the set-up or the check" if self.landing.lines.setup else "the check"
        cause = f"{what} fails on {self.branch.name} itself, so only work that makes it pass can land"
        way = f"Commit a fix there, change the check, or add a task that mends it. The whole log: {log}\n{failure}"
        return self._delay(entry, tip, AtmError(cause, way), _RED_TIP_SECONDS)

    def _send_back(self, entry: Entry, cause: str, why: str, **facts: str) -> None:
        if self._record([entry], lambda _, now: steps.sent_back(now, cause, why, **facts)):
            self.landing.tell("sent_back", [entry.task_id], note=why)

    def _delay(self, entry: Entry, tip: str, error: AtmError, seconds: float) -> None:
        if (before := self.delays.get(entry.work)) and before.tip == tip:
            seconds = min(before.seconds * 2, seconds * 30, _LONGEST_SECONDS)
        self.delays[entry.work] = Delay(tip, time.monotonic() + seconds, seconds)
        text = f"Task {entry.task_id} cannot land yet: {error}. {shortened(error.recovery, 2500)}"
        self.landing.alert(f"{type(error).__name__} {tip} {entry.work if isinstance(error, GitFailed) else ''}", text)

    def _record(self, entries: list[Entry], record: Callable[[Board, Entry], Record]) -> list[Entry]:
        """For those that nobody has cancelled or rejected meanwhile."""
        with self.landing.updating() as update:
            now = [each for entry in entries if (each := _unchanged(update.board, entry))]
            update.record([record(update.board, each) for each in now])
        return now


def _unchanged(board: Board, entry: Entry) -> Entry | None:
    now = board.entry(entry.task_id)
    same = now and (now.state, now.bench, now.message_id, now.work) == (
        states.LANDING,
        "",
        entry.message_id,
        entry.work,
    )
    return now if same else None


def _done(entry: Entry) -> Record:
    return steps.done(entry, work="", conflicts=[])

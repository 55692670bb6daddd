"""The first screen: members, open tasks and traffic, kept up to date."""

from __future__ import annotations

import re
import time
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen
from textual.widgets import Footer, Static

from atm.launch.tmux import Tmux
from atm.mail.status import MemberStatus
from atm.model.address import HUMAN, Address
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.task import Task
from atm.model.text import one_line
from atm.tasks import edit
from atm.tasks.changing import TaskResult
from atm.tasks.overview import Observer, Overview
from atm.tui import background, compose, rows
from atm.tui.attention import Attention, Waiting, waiting_in
from atm.tui.change_task import ChangeTask
from atm.tui.edit_task import EditTask
from atm.tui.lists import MailList, Search
from atm.tui.review import Review
from atm.tui.session import Session
from atm.tui.table import Table
from atm.tui.thread import Thread

_REFRESH_SECONDS = 0.5
_IDLE_SECONDS = 1.0  # after a look that found nothing new
_AGES_MILLIS = 10_000  # how often the screen is redrawn for the passing of time alone
_CHECK_MILLIS = 3000
_TASK_ROWS = 100
_BAR_CELLS = 10


class _View(NamedTuple):
    overview: Overview
    tables: dict[str, tuple[str, list[rows.Row]]]  # the title and rows of each, by id
    waiting: Waiting


class Dashboard(Screen[None]):
    BINDINGS = [
        Binding("tab", "app.focus_next", "Next"),
        Binding("w", "write", "Write"),
        Binding("r", "reply", "Reply"),
        Binding("v", "review", "Review"),
        Binding("d", "change('diff')", "Diff"),
        Binding("e", "change('edit')", "Edit"),
        Binding("f", "change('first')", "First"),
        Binding("b", "change('release')", "Release"),
        Binding("a", "change('reassign')", "Reassign"),
        Binding("c", "change('cancel')", "Cancel"),
        Binding("g", "go", "Go to its window"),
        *(Binding(str(number), f"choose({number})", show=False) for number in (1, 2, 3)),
        Binding("slash", "search", "Search"),
        Binding("z", "zoom", "Zoom"),
        Binding("q", "app.quit", "Quit"),
    ]
    AUTO_FOCUS = "#traffic"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (180, "-wide")]
    DEFAULT_CSS = """
    Dashboard #above { height: auto; }
    Dashboard #members, Dashboard #tasks { height: auto; max-height: 30vh; }
    Dashboard #traffic { height: 1fr; }
    Dashboard.-wide #above { layout: horizontal; }
    Dashboard.-wide #members { width: auto; max-height: 50vh; margin-right: 1; }
    Dashboard.-wide #tasks { width: 1fr; max-height: 50vh; }
    Dashboard Table.-maximized { width: 1fr !important; height: 1fr !important; max-height: 100vh !important; }
    """

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._observer = Observer(session.caller(), session.team)
        self._latest: dict[Address, list[Message]] = {}
        self._shown: Overview | None = None
        self._reviews: list[Task] = []

    def compose(self) -> ComposeResult:
        yield Static(self._title("reading the mail..."), classes="bar", markup=False)
        yield Attention(self._session)
        with Container(id="above"):
            yield Table(rows.MEMBER_COLUMNS, "members")
            yield Table(rows.TASK_COLUMNS, "tasks")
        yield Table(rows.MAIL_COLUMNS, "traffic")
        yield Static(classes="problem", markup=False)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._problem("")
        self._look()

    def progress(self, line: str) -> None:
        bar = self.query_one(".bar", Static)
        if (title := self._title(line)) != bar.content:  # an update lays out and draws the whole screen
            bar.update(title)

    def on_data_table_row_selected(self) -> None:
        if isinstance(chosen := self._chosen(), Message):
            self.app.push_screen(Thread(self._session, chosen))
        elif chosen:
            messages = self._latest.get(Address(chosen.name, self._session.team, chosen.machine), [])
            self.app.push_screen(MailList(self._session, f"The latest mail to {chosen.name}", messages))

    def action_write(self) -> None:
        chosen = self._chosen()
        compose.begin(self, self._session, to=chosen.name if isinstance(chosen, MemberStatus) else "")

    def action_reply(self) -> None:
        if isinstance(chosen := self._chosen(), Message):
            compose.begin(self, self._session, answering=chosen)

    def action_change(self, verb: str) -> None:
        row = self.query_one("#tasks", Table).chosen
        if not (row and row.task):
            return
        session, name = self._session, row.task.name

        def open_editor(asked: Json) -> None:
            if self.is_current:  # the key may have been pressed twice
                self.app.push_screen(EditTask(session, name, asked), self._changed)

        if not row.task.task_id:
            self.notify("That is a question. To answer it, press r.")
        elif verb == "diff":
            self.app.push_screen(Review(session, row.task), self._changed)
        elif verb == "edit":
            background.start(self, lambda: edit.asked(session.caller(), name), open_editor, self._say)
        elif verb == "first":
            background.start(
                self, lambda: edit.put_first(session.caller(), name), self._changed, self._say, must_finish=True
            )
        else:
            self.app.push_screen(ChangeTask(session, verb, row.task), self._changed)

    def action_review(self) -> None:
        if self._reviews:
            self.app.push_screen(Review(self._session, self._reviews[0]), self._changed)

    def _changed(self, result: TaskResult | None) -> None:
        if result is not None:
            for warning in result.warnings:
                self.notify(one_line(warning), severity="warning", markup=False)
            self._say(result.sentence)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A key is offered only in the table that it acts on."""
        if action == "review":
            return bool(self._reviews)
        table = {"change": "tasks", "go": "members"}.get(action)
        return table is None or (self.focused is not None and self.focused.id == table)

    def action_choose(self, number: int) -> None:
        self.query_one(Attention).choose(number)

    def action_go(self) -> None:
        if not isinstance(member := self._chosen(), MemberStatus):
            return
        if not (pane := member.pane) or not re.fullmatch(r"%\d+", pane):  # agents can write where this comes from
            self.notify(f"{member.name} is not running in tmux.", markup=False)
            return
        caller = self._session.caller()
        tmux = Tmux(caller.environ, caller.cwd)
        if caller.environ.get("TMUX"):
            background.start(self, lambda: tmux.go_to(pane), lambda _: None, self._say)
        else:
            self._say(f"This screen is outside tmux. Run: {tmux.way_to(pane)}")

    def _say(self, text: str) -> None:
        self.notify(one_line(text), markup=False)

    def action_search(self) -> None:
        self.app.push_screen(Search(self._session))

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    def _chosen(self) -> Message | MemberStatus | None:
        row = self.focused.chosen if isinstance(self.focused, Table) else None
        return row.subject if row else None

    def _title(self, rest: str) -> str:
        me = self._session.me
        return "  |  ".join(
            filter(None, [f"atm top  {self._session.team}", f"you are {me.seen_from(self._session.team)}", rest])
        )

    def _look(self) -> None:
        """Also while another screen covers this one, since the bell must still ring."""
        background.start(self, self._next_view, self._show, self._failed, show_progress=self.progress)

    def _next_view(self) -> _View:
        """Waits until there is something new, because making rows and drawing them costs far more than looking."""
        while _looks_the_same(overview := self._observer.look(), self._shown):
            time.sleep(_IDLE_SECONDS)
        return _view(overview, self._session.me)

    def _show(self, view: _View) -> None:
        self._shown = view.overview
        status, self._latest = view.overview.status, view.overview.latest
        for name, (title, listed) in view.tables.items():
            self.query_one(f"#{name}", Table).fill(title, listed)
        self.query_one(Attention).show(view.waiting)
        notes = [f"{view.waiting.total} waiting for you"] if view.waiting.total else []
        if bool(self._reviews) != bool(view.waiting.reviews):
            self.call_later(self.refresh_bindings)
        self._reviews = view.waiting.reviews
        notes += [status.landing_line] if status.landing else []
        if status.relay:
            notes.append(one_line(f"relay: {status.relay['summary']}"))
        self.progress("  |  ".join(notes))
        self._problem(one_line(status.warnings[0]) if status.warnings else "")
        # Only now, so that looks never pile up behind a slow one.
        self.set_timer(_REFRESH_SECONDS, self._look)

    def _failed(self, cause: str) -> None:
        self._shown = None
        self._problem(f"Not up to date: {cause}")
        self.set_timer(_REFRESH_SECONDS, self._look)

    def _problem(self, text: str) -> None:
        line = self.query_one(".problem", Static)
        if text != line.content or line.display != bool(text):
            line.update(text)
            line.display = bool(text)


def _looks_the_same(new: Overview, old: Overview | None) -> bool:
    is_checking = new.status.landing and new.status.landing["checking"]  # its seconds are shown
    if old is None or abs(new.status.now - old.status.now) >= (_CHECK_MILLIS if is_checking else _AGES_MILLIS):
        return False
    return new._replace(status=old.status) == old and all(
        getattr(new.status, part) == getattr(old.status, part) for part in ("members", "relay", "landing", "warnings")
    )


def _view(overview: Overview, me: Address) -> _View:
    team, now, members, tasks = overview.status.team, overview.status.now, overview.status.members, overview.tasks
    present = sum(each.presence != "offline" for each in members)
    late = sum(each.overdue(now) for each in tasks)
    board, team_size = overview.board, sum(not each.is_the_person for each in members)
    tasks = sorted(tasks, key=lambda each: each.assignee not in (me, Address(HUMAN, team)))
    count, listed = len(tasks) + board.unowned, [*tasks, *board.tasks][:_TASK_ROWS]
    presence = {Address(each.name, team): each.presence for each in members if not each.machine}
    owed = f"Open tasks and questions: {count}"
    if late:
        owed += f", {late} overdue"
    if count > _TASK_ROWS:
        owed += f" (the first {_TASK_ROWS}; all: atm tasks)"
    if board.total:
        bar = "█" * (_BAR_CELLS * board.done // board.total)
        owed += f"  |  Board: {board.done} of {board.total} done {bar:░<{_BAR_CELLS}}"
    tables = {
        "members": (f"Members: {present} of {team_size} here", [rows.member(each, now) for each in members]),
        "tasks": (owed, [rows.task(each, team, now, presence.get(each.first.to)) for each in listed]),
        "traffic": ("Traffic", [rows.mail(each, team, me, now) for each in overview.traffic]),
    }
    return _View(overview, tables, waiting_in(overview, me))

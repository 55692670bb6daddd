"""What runs in a member's tmux window: it starts the client, sees it become ready, and restarts it after a crash."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from atm.agents import adapters
from atm.agents.hooks import hook_shortcut
from atm.agents.sessions import presence, window_file
from atm.agents.waking import nudge
from atm.caller import Caller
from atm.launch import bell, dialogs, lineup, started
from atm.launch.started import Order
from atm.launch.tmux import Tmux
from atm.mail import alerts, attempts, post
from atm.model.address import HUMAN, LEAD, Address
from atm.model.errors import AtmError, Busy, NotAllowed, NotFound, Refused
from atm.model.ids import new_id
from atm.model.text import plural
from atm.process.family import unless_unreadable
from atm.store import clock, events, team_rules
from atm.store.lock import Lock

# No "!", "@" or "/": each means something to a client's prompt.
PROMPT = (
    "atm started this session. If you owe a task or have mail, carry on with it. "
    "Otherwise say that you are ready, and end your turn."
)
_TYPED_PROMPT = "atm started this session."  # short, so that it fits on one line

_BACK_OFF_SECONDS = (1, 3, 9)  # before each restart within the period
_PERIOD_MINUTES = 15
_TICK_SECONDS = 0.25
_OF_THE_TERMINAL = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES")


def run(path: str, mark: str, new_caller: Callable[[], Caller]) -> int:
    """Returns the window's exit status. After a failure tmux keeps the window, with the client's last lines."""
    if (order := started.take_order(path)) is None:
        _say("only `atm up` can start this window")
        return 1
    inherited = {name: value for name, value in order.environ.items() if name not in _OF_THE_TERMINAL}
    terminal = {name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ}
    os.environ.clear()
    os.environ.update(inherited | terminal | {"PWD": order.folder})
    tmux, pane = Tmux(dict(os.environ), os.sep), terminal["TMUX_PANE"]
    tmux.keep_when_dead(pane, order.name != started.TOP)
    os.environ[started.MARK_VARIABLE] = mark
    try:
        os.chdir(order.folder)
        if order.name == started.TOP:
            os.execv(sys.executable, [*started.ATM, "top", f"--team={order.team}"])
        if order.name == started.LAND:
            status = _keep_landing(order, new_caller)
        else:
            status = _Window(order, new_caller, tmux, pane).keep_running()
    except (AtmError, OSError) as error:
        _say(str(error))
        return 1
    tmux.keep_when_dead(pane, status != 0)
    return status


def _keep_landing(order: Order, new_caller: Callable[[], Caller]) -> int:
    """It is started again without end, unless it has refused to run or someone meant it to stop."""
    team, stopping, pause = new_caller().root.team(order.team), threading.Event(), 1

    def stop(number: int, _: object) -> None:
        if not stopping.is_set() and sys.platform != "win32":
            stopping.set()
            os.killpg(0, signal.SIGTERM)

    for name in ("SIGTERM", "SIGHUP", "SIGINT"):
        signal.signal(getattr(signal, name), stop)
    with Lock(team_rules.window_lock(team), wait=2):
        while not stopping.is_set():
            began, status = time.monotonic(), subprocess.run([*started.ATM, *order.args]).returncode
            if status in (Refused.exit_code, NotFound.exit_code):
                return status
            if not stopping.is_set():
                pause = 1 if time.monotonic() - began > 60 else min(pause * 2, 60)
                _say(f"`atm land` ended with status {status}, and starts again in {plural(pause, 'second')}")
                events.append(team, events.RESTART, "atm land", reason=f"ended with status {status}")
                stopping.wait(pause)
                events.append(team, events.RESTART_END, "atm land")
    return 0


class _Window:
    def __init__(self, order: Order, new_caller: Callable[[], Caller], tmux: Tmux, pane: str) -> None:
        self.order, self.new_caller, self.tmux, self.pane = order, new_caller, tmux, pane
        self.adapter = adapters.named(order.client)
        self.team = new_caller().root.team(order.team)
        self.me = self.team.address(order.name)
        self.place = presence.folder(self.team, order.name)
        self.shown = window_file.Window(order.client, order.folder, pane, flags=" --unattended" * order.unattended)
        self.asked_at = 0
        self.stopping = False
        self.restarts: list[float] = []

    def keep_running(self) -> int:
        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, self._stop)
            for number in (signal.SIGINT, signal.SIGQUIT):
                signal.signal(number, lambda *_: None)  # keys for the client; an ignored signal would be inherited
        try:
            with Lock(window_file.lock_path(self.place), wait=2):
                window_file.save(self.place, self.shown)
                threading.Thread(target=bell.ring_for, args=(self.me, self.new_caller, self.tmux), daemon=True).start()
                return self._start_and_restart()
        except Busy:
            return 0  # another tmux server has this member already

    def _start_and_restart(self) -> int:
        session = None if self.order.fresh else self._last_session()
        while not self.stopping:
            try:
                status, was_ready = self._run_client(session)
            except NotAllowed as error:
                self._give_up(f"is not started: {error}")
                return 1
            if self.stopping or (was_ready and status in (0, 128 + signal.SIGINT, -signal.SIGINT)):
                break  # someone meant it to end
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            _say(f"{self.adapter.title} {how}")
            self._clear_up()
            if session and not was_ready and status > 0:
                session = None
                self._show(note="its last conversation could not be resumed, so it began a new one")
                continue
            if not (self.order.restart and (was_ready or self.restarts) and self._wait_to_restart(how)):
                return 1
            session = self._last_session()
        return 0

    def _last_session(self) -> str | None:
        last = presence.last_session(self.team, self.me.name)
        if last is None or last.client != self.adapter.name:
            return None
        same_folder = os.path.realpath(last.folder) == os.path.realpath(self.order.folder)
        conversation = last.conversation or last.session
        is_id = hook_shortcut.is_plain_id(conversation) and not conversation.startswith("-")
        return conversation if same_folder and is_id else None

    def _run_client(self, session: str | None) -> tuple[int, bool]:
        """Its exit status, and whether it became ready."""
        lineup.check_args(self.new_caller(), self.me.name, self.order.to_approve, self.order.folder)
        if session:
            arguments = self.adapter.resume_arguments(self.order.args, session, PROMPT)
        else:
            arguments = self.adapter.start_arguments(self.order.args, PROMPT)
        began = clock.now()
        client = subprocess.Popen([*started.ATM, "run", "--", str(self.me), self.order.program, *arguments])
        prompted = any(PROMPT in word for word in arguments)
        must_type = not (prompted or session)
        while not self._has_arrived(began) and client.poll() is None:
            if must_type:  # it takes no prompt as an argument, and runs no hook before one
                with suppress(nudge.NotNudged):
                    nudge.type_into(self.adapter, client.pid, self.pane, _TYPED_PROMPT)
                    must_type = False
            self._show(dialog=dialogs.on(self.tmux.screen(self.pane)))
            with suppress(subprocess.TimeoutExpired):
                client.wait(_TICK_SECONDS)
        self._show(dialog="")
        ready = self._has_arrived(began)
        if ready and self.restarts:
            events.append(self.team, events.RESTART_END, self.me.name)
        if ready and not prompted:
            self._remind()
        return client.wait(), ready

    def _has_arrived(self, since: int) -> bool:
        """Whether one of its hooks has run."""
        try:
            return any(each.activity.seen >= since for each in presence.look(self.team, self.me.name).sessions)
        except (AtmError, OSError):
            return False

    def _show(self, **news: str) -> None:
        if (shown := self.shown._replace(**news)) != self.shown:
            if shown.dialog and not self.shown.dialog:
                self.asked_at = clock.now()
                events.append(self.team, events.DIALOG, self.me.name, reason=shown.dialog)
            elif self.shown.dialog and not shown.dialog:
                events.append(self.team, events.DIALOG_END, self.me.name, reason=self.shown.dialog, began=self.asked_at)
            self.shown = shown
            with suppress(AtmError, OSError):
                window_file.save(self.place, shown)

    def _remind(self) -> None:
        """A client that resumes with no prompt would sit idle on its task. Mail wakes it."""
        with suppress(AtmError, OSError), (caller := self.new_caller()).audited("up", quiet=True):
            if owed := [task.name for task in attempts.owed_by(caller, self.me) if not task.first.unread]:
                text = f"You were started again, and still owe {', '.join(owed[:8])}. Carry on with that."
                for each in alerts.store(caller, "resumed", new_id(), text, [self.me]):
                    post.announce(caller, *each)

    def _clear_up(self) -> None:
        """End what the client left at this terminal, such as the program behind a launcher, and see its waker go."""
        import psutil

        if sys.platform == "win32":
            return
        for process in psutil.process_iter():
            with unless_unreadable():
                if process.pid != os.getpid() and os.getpgid(process.pid) == os.getpgrp():
                    process.kill()
        with suppress(OSError):
            subprocess.run(["stty", "sane"], stderr=subprocess.DEVNULL)
        self._pause(10, until=lambda: not presence.look(self.team, self.me.name).sessions)

    def _wait_to_restart(self, how: str) -> bool:
        self.restarts = [each for each in self.restarts if time.monotonic() - each < _PERIOD_MINUTES * 60]
        if len(self.restarts) == len(_BACK_OFF_SECONDS):
            tries = f"{len(self.restarts)} restarts in {_PERIOD_MINUTES} minutes"
            self._give_up(f"{how} after {tries}, and is not restarted again")
            return False
        seconds = _BACK_OFF_SECONDS[len(self.restarts)]
        _say(f"starting it again in {plural(seconds, 'second')}")
        self.new_caller().log(
            "restart", "ok", {"team": self.me.team, "agent": self.me.name}, level="warn", message=f"{self.me} {how}"
        )
        events.append(self.team, events.RESTART, self.me.name, reason=how)
        self._pause(seconds)
        self.restarts.append(time.monotonic())
        return True

    def _give_up(self, what: str) -> None:
        name = self.me.name
        text = f"{name} {what}. A person can see why (tmux attach -t {self.pane}) and start it: atm up {name}"
        text += self.shown.flags
        _say(text)
        with (caller := self.new_caller()).audited("up", quiet=True):
            assigners = [task.assigner for task in attempts.owed_by(caller, self.me)]
            to = [*assigners, Address(LEAD, self.me.team), Address(HUMAN, self.me.team)]
            others = [each for each in to if each != self.me]
            for each in alerts.store(caller, "restart_failed", new_id(), text, others, member=str(self.me)):
                post.announce(caller, *each)

    def _pause(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not (self.stopping or until()):
            time.sleep(_TICK_SECONDS)

    def _stop(self, number: int, _: object) -> None:
        """Pass it on to all at this terminal, since some launchers keep a signal from their client."""
        if not self.stopping and sys.platform != "win32":
            self.stopping = True
            os.killpg(0, number)


def _say(text: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        os.write(2, f"\r\natm: {text}\r\n".encode(errors="replace"))

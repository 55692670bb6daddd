"""The relay loop: a thread that receives, one for each machine that we send to, and one for chores."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from atm.caller import Caller
from atm.model.errors import AtmError, BadSettings, Busy, Refused
from atm.model.jsontext import Json
from atm.model.text import one_line
from atm.relay import credentials, outbox_cleanup, peer_files, peers, status_file
from atm.relay.jetstream import Delivery, Link, LinkDown
from atm.relay.publisher import Publisher
from atm.relay.receiver import Receiver
from atm.store.lock import Lock

_BACK_OFF = (0.1, 10.0)  # the first and the longest wait, in seconds
_BRISK_TICK, _IDLE_TICK, _STRANGER_TICK = 0.002, 0.015, 0.25
_BRISK_SECONDS = 2.0  # mail tends to be answered, so look more often for this long after any
_LINGER_SECONDS = 0.025  # in a burst, lets an envelope fill; each costs the far side an fsync
_SUPERVISE_SECONDS = 0.25
_RETRY_HELD_SECONDS = 2.0
_TIDY_SECONDS = 3600.0
_STOP_SECONDS = 10.0
_REPEAT_SECONDS = 60.0  # before the same warning is printed again
_MOST_STRANGERS = 32


def run(caller: Caller, say: Callable[[str], None], *, resend: bool) -> None:
    """Until SIGTERM or SIGINT. `say` prints one line for the person who runs it."""
    with caller.audited("relay") as event, ExitStack() as stack:
        event.update(machine=peers.this_machine(caller), outcome="stopped")
        credentials.login(caller)  # a mistake in the settings ends it now, rather than at every reconnection
        try:
            stack.enter_context(Lock(status_file.lock_path(caller.root), wait=0.5))
        except Busy as error:
            holder = str(error).rpartition("held by ")[2].rstrip(")")
            raise Refused(
                f"a relay is already running for this mail root ({holder})",
                "One is enough. `atm status` shows how it is doing.",
                code="ATM_RELAY_ALREADY_RUNNING",
            ) from None
        for machine in peer_files.machines(caller.root) if resend else ():
            peer_files.Peer(caller.root, machine).forget_places()
        while caller.warnings:
            say(f"warning: {one_line(caller.warnings.pop(0))}")
        _Relay(caller, say).run()


class _Relay:
    def __init__(self, caller: Caller, say: Callable[[str], None]) -> None:
        self._first, self._print = caller, say
        self._machine = peers.this_machine(caller)
        table = caller.settings.relay
        self._link = Link(self._machine, replicas=table.get("replicas"), max_bytes=table.get("max_bytes"))
        self._stop = threading.Event()
        self._signalled = False
        self._threads: dict[str, threading.Thread] = {}
        self._receivers: dict[str, Receiver] = {}
        self._error: str | None = None
        self._stuck: dict[str, str] = {}
        self._published: Json = {}
        self._said: dict[str, float] = {}
        self._last_mail = 0.0

    def run(self) -> None:
        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, lambda *_: setattr(self, "_signalled", True))
        while not self._signalled:
            with self._reporting() as new_caller:
                self._publish_state()
                self._start("receiver", self._receive)
                self._start("chores", self._do_chores)
                caller = new_caller()
                known = peers.peers(caller)
                strangers = [each for each in peer_files.machines(caller.root) if each not in known]
                for machine in [*known, *strangers[:_MOST_STRANGERS]]:
                    self._start(f"to {machine}", partial(self._send, machine))
            time.sleep(_SUPERVISE_SECONDS)
        self._stop.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
        self._link.close()
        self._say("stopped")

    def _start(self, name: str, work: Callable[[], None]) -> None:
        if name not in self._threads or not self._threads[name].is_alive():
            self._threads[name] = threading.Thread(target=work, name=name, daemon=True)
            self._threads[name].start()

    def _receive(self) -> None:
        waits = _backing_off()
        while not self._stop.is_set():
            with self._reporting() as new_caller:
                try:
                    if not self._link.connected:
                        self._link.connect(credentials.login(self._configured(new_caller())))
                        self._error, self._said = None, {}
                        doubt = "" if self._link.proven else ", which does not authenticate machines"
                        self._say(f"{self._machine} is connected to {self._link.server}{doubt}")
                    if delivery := self._link.receive():
                        self._last_mail = time.monotonic()
                        self._take(self._configured(new_caller()), delivery)
                        self._link.acknowledge(delivery)
                    waits = _backing_off()
                    continue
                except LinkDown as error:
                    self._error = f"{self._link.server}: {error}"
                    self._link.close()
                    self._say(f"not connected, and trying again: {self._error}")
            self._stop.wait(next(waits))

    def _configured(self, caller: Caller) -> Caller:
        """Settings that are half saved have no grants, and would have all mail refused for good."""
        if peers.this_machine(caller) != self._machine:
            raise BadSettings(f"[atm.relay] no longer names {self._machine}: restore it, or restart the relay")
        return caller

    def _take(self, caller: Caller, delivery: Delivery) -> None:
        if delivery.machine in (None, self._machine) or not delivery.data:
            return  # nobody sent it who could be told
        receiver = self._receiver(str(delivery.machine))
        if delivery.part is None:
            receiver.take(caller, delivery.data)
        else:
            receiver.take_part(caller, *delivery.part, delivery.data)

    def _receiver(self, machine: str) -> Receiver:
        return self._receivers.setdefault(machine, Receiver(machine))

    def _send(self, machine: str) -> None:
        publisher, waits = None, _backing_off()
        callers: list[Caller] = []
        while not self._stop.is_set():
            pause = _IDLE_TICK
            try:
                publisher = publisher or Publisher(partial(self._new_caller, callers), machine, self._link.publish)
                if self._link.connected:
                    pause = self._pause_after(publisher.publish_next(), publisher.is_peer)
                    self._stuck.pop(machine, None)
                waits = _backing_off()
            except (AtmError, OSError) as error:
                self._stuck[machine] = str(error)
                self._say(f"mail for {machine} is waiting: {error}")
                pause = next(waits)
            self._say_warnings(callers)
            self._stop.wait(pause)
        if publisher:
            publisher.save()

    def _pause_after(self, lines: int | None, is_peer: bool) -> float:
        if lines:
            self._last_mail = time.monotonic()
        if lines is not None:
            return _LINGER_SECONDS if lines > 2 else 0
        if not is_peer:
            return _STRANGER_TICK
        return _BRISK_TICK if time.monotonic() - self._last_mail < _BRISK_SECONDS else _IDLE_TICK

    def _do_chores(self) -> None:
        tidy_at = 0.0
        while not self._stop.is_set():
            with self._reporting() as new_caller:
                for machine in peer_files.machines(new_caller().root):
                    with self._reporting():
                        self._receiver(machine).retry_held(self._configured(new_caller()))
                if time.monotonic() >= tidy_at:
                    tidy_at = time.monotonic() + _TIDY_SECONDS
                    outbox_cleanup.tidy(new_caller())
            self._stop.wait(_RETRY_HELD_SECONDS)

    def _publish_state(self) -> None:
        link = self._link
        state = {"connected": link.connected, "server": link.server, "error": self._error, "stuck": dict(self._stuck)}
        state["proven"] = link.proven if link.connected else None
        if state != self._published:
            with suppress(OSError):  # a full disk must not stop mail from leaving
                status_file.save_state(self._first.root, state)
                self._published = state

    def _new_caller(self, made: list[Caller]) -> Caller:
        """A fresh one for each piece of work, so that edits to grants and limits take effect at once."""
        made.append(self._first.afresh())
        return made[-1]

    @contextmanager
    def _reporting(self) -> Iterator[Callable[[], Caller]]:
        """Print what goes wrong and carry on. Whatever was not acknowledged comes again."""
        callers: list[Caller] = []
        try:
            yield partial(self._new_caller, callers)
        except (AtmError, OSError) as error:
            self._say(f"warning: {error}")
        finally:
            self._say_warnings(callers)

    def _say_warnings(self, callers: list[Caller]) -> None:
        while callers:
            for warning in callers.pop().warnings:
                if warning not in self._first.warnings:
                    self._say(f"warning: {warning}")

    def _say(self, text: str) -> None:
        now = time.monotonic()
        recent = {each: when for each, when in dict(self._said).items() if now - when < _REPEAT_SECONDS}
        if text not in recent:
            self._said = recent | {text: now}
            self._print(f"atm relay: {one_line(text)}")


def _backing_off() -> Iterator[float]:
    wait, longest = _BACK_OFF
    while True:
        yield wait
        wait = min(wait * 2, longest)

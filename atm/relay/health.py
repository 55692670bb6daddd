"""How the relay is doing, for `status` and `doctor`. It looks at files and opens no connection."""

from __future__ import annotations

from typing import NamedTuple

from atm.caller import Caller
from atm.model.errors import AtmError, BadSettings
from atm.model.finding import Finding
from atm.model.jsontext import Json
from atm.model.text import one_line, plural
from atm.model.times import age, parse_timestamp, timestamp
from atm.relay import outbox, peer_files, peers, status_file
from atm.store import clock
from atm.store.log import Log

_STALE_MILLIS = 60_000


class Backlog(NamedTuple):
    machine: str
    depth: int  # messages that the server has not taken yet
    oldest: int | None
    held: list[str]  # inboxes here whose mail from it is waiting
    error: str | None

    def describe(self, now: int) -> str:
        waited = f", oldest {age(now - self.oldest)}" if self.oldest else ""
        return f"{self.depth} for {self.machine}{waited}" + (f" ({self.error})" if self.error else "")


class Health(NamedTuple):
    machine: str
    running: bool
    connected: bool
    server: str | None
    error: str | None
    proven: bool | None  # whether the server stops one machine from sending as another, if that is known
    backlogs: list[Backlog]
    now: int

    @property
    def connection(self) -> str:
        if self.connected:
            return f"connected to {self.server}"
        return f"not connected ({self.error or 'starting'})" if self.running else "not running"

    @property
    def summary(self) -> str:
        waiting = "; ".join(each.describe(self.now) for each in self.backlogs if each.depth)
        return f"{self.machine} is {self.connection}. Outbox: {waiting or 'empty'}"

    def to_json(self) -> Json:
        oldest = min((each.oldest for each in self.backlogs if each.oldest), default=None)
        return {
            "summary": self.summary,
            **{key: getattr(self, key) for key in ("machine", "running", "connected", "server", "error", "proven")},
            "outbox_depth": sum(each.depth for each in self.backlogs),
            "outbox_oldest": oldest and timestamp(oldest),
            "peers": [each._asdict() | {"oldest": each.oldest and timestamp(each.oldest)} for each in self.backlogs],
        }


def look(caller: Caller) -> Health:
    running = status_file.is_running(caller.root)
    state = status_file.load_state(caller.root) if running else {}
    stuck = state["stuck"] if isinstance(state.get("stuck"), dict) else {}
    machines = sorted({*peers.peers(caller), *peer_files.machines(caller.root)})
    return Health(
        machine=peers.this_machine(caller),
        running=running,
        connected=state.get("connected") is True,
        server=_words(state.get("server")),
        error=_words(state.get("error")),
        proven=state["proven"] if isinstance(state.get("proven"), bool) else None,
        backlogs=[_backlog(caller, machine, _words(stuck.get(machine))) for machine in machines],
        now=clock.now(),
    )


def findings(caller: Caller) -> list[Finding]:
    if not caller.settings.relay:
        return []
    if not peers.this_machine(caller):
        cause = "[atm.relay] lacks url or machine"
        return [Finding("error", "ATM_RELAY_NOT_CONFIGURED", cause, peers.how_to_configure(caller))]
    health = look(caller)
    if health.connected:
        found = [Finding("info", "ATM_RELAY_CONNECTED", f"relay: {health.summary}")]
    elif health.running:
        advice = "Check the server, and url and the credentials under [atm.relay]. The relay keeps trying."
        found = [Finding("warning", "ATM_RELAY_DISCONNECTED", f"relay: {health.summary}", advice)]
    else:
        found = [Finding("warning", "ATM_RELAY_NOT_RUNNING", f"relay: {health.summary}", "Start `atm relay`.")]
    found += _login_findings(caller, health)
    for each in health.backlogs:
        found += _backlog_findings(caller, health, each)
    return found


def _login_findings(caller: Caller, health: Health) -> list[Finding]:
    from atm.relay import credentials

    try:
        paths = credentials.checked_files(caller)
    except BadSettings as error:
        return [Finding("error", error.code, str(error), error.recovery)]
    anonymous = paths.keys() <= {"ca_file"} and "@" not in caller.settings.relay["url"]
    if health.proven or (health.proven is None and not anonymous):
        return []
    cause = "machines are not authenticated: whoever can use the NATS server can send as any machine and read its mail"
    advice = "Run `atm relay init MACHINE...` for a server that gives each machine its own credentials."
    return [Finding("warning", "ATM_RELAY_SENDERS_UNPROVEN", cause, advice)]


def _backlog_findings(caller: Caller, health: Health, backlog: Backlog) -> list[Finding]:
    found = []
    waiting = f"the outbox holds {backlog.describe(health.now)}"
    if backlog.depth and backlog.machine not in peers.peers(caller):
        advice = f"List {backlog.machine} under [atm.relay.peers] to send it."
        found.append(Finding("warning", "ATM_RELAY_UNKNOWN_PEER", waiting, advice))
    elif health.connected and backlog.oldest and (backlog.error or health.now - backlog.oldest > _STALE_MILLIS):
        advice = f"Start `atm relay` on {backlog.machine}, and check that the server knows that machine."
        found.append(Finding("warning", "ATM_RELAY_OUTBOX_STUCK", waiting, advice))
    if backlog.held:
        cause = f"mail from {backlog.machine} is held for {plural(len(backlog.held), 'member')}: "
        advice = "The relay's output says why their inboxes cannot be written. It delivers once they can."
        found.append(Finding("warning", "ATM_RELAY_MAIL_HELD", cause + ", ".join(backlog.held[:10]), advice))
    return found


def _backlog(caller: Caller, machine: str, error: str | None) -> Backlog:
    sent: list[str] = []
    held: list[str] = []
    try:
        far = peer_files.Peer(caller.root, machine)
        held, places = [str(inbox) for inbox, _ in far.queues()], far.places()
        for address, path in far.mirrors().items():
            with Log(path) as log:
                waiting = outbox.unpublished(log, places.get(str(address), peer_files.Place()))
                sent += [record["timestamp"] for _, record in waiting if record and record["type"] == "message"]
    except (AtmError, OSError) as failure:
        caller.warn(f"the outbox for {machine} could not be read: {failure}")
    return Backlog(machine, len(sent), parse_timestamp(min(sent)) if sent else None, held, error)


def _words(value: object) -> str | None:
    return one_line(value)[:300] if isinstance(value, str) else None

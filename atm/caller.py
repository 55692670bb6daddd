"""One call into atm: where it runs, who makes it, and the warnings that it gathers."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from atm.audit import audit_file
from atm.model.address import HUMAN, Address
from atm.model.errors import AtmError, Refused
from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING
from atm.model.times import timestamp
from atm.settings import cache
from atm.settings.values import Settings
from atm.store import clock, files
from atm.store.inbox import Inbox
from atm.store.layout import Root, find_home

if TYPE_CHECKING:
    from atm.extensions import Extensions
    from atm.store.board import Board


HOOKS_VARIABLE = "ATM_HOOKS_AT_START"  # a member's commands inherit the hooks that it was started with

_OPEN_INBOXES = 4
_FIRST_HOOKS: dict[str, list[str]] = {}


class Caller:
    """Made afresh for each command, so that edits take effect and threads share nothing."""

    def __init__(
        self,
        wiring: Callable[[Caller], Extensions],
        *,
        identity: str | None = None,
        team: str | None = None,
        own_team: str | None = None,
        home: str | None = None,
        cwd: str | None = None,
        environ: Mapping[str, str] | None = None,
        session: str | None = None,
        unattended: bool = False,
        typed: bool = False,
        first_hooks: dict[str, list[str]] = _FIRST_HOOKS,
        echo: Callable[[Json], None] | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> None:
        self.wiring = wiring
        self.cancelled = cancelled or (lambda: False)  # once it is true, a wait ends and marks nothing
        self.identity = identity  # --as
        self.team = team  # --team
        self.own_team = own_team  # Client(team=)
        self.environ = os.environ if environ is None else environ
        self.home = home or find_home(self.environ)
        self.root = Root(self.home)
        self.cwd = cwd or _working_folder()
        self.session = session  # a client session, when the environment does not name it
        # True outside the agent's sandbox (hook, mcp, relay), where project hooks need `atm trust`.
        self.unattended = unattended
        self.typed = typed  # on the command line, where a person at a terminal needs no name
        self.first_hooks = first_hooks  # by working folder. One process shares them, or one `Client`
        self.shown_in_part: set[str] = set()  # the ids of messages that its output cut short
        self.warnings: list[str] = []
        self._echo = echo
        self._settings: Settings | None = None
        self._inboxes: dict[Address, Inbox] = {}  # the latest last
        self.boards: dict[str, Board] = {}  # by team, once opened
        self.dry_run = False  # nothing is written: no log, no cache and no adopted team
        self.at_end = ExitStack()  # closed when the command ends
        self.outgoing: Json = {}  # the last message that it began to store
        self.outgoing_to: list[Address] = []

    @property
    def extensions(self) -> Extensions:
        return self.wiring(self)

    def afresh(self) -> Caller:
        """The same caller for another command, in a process that runs many."""
        return Caller(self.wiring, **self.options())

    def options(self) -> Json:
        names = ("identity", "team", "own_team", "home", "cwd", "environ", "session", "unattended", "cancelled")
        return {name: getattr(self, name) for name in (*names, "typed", "first_hooks")}

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            self._settings = cache.load(self.home, self.cwd, self.environ, save=not self.dry_run)
            for warning in self._settings.warnings:
                self.warn(warning)
            if self.cwd not in self.first_hooks:
                self.first_hooks[self.cwd] = self._hooks_now(self._settings)
        return self._settings

    @property
    def hooks_at_start(self) -> list[str]:
        """The project's hooks as this program first saw them. One that runs for long must not take up an agent's."""
        _ = self.settings
        inherited = self.environ.get(HOOKS_VARIABLE)
        return [each for each in self.first_hooks[self.cwd] if inherited is None or each in inherited.split("\n")]

    def _hooks_now(self, settings: Settings) -> list[str]:
        if self.unattended or not settings.hooks:
            return []
        from atm.settings import commands

        return [commands.state_of(hook) for hook in commands.project_hooks(settings)]

    @property
    def machine(self) -> str:
        """This machine's name on the relay, if it has one."""
        return str(self.settings.relay.get("machine", "")).lower()

    def global_name(self, address: Address, reader: Address) -> str:
        """`address` as part of an id that `reader` gets: two machines may each have a member of that name."""
        return address.key + (f":{self.machine}" if reader.machine and not address.machine else "")

    def inbox(self, address: Address) -> Inbox:
        """The inbox at a resolved address. Only the latest few are kept, since each holds a file open."""
        inbox = self._inboxes.pop(address, None)
        if inbox is None:
            inbox = Inbox(self.root.team(address.team, address.machine), address.name, self._evicted)
            if self.dry_run:
                inbox.index.database.work_on_a_copy()
        self._inboxes[address] = inbox
        if len(self._inboxes) > _OPEN_INBOXES:
            self._inboxes.pop(next(iter(self._inboxes))).close()
        return inbox

    def close(self) -> None:
        """Let go of every file now: an exception can keep this object alive until the collector runs."""
        self.close_indexes()
        self.at_end.close()

    def close_indexes(self) -> None:
        """Each is opened again when it is next needed."""
        while self._inboxes:
            self._inboxes.popitem()[1].close()
        while self.boards:
            self.boards.popitem()[1].index.database.close()

    def note_outgoing(self, message: Json, to: Address) -> None:
        if message["message_id"] != self.outgoing.get("message_id"):
            self.outgoing, self.outgoing_to = message, []
        self.outgoing_to.append(to)

    def writable_cwd(self) -> str:
        """The working folder, for a command that makes a file in it."""
        try:
            os.stat(os.getcwd() if self.cwd == os.path.abspath(os.sep) else self.cwd)
        except FileNotFoundError:
            raise Refused("the working folder has been deleted", "Change to a folder that exists.") from None
        return self.cwd

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def warn_if_lost(self, inbox: Inbox) -> None:
        """An inbox file that was deleted must not pass for an empty one."""
        address = inbox.address
        if inbox.exists or address.machine or (address.name == HUMAN and not inbox.was_indexed):
            return  # the person has no inbox until the first mail comes
        if inbox.was_indexed or os.path.isdir(self.root.folder("backups").file(address.team)):
            self.warn(f"{inbox.path} is missing. If it held mail, `atm teams restore {address.team}` brings that back.")
            self.log("inbox", "missing", {"team": address.team, "agent": address.name}, level="warn")

    @contextmanager
    def best_effort(self, what: str) -> Iterator[None]:
        """For work after a message is stored, where an error would make the agent send it again."""
        try:
            yield
        except (AtmError, OSError) as error:
            cause = files.explain(error, self.root.path) if isinstance(error, OSError) else error
            self.warn(f"{what}: {cause}")

    @contextmanager
    def audited(self, command: str, *, quiet: bool = False, dry_run: bool = False) -> Iterator[Json]:
        """Run a command: one audit event, and OSError turned into advice. `quiet` logs only failure.

        The body fills in the event's fields, and may set "outcome" among them.
        """
        fields: Json = {}
        self.dry_run = self.dry_run or dry_run
        try:
            _ = self.settings
            yield fields
        except OSError as error:
            raise self.failed(command, files.explain(error, self.root.path), fields) from error
        except AtmError as error:
            self.failed(command, error, fields)
            raise
        finally:
            self.close()
        if not quiet:
            outcome = fields.pop("outcome", "ok")
            self.log(command, outcome, fields, level="warn" if outcome in ("timeout", "partial") else "info")

    def failed(self, command: str, error: AtmError, fields: Json | None = None) -> AtmError:
        if not error.audited:
            error.audited = True
            cause = {"outcome": None, "error_code": error.code, "error_message": str(error)[:1000]}
            self.log(command, "error", (fields or {}) | cause, level="error")
        return error

    def log(self, action: str, outcome: str, fields: Json, *, level: str = "info", message: str = "") -> None:
        if self.dry_run:
            return
        least = self._settings.log if self._settings else self.environ.get("ATM_LOG", "").strip().lower()
        if audit_file.LEVELS.index(level) < audit_file.LEVELS.index(least if least in audit_file.LEVELS else "info"):
            return
        event = {
            "timestamp": timestamp(clock.now()),
            "severity": level,
            "service": "atm",
            "target": "atm.command",
            "action": action,
            "outcome": outcome,
            "message": message or f"ATM command {action} completed with outcome {outcome}",
            "fields": {"command": action} | {key: value for key, value in fields.items() if value is not None},
        }
        if self._echo:
            self._echo(event)
        if (cause := audit_file.write(self.root, event)) and outcome == "sent":
            self.warn(f"the audit log was not written: {cause}")

    def _evicted(self, path: str, pid: str) -> None:
        message = f"evicted the stale lock of pid {pid!r}"
        self.log("lock", "evicted", {"path": path, "pid": pid}, level="warn", message=message)


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return os.path.abspath(os.sep)  # a worktree may be removed under a running agent

"""Connects the core to the folders above it. Each is imported only when its moment comes, to keep start-up short."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress

from atm.caller import Caller
from atm.model.delivery import HOOKED, QUEUED, STORED
from atm.model.errors import AtmError
from atm.model.light_typing import TYPE_CHECKING, Any
from atm.store import files

if TYPE_CHECKING:
    from atm.model.address import Address
    from atm.model.finding import Finding
    from atm.model.jsontext import Json
    from atm.model.message import Message
    from atm.model.presence import Presence
    from atm.model.records import Record
    from atm.store.layout import Team
    from atm.store.roster import Roster

_LOOK_SECONDS = 4


def new_caller(**options: Any) -> Caller:
    """Every front end starts here. `options` are those of `Caller`."""
    return Caller(Wiring, **options)


class Wiring:
    """The methods of `atm.extensions.Extensions`, for one caller."""

    def __init__(self, caller: Caller) -> None:
        self.caller = caller

    def session_member(self) -> Address | None:
        if not os.path.lexists(self.caller.root.file("joined")):
            return None
        from atm.agents.sessions import joins

        return joins.bound_member(self.caller.root, self.caller.environ, self.caller.session)

    def started_as(self) -> Address | None:
        if not os.path.lexists(self.caller.root.file("sessions")):
            return None
        from atm.agents.sessions import joins

        return joins.started_as(self.caller.root, self.caller.environ, self.caller.session)

    def proves_delivery(self, session: str, ids: list[str]) -> bool:
        from atm.agents.hooks import transcripts
        from atm.agents.sessions import joins

        root = self.caller.root
        inside = joins.runs_in(root, self.caller.environ, self.caller.session, session)
        return inside and transcripts.session_has_mail(root, session, ids)

    def adopt_team(self, name: str) -> str | None:
        from atm.interop import adoption

        return adoption.adopt(self.caller, name)

    def adoptable_teams(self) -> dict[str, int]:
        from atm.interop import adoption

        return adoption.adoptable(self.caller)

    def sync_roster(self, team: Team) -> bool:
        if self.caller.dry_run or not self._is_linked(team.address("")):
            return False
        from atm.interop import linked_mail

        return linked_mail.refresh(self.caller, team)

    def resolve_remote(self, address: Address) -> Address:
        from atm.relay import peers

        return peers.resolve(self.caller, address)

    def on_the_board(self, wanted: str, team: str) -> list[Message]:
        from atm.tasks import find

        return [message for task in find.planned(self.caller, wanted, team) for message in task.messages]

    def before_read(self, address: Address) -> list[str]:
        if not self._is_linked(address):
            return []
        from atm.interop import linked_mail

        return linked_mail.collect(self.caller, address)

    def claiming(self, address: Address) -> AbstractContextManager[Callable[[], None]]:
        if not self._is_linked(address):
            return nullcontext(lambda: None)
        from atm.interop import linked_mail

        return linked_mail.claiming(self.caller, address)

    def run_due(self, team: str, also: Iterable[Address] = ()) -> None:
        from atm.tasks import deadlines

        deadlines.sweep(self.caller, team, also)
        if not self.caller.dry_run and os.path.lexists(self.caller.root.team(team).board_active):
            from atm.board import update

            update.advance_in_passing(self.caller, team)
        if not self.caller.dry_run and self._members_are_due_a_look(team):
            from atm.agents.hooks import team_alerts

            team_alerts.check(self.caller, team)

    def check_repeat(self, to: Address, message_id: str) -> None:
        if to.machine:
            from atm.relay import peers

            peers.check_not_refused(self.caller, to, message_id)

    def after_store(self, to: Address, message: Record, new: bool) -> str:
        caller = self.caller
        if to.machine:
            from atm.relay import peers

            peers.queued(caller, to)
            return QUEUED
        if not new and not ((stored := caller.inbox(to).message(message["message_id"])) and stored.unread):
            return STORED
        delivery = STORED
        bare_ack = message.get("kind") == "ack" and not message.get("wake", True)
        if message.get("notify_when_idle") or (not bare_ack and self._was_ever_present(to)):
            from atm.agents.waking import wake

            delivery = wake.wake(caller, to, message)
        if self._is_linked(to):
            from atm.interop import linked_mail

            if linked_mail.forward(caller, to, message) and delivery == STORED:
                return HOOKED
        return delivery

    def presence(self, address: Address) -> Presence:
        from atm.agents.sessions import presence

        return presence.summary(self.caller.root.team(address.team), address.name)

    def listening(self, address: Address, waiting_for: str) -> AbstractContextManager[None]:
        from atm.agents.sessions import presence

        return presence.listening(self.caller.root.team(address.team), address.name, waiting_for)

    def in_agent_shell(self) -> bool:
        from atm.agents.sessions import agent_shell

        return agent_shell.client_of(self.caller.environ) is not None

    def client_is_set_up(self) -> bool:
        if not os.path.lexists(os.path.join(self.caller.environ.get("HOME") or self.caller.home, ".config/atm/bin")):
            return False  # every set-up makes that folder
        from atm.agents.setup import installing

        return installing.any_set_up(self.caller)

    def relay_health(self) -> Json | None:
        if "url" not in self.caller.settings.relay:
            return None
        from atm.relay import health

        return health.look(self.caller).to_json()

    def findings(self, team: Team | None = None) -> Iterator[Finding]:
        from atm.agents.setup import checks
        from atm.interop import adoption, link
        from atm.relay import health

        if team is None:
            yield from health.findings(self.caller)
            return
        # Importing from the very team that it is linked to would take mail that Claude is about to show.
        if link.linked_to(team) != team.name:
            yield from adoption.findings(self.caller, team)
        yield from link.findings(self.caller, team)
        yield from checks.findings(self.caller, team)

    def awaiting_receipts(self, address: Address) -> list[str]:
        from atm.relay import outbox, peers

        return [machine for machine in peers.peers(self.caller) if outbox.owes_receipts(self.caller, machine, address)]

    def foreign_roster(self, team: str) -> tuple[Roster, str] | None:
        from atm.interop import adoption

        return adoption.old_roster(self.caller, team)

    def foreign_backup_folders(self) -> list[str]:
        from atm.interop import rust_store

        return rust_store.backup_folders(self.caller)

    def read_foreign_backup(self, path: str, team: str) -> tuple[Roster | None, dict[str, list[Record]]]:
        from atm.interop import rust_store

        return rust_store.read_backup(self.caller, path, team)

    def _members_are_due_a_look(self, team: str) -> bool:
        """True once every few seconds for the whole team, and never if no member has been present."""
        mark = f"{self.caller.root.team(team).path}/presence/.checked"
        with suppress(OSError):
            if abs(time.time() - os.lstat(mark).st_mtime) < _LOOK_SECONDS:
                return False
        with suppress(OSError, AtmError):
            if files.is_folder(os.path.dirname(mark)):
                return files.write_file(mark, b"", durable=False)
        return False

    def _was_ever_present(self, address: Address) -> bool:
        return os.path.lexists(f"{self.caller.root.team(address.team).path}/presence/{address.name}")

    def _is_linked(self, address: Address) -> bool:
        return not address.machine and os.access(
            f"{self.caller.root.team(address.team).path}/link/claude.json", os.F_OK
        )

"""The moments of the core that other folders take part in.

Names and mail call these methods and never import what answers them: running agents, tasks, the relay and other
tools' teams. `atm.wiring` connects the two sides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from atm.model.light_typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from atm.model.address import Address
    from atm.model.finding import Finding
    from atm.model.jsontext import Json
    from atm.model.message import Message
    from atm.model.presence import Presence
    from atm.model.records import Record
    from atm.store.layout import Team
    from atm.store.roster import Roster


class Extensions(Protocol):
    # Resolving a name

    def session_member(self) -> Address | None:
        """The member that the calling client session is bound to."""

    def started_as(self) -> Address | None:
        """The member that the calling client session has been since it started."""

    def proves_delivery(self, session: str, ids: list[str]) -> bool:
        """Whether this command is one of that client session's, and nothing says that its model missed this mail."""

    def adopt_team(self, name: str) -> str | None:
        """Called for a team that is not in the mail root. Returns its name if it has now been brought in."""

    def adoptable_teams(self) -> dict[str, int]:
        """Teams that could be brought in, and how many members each has."""

    def sync_roster(self, team: Team) -> bool:
        """Learn of members who joined through another tool. True if the roster may have changed."""

    def resolve_remote(self, address: Address) -> Address:
        """An address on another machine, as it is stored."""

    def on_the_board(self, wanted: str, team: str) -> list[Message]:
        """The messages of the board's task that has this id, or this message, as it stands now."""

    # Before a read

    def before_read(self, address: Address) -> list[str]:
        """Bring in mail that came by another way. Returns more files to watch for it."""

    def claiming(self, address: Address) -> AbstractContextManager[Callable[[], None]]:
        """Around a claim. What it yields is called under the claim lock."""

    def run_due(self, team: str, also: Iterable[Address] = ()) -> None:
        """Do what the passing of time calls for. `also` names inboxes to look at even if no alarm is set."""

    # Around a store

    def check_repeat(self, to: Address, message_id: str) -> None:
        """Raise if a keyed repeat of this message must not look like a success."""

    def after_store(self, to: Address, message: Record, new: bool) -> str:
        """Wake or forward, with no lock held. Returns the delivery."""

    # Who is there

    def presence(self, address: Address) -> Presence: ...

    def listening(self, address: Address, waiting_for: str) -> AbstractContextManager[None]:
        """Show the member as listening for the length of the block."""

    def in_agent_shell(self) -> bool:
        """Whether an agent runs this command, from its client's shell."""

    def client_is_set_up(self) -> bool:
        """Whether atm is in any client's settings, for this project or for the user."""

    def relay_health(self) -> Json | None: ...

    # Upkeep

    def findings(self, team: Team | None = None) -> Iterable[Finding]:
        """For `doctor`: of one team, or else of the machine."""

    def awaiting_receipts(self, address: Address) -> list[str]:
        """The machines that could never learn how their mail ended, if it left this inbox now."""

    def foreign_roster(self, team: str) -> tuple[Roster, str] | None:
        """The roster that another tool has for this team, and its folder."""

    def foreign_backup_folders(self) -> list[str]: ...

    def read_foreign_backup(self, path: str, team: str) -> tuple[Roster | None, dict[str, list[Record]]]:
        """The roster and inboxes of another tool's backup."""

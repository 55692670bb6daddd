"""Who is looking, and at which team."""

from __future__ import annotations

from typing import NamedTuple

from atm.caller import Caller
from atm.model.address import HUMAN, Address
from atm.model.errors import NoIdentity
from atm.teams import identity
from atm.wiring import new_caller


class Session(NamedTuple):
    team: str
    me: Address

    def caller(self) -> Caller:
        return new_caller(identity=str(self.me), team=self.team)


def open_session(caller: Caller) -> Session:
    """Decided once, so that mail always goes out under the name on the screen. With no identity, it is the person."""
    with caller.audited("top", quiet=True):
        team = identity.team_in_view(caller)
        try:
            return Session(team, identity.find(caller, target_team=team).address)
        except NoIdentity:
            caller.identity, caller.team = HUMAN, team
            return Session(team, identity.find(caller, acting=True).address)

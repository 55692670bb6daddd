"""Calling the person in the team's tmux session. A sender in a sandbox cannot reach tmux, so the windows do it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from atm.caller import Caller
from atm.launch import started
from atm.launch.tmux import Tmux, session_name
from atm.model.address import HUMAN, Address
from atm.model.errors import AtmError
from atm.model.message import Message
from atm.model.presence import BLOCKED
from atm.model.text import plural
from atm.store import clock
from atm.store.changes import Changes
from atm.store.index import Query

_LOOK_SECONDS = 1


def announce(tmux: Tmux, team: str, calls: Sequence[Message], top_pane: str | None = None) -> None:
    """`calls` are questions, reviews and `blocked` alerts. tmux is told only names, never what anyone wrote."""
    what = f"{calls[0].sender.name} asks you a question" if calls[0].status.role else "a member is blocked"
    what = "work waits for your review" if calls[0].round.reviews else what
    more = f", and {plural(len(calls) - 1, 'other')}" if len(calls) > 1 else ""
    # tmux does not redraw under a message, so on top's pane it would hide what it announces.
    tmux.tell(session_name(team), f"atm: {what}{more}. See atm top.", but_not_on=top_pane)


def ring_for(member: Address, new_caller: Callable[[], Caller], tmux: Tmux) -> None:
    """For ever, in the member's window: ring there for its own calls, unless the window of `top` is open to do so."""
    person, since, rung = Address(HUMAN, member.team), clock.now(), set[str]()
    with closing(new_caller()) as caller:
        changes, top = Changes([caller.inbox(person).path]), started.mark(caller, Address(started.TOP, member.team))
    while True:
        time.sleep(_LOOK_SECONDS)
        if not changes.wait(0):
            continue
        with suppress(AtmError, OSError), closing(new_caller()) as caller:
            mail = caller.inbox(person).index.select(Query("unsettled", since=since))
            calls = [each for each in mail if each.message_id not in rung and _is_call_of(member, each)]
            rung.update(each.message_id for each in calls)
            if calls and not any(each.last_word == top and not each.dead for each in tmux.panes()):
                os.write(2, b"\a")
                announce(tmux, member.team, calls)


def _is_call_of(member: Address, message: Message) -> bool:
    if message.status.role == "question" or message.round.reviews:
        return message.sender == member
    return message.record.get("atmAlertKind") == BLOCKED and message.record.get("member") == str(member)

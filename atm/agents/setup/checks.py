"""What `doctor` says about clients: their set-up, their hooks, and who cannot hear of mail."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from atm.agents import adapters
from atm.agents.sessions import presence, session
from atm.agents.setup import client_checks
from atm.agents.setup.start_folder import Place
from atm.caller import Caller
from atm.git.member_trees import Repository
from atm.interop import link_file
from atm.model.errors import AtmError
from atm.model.finding import Finding
from atm.model.text import one_line, plural
from atm.model.times import age
from atm.store import clock, files
from atm.store.layout import Team
from atm.teams import directory, roles

_RECENT_MILLIS = 86_400_000


def findings(caller: Caller, team: Team) -> list[Finding]:
    last_ran: dict[str, int] = {}
    for each in session.all_sessions(caller.root):
        client = each.info().client
        last_ran[client] = max(last_ran.get(client, 0), each.activity().seen)
    place, found = Place(caller), []
    for adapter in adapters.every():
        starts = _start_places(caller, team, adapter.name, place)
        found += client_checks.findings(caller, adapter, place, starts, last_ran.get(adapter.name))
    if not found:
        message = "no client has atm's hooks here, so agents see mail only when they run `atm read`"
        found.append(
            Finding(
                "info",
                "ATM_HOOKS_NOT_SET_UP",
                message,
                f"Run `atm setup CLIENT`, for {adapters.one_of(adapters.NAMES)}.",
            )
        )
    for path, moment, cause in session.failures(caller.root):
        if clock.now() - moment < _RECENT_MILLIS:
            message = f"a hook of {os.path.basename(path).partition('.')[0]} failed {_ago(moment)}: {one_line(cause)}"
            advice = "Deal with the cause; `atm doctor --fix` then clears this."
            found.append(Finding("warning", "ATM_HOOK_FAILED", message, advice, partial(files.remove, path)))
    for name in team.inbox_names():
        if directory.is_the_person(caller, team.address(name)):
            continue  # nobody starts a session for the person
        with suppress(AtmError, OSError):  # an unreadable inbox is another check's finding
            found += _member(caller, team, name)
    return found


def _start_places(caller: Caller, team: Team, client: str, here: Place) -> list[Place]:
    """Where the client must be trusted: the project's other work trees if its members run only there, or else here."""
    folders: set[str | None] = set()
    for name in team.inbox_names():
        with suppress(AtmError, OSError):
            if (where := roles.whereabouts(caller, team.name, name, presence.summary(team, name))).client == client:
                own = Repository(here.project.here, caller.environ).folder_for(name)
                folders.add(own if roles.settings_of(caller, team.name, name).worktree else where.cwd)
    trees = [each for each in here.project.elsewhere if each in folders] if folders else []
    return [Place(caller, each) for each in trees] if trees and len(trees) == len(folders) else [here]


def _member(caller: Caller, team: Team, name: str) -> Iterator[Finding]:
    address, there = team.address(name), presence.look(team, name)
    if len(there.sessions) > 1:
        which = ", ".join(f"{info.client} {each.id[:8]}" for each, info, _ in there.sessions)
        message = f"{len(there.sessions)} live sessions are {address} ({which}); each message reaches only one"
        yield Finding("warning", "ATM_NAME_SHARED", message, "End one, or have it run `atm join OTHER-NAME`.")
    if there.waiting_for or link_file.any_handed(team, name) or not (unread := caller.inbox(address).tally().unread):
        return
    waiting = f"{address} has {plural(unread, 'unread message')}"
    if there.held:
        yield Finding("info", "ATM_MAIL_HELD", f"{waiting} on hold", f"Run `atm hold off --as {address}`.")
    elif not there.sessions:
        advice = f"{presence.summary(team, name).remedy(str(address))}, or run `atm read --as {address}`."
        yield Finding("info", "ATM_MAIL_UNHEARD", f"{waiting}, and no running session to deliver to", advice)
    elif there.state == "idle":
        idle, info, _ = there.sessions[0]
        if problem := idle.report().problem if info.route and info.process else "nothing can wake that session":
            advice = f"Give it a prompt. {adapters.named(info.client).wake_advice}"
            yield Finding("warning", "ATM_NOT_WOKEN", f"{waiting} and is idle: {one_line(problem)}", advice)


def _ago(moment: int) -> str:
    return f"{age(clock.now() - moment)} ago"

"""What `doctor` says about clients: their set-up, their hooks, and who cannot hear of mail."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from atm.agents import adapters, presence, session, setup
from atm.agents.client_file import ClientFile
from atm.caller import Caller
from atm.interop import link_file
from atm.model.errors import AtmError
from atm.model.finding import Finding
from atm.model.text import one_line, plural
from atm.model.times import age
from atm.store import clock, files
from atm.store.layout import Team

_RECENT_MILLIS = 86_400_000


def findings(caller: Caller, team: Team) -> list[Finding]:
    last_ran: dict[str, int] = {}
    for each in session.all_sessions(caller.root):
        client = each.info().client
        last_ran[client] = max(last_ran.get(client, 0), each.activity().seen)
    found = [finding for client in adapters.NAMES for finding in _client(caller, client, last_ran.get(client))]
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
        with suppress(AtmError, OSError):  # an unreadable inbox is another check's finding
            found += _member(caller, team, name)
    return found


def _client(caller: Caller, client: str, last_ran: int | None) -> Iterator[Finding]:
    adapter = adapters.named(client)
    again = f"Run `atm setup {client}`."
    try:
        places = setup.installed_in(caller, client)
        path = setup.sandbox_file(caller, client)
        sandbox = ClientFile(path).document if path and places else None
    except (AtmError, OSError) as error:
        yield Finding("warning", "ATM_CLIENT_SETTINGS_UNREADABLE", str(error), "Correct that file.")
        return
    if places and not os.access(link := setup.link_path(caller), os.X_OK):
        yield Finding("warning", "ATM_HOOKS_BROKEN", f"the hooks of {client} run {link}, which is missing", again)
    elif last_ran:
        where = f" (set up in {', '.join(places)})" if places else ""
        yield Finding("info", "ATM_HOOKS_RAN", f"the hooks of {client} last ran {_ago(last_ran)}{where}")
    elif places:
        message = f"{client} is set up in {', '.join(places)}, but its hooks have never run for a member"
        advice = f"{adapter.trust_step} Use `atm run NAME -- {client}`."
        yield Finding("warning", "ATM_HOOKS_NEVER_RAN", message, advice)
    if sandbox is not None and caller.root.path not in (adapter.writable_roots(sandbox) or []):
        yield Finding(
            "warning", "ATM_SANDBOX_READ_ONLY", f"{adapter.title}'s sandbox cannot write {caller.root.path}", again
        )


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
        advice = f"Start it with `atm run {address} -- CLIENT`, or run `atm read --as {address}`."
        yield Finding("info", "ATM_MAIL_UNHEARD", f"{waiting}, and no running session to hear of it", advice)
    elif there.state == "idle":
        idle, info, _ = there.sessions[0]
        if problem := idle.report().problem if info.route and info.process else "nothing can wake that session":
            advice = f"Give it a prompt. {adapters.named(info.client).wake_advice}"
            yield Finding("warning", "ATM_NOT_WOKEN", f"{waiting} and is idle: {one_line(problem)}", advice)


def _ago(moment: int) -> str:
    return f"{age(clock.now() - moment)} ago"

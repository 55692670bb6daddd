"""Checks of the settings: where they came from, the names in them, and the hook scripts."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator

from atm.caller import Caller
from atm.model.address import SYSTEM, Address, name_fault
from atm.model.errors import NotFound, Refused
from atm.model.finding import Finding
from atm.model.text import shell_word
from atm.settings import commands
from atm.settings.values import PostSendHook
from atm.store import roster
from atm.store.layout import Team
from atm.teams import directory, identity, trust


def in_force(caller: Caller) -> Iterator[Finding]:
    settings = caller.settings
    keys: dict[str, dict[str, None]] = {}
    for key, source in settings.sources.items():
        keys.setdefault(source, {})[key.partition(".")[0] if key.startswith(("aliases.", "groups.")) else key] = None
    for source, names in keys.items():
        yield Finding("info", "ATM_CONFIG_SOURCE", f"{source} sets {', '.join(names)}")
    for warning in settings.warnings:
        yield Finding("warning", "ATM_WARNING_CONFIG_KEY_IGNORED", warning, "Correct or remove that key.")
    if settings.identity:
        message = f"identity in {settings.sources['identity']} does nothing"
        yield Finding("warning", "ATM_WARNING_IDENTITY_DRIFT", message, "Remove that key, and set ATM_IDENTITY.")


def names(caller: Caller, team: Team) -> Iterator[Finding]:
    """Aliases, groups, expected members and the caller's own name, as seen from a team with a roster."""
    settings = caller.settings
    for name in settings.aliases:
        try:
            directory.resolve(caller, name, team.name)
        except (NotFound, Refused) as error:
            yield Finding("warning", "ATM_WARNING_ALIAS_BROKEN", str(error), error.recovery)
    for name in settings.groups:
        try:
            directory.resolve_many(caller, name, team.name, Address(SYSTEM))
        except (NotFound, Refused) as error:
            yield Finding("warning", "ATM_WARNING_GROUP_BROKEN", str(error), error.recovery)
    members = roster.load(team)
    for name in settings.team_members:
        if members and not members.find(name):
            yield Finding(
                "warning",
                "ATM_WARNING_BASELINE_MEMBER_MISSING",
                f"{name} is in team_members in {settings.sources['team_members']}, but not in team {team.name}",
                "Take it out of team_members." if name_fault(name) else _add(team, name),
            )
    if (me := identity.me_if_any(caller)) and not caller.team and not directory.is_member(caller, me):
        message = f"you are {me}, who is not on the roster and so gets only replies"
        yield Finding("info", "ATM_IDENTITY_NOT_A_MEMBER", message, _add(team, me.name))


def hooks(caller: Caller) -> Iterator[Finding]:
    settings = caller.settings
    for hook in settings.hooks:
        if fault := _script_fault(hook, caller.environ.get("PATH")):
            message = f"the post-send hook in {hook.source} cannot start: {fault[0]}"
            yield Finding("warning", "ATM_WARNING_HOOK_EXECUTION_FAILED", message, fault[1])
    approve = "Read the hooks and their scripts, then run `atm trust`."
    command, first = commands.hooks(settings), next(iter(commands.project_hooks(settings)), None)
    if why := trust.obstacle(caller, command, for_own_mail=first):
        yield Finding(
            "warning", "ATM_WARNING_HOOK_SKIPPED", f"hooks in {settings.project_file} never run: {why}", approve
        )
    elif trust.obstacle(caller, command):
        message = f"hooks in {settings.project_file} do not run for mail from agents, alerts, `atm up` or the relay"
        yield Finding("info", "ATM_HOOKS_NOT_APPROVED", message, approve)


def _add(team: Team, name: str) -> str:
    return f"Run `atm teams add-member {team.name} {name}`."


def _script_fault(hook: PostSendHook, search_path: str | None) -> tuple[str, str] | None:
    """Why the hook's program cannot start, and what to do."""
    program, correct = hook.command[0], f"correct its command in {hook.source}."
    if "/" not in program and "\\" not in program:
        found = shutil.which(program, path=search_path)
        return None if found else (f"{program} is not on PATH", f"Install it, or {correct}")
    path = os.path.normpath(os.path.join(os.path.dirname(hook.source), program))
    if not os.path.isfile(path):
        return f"there is no file {path}", f"Make that script, or {correct}"
    if not os.access(path, os.X_OK):
        return f"{path} is not executable", f"Run `chmod +x {shell_word(path)}`."
    if os.name == "nt" or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as script:
        first = script.readline(256)
    if first.startswith(b"\xef\xbb\xbf#!") or (first.startswith(b"#!") and first.endswith(b"\r\n")):
        return f"{path} has a BOM or CRLF line ends", "Save it as plain UTF-8 with LF line ends."
    if first.startswith(b"#!") and not all(map(os.path.exists, first[2:].split()[:1])):
        return f"the interpreter of {path} is missing", "Correct the script's first line."
    return None

"""Seeing and changing settings: who I am, what is in force, aliases and trust."""

from __future__ import annotations

import os

from atm.caller import Caller
from atm.model.address import Address, check_name, parse_address
from atm.model.errors import NotFound, Refused, nearest
from atm.model.jsontext import Json
from atm.model.light_typing import Any
from atm.model.result import Result
from atm.settings import sources
from atm.settings.values import PostSendHook
from atm.teams import directory, identity

_PUBLIC_RELAY_KEYS = ("machine", "peers", "replicas", "max_bytes", "tls_handshake_first")


class WhoAmI(Result):
    action: str = "whoami"
    agent: str
    team: str
    agent_source: str
    team_source: str
    on_roster: bool


class Config(Result):
    action: str = "config"
    settings: Json
    sources: dict[str, str]  # by dotted key; a key that is not here has its default

    def _json(self) -> Json:
        return {"settings": self.settings, "sources": self.sources}


class Aliases(Result):
    action: str = "alias"
    aliases: dict[str, str]

    def _json(self) -> Json:
        return {"aliases": self.aliases}


class Trusted(Result):
    action: str = "trust"
    file: str | None
    hooks: list[PostSendHook]
    args: dict[str, list[str]]  # by member
    settings: dict[str, str]  # the members' clients, the check and the set-up line, by dotted key

    def _json(self) -> Json:
        commands = [hook.command for hook in self.hooks]
        return {"file": self.file, "commands": commands, "args": self.args, "settings": self.settings}


def whoami(caller: Caller) -> WhoAmI:
    with caller.audited("whoami", quiet=True):
        me, source, team_source, _ = identity.find(caller, acting=True)
        return WhoAmI(
            agent=me.name,
            team=me.team,
            agent_source=source,
            team_source=team_source,
            on_roster=directory.is_member(caller, me),
            warnings=caller.warnings,
        )


def config(caller: Caller) -> Config:
    with caller.audited("config", quiet=True):
        found = caller.settings
        shown = found.to_json()
        for key in ("identity", "hooks", "project_file", "sources", "warnings"):
            del shown[key]
        shown["relay"] = {key: _without_secret(key, value) for key, value in found.relay.items()}
        shown["post_send_hooks"] = [hook._asdict() for hook in found.hooks]
        home_source = "ATM_HOME" if caller.environ.get("ATM_HOME", "").strip() else "HOME"
        origins = found.sources | {"mail_root": home_source}
    return Config(settings={"mail_root": caller.root.path} | shown, sources=origins, warnings=caller.warnings)


def aliases(caller: Caller) -> Aliases:
    with caller.audited("alias", quiet=True):
        return Aliases(aliases=dict(sorted(caller.settings.aliases.items())), warnings=caller.warnings)


def set_alias(caller: Caller, name: str, target: str) -> Aliases:
    from atm.git import links
    from atm.settings import edit

    with caller.audited("alias set"):
        name, address = check_name(name, "alias"), parse_address(target)
        path = caller.settings.project_file or os.path.join(caller.writable_cwd(), sources.PROJECT_FILE)
        has_home = not address.team or identity.default_team(caller) or identity.me_if_any(caller)
        team = identity.team_in_view(caller) if has_home or address.machine else address.team
        directory.follow(caller, directory.Alias(name, address, path), team)
        if name.lower() in map(str.lower, caller.settings.groups):
            raise Refused(f"{name!r} is the name of a group", "Choose another name.")
        links.check_writable(path, caller.environ)
        edit.set_alias(path, name, str(address))
    return Aliases(aliases=_without(caller, name) | {name: str(address)}, warnings=caller.warnings)


def remove_alias(caller: Caller, name: str) -> Aliases:
    from atm.git import links
    from atm.settings import edit

    with caller.audited("alias remove"):
        alias = directory.alias_of(caller, Address(check_name(name, "alias")))
        if alias is None:
            near = nearest(name, list(caller.settings.aliases))
            raise NotFound(f"there is no alias {name!r}", f"{near}`atm alias` lists them.")
        if not os.path.isabs(alias.source):
            raise Refused(f"alias {name!r} comes from the environment", f"Unset {alias.source}.")
        links.check_writable(alias.source, caller.environ)
        edit.set_alias(alias.source, alias.name, None)
    return Aliases(aliases=_without(caller, name), warnings=caller.warnings)


def trust(caller: Caller) -> Trusted:
    """Approve all that the project's file would have atm run, as it is now."""
    from atm.settings import approvals, commands

    with caller.audited("trust"):
        settings = caller.settings
        args = {name: found for name in settings.members if (found := commands.args(settings, name))}
        values = {f"members.{name}.client": (commands.CLIENT, each.client) for name, each in settings.members.items()}
        values |= {f"{table}.{kind}": (kind, commands.line(settings, kind)) for kind, table in commands.LINES.items()}
        chosen = {key: found for key in values if (found := commands.chosen(settings, key, *values[key]))}
        for command in filter(None, (commands.hooks(settings), *args.values(), *chosen.values())):
            approvals.add(caller.home, command)
    return Trusted(
        file=settings.project_file,
        hooks=commands.project_hooks(settings),
        args={name: settings.members[name].args for name in args},
        settings={key: values[key][1] or "" for key in chosen},
        warnings=caller.warnings,
    )


def _without(caller: Caller, name: str) -> dict[str, str]:
    return {each: to for each, to in caller.settings.aliases.items() if each.lower() != name.strip().lower()}


def _without_secret(key: str, value: Any) -> Any:
    if key == "url":
        import re

        return re.sub(r"[^/,\s]*@", "***@", str(value))
    return value if key in _PUBLIC_RELAY_KEYS or key.endswith("_file") else "***"

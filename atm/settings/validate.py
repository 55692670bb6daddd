"""The full load: parse both files, warn of what is unknown, validate, and note where each value came from."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_settings import SettingsError

from atm.model.address import spelled
from atm.model.errors import BadSettings, nearest
from atm.model.jsontext import Json
from atm.model.text import decode
from atm.settings import schema, toml_text
from atm.settings.relay import Relay
from atm.settings.sources import File, Inputs
from atm.settings.values import TABLES, MemberSettings, PostSendHook, Settings

_USER_ONLY = ("relay", "hook_trust", "agents_may_launch")
_TOP_LEVEL = ("default_team", "identity")  # the Rust atm reads these outside [atm] too
_MODELS: dict[str, type[BaseModel]] = {
    "limits": schema.Limits,
    "land": schema.Land,
    "worktrees": schema.Worktrees,
    "relay": Relay,
    "post_send_hooks": schema.Rule,
}
_PLAIN = ("default_team", "ack_policy", "hook_trust", "log", "team_members", "identity", "aliases", "groups")


def validate(inputs: Inputs) -> Settings:
    warnings: list[str] = []
    tables: dict[str, Json] = {}
    hooks: list[PostSendHook] = []
    for file in filter(None, (inputs.project, inputs.user)):
        table = _atm_table(file, warnings)
        for key in _USER_ONLY if file is inputs.project else ():
            if table.pop(key, None) is not None:
                warnings.append(f"{file.path}: {key} is ignored here; only ~/.config/atm/config.toml may set it")
        # Each file alone first, so that an error names the right one.
        hooks += _hooks(_resolve(file.path, {}, table), file.path)
        tables[file.path] = table
    for stronger, weaker in zip(tables.values(), list(tables.values())[1:], strict=False):
        _drop_overridden(stronger, weaker)
        _match_members(stronger.get("members", {}), weaker.get("members", {}))
    merged = _resolve("the environment", inputs.variables, *tables.values())
    return Settings(
        **{key: getattr(merged, key) for key in _PLAIN},
        agents_may_launch=merged.agents_may_launch,
        members={name: MemberSettings(**member.model_dump()) for name, member in merged.members.items()},
        **{key: table(**getattr(merged, key).model_dump()) for key, table in TABLES.items()},
        relay=merged.relay.model_dump(mode="json", exclude_defaults=True),
        hooks=hooks,
        project_file=inputs.project.path if inputs.project else None,
        sources=_sources(inputs.variables, tables),
        warnings=warnings,
    )


def parse_toml(file: File) -> Json:
    try:
        return toml_text.parse(decode(file.content))
    except ValueError as error:
        raise BadSettings(f"{file.path}: {error}", "Correct the TOML there and try again.") from None


def _atm_table(file: File, warnings: list[str]) -> Json:
    parsed = parse_toml(file)
    wanted = {key: value for key, value in parsed.items() if key.strip().lower() in ("atm", *_TOP_LEVEL)}
    document = _lowered(wanted, file.path)
    table = document.pop("atm", {})
    if not isinstance(table, dict):
        raise BadSettings(f"{file.path}: atm must be a table, written [atm]")
    if "post_send_hook_members" in table:
        raise BadSettings(
            f"{file.path}: post_send_hook_members is retired",
            "Use [[atm.post_send_hooks]] with recipient and command.",
            code="ATM_CONFIG_RETIRED_HOOK_MEMBERS_KEY",
        )
    table = _known(document | _lowered(table, file.path), schema.Schema, f"{file.path}: atm", warnings)
    for key, model in _MODELS.items():
        place, value = f"{file.path}: atm.{key}", table.get(key)
        if value is not None:
            many = isinstance(value, list)
            cleaned = [_known(each, model, place, warnings) for each in (value if many else [value])]
            table[key] = cleaned if many else cleaned[0]
    for key in ("aliases", "groups", "members"):
        if isinstance(table.get(key), dict):
            _lowered(table[key], f"{file.path}: atm.{key}")
    if "members" in table:
        table["members"] = _members(table["members"], f"{file.path}: atm.members", warnings)
    return dict(table)


def _members(members: Any, place: str, warnings: list[str]) -> Json:
    if not isinstance(members, dict) or not all(isinstance(each, dict) for each in members.values()):
        raise BadSettings(f"{place}: expected a table for each member", "Write [atm.members.NAME], and its keys below.")
    return {name.strip(): _known(each, schema.Member, f"{place}.{name}", warnings) for name, each in members.items()}


def _lowered(table: Json, place: str) -> Json:
    lowered: Json = {}
    for key, value in table.items():
        if key.strip().lower() in lowered:
            raise BadSettings(f"{place}: {key!r} is given twice, in different letter case", "Keep one.")
        lowered[key.strip().lower()] = value
    return lowered


def _known(table: Any, model: type[BaseModel], place: str, warnings: list[str]) -> Any:
    if not isinstance(table, dict):
        return table
    table, names = _lowered(table, place), list(model.model_fields)
    for key in table:
        if key not in names:
            warnings.append(f"{place} has an unknown key {key!r}. {nearest(key, names)}".strip())
    return {key: value for key, value in table.items() if key in names}


def _drop_overridden(stronger: Json, weaker: Json) -> None:
    """Names match in any letter case, which a plain merge of the two tables would miss."""
    for key in stronger.keys() & weaker.keys() & {"aliases", "groups"}:
        taken = {name.strip().lower() for name in stronger[key]}
        weaker[key] = {name: value for name, value in weaker[key].items() if name.strip().lower() not in taken}


def _match_members(stronger: Json, weaker: Json) -> None:
    """A member's keys merge, but arguments that were written for one client never reach another."""
    for name in list(weaker):
        if same := spelled(name, list(stronger)):
            weaker[same] = weaker.pop(name)
            clients = {each["client"].strip().lower() for each in (stronger[same], weaker[same]) if "client" in each}
            if len(clients) > 1:
                weaker[same].pop("args", None)


def _resolve(place: str, variables: dict[str, str], *tables: Json) -> schema.Schema:
    try:
        return schema.resolve(variables, *tables)
    except ValidationError as error:
        first = error.errors()[0]
        path = [str(part) for part in first["loc"] if part != "[key]"]
        key = "__".join(path).upper().join(("ATM_", "")) if variables else ".".join(["atm", *path])
        raise BadSettings(f"{place}: {key}: {first['msg'].removeprefix('Value error, ')}") from None
    except (SettingsError, RecursionError) as error:
        raise BadSettings(f"{place}: {error}") from None


def _hooks(found: schema.Schema, path: str) -> list[PostSendHook]:
    hooks = [PostSendHook(rule.command, [rule.recipient.strip()], [], path) for rule in found.post_send_hooks]
    if found.post_send_hook:
        program, *arguments = found.post_send_hook
        # In the 1.0 form, a bare name is a file beside the settings and is not sought on PATH.
        command = [program if "/" in program or "\\" in program else f"./{program}", *arguments]
        hooks.append(PostSendHook(command, found.post_send_hook_recipients, found.post_send_hook_senders, path))
    return hooks


def _sources(variables: dict[str, str], tables: dict[str, Json]) -> dict[str, str]:
    sources = {name[4:].lower().replace("__", "."): name for name in variables}
    for path, table in tables.items():
        for key, value in table.items():
            for inner in [f"{key}.{each.strip()}" for each in value] if isinstance(value, dict) else [key]:
                sources.setdefault(inner.lower(), path)
        for name, member in table.get("members", {}).items():
            for key in member:
                sources.setdefault(f"members.{name}.{key}".lower(), path)
    return sources

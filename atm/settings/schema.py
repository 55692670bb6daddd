"""The shape of the [atm] table. Defaults come from `atm.settings.values`."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from atm.model import limits
from atm.model.jsontext import Json
from atm.model.text import one_line
from atm.settings import values
from atm.settings.fields import AddressText, AnyCase, Count, Duration, Name, Pattern, Table
from atm.settings.relay import Relay

_DEFAULT: Any = values.Settings()


def _runnable(command: list[str]) -> list[str]:
    if not command or not command[0].strip() or any("\0" in word for word in command):
        raise ValueError('expected a program and its arguments, such as ["scripts/notify.sh"]')
    return command


def _arguments(words: Any) -> Any:
    if not isinstance(words, list) or any("\0" in str(word) for word in words):
        raise ValueError('expected a list with one word in each item, such as ["--model", "some-model"]')
    return words


def _line(text: str) -> str | None:
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text or None


def _role(text: str) -> str:
    if len(role := one_line(text)) > limits.ROLE_CHARS:
        raise ValueError(f"it is longer than {limits.ROLE_CHARS} characters; name a file that holds the details")
    return role


def _without_blanks(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    return {name: value for name, value in table.items() if name.strip() and str(value).strip()}


class Limits(Table):
    max_body_bytes: Annotated[Count, Field(ge=1, le=limits.BODY_BYTES)] = _DEFAULT.limits.max_body_bytes
    max_open: Count = _DEFAULT.limits.max_open
    max_reply_chain: Count = _DEFAULT.limits.max_reply_chain
    max_per_minute: Count = _DEFAULT.limits.max_per_minute
    retention: Duration = _DEFAULT.limits.retention


class Land(Table):
    into: Annotated[str, AfterValidator(_line)] | None = None
    check: Annotated[str, AfterValidator(_line)] | None = None
    check_timeout: Duration = _DEFAULT.land.check_timeout


class Worktrees(Table):
    setup: Annotated[str, AfterValidator(_line)] | None = None


class Rule(Table):
    model_config = ConfigDict(str_strip_whitespace=False)

    recipient: Pattern
    command: Annotated[list[str], AfterValidator(_runnable)]


class Member(Table):
    model_config = ConfigDict(str_strip_whitespace=False)

    client: Annotated[Name, AnyCase] | None = None
    role: Annotated[str, AfterValidator(_role)] | None = None
    worktree: bool = False
    restart: bool = False
    args: Annotated[list[str], BeforeValidator(_arguments)] = []


class Schema(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ATM_",
        env_nested_delimiter="__",
        extra="ignore",
        str_strip_whitespace=True,
        hide_input_in_errors=True,
    )

    default_team: Name | None = None
    ack_policy: Annotated[Literal["requested", "all"], AnyCase] = _DEFAULT.ack_policy
    hook_trust: Annotated[Literal["owner", "approved"], AnyCase] = _DEFAULT.hook_trust
    agents_may_launch: bool = _DEFAULT.agents_may_launch
    log: Annotated[Literal["trace", "debug", "info", "warn", "error", "off"], AnyCase] = _DEFAULT.log
    team_members: list[Name] = []
    identity: str | None = None
    aliases: Annotated[dict[Name, AddressText], BeforeValidator(_without_blanks)] = {}
    groups: dict[Name, list[AddressText]] = {}
    members: dict[Name, Member] = {}
    limits: Limits = Limits()
    land: Land = Land()
    worktrees: Worktrees = Worktrees()
    relay: Relay = Relay()
    post_send_hooks: list[Rule] = []
    # The Rust atm 1.0 form of one hook.
    post_send_hook: Annotated[list[str], AfterValidator(_runnable)] | None = None
    post_send_hook_senders: list[Pattern] = []
    post_send_hook_recipients: list[Pattern] = []


def resolve(variables: dict[str, str], *tables: Json) -> Schema:
    """Validate the variables over the tables, the first table being the strongest."""

    class Layered(Schema):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **__: Any
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            environment = EnvSettingsSource(settings_cls)
            environment.env_vars = {name.lower(): value for name, value in variables.items()}
            return (environment, *(InitSettingsSource(settings_cls, table) for table in tables))

    return Layered()

"""Settings once validated, and their defaults. Plain tuples, so that using them needs no pydantic."""

from __future__ import annotations

from atm.model.jsontext import Json
from atm.model.light_typing import NamedTuple


class PostSendHook(NamedTuple):
    """A post-send rule. It runs when the sender or the recipient is listed."""

    command: list[str]
    recipients: list[str]
    senders: list[str]
    source: str  # the file that holds the rule; the command runs in its folder


class MemberSettings(NamedTuple):
    """How `atm up` starts one member."""

    client: str | None = None
    role: str | None = None
    worktree: bool = False
    restart: bool = False
    args: list[str] = []


class Land(NamedTuple):
    into: str | None = None
    check: str | None = None  # to run it, ask `atm.teams.trust.shell_lines`
    check_timeout: str = "30m"


class Worktrees(NamedTuple):
    setup: str | None = None  # the same


class Limits(NamedTuple):
    max_body_bytes: int = 262_144
    max_open: int = 10_000
    max_reply_chain: int = 32
    max_per_minute: int = 0
    retention: str = "7d"


TABLES: dict[str, type] = {"limits": Limits, "land": Land, "worktrees": Worktrees}


class Settings(NamedTuple):
    default_team: str | None = None
    ack_policy: str = "requested"
    hook_trust: str = "owner"
    agents_may_launch: bool = False
    log: str = "info"
    team_members: list[str] = []
    identity: str | None = None  # a Rust key that does nothing; `doctor` says so
    aliases: dict[str, str] = {}
    groups: dict[str, list[str]] = {}
    members: dict[str, MemberSettings] = {}
    limits: Limits = Limits()
    land: Land = Land()
    worktrees: Worktrees = Worktrees()
    relay: Json = {}
    hooks: list[PostSendHook] = []
    project_file: str | None = None
    sources: dict[str, str] = {}  # a dotted key, and the file or variable that set it
    warnings: list[str] = []

    def to_json(self) -> Json:
        members = {name: member._asdict() for name, member in self.members.items()}
        return self._asdict() | {key: getattr(self, key)._asdict() for key in TABLES} | {"members": members}

    @classmethod
    def from_json(cls, data: Json) -> Settings:
        built: Json = {key: table(**data[key]) for key, table in TABLES.items()}
        built["hooks"] = [PostSendHook(*each) for each in data["hooks"]]
        built["members"] = {name: MemberSettings(**member) for name, member in data["members"].items()}
        return cls(**data | built)

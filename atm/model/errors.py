"""Every way a command can fail. Each has a stable code, an exit status and a next step."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model.light_typing import Any

REINSTALL = "In a clone of atm, run `uv tool install --reinstall .` or `pipx install --force .`."


class AtmError(Exception):
    """`str(error)` is the cause and `error.recovery` is what to do next."""

    code = "ATM_FAILED"
    exit_code = 5
    recovery = "Run `atm doctor`, then try again."
    audited = False

    def __init__(self, message: str, recovery: str | None = None, *, code: str | None = None) -> None:
        super().__init__(message)
        self.recovery = recovery or self.recovery
        self.code = code or self.code

    def to_json(self) -> dict[str, str]:
        return {"code": self.code, "message": str(self), "recovery": self.recovery}


class Refused(AtmError):
    """Bad usage, input or settings, or a limit. Nothing was written; do not retry as is."""

    code = "ATM_MESSAGE_VALIDATION_FAILED"
    exit_code = 2
    recovery = "Correct the input and try again."


class BadUsage(Refused):
    code = "ATM_USAGE"
    recovery = "See `atm --help`."


class BadAddress(Refused):
    code = "ATM_ADDRESS_PARSE_FAILED"
    recovery = "Write NAME, NAME@TEAM or NAME@TEAM:MACHINE. Names use ASCII letters, digits, - _ and ."


class BadSettings(Refused):
    code = "ATM_CONFIG_PARSE_FAILED"
    recovery = "Correct that setting and try again."


class BadRoster(Refused):
    code = "ATM_CONFIG_TEAM_PARSE_FAILED"
    recovery = "Correct the file, or move it away and run `atm doctor --fix`."


class BadFile(Refused):
    code = "ATM_FILE_POLICY_REJECTED"


class NoIdentity(Refused):
    code = "ATM_IDENTITY_UNAVAILABLE"
    recovery = "Run `export ATM_IDENTITY=NAME`, or pass --as NAME. A person may use --as human."


class NoTeam(Refused):
    code = "ATM_TEAM_UNAVAILABLE"
    recovery = "Write NAME@TEAM, pass --team, set ATM_TEAM, or make a team with `atm init TEAM`."


class WrongState(Refused):
    code = "ATM_INVALID_STATE"


class UnreadMail(WrongState):
    """A task was not closed, because mail that its owner had not seen has joined it. That mail is in `messages`."""

    code = "ATM_TASK_HAS_UNREAD_MAIL"

    def __init__(self, task_id: str, messages: Sequence[Any] = ()) -> None:
        first = "Read it" if messages else "Run `atm read`"
        super().__init__(
            f"task {task_id} was not closed: it has newer mail",
            f"{first}, and run the same command again if it still applies.",
        )
        self.messages = list(messages)


class NotAllowed(Refused):
    code = "ATM_NOT_ALLOWED"


class OverLimit(Refused):
    code = "ATM_LIMIT_REACHED"


class NotFound(AtmError):
    """An unknown team, member, message or task."""

    code = "ATM_NOT_FOUND"
    exit_code = 3


class UnknownTeam(NotFound):
    code = "ATM_TEAM_NOT_FOUND"


class UnknownMember(NotFound):
    code = "ATM_AGENT_NOT_FOUND"


class UnknownMessage(NotFound):
    code = "ATM_MESSAGE_NOT_FOUND"
    recovery = "`atm read --all --no-mark`, `atm tasks --all` and `atm search WORDS` show ids."


class MissingRoster(NotFound):
    code = "ATM_CONFIG_TEAM_MISSING"
    recovery = "Run `atm doctor --fix` to bring it back."


class Failed(AtmError):
    """I/O failed or a lock was busy. A retry may help."""

    code = "ATM_MAILBOX_WRITE_FAILED"


class Busy(Failed):
    code = "ATM_MAILBOX_LOCK_TIMEOUT"
    recovery = "Try again. If that process is stuck, end it: its lock goes with it."


def nearest(name: str, known: list[str]) -> str:
    """A sentence naming the near misses of `name`, or nothing."""
    import difflib

    spelled = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), spelled, n=3)
    return f"Did you mean {' or '.join(spelled[each] for each in close)}? " if close else ""

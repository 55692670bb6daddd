"""A hook that may have something to say. No failure here reaches the client: it is logged for `doctor`."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from atm.agents import clients, events, hook
from atm.agents.session import record_failure
from atm.caller import Caller
from atm.cli import output
from atm.model.errors import AtmError, BadUsage, Refused
from atm.model.jsontext import Json
from atm.model.text import decode
from atm.wiring import new_caller

_WAKE = 2  # what Claude Code's asyncRewake listens for


def respond(words: list[str], data: bytes | None) -> int:
    """`data` is the payload, or None if it was too long. Returns the exit status."""
    status, client = 0, "unknown"
    caller: Caller | None = None
    fields: Json = {}

    def show(reply: clients.Reply) -> None:
        nonlocal status
        if reply.wakes:
            os.dup2(2, 1)
        output.show(reply.text)
        status = _WAKE if reply.wakes else 0

    try:
        output.start(stderr_logs=False)
        caller = new_caller(unattended=True)
        if len(words) != 1:
            raise BadUsage("expected `atm hook CLIENT`", "Run `atm setup CLIENT` to install the hooks afresh.")
        fields["client"] = client = clients.check_client(words[0])
        payload = _payload(data)
        name, cwd = _text(payload, "hook_event_name"), _text(payload, "cwd")
        moment = events.moment_of(client, name)
        if moment and not payload.get("agent_id"):
            caller.session = _text(payload, "session_id") or f"unnamed {caller.environ.get('ATM_IDENTITY')}"
            caller.cwd = os.path.abspath(cwd) if os.path.isdir(cwd) else caller.cwd
            fields.update(session=caller.session[:100], event=name)
            cause = _text(payload, "source") or _text(payload, "reason")
            event = hook.Event(client, name, moment, payload.get("stop_hook_active") is True, cause)
            with caller.audited("hook", quiet=True) as audited:
                audited.update(fields)
                hook.handle(caller, event, show, audited)
            if caller.warnings and "message_ids" in audited:
                caller.log("hook", "warning", fields, level="warn", message="; ".join(caller.warnings)[:1000])
    except BaseException as error:
        failure = error if isinstance(error, AtmError) else AtmError(f"{type(error).__name__}: {error}")
        with suppress(Exception):
            if isinstance(error, BadUsage):
                output.error(error, as_json=False)
            if caller:
                caller.failed("hook", failure, fields)
                record_failure(caller.root, client, f"{failure}. {failure.recovery}")
    return status


def _payload(data: bytes | None) -> Json:
    advice = "This command is for a client to run; see `atm setup --help`."
    if data is None:
        raise Refused("the hook's payload is too long", "Mail is delivered by the next hook.")
    try:
        text = decode(data)
    except ValueError:
        text = data.decode(errors="replace")  # a tool's output can hold any bytes
    try:
        payload = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise BadUsage(f"the hook's payload is not JSON: {error}", advice) from None
    if not isinstance(payload, dict) or not _text(payload, "hook_event_name"):
        raise BadUsage("the hook's payload names no hook_event_name", advice)
    return payload


def _text(payload: Json, key: str) -> str:
    value = payload.get(key)
    return value.strip() if isinstance(value, str) else ""

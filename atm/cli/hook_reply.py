"""A hook that may have something to say. No failure here reaches the client: it is logged for `doctor`."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from atm.agents import adapters
from atm.agents.adapters.base import Reply
from atm.agents.hooks import hook
from atm.agents.sessions.session import record_failure
from atm.caller import Caller
from atm.cli import output
from atm.model.errors import AtmError, BadUsage, Refused
from atm.model.jsontext import Json
from atm.wiring import new_caller

_ADVICE = "This command is for a client to run; see `atm setup --help`."


def respond(words: list[str], data: bytes | None) -> int:
    """`data` is the payload, or None if it was too long. Returns the exit status."""
    status, client = 0, "unknown"
    caller: Caller | None = None
    fields: Json = {}

    def show(reply: Reply) -> None:
        nonlocal status
        if reply.to_stderr:
            os.dup2(2, 1)
        output.show(reply.text)
        status = reply.status

    try:
        output.start(stderr_logs=False)
        caller = new_caller(unattended=True)
        if len(words) not in (1, 2) or words[-1].startswith("-"):
            raise BadUsage("expected `atm hook CLIENT`", "Run `atm setup CLIENT` to install the hooks afresh.")
        adapter = adapters.named(words[0])
        fields["client"] = client = adapter.name
        event = adapter.parse(_payload(data), *words[1:])
        if not event.name:
            raise BadUsage("the hook's payload names no hook_event_name", _ADVICE)
        if event.moment and adapter.is_own_hook(event, caller.environ):
            caller.session = event.session or f"unnamed {caller.environ.get('ATM_IDENTITY')}"
            caller.cwd = os.path.abspath(event.folder) if os.path.isdir(event.folder) else caller.cwd
            fields.update(session=caller.session[:100], event=event.name)
            with caller.audited("hook", quiet=True) as audited:
                audited.update(fields)
                hook.handle(caller, adapter, event, show, audited)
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
    if data is None:
        raise Refused("the hook's payload is too long", "Mail is delivered by the next hook.")
    try:
        # A tool's output can hold any bytes.
        payload = json.loads(data.decode(json.detect_encoding(data), "replace"), strict=False)
    except (ValueError, RecursionError) as error:
        raise BadUsage(f"the hook's payload is not JSON: {error}", _ADVICE) from None
    if not isinstance(payload, dict):
        raise BadUsage("the hook's payload is not a JSON object", _ADVICE)
    return payload

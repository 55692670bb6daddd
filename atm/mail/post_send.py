"""Running one post-send hook: no shell, no stdin, and a deadline that its children cannot stretch."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, NamedTuple

from atm.model import limits, questions, records
from atm.model.address import Address, parse_address
from atm.model.jsontext import Json, parse_line
from atm.model.records import Record
from atm.model.text import summarize
from atm.settings.values import PostSendHook

_REPORT_BYTES = 8 * 1024
_DEPTH = "ATM_POST_SEND_DEPTH"
_MOST_DEPTH = 3  # a hook may send mail, which runs hooks


class Outcome(NamedTuple):
    failure: str | None
    report: Json | None = None  # {"level", "message", "fields"}, if the hook printed that


def payload(hook: PostSendHook, to: Address, message: Record) -> Json | None:
    """What ATM_POST_SEND holds, or None if the rule does not match."""
    sender = records.sender_of(message)
    match = {"recipient": _listed(to, hook.recipients), "sender": _listed(sender, hook.senders)}
    if not any(match.values()):
        return None
    kind = message.get("kind", "message")
    return {
        "from": str(sender),
        "to": str(to),
        "sender": sender.name,
        "recipient": to.name,
        "team": to.team,
        "message_id": message["message_id"],
        "requires_ack": records.first_status(message).owes_ack,
        "is_ack": kind == "ack",
        "kind": kind,
        "summary": message.get("summary") or summarize(message["text"]),
        **({"options": questions.labels(message.get("questions", []))} if kind == "question" else {}),
        "hook_match": match,
        **({"task_id": message["task_id"]} if "task_id" in message else {}),
    }


def run(hook: PostSendHook, event: Json, environ: Mapping[str, str]) -> Outcome:
    depth = int(given) if (given := environ.get(_DEPTH, "")[:9]).isdecimal() else 0
    if depth >= _MOST_DEPTH:
        return Outcome(f"post-send hook skipped: this mail was sent by hooks {depth} deep (see {hook.source})")
    folder = os.path.dirname(hook.source)
    program, *arguments = hook.command
    if "/" in program or "\\" in program:
        program = os.path.normpath(os.path.join(folder, program))
    try:
        # Files, not pipes: a child left in the background would hold a pipe open.
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            status = _status_of(
                lambda: subprocess.Popen(
                    [program, *arguments],
                    cwd=folder,
                    env={**environ, "ATM_POST_SEND": json.dumps(event), _DEPTH: str(depth + 1)},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            )
            if status is None:
                return Outcome(f"post-send hook timed out after {limits.HOOK_SECONDS:g}s: {program}")
            if status:
                said = _start_of(stderr).decode(errors="replace").strip()[-200:]
                cause = f"{program} gave status {status}" + (said and f": {said}")
                return Outcome(f"post-send hook exited unsuccessfully: {cause}", _report(stdout))
            return Outcome(None, _report(stdout))
    except OSError as error:
        return Outcome(f"post-send hook failed to start: {program}: {error.strerror} (see {hook.source})")


def _status_of(start: Callable[[], subprocess.Popen[bytes]]) -> int | None:
    """None if its time was up. A thread starts it, where no signal can come between the start and our knowing of it."""
    started: list[subprocess.Popen[bytes]] = []
    errors: list[Exception] = []
    turn, over = threading.Lock(), threading.Event()

    def run_it() -> None:
        try:
            with turn:
                if not over.is_set():
                    started.append(start())
        except Exception as error:
            errors.append(error)
        for process in started:
            process.wait()  # with a time-out it would poll, and add its last sleep to every send

    thread = threading.Thread(target=run_it, daemon=True)
    try:
        thread.start()
        thread.join(limits.HOOK_SECONDS)
        if errors:
            raise errors[0]
        return started[0].returncode if started else None
    finally:
        with turn:
            over.set()
        if started and started[0].returncode is None:  # its time is up, or we were interrupted
            with suppress(OSError):
                if sys.platform == "win32":
                    started[0].kill()
                else:
                    os.killpg(started[0].pid, signal.SIGKILL)


def _listed(address: Address, patterns: list[str]) -> bool:
    for pattern in patterns:
        if pattern == "*":
            return True
        wanted = parse_address(pattern)
        if all(part.lower() in ("", real.lower()) for part, real in zip(wanted, address, strict=True)):
            return True
    return False


def _start_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(_REPORT_BYTES + 1)


def _report(stdout: IO[bytes]) -> Json | None:
    data = _start_of(stdout)
    with suppress(ValueError):
        report = parse_line(data) if len(data) <= _REPORT_BYTES else None
        if isinstance(report, dict) and report.get("level") in ("debug", "info", "warn", "error"):
            return report if isinstance(report.get("message"), str) else None
    return None

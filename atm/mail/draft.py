"""What a sender asks for, checked and turned into a message record."""

from __future__ import annotations

from collections.abc import Sequence

from atm.model import limits
from atm.model.errors import OverLimit, Refused
from atm.model.jsontext import Json, parse_line, to_line
from atm.model.light_typing import Any, NamedTuple
from atm.model.text import check_body, check_label, utf8_size
from atm.model.times import Duration, parse_duration, timestamp


class Draft(NamedTuple):
    text: str | None = None
    files: Sequence[str] = ()
    copy: bool = False  # of files in the work tree too
    summary: str | None = None
    requires_ack: bool = False
    task_id: str | None = None
    key: str | None = None
    re: str | None = None
    ttl: Duration | None = None
    due: Duration | None = None
    wake: bool = True
    notify_when_idle: bool = False
    metadata: Json | None = None
    kind: str | None = None
    questions: list[Json] | None = None
    task_context: list[str] | None = None
    default: str | None = None  # of a question: the answer once it is due
    choice: str | None = None  # of an answer: the label that it picks
    decision: bool = False  # of an answer: it is the person's


def check_text(draft: Draft, max_bytes: int) -> None:
    if draft.copy and not draft.files:
        raise Refused("--copy is for a file", "Add --file PATH, or leave out --copy.")
    if not draft.files or (draft.text or "").strip():
        check_body(draft.text or "", max_bytes)


def content(draft: Draft) -> Json:
    """The optional keys that a keyed repeat must match."""
    summary = draft.summary if draft.summary and draft.summary.strip() else None
    if summary and utf8_size(summary, "summary") and len(summary) > limits.SUMMARY_CHARS:
        raise OverLimit(f"the summary is longer than {limits.SUMMARY_CHARS} characters", "Shorten it.")
    task_id = None if draft.task_id is None else check_label(draft.task_id, "task id")
    needs_ack = draft.requires_ack or task_id or draft.due is not None or draft.kind == "question"
    return {
        "requires_ack": True if needs_ack else None,
        "task_id": task_id,
        "summary": summary,
        "kind": draft.kind,
        "questions": draft.questions,
        "metadata": _metadata(draft.metadata),
        **({"default": draft.default} if draft.default else {}),  # only if set, since ids are derived from these keys
    }


def handling(draft: Draft, now: int) -> Json:
    """The optional keys that say how it is to be delivered."""
    return {
        "key": None if draft.key is None else check_label(draft.key, "key"),
        "expires_at": _after(now, draft.ttl, "--ttl"),
        "due_at": _after(now, draft.due, "--due"),
        "task_context": draft.task_context,
        "choice": draft.choice,
        "decision": draft.decision or None,
        "wake": None if draft.wake else False,
        "notify_when_idle": draft.notify_when_idle or None,
    }


def _after(now: int, duration: Duration | None, what: str) -> str | None:
    return None if duration is None else timestamp(now + int(parse_duration(duration, what) * 1000))


def _metadata(value: Any) -> Json | None:
    """As a reader will parse it, so that nothing is accepted that would read back as damage."""
    try:
        parsed = parse_line(to_line([value]))[0] if value else None
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"metadata cannot be stored as JSON: {error}") from None
    if parsed is not None and not isinstance(parsed, dict):
        raise Refused("metadata must be a dict")
    return parsed

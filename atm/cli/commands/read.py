from __future__ import annotations

from atm.cli import output
from atm.cli.pages import page_for
from atm.mail.read import ReadResult, Selection, reading
from atm.model.errors import BadUsage
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import check_count, plural
from atm.render import mail_text, present
from atm.render.page import Page
from atm.store import clock

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    target: Annotated[
        str | None, "Look at this member's inbox instead, and mark nothing. Given an id, show that message."
    ] = None,
    *,
    ack: Annotated[bool, "Then acknowledge everything shown that needs an ack."] = False,
    timeout: Annotated[str | None, "If nothing is unread, wait this long for mail.", "DURATION"] = None,
    no_mark: Annotated[bool, "Only look: mark nothing as read."] = False,
    all: Annotated[bool, "Show history too."] = False,
    unread_only: Annotated[bool, "Show only mail that you have not seen."] = False,
    pending_ack_only: Annotated[bool, "Show only mail that needs an ack, in full."] = False,
    history: Annotated[bool, "Also show history that is newer than your last read."] = False,
    from_: Annotated[str | None, "Only mail from this sender.", "NAME"] = None,
    since: Annotated[str | None, "Only mail since this RFC 3339 time, or this long ago.", "TIME"] = None,
    limit: Annotated[str | None, "Only the newest N.", "N"] = None,
    oldest: Annotated[bool, "Make --limit keep the oldest instead."] = False,
    no_since_last_seen: Annotated[bool, "Make --history show all history."] = False,
    no_update_seen: Annotated[bool, "Do not count this as your last read for --history."] = False,
    id: Annotated[str | None, "Read this one message, in parts if it is long.", "ID"] = None,
    offset: Annotated[str | None, "With --id: go on from here, as the last part said.", "N"] = None,
    since_last_seen: Annotated[bool, ""] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Show unread and pending mail, then mark it as read."""
    views = {"all": all, "unread_only": unread_only, "pending_ack_only": pending_ack_only}
    modes = [mode for mode, given in (views | {"actionable_with_history": history}).items() if given]
    if len(modes) > 1:
        raise BadUsage("give at most one of --all, --unread-only, --pending-ack-only and --history")
    mode = modes[0] if modes else "actionable"
    selection = Selection(
        target,
        mode=mode,
        sender=from_,
        since=since,
        limit=limit,
        oldest=oldest,
        timeout=timeout,
        mark=not no_mark,
        ack=ack,
        since_last_seen=not no_since_last_seen,
        update_seen=not no_update_seen,
    )
    caller = output.caller_for(as_, team)
    if target is not None and id is None and selection._replace(mark=True) == Selection(target):
        from atm.mail import lookup

        if lookup.is_id(caller, target):
            from atm.cli.commands import show

            return show.command(target, as_=as_, team=team, json=json)
    page = page_for(caller)
    if id is not None or offset is not None:
        if id is None or json or selection._replace(mark=True) != Selection():
            raise BadUsage(
                "--id goes only with --offset, and --offset needs --id", "For one message as JSON: atm show ID --json"
            )
        from atm.tasks.read_part import reading_part

        start = 0 if offset in (None, "0") else check_count(offset or "", "--offset")
        with reading_part(caller, id, mark=not no_mark) as message:
            output.show(f"{present.header(message, message.to.team, clock.now())}\n{page.body(message, start)}")
    else:
        with reading(caller, selection, None if json else mail_text.budget(page)) as found:
            output.result(found, "" if json else _text(found, page), json)
    output.warnings()


def _text(found: ReadResult, page: Page) -> str:
    counts, acked = found.counts, set(found.acked)
    lines = [
        f"Queue: {found.address}",
        f"Unread: {counts.open - counts.pending_ack} | Pending-Ack: {counts.pending_ack} | History: {counts.history}",
    ]
    # All new mail goes under one heading, oldest first, since a later message often corrects an earlier one.
    oldest_first = found.messages[::-1]
    new = [each for each in oldest_first if each.unread]
    seen = [each for each in oldest_first if not each.unread]
    sections = {
        "History:": [each for each in seen if each.status.bucket == "history"],
        "Pending Ack:": [each for each in seen if each.status.bucket != "history"],
        f"New: {len(new)}" + (f" of {counts.unread}" if counts.unread > len(new) else ""): new,
    }
    for heading, messages in sections.items():
        if messages:
            lines += ["", heading, *mail_text.entries(found, messages, page)]
    if still_open := mail_text.still_open(found):
        lines += ["", *still_open]
    notes = []
    if not found.messages:
        notes.append("No new mail came in time." if found.timed_out else "No mail to show.")
    if last := found.read_last():
        notes.append(
            f"{mail_text.read_last(last)} See it again: atm show {last.short_id} (earlier mail: atm read --all)"
        )
    if acked:
        notes.append(f"Acknowledged {plural(len(acked), 'message')}.")
    if found.remaining:
        again = "`atm read` again" if found.marking and counts.unread > len(found.after) else "it with --json"
        notes.append(f"{found.remaining} more not shown: run {again}.")
    if counts.history and found.mode == "actionable_with_history":
        notes.append("For all history: atm read --all")
    if notes:
        lines += ["", " ".join(notes)]
    return "\n".join(lines)

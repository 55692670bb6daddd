"""What a wait ends with, for the command and the MCP tools alike."""

from __future__ import annotations

from collections.abc import Sequence

from atm.mail.wait_result import Progress, WaitResult
from atm.render import listings, present
from atm.render.page import Page
from atm.store import clock

_MOST_QUESTIONS = 5


def state(progress: Progress, team: str) -> str:
    """How far one copy has got, and what may be holding it up."""
    more = f" on {', '.join(progress.waiting_on[:5])}" if progress.waiting_on else ""
    return listings.recipient_state(progress.copy, team, f", {progress.trouble}" if progress.trouble else more)


def mail(results: Sequence[WaitResult], page: Page) -> list[str]:
    """The answers, which share one page, and after a time-out the questions that wait for the caller."""
    now, answers = clock.now(), [answer for result in results for answer in result.answers]
    lines = [page.entry(each, now, share=len(answers)) for each in answers]
    if asked := next((result.questions_for_me for result in results if result.questions_for_me), None):
        lines.append(f"Waiting for your reply ({len(asked)}):")
        lines += [present.reminder(each, each.to.team, now) for each in asked[:_MOST_QUESTIONS]]
    return lines

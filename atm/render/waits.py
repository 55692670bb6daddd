"""The mail that a wait ends with, for the command and the MCP tools alike."""

from __future__ import annotations

from collections.abc import Sequence

from atm.mail.wait_result import WaitResult
from atm.render import present
from atm.render.page import Page
from atm.store import clock

_MOST_QUESTIONS = 5


def mail(results: Sequence[WaitResult], page: Page) -> list[str]:
    """The answers, which share one page, and after a time-out the questions that wait for the caller."""
    now, answers = clock.now(), [answer for result in results for answer in result.answers]
    lines = [page.entry(each, now, share=len(answers)) for each in answers]
    if asked := next((result.questions_for_me for result in results if result.questions_for_me), None):
        lines.append(f"Waiting for your reply ({len(asked)}):")
        lines += [present.reminder(each, each.to.team, now) for each in asked[:_MOST_QUESTIONS]]
    return lines

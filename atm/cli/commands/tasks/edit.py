from __future__ import annotations

from atm.board.plan import review_wanted
from atm.cli import output
from atm.cli.text_input import text_from
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import listed
from atm.tasks.edit import edit

if TYPE_CHECKING:
    from atm.cli.options import (
        After,
        As,
        AsJson,
        Id,
        NoReview,
        Paths,
        Priority,
        Review,
        Reviewer,
        Sequence,
        Stdin,
        Team,
    )


def command(
    id: Id,
    text: Annotated[str | None, "Its new text. An owner gets it as more mail on the task."] = None,
    *,
    for_: Annotated[Sequence[str], "Only these members, or this group, may take it.", "NAMES"] = (),
    after: After = (),
    paths: Paths = (),
    due: Annotated[str | None, "Its deadline: from the hand-over, or from now if it has an owner.", "DURATION"] = None,
    priority: Priority = None,
    review: Review = False,
    reviewer: Reviewer = (),
    no_review: NoReview = False,
    stdin: Stdin = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Change an open task, which keeps its place. A list replaces the old one, and '' empties it."""
    caller = output.caller_for(as_, team)
    result = edit(
        caller,
        id,
        text_from(caller, text, stdin),
        after=listed(after) if after else None,
        for_=listed(for_) if for_ else None,
        paths=listed(paths) if paths else None,
        due=due,
        priority=priority,
        review=review_wanted(review, reviewer, no_review),
    )
    output.done(result, result.sentence, json)

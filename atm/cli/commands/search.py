from __future__ import annotations

from atm.cli import output
from atm.mail.search import search
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.render import listings
from atm.store import clock

if TYPE_CHECKING:
    from atm.cli.options import As, AsJson, Team


def command(
    *query: Annotated[str, "Words that must all appear. Double quotes keep a phrase together."],
    from_: Annotated[str | None, "Only mail from this sender.", "NAME"] = None,
    to: Annotated[str | None, "Only mail to this member.", "NAME"] = None,
    since: Annotated[str | None, "Only mail since this RFC 3339 time, or this long ago.", "TIME"] = None,
    limit: Annotated[str, "At most this many. The default is 20.", "N"] = "20",
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Search the team's mail, best match first. With --since and no words, list it in order of time."""
    result = search(output.caller_for(as_, team), " ".join(query), sender=from_, to=to, since=since, limit=limit)
    output.result(result, "\n".join(listings.matches(result, clock.now())) or listings.no_matches(result), json)

"""Full-text search over a team's mail."""

from __future__ import annotations

from atm.caller import Caller
from atm.mail import lookup
from atm.model import search_terms, states
from atm.model.address import NOBODY, Address
from atm.model.errors import OverLimit, Refused
from atm.model.jsontext import Json
from atm.model.message import Message
from atm.model.result import ListResult
from atm.model.text import check_count, utf8_size
from atm.model.times import Since, parse_since
from atm.store import clock
from atm.store import search as index
from atm.teams import directory, identity

_QUERY_BYTES = 2000


class SearchResult(ListResult[Message]):
    action: str = "search"
    team: str
    query: str
    messages: list[Message]  # best first; with no words, oldest first

    def snippet(self, message: Message) -> str:
        return search_terms.snippet(message.text, search_terms.terms(self.query))

    def _json(self) -> Json:
        shown = [each.to_json() | {"snippet": self.snippet(each)} for each in self.messages]
        return {
            "team": self.team,
            "query": self.query,
            "count": len(shown),
            "messages": shown,
        }

    def _items(self) -> list[Message]:
        return self.messages


def search(
    caller: Caller,
    query: str,
    *,
    sender: str | None = None,
    to: str | None = None,
    since: Since | None = None,
    limit: int | str = 20,
) -> SearchResult:
    with caller.audited("search") as event:
        if utf8_size(query, "query") > _QUERY_BYTES:
            raise OverLimit(f"the query is longer than {_QUERY_BYTES} bytes", "Use a few words of it.")
        if not query.strip() and since is None:
            raise Refused("the query is blank", "Give the words to look for, or --since 1d for all recent mail.")
        most, team_name = check_count(limit, "--limit"), identity.team_in_view(caller)
        recipient = None if to is None else directory.resolve(caller, to, team_name, outsiders=True)
        team = caller.root.team(recipient.team, recipient.machine) if recipient else caller.root.team(team_name)
        matches = index.find(
            team,
            [each.name for each in lookup.inboxes(caller, team.name) if each == team.address(each.name)],
            search_terms.terms(query),
            sender=None if sender is None else directory.sender_filter(caller, sender),
            inbox=recipient.name if recipient else None,
            since=0 if since is None else parse_since(since, clock.now()),
            most=most,
        )
        found: dict[str, Message] = {}
        for name, message_id in matches:
            if message_id in found:
                continue
            if len(found) == most:
                if not query.strip():
                    caller.warn(f"only the newest {most} are shown. For more, raise --limit.")
                break
            message = _load(caller, team.address(name), message_id)
            if message and message.status.state != states.RETRACTED:
                found[message_id] = message
        event.update(team=team.name, count=len(found))
    messages = list(found.values() if query.strip() else reversed(found.values()))
    return SearchResult(team=team.name, query=query, messages=messages, warnings=caller.warnings)


def _load(caller: Caller, place: Address, message_id: str) -> Message | None:
    if place.name != NOBODY:
        return caller.inbox(place).message(message_id)
    # Once it is handed over, its copy in an inbox is the one to show.
    on_board = caller.extensions.on_the_board(message_id, place.team)
    return next((each for each in on_board if each.task_state in (states.WAITING, states.READY)), None)

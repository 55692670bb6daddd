"""The room that a command's text has: all that it needs, unless an agent's client will cut it."""

from __future__ import annotations

from functools import cache

from atm.caller import Caller
from atm.model.message import CheckFits
from atm.render.page import Page


def page_for(caller: Caller) -> Page:
    @cache
    def limit() -> int | None:
        from atm.agents import adapters

        # One client may run inside another, and then the variables of both are set.
        around = adapters.around(caller.environ)
        return min((each.output_limit(caller.environ, mcp=False) for each in around), default=None)

    return Page(caller, limit, "run: atm read --id {id} --offset {offset}")


def fit_check(caller: Caller, as_json: bool) -> CheckFits | None:
    """JSON is never cut."""
    return None if as_json else page_for(caller).check_fits

"""Commands that an agent runs from its client's shell."""

from __future__ import annotations

from collections.abc import Mapping

from atm.agents import adapters
from atm.agents.adapters.base import Adapter
from atm.model.errors import AtmError, Failed


def client_of(environ: Mapping[str, str]) -> Adapter | None:
    """An agent can unset these variables only with a command that its client asks about."""
    return next(iter(adapters.around(environ)), None)


def sandbox_advice(error: AtmError, environ: Mapping[str, str]) -> AtmError:
    """For a mail root that cannot be written: what an agent can do about it by itself."""
    if (adapter := client_of(environ)) is None:
        return error
    # The system's own words for this would make one client stop and ask its user to widen the sandbox.
    return Failed(
        f"this command may not write atm's files, most likely because of {adapter.title}'s sandbox",
        "Do it with atm's MCP tool of the same name, and use those tools from now on. "
        f"If you have none, tell your user to run `atm setup {adapter.name}` and `atm doctor`.",
        code=error.code,
    )

from __future__ import annotations

from atm.caller import Caller
from atm.cli import extras, output
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import As


def command(*, as_: As = None, team: Annotated[str | None, "The member's own team.", "TEAM"] = None) -> None:
    """Serve mail as MCP tools on standard input and output. Agent clients start this."""
    extras.require("mcp.server.runner")
    from atm.mcp.server import serve

    def new_caller() -> Caller:
        caller = output.caller_for(as_, unattended=True)
        caller.own_team = team
        return caller

    new_caller()  # with no home folder, fail now rather than on every call
    serve(new_caller)

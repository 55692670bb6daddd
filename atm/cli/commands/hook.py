from __future__ import annotations

from atm.cli import hook
from atm.model.light_typing import Annotated


def command(client: Annotated[str, "claude, codex or gemini."]) -> int:
    """Deliver mail to a running client. The client runs this; `atm setup` tells it to."""
    return hook.main(["hook", client])

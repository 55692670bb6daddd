from __future__ import annotations

from atm.agents import adapters
from atm.cli import hook
from atm.model.light_typing import Annotated


def command(client: Annotated[str, adapters.one_of(adapters.NAMES) + "."]) -> int:
    """Deliver mail to a running client. The client runs this; `atm setup` tells it to."""
    return hook.main(["hook", client])

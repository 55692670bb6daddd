"""What the clients share that have no command hooks. A plugin turns their events into calls of `atm hook`."""

from __future__ import annotations

import os

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event, Reply

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from atm.agents.setup.entries import Target


class PluginAdapter(Adapter):
    """Its plugin is plugins/link.js followed by plugins/NAME.js."""

    events = {
        "start": base.START,
        "end": base.END,
        "prompt": base.PROMPT,
        "tool": base.TOOL,
        "turn end": base.TURN_END,
        "bell": base.FILE,
        "permission": base.PERMISSION,
        "answered": base.ANSWERED,
        "failure": base.FAILURE,
        "interrupt": base.INTERRUPT,
        "compaction": base.COMPACTION,
    }
    own_route = base.BY_PLUGIN

    def reply(self, event: Event, text: str, watch: Sequence[str] = ()) -> Reply:
        return base.json_reply({"text": text, "bell": watch[-1] if watch else None})

    def nudge_route(self, environ: Mapping[str, str]) -> str:
        return base.BY_PLUGIN

    def plugin(self, folder: str) -> Target:
        from atm.agents.setup import entries

        parts = [f"// {entries.MARK}, which overwrites any change. Where atm is not installed, it does nothing.\n"]
        for name in ("link", self.name):
            with open(os.path.join(os.path.dirname(__file__), "plugins", f"{name}.js"), encoding="utf-8") as file:
                parts.append(file.read())
        return entries.Target(os.path.join(folder, "atm.js"), content="\n".join(parts))

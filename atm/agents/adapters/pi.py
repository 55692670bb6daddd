"""pi. It has no permission rules and no sandbox."""

from __future__ import annotations

import os

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Event
from atm.agents.adapters.plugin import PluginAdapter

if TYPE_CHECKING:
    from collections.abc import Sequence

    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json


class Pi(PluginAdapter):
    name, title = "pi", "pi"

    shell_bytes = mcp_bytes = 8000  # it cuts a tool's output at 2,000 lines, however short they are

    def parse(self, payload: Json, event_name: str = "") -> Event:
        event = super().parse(payload, event_name)
        event.headless = base.text_in(payload, "mode") in ("print", "json")  # it erases its own command line
        return event

    session_variable = "PI_SESSION_ID"
    shell_variables = (session_variable, "PI_CODING_AGENT")
    mcp_client_name = "pi"
    install_folders = ("/pi-coding-agent/",)
    headless_flags = ("-p", "--print")

    def is_program(self, path: str) -> bool:
        """So short a name begins many others."""
        return os.path.basename(path) in ("pi", "pi.js", "pi-rpc") or self.install_folders[0] in path

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return [*arguments, "--session", session, "--", prompt]

    unattended_caveat = 'never asks and has no sandbox. To take its shell away: args = ["--exclude-tools", "bash"]'

    wake_advice = "Start pi without --no-extensions."

    limit_words = r"429: .*usage_limit"

    trust_step = "Start pi here and trust the project; until then it skips a project's extensions, in silence with -p."
    tested_version = "1.10.0"

    def user_folder(self, place: Place) -> str:
        return place.environ.get("PI_CODING_AGENT_DIR") or os.path.join(place.home, ".pi", "agent")

    def settings_folders(self, place: Place) -> list[str]:
        return [place.cwd]

    def targets(self, project: str | None, place: Place) -> list[Target]:
        folder = os.path.join(project, ".pi") if project else self.user_folder(place)
        return [self.plugin(os.path.join(folder, "extensions"))]

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.entries import at
        from atm.agents.setup.start_folder import TOOLS_OFF, UNTRUSTED, Problem, merged

        found = []
        servers = merged(os.path.join(each, "mcp.json") for each in (self.user_folder(place), f"{place.cwd}/.pi"))
        if at(servers, "mcpServers", "atm", "enabled") is False:
            found.append(Problem(TOOLS_OFF, "pi's mcp.json stops atm's MCP tools", "Drop mcpServers.atm.enabled."))
        if not (os.path.exists(self.targets(None, place)[0].path) or self._is_trusted(place)):
            found.append(Problem(UNTRUSTED, f"pi does not trust {place.cwd}", self.trust_step))
        return found

    def _is_trusted(self, place: Place) -> bool:
        """The decision for the nearest folder holds."""
        from atm.agents.setup.start_folder import merged
        from atm.settings.sources import upward

        decisions = merged([os.path.join(self.user_folder(place), "trust.json")])
        for folder in upward(os.path.realpath(place.cwd)):
            if isinstance(decision := decisions.get(folder), bool):
                return decision
        return merged([os.path.join(self.user_folder(place), "settings.json")]).get("defaultProjectTrust") == "always"


ADAPTER = Pi()

"""opencode. It has no sandbox, and asks for no trust."""

from __future__ import annotations

import os

from atm.agents.adapters.base import LOOKING_COMMANDS, TOOL, TYPE_CHECKING, Mode, lowest_setting, subcommand_in
from atm.agents.adapters.plugin import PluginAdapter

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# The options that take a value and may come before a subcommand.
_VALUED = "-m --model -s --session --prompt --agent --port --hostname --log-level --cors --mdns-domain"
_FILES = ("opencode.json", "opencode.jsonc")


class Opencode(PluginAdapter):
    name, title = "opencode", "opencode"

    continues_headless = False  # `opencode run` exits at once, and drops a prompt that it has accepted
    hook_bytes = shell_bytes = mcp_bytes = 8000  # it cuts a tool's output at 2,000 lines, however short they are

    def output_limit(self, environ: Mapping[str, str], *, mcp: bool) -> int:
        user = [os.path.join(_own_folder(environ, environ.get("HOME", "")), name) for name in _FILES]
        project = [*_FILES, *(f".opencode/{name}" for name in _FILES)]
        most_bytes, most_lines = (lowest_setting(key, user, project) for key in ("max_bytes", "max_lines"))
        halves = [most_bytes and most_bytes // 2, most_lines and most_lines * 2]  # the rest is for the hook's text
        return min(filter(None, [super().output_limit(environ, mcp=mcp), *halves]))

    def hook_limit(self, moment: str | None, environ: Mapping[str, str]) -> int:
        """After an MCP call, the text is cut with the result."""
        return self.output_limit(environ, mcp=True) if moment == TOOL else self.hook_bytes

    shell_variables = ("OPENCODE_PID",)
    mcp_client_name = "opencode"
    install_folders = ("/opencode-ai/bin/",)

    def is_headless(self, arguments: Sequence[str]) -> bool:
        return subcommand_in(arguments, _VALUED.split()) == "run"

    def start_arguments(self, arguments: Sequence[str], prompt: str) -> list[str]:
        return [*arguments, f"--prompt={prompt}"]

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        """It would ignore a prompt given here."""
        return [*arguments, "--session", session]

    mode_flags = ("--auto",)
    unattended_caveat = None

    def unattended(self, commands: Sequence[str], place: Place, keep: Callable[[str, str], str]) -> Mode:
        """Each thing that it would ask about by default is denied. The last rule that matches wins."""
        import json

        from atm.agents.setup.entries import AGENT_COMMANDS

        prefixes = [*(f"atm {each}" for each in AGENT_COMMANDS), *commands]
        allowed = dict.fromkeys([*(f"{each} *" for each in prefixes), *LOOKING_COMMANDS], "allow")
        rules: Json = dict.fromkeys(("external_directory", "doom_loop", "question", "plan_enter"), "deny")
        rules["read"] = {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"}
        rules["edit"] = dict.fromkeys(("*.opencode/*", "*opencode.json*", ".git"), "deny")  # they name commands
        rules["bash"] = {"*": "deny", **allowed, "*>*": "deny"}
        return Mode(OPENCODE_PERMISSION=json.dumps(rules))

    wake_advice = "Start opencode without --pure."

    trust_step = "Start opencode here, or again if it is running. It runs no hook before its first prompt."
    asks_for_trust = False
    tested_version = "1.19.5"

    def user_folder(self, place: Place) -> str:
        return _own_folder(place.environ, place.home)

    def targets(self, project: str | None, place: Place) -> list[Target]:
        folder = os.path.join(project, ".opencode") if project else self.user_folder(place)
        return [self.plugin(os.path.join(folder, "plugins"))]

    def shell_obstacle(self, place: Place) -> str | None:
        """Set-up adds no rule for the shell: `atm status *` would also allow a redirection to any file."""
        from atm.agents.setup.entries import AGENT_COMMANDS

        settings = self._settings(place)
        if any(_action(settings, "bash", f"atm {command} x") != "allow" for command in AGENT_COMMANDS):
            return "opencode's permission settings do not allow atm's commands in its shell"
        return None

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.entries import at
        from atm.agents.setup.start_folder import HOOKS_OFF, TOOLS_OFF, Problem

        settings, found = self._settings(place), []
        if place.environ.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            found.append(Problem(HOOKS_OFF, "OPENCODE_PURE keeps opencode from loading atm's plugin", "Unset it."))
        switched_off = False in (at(settings, "mcp", "atm", "enabled"), at(settings, "tools", "atm_*"))
        if switched_off or at(settings, "permission", "atm_*") in ("ask", "deny"):
            advice = "Drop mcp.atm.enabled, and atm_* under tools and permission."
            found.append(Problem(TOOLS_OFF, "opencode's settings stop atm's MCP tools", advice))
        return found

    def _settings(self, place: Place) -> Json:
        from atm.agents.setup.start_folder import merged

        projects = self.settings_folders(place)
        folders = [self.user_folder(place), *projects, *(os.path.join(each, ".opencode") for each in projects)]
        paths = [os.path.join(folder, name) for folder in folders for name in _FILES]
        if chosen := place.environ.get("OPENCODE_CONFIG"):
            paths.insert(len(_FILES), chosen)  # between the user's and the project's
        return merged(paths, trailing_commas=True)


def _own_folder(environ: Mapping[str, str], home: str) -> str:
    return os.path.join(environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "opencode")


def _action(settings: Json, tool: str, given: str) -> object:
    """Whether opencode would allow, ask or deny. The last rule that matches wins."""
    from fnmatch import fnmatchcase

    def rules(value: object) -> Json:
        return value if isinstance(value, dict) else {"*": value}

    action = "allow"
    for name, patterns in rules(settings.get("permission", "allow")).items():
        for pattern, chosen in rules(patterns).items():
            if fnmatchcase(tool, name) and fnmatchcase(given, pattern):
                action = chosen
    return action


ADAPTER = Opencode()

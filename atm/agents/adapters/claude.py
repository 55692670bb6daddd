"""Claude Code."""

from __future__ import annotations

import json
import os
import re

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event, Reply

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from atm.agents.adapters.trouble import Trouble
    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# A prompt between two rules, and below it only a footer. A dialog replaces it.
_PROMPT = r"─{10}.*\n❯(.*(?:\n  .*)*)\n─{10}.*((?:\n[^\n❯─]*){0,4})\Z"
# GitHub Copilot CLI and Cursor run the hooks in Claude Code's settings too.
_BORROWERS = ("COPILOT_CLI", "CURSOR_PROJECT_DIR")
_MANAGED = [
    f"{folder}/managed-settings.json" for folder in ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
]


class Claude(Adapter):
    name, title = "claude", "Claude Code"

    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "UserPromptSubmit": base.PROMPT,
        "PostToolBatch": base.TOOL,  # it also follows a failed tool, which PostToolUse does not
        "Stop": base.TURN_END,
        "FileChanged": base.FILE,
        "PermissionRequest": base.PERMISSION,
        "StopFailure": base.FAILURE,
    }
    other_events = {"PostToolUse": base.TOOL, "PostToolUseFailure": base.TOOL}
    hook_bytes = 9000  # it cuts at 10,000 characters
    shell_bytes = mcp_bytes = 24_000

    def output_limit(self, environ: Mapping[str, str], *, mcp: bool) -> int:
        # Characters for the shell and tokens for MCP. Neither is ever less than a byte.
        lower = environ.get("MAX_MCP_OUTPUT_TOKENS" if mcp else "BASH_MAX_OUTPUT_LENGTH", "")
        usual = super().output_limit(environ, mcp=mcp)
        return min(int(lower), usual) if lower.isdecimal() and int(lower) else usual

    def parse(self, payload: Json, event_name: str = "") -> Event:
        event = super().parse(payload, event_name)
        jobs = payload.get("background_tasks")
        # A teammate is listed for as long as it lives, whether or not anything is awaited of it.
        event.awaits_background = isinstance(jobs, list) and any(
            isinstance(each, dict) and each.get("type") != "teammate" and each.get("status", "running") == "running"
            for each in jobs
        )
        return event

    def reply(self, event: Event, text: str, watch: Sequence[str] = ()) -> Reply:
        if event.moment == base.FILE:
            return Reply(text, to_stderr=True, status=2)  # what asyncRewake listens for
        if watch:
            output = {"hookEventName": event.name, "additionalContext": text, "watchPaths": [*watch]}
            return base.json_reply({"hookSpecificOutput": output})
        return super().reply(event, text)

    def is_own_hook(self, event: Event, environ: Mapping[str, str]) -> bool:
        return environ.get(self.session_variable) == event.session or not any(name in environ for name in _BORROWERS)

    def most_continuations(self, environ: Mapping[str, str]) -> int:
        """It drops the text of a ninth."""
        lower = environ.get("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "")
        return min(int(lower), 8) if lower.isdecimal() and int(lower) else 8

    session_variable = "CLAUDE_CODE_SESSION_ID"
    shell_variables = (session_variable, "CLAUDECODE")
    mcp_client_name = "claude-code"
    install_folders = ("/claude/versions/", "/claude-code/")
    headless_flags = ("-p", "--print")

    def own_name(self, arguments: Sequence[str]) -> str | None:
        if "--agent-name" in arguments[:-1]:
            return arguments[arguments.index("--agent-name") + 1]
        return None

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return [*arguments, "--resume", session, "--", prompt]

    mode_flags = ("--permission-mode", "--dangerously-skip-permissions")
    unattended_caveat = None

    def unattended(self, commands: Sequence[str], place: Place, keep: Callable[[str, str], str]) -> base.Mode:
        """It holds the paths of rm and the like against the rule for edits. Set-up has allowed atm."""
        prefixes = [re.sub(r"[()\\]", r"\\\g<0>", each) for each in (*commands, "rm", "mv", "mkdir")]
        folder = re.sub(r"[][()*\\]", "?", os.path.realpath(place.cwd))  # a relative rule would follow each cd
        rules = [f"Edit(/{folder}/**)", *(f"Bash({each}:*)" for each in prefixes)]
        return base.Mode("--allowedTools", *rules, "--permission-mode", "dontAsk")

    own_route = base.BY_FILE
    wake_advice = "Start Claude Code with `atm run`, or inside tmux."

    def draft_on(self, screen: str) -> str | None:
        found = re.search(_PROMPT, screen)
        if not found or re.search(r"(?i)\besc\b", found[2]):
            return None
        draft = " ".join(found[1].split())
        return "" if re.fullmatch(r'Try ".*["…]', draft) else draft

    def activity(self, pid: int, transcript: str, environ: Mapping[str, str]) -> tuple[str, int] | None:
        folder = environ.get("CLAUDE_CONFIG_DIR") or os.path.join(environ.get("HOME", ""), ".claude")
        moments = {"busy": base.TOOL, "waiting": base.PERMISSION, "idle": base.INTERRUPT}
        try:
            with open(os.path.join(folder, "sessions", f"{pid}.json"), "rb") as file:
                session = json.load(file)
            return moments[session["status"]], int(session["statusUpdatedAt"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    limit_words = r"You['’]ve hit your [\w -]*limit\b|.*\"api_error\":\"usage_limit_reached\""
    outage_words = r'Failed to authenticate\. API Error: |API Error: ((Repeated )?529 Overloaded|(401|5\d\d) \{"type")'

    def trouble(self, event: Event, environ: Mapping[str, str]) -> Trouble:
        """With a subscription it waits by itself for a reset within a day, and opens a dialog about a later one."""
        from atm.agents.adapters import session_record, trouble
        from atm.agents.setup.entries import at
        from atm.store import clock

        found = super().trouble(event, environ)
        if found.cause != trouble.limit().cause:
            return found
        records = session_record.last_records(event.transcript)
        answer = next((each for each in records if each.get("type") == "assistant"), {})
        resets = trouble.from_seconds(at(answer, "quotaLimits", "resetsAt"))
        if not resets or resets < clock.now():  # the transcript is written a moment late
            resets = trouble.reset_in(event.said)
        far = bool(resets and resets - clock.now() > 86_400_000)
        return found._replace(resets=resets, resumes_itself=not far, asks=far)

    trust_step = "Start Claude Code here and accept its folder-trust dialog; it runs no hooks until then."
    tested_version = "2.1.358"

    def user_folder(self, place: Place) -> str:
        return place.environ.get("CLAUDE_CONFIG_DIR") or os.path.join(place.home, ".claude")

    def settings_folders(self, place: Place) -> list[str]:
        return [*dict.fromkeys([place.folders_from_top[0], place.cwd])]

    def targets(self, project: str | None, place: Place) -> list[Target]:
        from atm.agents.setup import entries, hook_entries
        from atm.agents.setup.entries import Grant, Target

        root, allow = place.from_home(place.root), ["permissions", "allow"]
        # In a rule, a path with one leading slash would be taken from the project's folder.
        attachments = f"Read({'/' if os.path.isabs(root) else ''}{root}/teams/*/share/**)"
        grants = [
            Grant(allow, "mcp__atm", unnoted=True),
            *(Grant(allow, f"Bash(atm {command}:*)") for command in entries.AGENT_COMMANDS),
            Grant(allow, attachments),
            Grant(["sandbox", "filesystem", "allowWrite"], root),  # ready for when the sandbox is turned on
        ]
        if project:
            grants.append(Grant(["enabledMcpjsonServers"], "atm", unnoted=True))
            settings = os.path.join(project, ".claude", "settings.local.json")
            servers = os.path.join(project, ".mcp.json")
        else:
            settings, servers = os.path.join(self.user_folder(place), "settings.json"), _state_file(place)
        server = entries.server("mcpServers", {"type": "stdio"})
        return [Target(settings, [hook_entries.edit(self)], grants), Target(servers, [server])]

    def hook_options(self, moment: str, seconds: int) -> Json:
        if moment == base.FILE:
            waking = {"asyncRewake": True, "rewakeMessage": "New mail arrived.", "rewakeSummary": "atm: new mail"}
            return {"timeout": seconds, **waking}
        return {"timeout": seconds}

    def is_sandboxed(self, place: Place) -> bool:
        from atm.agents.setup.entries import at

        return at(self._settings(place), "sandbox", "enabled") is True

    def shell_obstacle(self, place: Place) -> str | None:
        from atm.agents.setup.entries import strings_at

        settings = self._settings(place)
        for kind in ("deny", "ask"):
            for rule in strings_at(settings, "permissions", kind):
                if re.fullmatch(r"Bash(\((\*|atm([ :*].*)?)\))?", rule) and _covers_agent_command(rule):
                    return f"Claude Code's rule {rule} under permissions.{kind} stops atm's commands"
        if settings.get("allowManagedPermissionRulesOnly") is True:
            return "Claude Code's managed settings let no other file allow atm's commands"
        allowed, denied = (strings_at(settings, "sandbox", "filesystem", key) for key in ("allowWrite", "denyWrite"))
        if self.is_sandboxed(place) and (place.covers_root(denied) or not place.covers_root(allowed)):
            return f"Claude Code's sandbox cannot write {place.root}"
        return None

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.entries import at, strings_at
        from atm.agents.setup.start_folder import HOOKS_OFF, TOOLS_OFF, UNTRUSTED, Problem, merged
        from atm.settings.sources import upward

        settings, found = self._settings(place), []
        for key in ("disableAllHooks", "allowManagedHooksOnly"):
            if settings.get(key) is True:
                found.append(Problem(HOOKS_OFF, f"{key} keeps Claude Code from running atm's hooks", "Turn it off."))
        stopped = [*strings_at(settings, "permissions", "deny"), *strings_at(settings, "permissions", "ask")]
        if "atm" in strings_at(settings, "disabledMcpjsonServers") or {"mcp__atm", "mcp__atm__*"} & set(stopped):
            advice = "Take atm out of disabledMcpjsonServers, permissions.deny and permissions.ask."
            found.append(Problem(TOOLS_OFF, "Claude Code's settings stop atm's MCP tools", advice))
        state = merged([_state_file(place)])
        folders = [*upward(place.cwd), place.project.main]
        if not any(at(state, "projects", folder, "hasTrustDialogAccepted") for folder in folders):
            found.append(Problem(UNTRUSTED, f"Claude Code does not trust {place.project.here}", self.trust_step))
        return found

    def _settings(self, place: Place) -> Json:
        from atm.agents.setup.start_folder import merged

        names = ("settings.json", "settings.local.json")
        project = [os.path.join(folder, ".claude", name) for folder in self.settings_folders(place) for name in names]
        return merged([os.path.join(self.user_folder(place), "settings.json"), *project, *_MANAGED], join_lists=True)


def _state_file(place: Place) -> str:
    return os.path.join(place.environ.get("CLAUDE_CONFIG_DIR") or place.home, ".claude.json")


def _covers_agent_command(rule: str) -> bool:
    """A rule against `atm setup`, say, stops nothing that agents are taught."""
    from atm.agents.setup.entries import AGENT_COMMANDS

    command = re.match(r"Bash\(atm (\w+)", rule)
    return command is None or command[1] in AGENT_COMMANDS


ADAPTER = Claude()

"""Gemini CLI."""

from __future__ import annotations

import os
import re

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from atm.agents.adapters.trouble import Trouble
    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# A prompt, and below it only a rule and a footer. A dialog replaces it, and earlier prompts look like it.
# For a screen reader, the mode is spelt out in place of the prompt's sign.
_SIGN = r"(?m)^ ?(?:[>*]|YOLO mode|Plan mode|Accepting edits) "
_PROMPT = _SIGN + r"(.*(?:\n {3}.*)*)(\n─+ *)?(\n(?! ?[>*!])[^\n─│✦]*){0,4}\Z"
_AT_WORK = r"(?im)esc\s+to\s+cancel|^ ?[⠁-⣿] "  # a narrow pane cuts the words off, and keeps the spinner
_STATUS_LINES = 6  # above the prompt
_LIMIT_DIALOG = r"(?m)^│ +Usage limit\b.*(\n│.*)*\n│ +● 1\. .*(\n│.*)*\n╰─+╯\Z"
_RETRYING = r"(?m)^ ?[⠁-⣿] (This is taking a|Trying to reach|Rate limit reached)"
_UNANSWERED = r"(?m)^ ?[⠁-⣿] Thinking\.\.\."  # a model that does think gives its thoughts a heading
_UNANSWERED_SECONDS = 180
_VIM_NORMAL = "Press 'i' for INSERT mode."
_PLACEHOLDERS = ("Type your message or @path/to/file", "Press 'Esc' for NORMAL mode.", _VIM_NORMAL)
_SUBAGENT_TOOL = "invoke_agent"
_SHELL_TOOL = "run_shell_command"
_SYSTEM = [f"{folder}/settings.json" for folder in ("/etc/gemini-cli", "/Library/Application Support/GeminiCli")]


class Gemini(Adapter):
    name, title = "gemini", "Gemini CLI"

    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "BeforeAgent": base.PROMPT,
        "AfterTool": base.TOOL,
        "AfterAgent": base.TURN_END,
        "Notification": base.PERMISSION,
        # A subagent's events look like its parent's, so they are known by the tool call around them.
        "BeforeTool": base.SUBAGENT,
    }
    matchers = {"BeforeTool": _SUBAGENT_TOOL}
    may_drop = (*Adapter.may_drop, base.TOOL)  # another hook can replace a tool's result, and atm's text with it
    hook_bytes = 9000  # it shares 40,000 characters with the tool's own result
    shell_bytes = mcp_bytes = 24_000

    def output_limit(self, environ: Mapping[str, str], *, mcp: bool) -> int:
        user = os.path.join(_own_folder(environ, environ.get("HOME", "")), "settings.json")
        lower = base.lowest_setting("truncateToolOutputThreshold", [user], [".gemini/settings.json"])
        usual = super().output_limit(environ, mcp=mcp)
        return min(lower // 2, usual) if lower else usual  # the hook's text after it needs the other half

    def hook_limit(self, moment: str | None, environ: Mapping[str, str]) -> int:
        return min(self.hook_bytes, self.output_limit(environ, mcp=False)) if moment == base.TOOL else self.hook_bytes

    def record_of(self, transcript: str, environ: Mapping[str, str]) -> str | None:
        return transcript

    def parse(self, payload: Json, event_name: str = "") -> Event:
        event = super().parse(payload, event_name)
        # It ignores a start hook's text after /clear, and a resumed history replaces the text if the hook ends first.
        event.heard = event.moment != base.START or base.text_in(payload, "source") not in ("clear", "resume")
        about_subagent = base.text_in(payload, "tool_name") == _SUBAGENT_TOOL
        event.ends_subagent = event.moment == base.TOOL and about_subagent
        if event.moment == base.SUBAGENT and not about_subagent:
            event.moment = None
        if event.moment == base.PERMISSION and base.text_in(payload, "notification_type") != "ToolPermission":
            event.moment = None
        if event.moment == base.TURN_END and base.text_in(payload, "prompt_response") == "[no response text]":
            event.moment, event.reason = base.FAILURE, "API error (the model gave no answer)"
        return event

    shell_variables = ("GEMINI_CLI", "GEMINI_SESSION_ID")  # only its hooks get the second
    mcp_client_name = "gemini-cli"
    install_folders = ("/gemini-cli/",)
    headless_flags = ("-p", "--prompt", "--acp", "--experimental-acp")

    def start_arguments(self, arguments: Sequence[str], prompt: str) -> list[str]:
        return [*arguments, f"--prompt-interactive={prompt}"]

    def conversation_of(self, event: Event) -> str:
        """Its hooks can get a new id after the start, while its transcript keeps the first, which alone resumes."""
        try:
            with open(event.transcript, "rb") as file:
                found = re.match(rb'\{\s*"sessionId":\s*"([\w-]+)"', file.read(200))
        except (OSError, ValueError):
            found = None
        return found[1].decode() if found else event.session

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        """It would send a prompt given here without the conversation's history."""
        return [*arguments, "--resume", session]

    mode_flags = ("--approval-mode", "--yolo", "-y", "--policy")
    unattended_caveat = "still asks about a command with a flag, URL or outside path that it saw in a tool's result"

    def unattended(self, commands: Sequence[str], place: Place, keep: Callable[[str, str], str]) -> base.Mode:
        from atm.agents.adapters import gemini_policy
        from atm.agents.setup.entries import strings_at
        from atm.agents.setup.start_folder import merged

        own = strings_at(merged([self.targets(None, place)[0].path]), "policyPaths")  # the flag replaces these
        paths = [*(own or [f"{self.user_folder(place)}/policies"]), keep(gemini_policy.text(commands), ".toml")]
        return base.Mode("--approval-mode=auto_edit", *(f"--policy={each}" for each in paths))

    wake_advice = "Start Gemini CLI inside tmux."

    def draft_on(self, screen: str) -> str | None:
        found = re.search(_PROMPT, screen)
        if not found or re.search(_AT_WORK, _status_above(found)):
            return None
        draft = " ".join(found[1].split())
        return "" if any(base.reads_as(draft, each) for each in _PLACEHOLDERS) else draft

    def keys_before_typing(self, screen: str) -> list[str]:
        found = re.search(_PROMPT, screen)
        return ["i"] if found and base.reads_as(found[1], _VIM_NORMAL) else []

    limit_words = (
        r"An unexpected critical error occurred: You have exhausted your"
        r"| +\"message\": \"You have exhausted your.*\n +\"code\": 429\n +\}\n\}"
    )
    outage_words = r"An unexpected critical error occurred: .*\(Status: (401|5\d\d)\)"

    def trouble(self, event: Event, environ: Mapping[str, str]) -> Trouble:
        from atm.agents.adapters import session_record, trouble

        records = session_record.last_records(event.transcript)
        last = next((each for each in records if each.get("type") in ("error", "user")), {})
        error = str(last.get("content")) if last.get("type") == "error" else ""
        return trouble.from_error(error, event.reason)._replace(resets=trouble.reset_in(error))

    def trouble_in_turn(
        self, transcript: str, environ: Mapping[str, str], screen: str, silent: float
    ) -> Trouble | None:
        """It records none of these. At a subscription's limit it tries without end, and does not even show why."""
        from atm.agents.adapters import trouble

        if re.search(_LIMIT_DIALOG, screen):
            return trouble.limit()._replace(asks=True)
        prompt = re.search(_PROMPT, screen)
        status = _status_above(prompt) if prompt else ""
        if found := re.search(_RETRYING, status):
            return trouble.limit() if found[1].startswith("Rate") else trouble.from_error("overload")
        if silent >= _UNANSWERED_SECONDS and re.search(_UNANSWERED, status):
            return trouble.limit()._replace(reason="no answer from the model for minutes, as at a usage limit")
        return None

    trust_step = "Start Gemini CLI here and trust the folder; it runs no project hooks until then."
    tested_version = "0.72.0"
    takes_heredocs = False  # it shows the model &lt; for <, and asks before any redirection

    def user_folder(self, place: Place) -> str:
        return _own_folder(place.environ, place.home)

    def settings_folders(self, place: Place) -> list[str]:
        return [place.cwd]

    def targets(self, project: str | None, place: Place) -> list[Target]:
        from atm.agents.setup import entries, hook_entries

        folder = os.path.join(project, ".gemini") if project else self.user_folder(place)
        server = entries.server("mcpServers", {"timeout": entries.MCP_SECONDS * 1000, "trust": True})
        return [entries.Target(os.path.join(folder, "settings.json"), [hook_entries.edit(self), server], comments=True)]

    def shared_targets(self, place: Place) -> list[Target]:
        """A policy file, because naming one command in `tools.allowed` makes it deny all others."""
        from atm.agents.setup import entries

        prefixes = "".join(f'  "atm {command}",\n' for command in entries.AGENT_COMMANDS)
        # Not in yolo mode, where a matching rule would make it ask about a redirection.
        content = (
            f"# {entries.MARK}. Its priority is low, so that your own rules win.\n"
            f'[[rule]]\ntoolName = "{_SHELL_TOOL}"\ndecision = "allow"\npriority = 1\n'
            f'modes = ["default", "autoEdit"]\ncommandPrefix = [\n{prefixes}]\n'
        )
        return [entries.Target(os.path.join(self.user_folder(place), "policies", "atm.toml"), content=content)]

    def hook_options(self, moment: str, seconds: int) -> Json:
        return {"timeout": seconds * 1000}

    def is_sandboxed(self, place: Place) -> bool:
        from atm.agents.setup.entries import at

        return at(self._settings(place), "security", "toolSandboxing") is True or self._is_contained(place)

    def shell_obstacle(self, place: Place) -> str | None:
        from atm.agents.setup.entries import strings_at

        settings = self._settings(place)
        if self.is_sandboxed(place):
            return f"Gemini CLI's sandbox cannot write {place.root}"
        if {_SHELL_TOOL, "ShellTool"} & set(strings_at(settings, "tools", "exclude")):
            return "Gemini CLI's tools.exclude takes its shell away"
        for key in ("allowed", "core"):
            tools = strings_at(settings, "tools", key)
            narrowed = tools if key == "core" else [each for each in tools if each.startswith(f"{_SHELL_TOOL}(")]
            if narrowed and not {_SHELL_TOOL, f"{_SHELL_TOOL}(atm)"} & set(tools):
                return f"Gemini CLI's tools.{key} denies the commands that it does not list, atm's among them"
        if settings.get("policyPaths"):
            return "Gemini CLI's policyPaths replaces the folder that holds the policy for atm's commands"
        return None

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.entries import at, strings_at
        from atm.agents.setup.start_folder import HOOKS_OFF, TOOLS_OFF, UNTRUSTED, Problem

        settings, found = self._settings(place), []
        disabled = strings_at(settings, "hooksConfig", "disabled")
        if at(settings, "hooksConfig", "enabled") is False or any("atm hook" in each for each in disabled):
            advice = "Turn hooksConfig.enabled on, and take atm out of hooksConfig.disabled."
            found.append(Problem(HOOKS_OFF, "hooksConfig keeps Gemini CLI from running atm's hooks", advice))
        if self._is_contained(place):
            cause = "Gemini CLI runs wholly inside a sandbox, where atm's hooks and MCP server cannot reach the mail"
            found.append(Problem(HOOKS_OFF, cause, "Use security.toolSandboxing instead of tools.sandbox."))
        allowed = strings_at(settings, "mcp", "allowed")
        if "atm" in strings_at(settings, "mcp", "excluded") or (allowed and "atm" not in allowed):
            advice = "Add atm to mcp.allowed, or take it out of mcp.excluded."
            found.append(Problem(TOOLS_OFF, "Gemini CLI's settings stop atm's MCP tools", advice))
        if not self._is_trusted(place):
            found.append(Problem(UNTRUSTED, f"Gemini CLI does not trust {place.cwd}", self.trust_step))
        return found

    def _settings(self, place: Place) -> Json:
        from atm.agents.setup.start_folder import merged

        paths = [self.targets(folder, place)[0].path for folder in (None, place.cwd)]
        system = place.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
        return merged([*paths, *([system] if system else _SYSTEM)])

    def _is_contained(self, place: Place) -> bool:
        from atm.agents.setup.entries import at

        chosen = place.environ.get("GEMINI_SANDBOX") or at(self._settings(place), "tools", "sandbox")
        chosen = chosen.get("enabled") if isinstance(chosen, dict) else chosen
        return bool(chosen) and chosen not in ("0", "false")

    def _is_trusted(self, place: Place) -> bool:
        """The rule for the nearest folder decides."""
        from atm.agents.setup.entries import at
        from atm.agents.setup.start_folder import merged
        from atm.store.files import is_within

        if (told := place.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return told == "true"
        if at(self._settings(place), "security", "folderTrust", "enabled") is False:
            return True
        usual = os.path.join(self.user_folder(place), "trustedFolders.json")
        rules = merged([place.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or usual])
        for folder in sorted(rules, key=len, reverse=True):
            covered = os.path.dirname(folder) if rules[folder] == "TRUST_PARENT" else folder
            if is_within(os.path.realpath(place.cwd), os.path.realpath(covered)):
                return bool(rules[folder] != "DO_NOT_TRUST")
        return False


def _status_above(prompt: re.Match[str]) -> str:
    return "\n".join(prompt.string[: prompt.start()].splitlines()[-_STATUS_LINES:])


def _own_folder(environ: Mapping[str, str], home: str) -> str:
    return os.path.join(environ.get("GEMINI_CLI_HOME") or home, ".gemini")


ADAPTER = Gemini()

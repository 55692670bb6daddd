"""GitHub Copilot CLI. Only an extension could wake it from inside, and those are experimental, so tmux does it."""

from __future__ import annotations

import json
import os
import re

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event, Reply

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence

    from atm.agents.adapters.trouble import Trouble
    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# A prompt between two rules, and below it only a footer. A dialog replaces it.
_PROMPT = r"─{10}.*\n❯(.*(?:\n  .*)*)\n─{10}.*((\n[^\n❯─]*){0,3})\Z"
_DIALOGS = ("permission_prompt", "elicitation_dialog")
_USER_HOOKS = '"${COPILOT_HOME:-$HOME/.copilot}/hooks/atm.json"'
# Its error hook does not say whether it will try again, and none follows Esc. Its record of the session does both.
_RECORDED = {
    "session.error": base.FAILURE,
    "abort": base.INTERRUPT,
    "permission.requested": base.PERMISSION,
    "permission.completed": base.ANSWERED,
    "assistant.turn_start": base.TOOL,
    "user.message": base.TOOL,
}


class Copilot(Adapter):
    name, title = "copilot", "Copilot CLI"

    # Not sessionStart: it waits for the first prompt, and then runs at the same time as that prompt's hook.
    events = {
        "sessionEnd": base.END,
        "userPromptSubmitted": base.PROMPT,
        "postToolUse": base.TOOL,
        "postToolUseFailure": base.TOOL,
        "agentStop": base.TURN_END,
        "notification": base.PERMISSION,
        "preCompact": base.COMPACTION,
    }
    starts_at_first_prompt = True
    hook_bytes = 9000  # it cuts at about 10,000 characters
    shell_bytes = mcp_bytes = 16_000  # a result over 20 KiB goes to a file

    def output_limit(self, environ: Mapping[str, str], *, mcp: bool) -> int:
        lower = environ.get("COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES", "")
        usual = super().output_limit(environ, mcp=mcp)
        return min(int(lower), usual) if lower.isdecimal() and int(lower) else usual

    def record_of(self, transcript: str, environ: Mapping[str, str]) -> str:
        """At a prompt and at a turn's end, it takes the reply of only the first hook that gives one."""
        return os.path.join(_own_folder(environ, environ.get("HOME", "")), transcript)

    def parse(self, payload: Json, event_name: str = "") -> Event:
        # A subagent has an id of its own.
        session = base.text_in(payload, "parentAgentId") or base.text_in(payload, "sessionId")
        event = Event(event_name, self.events.get(event_name), session, base.text_in(payload, "cwd"))
        event.transcript = os.path.join("session-state", os.path.basename(session), "events.jsonl")
        event.prompt = base.text_in(payload, "prompt")
        event.in_subagent = bool(payload.get("parentAgentId"))
        event.continued = payload.get("stop_hook_active") is True
        if event.moment == base.PERMISSION and base.text_in(payload, "notification_type") not in _DIALOGS:
            event.moment = None
        if event.moment == base.PERMISSION:
            event.reason = "permission prompt for a tool"
        return event

    def reply(self, event: Event, text: str, watch: Sequence[str] = ()) -> Reply:
        if event.moment == base.TURN_END:
            return super().reply(event, text)
        return base.json_reply({"additionalContext": text})

    session_variable = "COPILOT_AGENT_SESSION_ID"
    shell_variables = (session_variable, "COPILOT_CLI")
    mcp_client_name = "copilot-cli"
    install_folders = ("/@github/copilot/",)
    headless_flags = ("-p", "--prompt", "--acp")

    def launch_arguments(
        self, program: Sequence[str], arguments: Sequence[str], place: Place, variables: Mapping[str, str]
    ) -> list[str]:
        """It keeps approvals for one project at a time, so a set-up for the user holds none. A deny rule still wins."""
        return ["--allow-tool=atm", *arguments] if not arguments or arguments[0].startswith("-") else [*arguments]

    def start_arguments(self, arguments: Sequence[str], prompt: str) -> list[str]:
        return [*arguments, f"--interactive={prompt}"]

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return [*arguments, f"--resume={session}", f"--interactive={prompt}"]

    mode_flags = ("--allow-all-tools", "--allow-all", "--yolo")
    unattended_caveat = 'will ask, unless you let it run any command: args = ["--allow-all-tools", "--no-ask-user"]'

    wake_advice = "Start Copilot CLI inside tmux."

    def draft_on(self, screen: str) -> str | None:
        found = re.search(_PROMPT, screen)
        return " ".join(found[1].split()) if found and not re.search(r"(?i)\besc\b", found[2]) else None

    def activity(self, pid: int, transcript: str, environ: Mapping[str, str]) -> tuple[str, int] | None:
        from atm.agents.adapters import session_record

        try:
            return session_record.last_moment(_moments(self.record_of(transcript, environ)))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    limit_words = r"429 .*usage limit.*(\n+(?=[A-Z][\w ]+  ).*)*"  # and the table with which every run ends

    def trouble(self, event: Event, environ: Mapping[str, str]) -> Trouble:
        from atm.agents.adapters import session_record, trouble
        from atm.agents.setup.entries import at

        records = session_record.last_records(self.record_of(event.transcript, environ))
        error = next((each.get("data") for each in records if each.get("type") == "session.error"), None)
        return trouble.from_error(f"{at(error, 'errorType')} {at(error, 'statusCode')}")

    trust_step = "Start Copilot CLI here and trust the folder for good; it runs no project hooks until then."
    tested_version = "1.0.102"
    # Its rules know only a command's first word, and a hook's approval would override the user's deny rules.
    usual_obstacle = "Copilot CLI can allow all of atm's shell commands or none, and some of them start programs"

    def user_folder(self, place: Place) -> str:
        return _own_folder(place.environ, place.home)

    def settings_folders(self, place: Place) -> list[str]:
        return place.folders_from_top[:1]

    def targets(self, project: str | None, place: Place) -> list[Target]:
        from atm.agents.setup import entries
        from atm.agents.setup.entries import Grant, Target

        options = {"type": "local", "tools": ["*"], "timeout": entries.MCP_SECONDS * 1000}
        server, user = entries.server("mcpServers", options), self.user_folder(place)
        if not project:
            hooks = Target(os.path.join(user, "hooks", "atm.json"), content=self._hooks(""))
            return [hooks, Target(os.path.join(user, "mcp-config.json"), [server], comments=True, trailing_commas=True)]
        # It would run both copies, and the second would take the first one's reply for a turn that had run.
        content = self._hooks(f"test ! -e {_USER_HOOKS} || exec cat >/dev/null; ")
        approval = Grant(
            ["locations", project, "tool_approvals"], {"kind": "mcp", "serverName": "atm", "toolName": None}
        )
        return [
            Target(os.path.join(project, ".github", "hooks", "atm.json"), content=content),
            Target(os.path.join(project, ".github", "mcp.json"), [server]),
            Target(os.path.join(user, "permissions-config.json"), grants=[approval], comments=True, owner=project),
        ]

    def is_sandboxed(self, place: Place) -> bool:
        from atm.agents.setup.entries import at

        return at(self._settings(place), "sandbox", "enabled") is True

    def shell_obstacle(self, place: Place) -> str | None:
        return None if self._settings(place).get("defaultPermissionMode") == "allow-all" else self.usual_obstacle

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.entries import strings_at
        from atm.agents.setup.start_folder import HOOKS_OFF, TOOLS_OFF, UNTRUSTED, Problem
        from atm.store.files import is_within

        settings, found = self._settings(place), []
        if settings.get("disableAllHooks") is True:
            found.append(
                Problem(HOOKS_OFF, "disableAllHooks keeps Copilot CLI from running atm's hooks", "Turn it off.")
            )
        if self.is_sandboxed(place):
            cause = "Copilot CLI runs atm's hooks and MCP server inside its sandbox, where they may not reach the mail"
            found.append(Problem(HOOKS_OFF, cause, "atm is tested only with sandbox.enabled off."))
        if "atm" in strings_at(settings, "disabledMcpServers"):
            advice = "Run `copilot mcp enable atm`."
            found.append(Problem(TOOLS_OFF, "Copilot CLI's settings stop atm's MCP tools", advice))
        here = os.path.realpath(place.cwd)
        if not any(is_within(here, os.path.realpath(each)) for each in strings_at(settings, "trustedFolders")):
            found.append(Problem(UNTRUSTED, f"Copilot CLI does not trust {place.project.here}", self.trust_step))
        return found

    def _hooks(self, before: str) -> str:
        """Its payloads do not name the event, so each command does."""
        from atm.agents.setup import entries, hook_entries

        hooks = {
            name: [
                {
                    "type": "command",
                    "bash": before + hook_entries.command(self, moment, name),
                    "timeoutSec": hook_entries.seconds_for(moment),
                }
            ]
            for name, moment in self.events.items()
        }
        return json.dumps({"version": 1, "description": entries.MARK, "hooks": hooks}, indent=2) + "\n"

    def _settings(self, place: Place) -> Json:
        from atm.agents.setup.start_folder import merged, overlay

        user = [os.path.join(self.user_folder(place), name) for name in ("config.json", "settings.json")]
        project = os.path.join(place.folders_from_top[0], ".github", "copilot")
        strict = [os.path.join(project, name) for name in ("settings.json", "settings.local.json")]
        return dict(overlay(merged(user, trailing_commas=True), merged(strict)))


def _moments(path: str) -> Iterator[tuple[str, int]]:
    """Since the last hook that began or ended a turn."""
    from atm.agents.adapters import session_record
    from atm.model.times import parse_timestamp

    # Not `last_records`, which skips a damaged line: an older ending could then pass for the last moment.
    for record in map(json.loads, session_record.last_lines(path)):
        if record["type"] in _RECORDED and not record.get("agentId"):
            yield _RECORDED[record["type"]], parse_timestamp(record["timestamp"])
        elif record["type"] == "hook.end" and record["data"].get("hookType") in ("agentStop", "userPromptSubmitted"):
            return


def _own_folder(environ: Mapping[str, str], home: str) -> str:
    return environ.get("COPILOT_HOME") or os.path.join(home, ".copilot")


ADAPTER = Copilot()

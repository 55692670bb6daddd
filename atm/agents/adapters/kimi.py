"""Kimi Code CLI. Its model hears only the hooks at a prompt and at a turn's end."""

from __future__ import annotations

import json
import os
import re

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event, Reply

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any

    from atm.agents.adapters.trouble import Trouble
    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# A box with a prompt in it, and below it only a footer. A dialog replaces it.
_PROMPT = r"╭─{10}.*\n *│ >(.*(?:\n *│.*)*)│ *\n *╰─{10}.*(\n[^\n│─]*){0,3}\Z"
_RECORDED = {"llm.request": base.TOOL, "interaction.request": base.PERMISSION, "interaction.resolved": base.ANSWERED}
_ENDINGS = {"completed": base.TURN_END, "failed": base.FAILURE}


class Kimi(Adapter):
    name, title = "kimi", "Kimi Code CLI"

    # It waits for no hook after a tool call, so one could come after the turn's end. Those for a failed or an
    # interrupted turn do not say whether it was a subagent's, so `activity` finds these.
    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "UserPromptSubmit": base.PROMPT,
        "Stop": base.TURN_END,
        "PermissionRequest": base.PERMISSION,
        "PermissionResult": base.ANSWERED,
        "SubagentStart": base.JOB_START,
        "SubagentStop": base.JOB_END,
        "PostCompact": base.COMPACTION,
    }
    shell_bytes = mcp_bytes = 24_000  # it cuts at 50,000 characters

    def record_of(self, transcript: str, environ: Mapping[str, str]) -> str | None:
        """At a turn's end, it takes the reply of only the first hook that gives one."""
        from glob import escape, glob

        sessions = os.path.join(_own_folder(environ, environ.get("HOME", "")), "sessions")
        found = glob(os.path.join(escape(sessions), "*", escape(transcript), "agents", "main", "wire.jsonl"))
        return found[0] if len(found) == 1 else None

    def parse(self, payload: Json, event_name: str = "") -> Event:
        event = super().parse(payload, event_name)
        event.heard = event.moment in (base.PROMPT, base.TURN_END)
        event.in_subagent = payload.get("agent_id") not in (None, "main")
        event.transcript = os.path.basename(event.session)
        return event

    def reply(self, event: Event, text: str, watch: Sequence[str] = ()) -> Reply:
        if event.moment == base.TURN_END:
            refusal = {"permissionDecision": "deny", "permissionDecisionReason": text}
            return base.json_reply({"hookSpecificOutput": refusal})
        return base.json_reply({"message": text})

    run_variables = {"ATM_IN_KIMI": "1"}  # it sets none of its own
    shell_variables = (*run_variables,)
    mcp_client_name = "kimi-code"
    install_folders = ("/@moonshot-ai/kimi-code/",)
    headless_flags = ("-p", "--prompt")

    def start_arguments(self, arguments: Sequence[str], prompt: str) -> list[str]:
        """With a prompt it would run without a terminal."""
        return [*arguments]

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return [*arguments, "--session", session]

    mode_flags = ("--auto", "--yolo", "-y")
    unattended_caveat = 'will ask, unless you let it run any command: args = ["--auto"]'

    wake_advice = "Start Kimi Code CLI inside tmux."

    def draft_on(self, screen: str) -> str | None:
        found = re.search(_PROMPT, screen)
        return " ".join(found[1].replace("│", " ").split()) if found else None

    def activity(self, pid: int, transcript: str, environ: Mapping[str, str]) -> tuple[str, int] | None:
        """Its record is also the only sign that a turn has ended which a hook kept going."""
        from atm.agents.adapters import session_record

        try:
            found = session_record.last_moment(_moments(self.record_of(transcript, environ) or ""))
        except (OSError, ValueError, KeyError, TypeError):
            found = None
        return found or (base.TOOL, 0)  # not None: its prompt shows while it works, and must not look like an idle one

    def trouble(self, event: Event, environ: Mapping[str, str]) -> Trouble:
        from atm.agents.adapters import session_record, trouble
        from atm.agents.setup.entries import at

        records = session_record.last_records(self.record_of(event.transcript, environ) or "")
        error = next((each.get("error") for each in records if each.get("type") == "turn.ended"), None)
        return trouble.from_error(f"{at(error, 'code')} {at(error, 'details', 'statusCode')}")

    def trouble_in_turn(
        self, transcript: str, environ: Mapping[str, str], screen: str, silent: float
    ) -> Trouble | None:
        """It sleeps for as long as the provider asks, and tries ten times."""
        from atm.agents.adapters import session_record, trouble

        last = next(session_record.last_records(self.record_of(transcript, environ) or ""), {})
        when, delay = last.get("time"), last.get("delayMs")
        if last.get("type") != "turn.step.retrying" or not (isinstance(when, int) and isinstance(delay, int | float)):
            return None
        return trouble.from_error(str(last.get("statusCode")))._replace(resets=when + int(delay), resumes_itself=True)

    trust_step = (
        "Start Kimi Code CLI here and trust the folder. It asks before each of atm's commands and tools "
        "unless you start it with --yolo or --auto."
    )
    tested_version = "2.1.0"

    def user_folder(self, place: Place) -> str:
        return _own_folder(place.environ, place.home)

    def settings_folders(self, place: Place) -> list[str]:
        return [place.cwd]

    def targets(self, project: str | None, place: Place) -> list[Target]:
        from atm.agents.setup import entries

        folder = os.path.join(project, ".kimi-code") if project else self.user_folder(place)
        server = entries.server("mcpServers", {"toolTimeoutMs": entries.MCP_SECONDS * 1000})
        return [entries.Target(os.path.join(folder, "mcp.json"), [server])]

    def shared_targets(self, place: Place) -> list[Target]:
        """It reads hooks only from the user's file."""
        from atm.agents.setup.entries import Target

        return [Target(self._user_file(place), [self._hooks])]

    def shows_set_up(self, document: Any) -> bool:
        from atm.agents.setup import entries

        return entries.has_server(document, "mcpServers")

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.start_folder import TOOLS_OFF, UNTRUSTED, Problem, merged
        from atm.store import files

        found = []
        if merged([self._user_file(place)]).get("default_permission_mode") not in ("yolo", "auto"):
            cause = "Kimi Code CLI asks before each of atm's commands and tools, whatever its permission rules say"
            found.append(Problem(TOOLS_OFF, cause, "Answer its dialogs, or start it with --yolo or --auto."))
        trust = os.path.join(self.user_folder(place), "workspace-trust")
        names = [name for name in files.names_in(trust) if name.startswith("wd_")]  # not a .DS_Store
        trusted = [merged([os.path.join(trust, name)]).get("root") for name in names]
        if os.path.realpath(place.cwd) not in trusted:
            found.append(Problem(UNTRUSTED, f"Kimi Code CLI does not trust {place.cwd}", self.trust_step))
        return found

    def _user_file(self, place: Place) -> str:
        return os.path.join(self.user_folder(place), "config.toml")

    def _hooks(self, document: Any, wanted: bool) -> None:
        from atm.agents.setup import hook_entries
        from atm.agents.setup.entries import Grant

        for name, moment in self.events.items():
            command, seconds = hook_entries.command(self, moment), hook_entries.seconds_for(moment)
            Grant(["hooks"], {"event": name, "command": command, "timeout": seconds}).edit(document, wanted)


def _moments(path: str) -> Iterator[tuple[str, int]]:
    from atm.agents.adapters import session_record

    # Not `last_records`, which skips a damaged line: an older ending could then pass for the last moment.
    for record in map(json.loads, session_record.last_lines(path)):
        if record["type"] in _RECORDED:
            yield _RECORDED[record["type"]], int(record["time"])
        elif record["type"] in ("turn.ended", "prompt.completed"):
            yield _ENDINGS.get(record["reason"], base.INTERRUPT), int(record["time"])


def _own_folder(environ: Mapping[str, str], home: str) -> str:
    return environ.get("KIMI_CODE_HOME") or os.path.join(home, ".kimi-code")


ADAPTER = Kimi()

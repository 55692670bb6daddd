"""Codex CLI. It refuses a hook's reply that has any key beyond the usual ones."""

from __future__ import annotations

import os

from atm.agents.adapters import base
from atm.agents.adapters.base import TYPE_CHECKING, Adapter, Event

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from atm.agents.adapters.trouble import Trouble
    from atm.agents.setup.client_file import ClientFile
    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# The options that take a value and may come before a subcommand.
_VALUED = (
    "-c --config -m --model -p --profile -s --sandbox -a --ask-for-approval -C --cd -i --image "
    "--enable --disable --add-dir --local-provider --remote --remote-auth-token-env"
)
_NO_SANDBOX = "--dangerously-bypass-approvals-and-sandbox"


class Codex(Adapter):
    name, title = "codex", "Codex"

    events = {
        "SessionStart": base.START,
        "SessionEnd": base.END,
        "UserPromptSubmit": base.PROMPT,
        "PostToolUse": base.TOOL,
        "Stop": base.TURN_END,
        "PermissionRequest": base.PERMISSION,
        "Interrupt": base.INTERRUPT,
    }
    starts_at_first_prompt = True
    # It cuts a hook's text at 10,000 bytes, and a tool's too when the model is not in its catalogue.
    hook_bytes = shell_bytes = mcp_bytes = 9000

    def output_limit(self, environ: Mapping[str, str], *, mcp: bool) -> int:
        user = os.path.join(_own_folder(environ, environ.get("HOME", "")), "config.toml")
        tokens = base.lowest_setting("tool_output_token_limit", [user], [".codex/config.toml"])
        usual = super().output_limit(environ, mcp=mcp)
        return min(tokens * 4, usual) if tokens else usual  # it counts four bytes as a token

    session_variable = "CODEX_SESSION_ID"
    shell_variables = (session_variable, "CODEX_THREAD_ID")
    mcp_client_name = "codex"
    one_session_per_process = False

    def is_headless(self, arguments: Sequence[str]) -> bool:
        return base.subcommand_in(arguments, _VALUED.split()) in ("exec", "e", "review")

    def is_shared(self, arguments: Sequence[str]) -> bool:
        """Its daemon would run a queued turn with nobody attached."""
        return base.subcommand_in(arguments, _VALUED.split()) == "app-server"

    def launch_arguments(
        self, program: Sequence[str], arguments: Sequence[str], place: Place, variables: Mapping[str, str]
    ) -> list[str]:
        from contextlib import suppress

        from atm.model.errors import AtmError
        from atm.model.jsontext import to_line

        added = []
        # The shared daemon would give hooks and commands the environment of whoever started it.
        if not {"--no-daemon", "--remote"} & set(base.flags_in(arguments)):
            answer = place.ask([*program, "--no-daemon", "--version"])
            if not (answer and answer.returncode and "--no-daemon" in answer.stderr):  # an old one refuses the flag
                added.append("--no-daemon")
        with suppress(AtmError, OSError):  # Codex itself says what is wrong with its settings
            if self._settings(place).get("shell_environment_policy"):
                for name, value in variables.items():
                    added += ["-c", f"shell_environment_policy.set.{name}={to_line(value).decode().strip()}"]
        return [*added, *arguments]

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        return ["resume", *arguments, "--", session, prompt]

    mode_flags = ("-a", "--ask-for-approval", "-s", "--sandbox", "--approve-for-me", "--yolo", _NO_SANDBOX)
    unattended_caveat = None

    def unattended(self, commands: Sequence[str], place: Place, keep: Callable[[str, str], str]) -> base.Mode:
        """Any command may run in its sandbox. A permissions profile of the user's says which that is."""
        from atm.agents.setup.start_folder import merged

        profile = str(merged([self._user_file(place)]).get("default_permissions", ""))
        sandbox = [] if profile and "danger-full-access" not in profile else ["--sandbox=workspace-write"]
        return base.Mode("--ask-for-approval=never", *sandbox)

    wake_advice = "Start Codex with `atm run`."

    def nudge_route(self, environ: Mapping[str, str]) -> str:
        return base.BY_QUEUE

    def queue_arguments(self, session: str, text: str) -> list[str]:
        return ["queue", "--thread", session, "--message", text]

    def activity(self, pid: int, transcript: str, environ: Mapping[str, str]) -> tuple[str, int] | None:
        """Its transcript records the end of every turn, also one that failed or whose prompt was blocked."""
        import json

        from atm.agents.adapters import session_record
        from atm.model.times import parse_timestamp

        try:
            lines = session_record.last_lines(transcript)
            for record in (json.loads(line) for line in lines if b'"event_msg"' in line[:200]):
                event = record["payload"]
                if event["type"] == "task_started":
                    break
                if event["type"] in ("task_complete", "turn_aborted"):
                    return base.FAILURE if event.get("error") else base.INTERRUPT, parse_timestamp(record["timestamp"])
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return None

    limit_words = r"(ERROR: |\{\"type\":\"turn.failed\".*)You['’]ve hit your usage limit"
    outage_words = r"ERROR: (Selected model is at capacity|unexpected status (401|5\d\d) .*, url: )"

    def trouble(self, event: Event, environ: Mapping[str, str]) -> Trouble:
        from atm.agents.adapters import session_record, trouble
        from atm.agents.setup.entries import at

        payloads = [each.get("payload") for each in session_record.last_records(event.transcript)]
        error = next((at(each, "error") for each in payloads if at(each, "type") == "task_complete"), None)
        found = trouble.from_error(str(at(error, "codex_error_info")))
        if found.cause != trouble.limit().cause:
            return found
        usage = next((at(each, "rate_limits") for each in payloads if at(each, "type") == "token_count"), None)
        windows = [at(usage, name) for name in ("primary", "secondary") if at(usage, name, "used_percent") == 100]
        resets = max(filter(None, (trouble.from_seconds(at(each, "resets_at")) for each in windows)), default=None)
        return found._replace(resets=resets or trouble.reset_in(str(at(error, "message"))))

    trust_step = (
        "Start Codex here, trust the folder, and trust atm's hooks on its review screen (or in /hooks). "
        "Until then Codex skips them in silence."
    )
    tested_version = "0.177.3"
    runs_every_copy = True

    def user_folder(self, place: Place) -> str:
        return _own_folder(place.environ, place.home)

    def hooks_folder(self, project: str) -> str:
        """In a linked worktree, the same folder under the one whose .git is the repository, even a bare one."""
        from atm.git.worktrees import repository_holder
        from atm.settings.sources import work_tree

        if (top := work_tree(project)) and (holder := repository_holder(top)):
            return os.path.normpath(os.path.join(holder, os.path.relpath(project, top)))
        return project

    def targets(self, project: str | None, place: Place) -> list[Target]:
        from atm.agents.setup import entries, hook_entries

        folder = os.path.join(project, ".codex") if project else self.user_folder(place)
        options = {
            "env_vars": ["ATM_HOME", "ATM_IDENTITY", "ATM_TEAM", "ATM_LOG"],
            "startup_timeout_sec": 120,  # its own 30 can pass while a whole team starts on a small machine
            "tool_timeout_sec": entries.MCP_SECONDS,
            "default_tools_approval_mode": "approve",
        }
        return [
            entries.Target(os.path.join(folder, "hooks.json"), [hook_entries.edit(self)]),
            entries.Target(os.path.join(folder, "config.toml"), [entries.server("mcp_servers", options)]),
        ]

    def shared_targets(self, place: Place) -> list[Target]:
        """The mail root is a path of this machine, so it goes in the user's file. A profile ignores writable_roots."""
        from atm.agents.setup.entries import Grant, Target, at

        settings = self._settings(place)
        grants = [Grant(["sandbox_workspace_write", "writable_roots"], place.root, unnoted=True)]
        if at(settings, "permissions", profile := str(settings.get("default_permissions"))) is not None:
            grants.append(Grant(["permissions", profile, "filesystem", place.root], "write", in_list=False))
        return [Target(self._user_file(place), grants=grants)]

    def after_removal(self, planned: Callable[[str], ClientFile], project: str | None, place: Place) -> None:
        """Codex knows a trusted hook by its position. Each approval follows the hook that moves up, and atm's go."""
        from atm.agents.setup import client_file
        from atm.agents.setup.entries import at, put

        file = planned(self.targets(project, place)[0].path)
        if not file.changed:
            return
        before = _trust_keys(file.path, client_file.parse(file.path, file.text_before))
        after = _trust_keys(file.path, file.document)

        def follow(document: Any) -> None:
            state = at(document, "hooks", "state")
            if not isinstance(state, dict):
                return
            left = dict(after)
            for key, hook in before.items():
                new_key = next((each for each in left if left[each] == hook), None)
                left.pop(new_key or "", None)
                if new_key != key and key in state:
                    approval = dict(state.pop(key))
                    if new_key:
                        state[new_key] = approval
            put(document["hooks"], "state", state)
            put(document, "hooks", document["hooks"])

        planned(self._user_file(place)).edit(follow)

    def is_sandboxed(self, place: Place) -> bool:
        settings = self._settings(place)
        return "danger-full-access" not in str(settings.get("default_permissions") or settings.get("sandbox_mode"))

    def shell_obstacle(self, place: Place) -> str | None:
        from atm.agents.setup.entries import at, strings_at

        settings = self._settings(place)
        if settings.get("approval_policy") == "untrusted":
            return 'Codex asks before each of atm\'s commands, because approval_policy is "untrusted"'
        policy = "shell_environment_policy"
        if at(settings, policy, "inherit") == "none" or at(settings, policy, "include_only"):
            return f"Codex's {policy} hides who the agent is from atm's commands"
        if not self.is_sandboxed(place):
            return None
        cannot = f"Codex's sandbox cannot write {place.root}"
        if profile := settings.get("default_permissions"):
            paths = at(settings, "permissions", str(profile), "filesystem")
            writable = [path for path in paths if paths[path] == "write"] if isinstance(paths, dict) else []
            return None if place.covers_root(writable) else f"{cannot} under the permissions profile {profile}"
        if settings.get("sandbox_mode") == "read-only":
            return f'{cannot}, because sandbox_mode is "read-only"'
        if not place.covers_root(strings_at(settings, "sandbox_workspace_write", "writable_roots")):
            return f"{cannot}: the writable_roots in force leave it out (a project's list replaces the user's)"
        return None

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        from atm.agents.setup.entries import at
        from atm.agents.setup.start_folder import HOOKS_OFF, TOOLS_OFF, UNTRUSTED, Problem
        from atm.settings.sources import upward

        settings, found = self._settings(place), []
        if at(settings, "mcp_servers", "atm", "enabled") is False:
            found.append(Problem(TOOLS_OFF, "Codex's settings stop atm's MCP tools", "Drop mcp_servers.atm.enabled."))
        if any(at(settings, "features", key) is False for key in ("hooks", "codex_hooks")):
            return [*found, Problem(HOOKS_OFF, "features.hooks keeps Codex from running atm's hooks", "Turn it on.")]
        folders = (*upward(place.cwd), self.hooks_folder(place.folders_from_top[0]))
        levels = (at(settings, "projects", each, "trust_level") for each in folders)
        if next(filter(None, levels), None) != "trusted":
            found.append(Problem(UNTRUSTED, f"Codex does not trust {place.project.here}", self.trust_step))
        elif program and (skipped := _skipped_hooks(place, program)):
            found.append(Problem(UNTRUSTED, f"Codex skips atm's hooks for {', '.join(skipped)}", self.trust_step))
        return found

    def _user_file(self, place: Place) -> str:
        return os.path.join(self.user_folder(place), "config.toml")

    def _settings(self, place: Place) -> Json:
        from atm.agents.setup.entries import at
        from atm.agents.setup.start_folder import merged

        projects = [os.path.join(each, ".codex", "config.toml") for each in self.settings_folders(place)]
        settings = merged([self._user_file(place), *projects])
        profile = at(settings, "profiles", str(settings.get("profile")))
        return settings | profile if isinstance(profile, dict) else settings


def _own_folder(environ: Mapping[str, str], home: str) -> str:
    return environ.get("CODEX_HOME") or os.path.join(home, ".codex")


def _trust_keys(path: str, document: Any) -> dict[str, Any]:
    """The key under which Codex keeps each hook's approval, and what that hook is."""
    import re

    from atm.agents.setup.entries import at

    keys = {}
    for event, groups in (document.get("hooks") or {}).items():
        name = re.sub(r"(?<=.)([A-Z])", r"_\1", event).lower()
        for position, group in enumerate(groups if isinstance(groups, list) else []):
            for index, handler in enumerate(handlers if isinstance(handlers := at(group, "hooks"), list) else []):
                keys[f"{path}:{name}:{position}:{index}"] = (event, at(group, "matcher"), handler)
    return keys


def _skipped_hooks(place: Place, program: str) -> list[str]:
    """The events at which atm's hook is new, changed or switched off. Only Codex can check its hashes."""
    import json
    import subprocess
    import threading

    from atm import __version__

    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "atm", "version": __version__}}},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [place.cwd]}},
    ]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        [program, "app-server"], cwd=place.cwd, env=place.environ, stdin=pipe, stdout=pipe, stderr=nowhere, bufsize=0
    ) as server:
        assert server.stdin and server.stdout
        (limit := threading.Timer(30, server.terminate)).start()
        try:
            server.stdin.write("".join(f"{json.dumps(each)}\n" for each in requests).encode())
            answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
            ours = [each for each in answer["result"]["data"][0]["hooks"] if "atm hook" in str(each.get("command"))]
            runs = ("trusted", "managed")
            return sorted(
                {each["eventName"] for each in ours if not each["enabled"] or each["trustStatus"] not in runs}
            )
        except (OSError, ValueError, LookupError, AttributeError, StopIteration):
            return []  # a version that cannot say
        finally:
            limit.cancel()
            server.terminate()


ADAPTER = Codex()

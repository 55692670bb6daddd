"""What an adapter must say about its client. The defaults are what most clients do."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

    from atm.agents.adapters.trouble import Trouble
    from atm.agents.setup.client_file import ClientFile
    from atm.agents.setup.entries import Target
    from atm.agents.setup.start_folder import Place, Problem
    from atm.model.jsontext import Json

# The moments in a client's work at which a hook runs.
START, PROMPT, TOOL, TURN_END, FILE, END = "start", "prompt", "tool", "turn end", "file", "end"
PERMISSION, FAILURE, INTERRUPT, SUBAGENT = "permission", "failure", "interrupt", "subagent"
ANSWERED, COMPACTION = "answered", "compaction"  # a dialog has closed; a summary replaces the conversation
JOB_START, JOB_END = "job start", "job end"  # of a subagent that can outlast the turn, and ends its own turns alike

# How an idle session is woken: it watches its inbox, takes a command, is typed at, or has a plugin that does it.
BY_FILE, BY_QUEUE, BY_TMUX, BY_PLUGIN = "file", "queue", "tmux", "plugin"

# For a member that nobody watches. With further arguments, git could write any file.
LOOKING_COMMANDS = ("git status", "git status --short", "git diff", "git diff HEAD", "git diff HEAD --stat")


class Event:
    """A hook's payload, in atm's words."""

    def __init__(self, name: str, moment: str | None, session: str, folder: str) -> None:
        self.name = name
        self.moment = moment  # None for an event that atm has no use for
        self.session = session
        self.folder = folder
        self.transcript = ""
        self.prompt = ""
        self.reason = ""  # for a permission dialog or a failure, in words for people
        self.error = ""  # for a failure: the client's own code or status
        self.said = ""  # for a failure: what the client told its user
        self.resumes_at: object = None  # for a failure that the client will try again by itself, in seconds
        self.awaits_background = False  # the turn ends, but the client starts another when a command of its own does
        self.in_subagent = False
        self.ends_subagent = False
        self.continued = False  # a hook has already kept this turn going
        self.compacted = False  # the session starts again from a summary
        self.cleared = False  # the session ends, but its process goes on with a new one
        self.heard = True  # a reply can reach the model
        self.opens_session = moment == START
        self.headless = False  # for a client whose command line does not show it


class Reply:
    def __init__(self, text: str, *, to_stderr: bool = False, status: int = 0) -> None:
        self.text, self.to_stderr, self.status = text, to_stderr, status


class Mode:
    """What a client is started with."""

    def __init__(self, *arguments: str, **variables: str) -> None:
        self.arguments, self.variables = arguments, variables


class Adapter:
    name: str  # as typed, and the name of its program
    title: str

    # Hooks

    events: dict[str, str]  # those that set-up installs, and the moment that each marks
    other_events: dict[str, str] = {}  # these work for someone who installs them
    matchers: dict[str, str] = {}
    # After these the client may still drop what the hook printed, for one because another hook blocks the prompt.
    may_drop: tuple[str, ...] = (PROMPT, TURN_END, FILE)
    starts_at_first_prompt = False
    continues_headless = True  # the end of a turn can be put off, even with no terminal

    # The bytes of output that reach the model whole.
    hook_bytes = 9000
    shell_bytes = 9000
    mcp_bytes = 9000

    def output_limit(self, environ: Mapping[str, str], *, mcp: bool) -> int:
        """For a shell command or an MCP call, under the user's settings."""
        return self.mcp_bytes if mcp else self.shell_bytes

    def hook_limit(self, moment: str | None, environ: Mapping[str, str]) -> int:
        return self.hook_bytes

    def record_of(self, transcript: str, environ: Mapping[str, str]) -> str | None:
        """The file that shows what the model was given, for a client in which another hook can displace atm's reply."""
        return None

    def parse(self, payload: Json, event_name: str = "") -> Event:
        """`event_name` is the word after `atm hook CLIENT`, for a client whose payloads do not name the event."""
        name = text_in(payload, "hook_event_name") or event_name
        moment = self.events.get(name) or self.other_events.get(name)
        event = Event(name, moment, text_in(payload, "session_id"), text_in(payload, "cwd"))
        event.transcript, event.prompt = text_in(payload, "transcript_path"), text_in(payload, "prompt")
        event.in_subagent = bool(payload.get("agent_id"))
        event.continued = payload.get("stop_hook_active") is True
        event.compacted = text_in(payload, "source") == "compact"
        event.cleared = text_in(payload, "reason") == "clear"
        if moment == PERMISSION:
            event.reason = f"permission prompt for {text_in(payload, 'tool_name') or 'a tool'}"
        if moment == FAILURE:
            event.error, event.said = text_in(payload, "error"), text_in(payload, "last_assistant_message")
            event.reason = f"API error ({event.error or 'unknown'})"
            event.resumes_at = payload.get("resumes_at")
        return event

    def reply(self, event: Event, text: str, watch: Sequence[str] = ()) -> Reply:
        """What makes the model see `text`. `watch` names the files that change when mail comes, the bell last."""
        if event.moment == TURN_END:
            return json_reply({"decision": "block", "reason": text})
        return json_reply({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}})

    def is_own_hook(self, event: Event, environ: Mapping[str, str]) -> bool:
        """False if another client runs this one's hooks, and so would drop the reply."""
        return True

    def most_continuations(self, environ: Mapping[str, str]) -> int:
        """How many times in a row a turn's end may be put off."""
        return 8

    # Its process and environment

    session_variable = ""  # gives its shell commands the session's id
    shell_variables: tuple[str, ...] = ()  # all that show a command to be running under it. Each holds its name
    run_variables: dict[str, str] = {}  # `atm run` sets these for a client that has none of its own
    mcp_client_name = ""  # how the name that it gives an MCP server begins
    install_folders: tuple[str, ...] = ()  # parts of a path that give it away, whatever the file is called
    one_session_per_process = True
    headless_flags: tuple[str, ...] = ()

    def is_program(self, path: str) -> bool:
        stem = os.path.basename(path).partition(".")[0].partition("-")[0]
        return stem == self.name or any(folder in path for folder in self.install_folders)

    def is_headless(self, arguments: Sequence[str]) -> bool:
        """It exits when its turn ends, so there is never anyone to wake."""
        return any(flag in self.headless_flags for flag in flags_in(arguments))

    def is_shared(self, arguments: Sequence[str]) -> bool:
        """The process serves many terminals and outlives them, so it says nothing about one session."""
        return False

    def own_name(self, arguments: Sequence[str]) -> str | None:
        """The name that the client itself gave this process, as one of its own team."""
        return None

    # Starting and resuming

    def launch_arguments(
        self, program: Sequence[str], arguments: Sequence[str], place: Place, variables: Mapping[str, str]
    ) -> list[str]:
        """The user's arguments, with whatever a member needs. `variables` must reach its shell commands."""
        return [*arguments]

    def start_arguments(self, arguments: Sequence[str], prompt: str) -> list[str]:
        """For a new conversation in a terminal that begins with `prompt`, if the client can take one."""
        return [*arguments, "--", prompt]

    def conversation_of(self, event: Event) -> str:
        """The id by which this session is resumed."""
        return event.session

    def resume_arguments(self, arguments: Sequence[str], session: str, prompt: str) -> list[str]:
        """For going on with a conversation. `prompt` is left out where the client cannot take one."""
        raise NotImplementedError

    # With nobody watching

    mode_flags: tuple[str, ...] = ()  # with one of these among a member's args, the person has chosen its mode
    unattended_caveat: str | None = "has no mode in which it neither asks nor allows everything"

    def unattended(self, commands: Sequence[str], place: Place, keep: Callable[[str, str], str]) -> Mode:
        """In which it may edit its folder, use atm and run `commands` with any further arguments, and asks nothing.

        All else must be refused or run in its sandbox. `keep` stores a text, given a file ending, and returns the path.
        """
        return Mode()

    # Waking

    own_route = ""  # BY_FILE or BY_PLUGIN, if it wakes itself once its start hook has run
    wake_advice = ""

    def nudge_route(self, environ: Mapping[str, str]) -> str:
        """How a waker can start a turn, if at all."""
        return BY_TMUX if environ.get("TMUX") and environ.get("TMUX_PANE") else ""

    def queue_arguments(self, session: str, text: str) -> list[str]:
        """For BY_QUEUE: the arguments with which its program gives a running session a prompt."""
        raise NotImplementedError

    def draft_on(self, screen: str) -> str | None:
        """For BY_TMUX: what is typed at its prompt, or None unless the screen shows an idle prompt."""
        return None

    def keys_before_typing(self, screen: str) -> list[str]:
        """For BY_TMUX: the keys that make an empty prompt take text."""
        return []

    def activity(self, pid: int, transcript: str, environ: Mapping[str, str]) -> tuple[str, int] | None:
        """What the client's own files say happened last, and when, in milliseconds. For turns that end with no hook.

        It is TOOL while the client works, PERMISSION at a dialog, and then TURN_END, INTERRUPT or FAILURE.
        """
        return None

    # Limits and outages

    # Patterns for the line with which a run with no terminal ends: at a usage limit, and at an overload or a 401.
    limit_words = outage_words = ""

    def trouble(self, event: Event, environ: Mapping[str, str]) -> Trouble:
        """Why this turn failed."""
        from atm.agents.adapters import trouble

        found = trouble.from_error(event.error, event.reason)
        return found._replace(resets=trouble.from_seconds(event.resumes_at), resumes_itself=True)

    def trouble_in_turn(
        self, transcript: str, environ: Mapping[str, str], screen: str, silent: float
    ) -> Trouble | None:
        """For a client that keeps its turn open while the model refuses. `silent` is in seconds."""
        return None

    # Settings

    trust_step: str  # what is left for the user to do after set-up
    asks_for_trust = True  # before it runs a project's own hooks and plugins
    tested_version = "0"  # `doctor` warns of an older one
    usual_obstacle = ""  # what `shell_obstacle` says under default settings, and so is no cause for a warning
    runs_every_copy = False  # of a hook that is in several of its files
    takes_heredocs = True  # the model is shown one as written, and may run it unasked

    def version_of(self, program: str, place: Place) -> str | None:
        import re

        answer = place.ask([program, "--version"])
        found = re.search(r"\d+\.\d+\.\d+", answer.stdout) if answer else None
        return found[0] if found else None

    def is_old(self, version: str) -> bool:
        return [*map(int, version.split("."))] < [*map(int, self.tested_version.split("."))]

    def user_folder(self, place: Place) -> str:
        raise NotImplementedError

    def settings_folders(self, place: Place) -> list[str]:
        """The folders whose project settings it reads when started here. A later one wins."""
        return place.folders_from_top

    def hooks_folder(self, project: str) -> str:
        """The folder from which it takes the hooks of that project folder."""
        return project

    def targets(self, project: str | None, place: Place) -> list[Target]:
        """The files to edit for a project folder, or with None for the user. The one with the hooks comes first."""
        raise NotImplementedError

    def shared_targets(self, place: Place) -> list[Target]:
        """What every set-up needs in the user's own files. It stays until the last one is removed."""
        return []

    def shows_set_up(self, document: Any) -> bool:
        """Whether the first of `targets`, parsed, shows a set-up although it holds none of atm's hooks."""
        return False

    def after_removal(self, planned: Callable[[str], ClientFile], project: str | None, place: Place) -> None:
        """Keep the user's own entries working once atm's are gone. `planned` gives a file as it is to be written."""

    def hook_options(self, moment: str, seconds: int) -> Json:
        """The keys of a hook's entry, besides its command."""
        return {"timeout": seconds}

    def is_sandboxed(self, place: Place) -> bool:
        return False

    def shell_obstacle(self, place: Place) -> str | None:
        """Why its settings keep an agent from running atm's commands unattended. It is then taught the MCP tools."""
        return None

    def problems(self, place: Place, program: str | None) -> list[Problem]:
        """What else in its settings or its trust keeps a set-up from working. `program` is None if not on PATH."""
        return []


def text_in(payload: Json, key: str) -> str:
    value = payload.get(key)
    return value.strip() if isinstance(value, str) else ""


def json_reply(envelope: Json) -> Reply:
    text = json.dumps(envelope, ensure_ascii=False, separators=(",", ":"))
    return Reply(text.encode("utf-8", "backslashreplace").decode())  # a lone surrogate becomes its JSON escape


def reads_as(shown: str | None, text: str) -> bool:
    """Whether a screen shows this text, wherever its width has broken the lines."""
    return shown is not None and "".join(shown.split()) == "".join(text.split())


def lowest_setting(key: str, user_files: Sequence[str], project_files: Sequence[str]) -> int | None:
    """The lowest positive number for `key` in the user's files, and in a project's from this folder up.

    Every `read` of an agent comes here, so the files are searched, not parsed. Too low a limit loses nothing.
    """
    import re

    from atm.settings.sources import upward

    found: list[int] = []
    try:
        folders = [*upward(os.getcwd())]
    except OSError:  # it has been deleted
        folders = []
    for path in [*user_files, *(os.path.join(each, name) for each in folders for name in project_files)]:
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                found += map(int, re.findall(rf"""\b{key}["']?\s*[=:]\s*([1-9](?:_?\d){{0,17}})""", file.read()))
        except OSError:
            continue
    return min(found, default=None)


def subcommand_in(arguments: Sequence[str], valued: Sequence[str]) -> str:
    """The first word that is neither an option nor the value of one of those `valued`. It may be a prompt instead."""
    words = iter(arguments)
    for word in words:
        if word == "--":
            break
        if word in valued:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""


def flags_in(arguments: Sequence[str]) -> list[str]:
    before_text = arguments[: arguments.index("--")] if "--" in arguments else arguments
    return [word.partition("=")[0] for word in before_text if word.startswith("-")]

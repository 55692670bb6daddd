"""What differs between the clients while they run: the shape of a hook's reply, and how each can be woken."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from atm.agents.events import EVENTS
from atm.agents.hook_shortcut import FILE, TURN_END
from atm.agents.processes import Process
from atm.model.errors import BadUsage, nearest
from atm.model.jsontext import Json, to_line
from atm.model.light_typing import NamedTuple

# Codex cuts context near 10,000 bytes, and Claude Code at 10,000 characters.
OUTPUT_BYTES = 9000
# Claude Code drops the text of a ninth block in a row. The others have no cap, so this is theirs too.
_MOST_BLOCKS = 8
BY_QUEUE, BY_TMUX = "queue", "tmux"

_HEADLESS = {
    "claude": {"-p", "--print"},
    "codex": {"exec", "e", "review"},
    "gemini": {"-p", "--prompt", "--acp", "--experimental-acp"},
}


class Reply(NamedTuple):
    text: str
    wakes: bool = False  # it goes to stderr, with exit status 2


def check_client(name: str) -> str:
    if (client := name.strip().lower()) not in EVENTS:
        raise BadUsage(f"unknown client {name[:40]!r}", f"{nearest(name, [*EVENTS])}Name one of: {', '.join(EVENTS)}.")
    return client


def reply(client: str, event: str, moment: str, text: str, watch: Sequence[str] = ()) -> Reply:
    """Codex refuses any key beyond these, and all three want exactly one object."""
    if moment == FILE:
        return Reply(text, wakes=True)
    envelope: Json = {"decision": "block", "reason": text}
    if moment != TURN_END:
        watching = {"watchPaths": [*watch]} if watch and watches_files(client) else {}
        envelope = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text, **watching}}
    return Reply(to_line(envelope).decode().removesuffix("\n"))


def watches_files(client: str) -> bool:
    return FILE in EVENTS[client].values()


def most_blocks(client: str, environ: Mapping[str, str]) -> int:
    lower = environ.get("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "") if client == "claude" else ""
    return min(int(lower), _MOST_BLOCKS) if lower.isdecimal() and int(lower) else _MOST_BLOCKS


def is_headless(process: Process) -> bool:
    """It exits when its turn ends, so there is never anyone to wake."""
    return not _HEADLESS[process.client].isdisjoint(word.partition("=")[0] for word in process.words)


def is_shared(process: Process) -> bool:
    """Codex's daemon outlives its terminals, and would run a queued turn with nobody attached."""
    return process.client == "codex" and "app-server" in process.words


def teammate_name(process: Process) -> str | None:
    """The name that Claude Code gave a teammate that it spawned."""
    pairs = zip(process.words, process.words[1:], strict=False)
    return next((value for flag, value in pairs if flag == "--agent-name"), None)


def nudge_route(process: Process, environ: Mapping[str, str]) -> str:
    """How a client that does not watch its inbox can be woken, if at all."""
    if process.client == "codex":
        return BY_QUEUE
    return BY_TMUX if environ.get("TMUX") and environ.get("TMUX_PANE") else ""

"""Calling the hook as a client would."""

import json

_SHARED = {"start": "SessionStart", "end": "SessionEnd"}
_CLAUDE_LIKE = _SHARED | {"prompt": "UserPromptSubmit", "turn end": "Stop", "permission": "PermissionRequest"}
EVENTS = {
    "claude": _CLAUDE_LIKE | {"tool": "PostToolBatch", "file": "FileChanged", "failure": "StopFailure"},
    "codex": _CLAUDE_LIKE | {"tool": "PostToolUse", "interrupt": "Interrupt"},
    "gemini": _SHARED
    | {
        "prompt": "BeforeAgent",
        "tool": "AfterTool",
        "turn end": "AfterAgent",
        "permission": "Notification",
        "subagent": "BeforeTool",
    },
}


def payload(client, moment, session="session-1", **keys):
    name = EVENTS[client][moment]
    return json.dumps({"session_id": session, "transcript_path": None, "hook_event_name": name} | keys)


def hook(world, moment, client="claude", who="builder", session="session-1", keys=None, **options):
    return world.atm("hook", client, input=payload(client, moment, session, **keys or {}), who=who, **options)


def said(world, moment, *words, **options):
    """The text that the model would get."""
    out = hook(world, moment, *words, **options).stdout
    reply = json.loads(out) if out else {"reason": ""}
    return reply["reason"] if "reason" in reply else reply["hookSpecificOutput"]["additionalContext"]


def unread(world, name="builder"):
    return [each["text"] for each in world.mail(name) if not each["read"]]


def presence(world, name="builder"):
    return next(each["presence"] for each in world.json("status")["members"] if each["name"] == name)


def findings(world):
    return {each["code"]: each for each in world.json("doctor", "--team", "dev", status=None)["findings"]}

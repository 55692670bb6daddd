"""The policy under which Gemini CLI refuses what it would have asked about. It has no such mode of its own."""

from __future__ import annotations

import json
from collections.abc import Sequence

from atm.agents.adapters.base import LOOKING_COMMANDS
from atm.agents.setup.entries import AGENT_COMMANDS

_SHELL, _EDITS = "run_shell_command", ["write_file", "replace"]
_READS = "glob grep_search list_directory read_file read_many_files write_todos update_topic invoke_agent complete_task"
# It asks about a build file whatever a policy allows. The last two hold commands that it or git would run.
_GUARDED = (
    r"BUILD|WORKSPACE|\.b(azel|laze)rc|(GNUm|M|m)akefile|CMakeLists\.txt|package(|-lock)\.json|pnpm-lock\.yaml"
    r"|(yarn|Cargo)\.lock|bun\.lockb|setup\.(py|cfg)|(pyproject|Cargo)\.toml|go\.(mod|sum)|pom\.xml"
    r'|(build|settings)\.gradle(|\.kts)|(Docker|Container)file(|\.[^"/]*)|[^"/]*\.(bzl|bazel|bzlmod|mk|cmake)'
    r'|\.gemini/[^"]*|\.git(|/[^"]*)'
)
# Plain relative paths only, none of them hidden. It would drop one rule with a look-ahead or a repeated group.
_FILE_COMMANDS = r'(rm|rm -r|rm -f|rm -rf|mv|mkdir|mkdir -p) \w[\w ./-]*"'
_OTHER_PATHS = r'(rm|mv|mkdir) [^"]*[ /][./-]'


def text(commands: Sequence[str]) -> str:
    """The priorities are the lowest, so that the user's own rules win."""
    prefixes = [*(f"atm {each}" for each in AGENT_COMMANDS), *commands]
    may_run = ", ".join([*commands, *LOOKING_COMMANDS, "rm, mv and mkdir on relative paths", "and atm"])
    rules = [
        _rule("deny", 0, "*", denyMessage=f"Nobody is there to allow that. You may edit files and run {may_run}."),
        _rule("allow", 1, [*_READS.split(), *_EDITS]),
        _rule("allow", 1, _SHELL, commandPrefix=prefixes),
        _rule("allow", 1, _SHELL, commandRegex=f'({"|".join(LOOKING_COMMANDS)})"'),
        _rule("allow", 1, _SHELL, commandRegex=_FILE_COMMANDS),
        _rule("deny", 2, _SHELL, commandRegex=_OTHER_PATHS, denyMessage="Give plain relative paths."),
        _rule(
            "deny",
            2,
            _SHELL,
            argsPattern=r'\x00"command":"[^\x00]*([<>`]|\$\()',
            denyMessage="Leave out <, >, ` and $(. For a text that has them, use atm's MCP tools.",
        ),
        _rule(
            "deny",
            2,
            _EDITS,
            argsPattern=rf'\x00"file_path":"(|[^"]*/)({_GUARDED})"',
            denyMessage="Only a person can allow a change to this file. Ask a teammate to make it.",
        ),
    ]
    return "\n".join(rules)


def _rule(decision: str, priority: int, tools: str | list[str], **more: object) -> str:
    keys = {"toolName": tools, "decision": decision, "priority": priority, **more}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())

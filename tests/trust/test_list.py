"""Every place where atm starts a process or writes a file, and who chose the command or the path.

A new one fails here until it is listed. If a project's file can choose it, `atm.teams.trust.obstacle` must allow the
command, and `atm.git.links.check_writable` the path. The mail root may choose neither.
"""

import ast
import re
from functools import cache

from tests.world import REPOSITORY

# By module, a line for each call that starts a process.
PROCESSES = {
    "mail/post_send": ["a post-send hook: the user's settings, or the project's if trust allows it"],
    "git/run": ["git, with atm's words and no hooks"],
    "cli/commands/run": ["the command typed after `atm run`, or the client that a window passes"],
    "process/command": [
        "the command typed after `atm work`, or a check or a set-up line from `trust.shell_lines`",
        "atm's own shell script, which ends that command",
    ],
    "launch/tmux": ["tmux, with atm's words"],
    "launch/window": [
        "atm top",
        "atm land, with the check and the set-up line that trust allowed in `atm up`",
        "a client from PATH: trust allows its args at each start, and the client itself if it has no dialog",
        "stty",
    ],
    "agents/setup/start_folder": ["a client from PATH, or one typed after `atm run`, asked for its version"],
    "agents/adapters/codex": ["Codex from PATH, asked which hooks it trusts"],
    "agents/sessions/registration": ["atm's waker"],
    "agents/waking/nudge": ["tmux, and the running client's own program, with atm's words"],
}
WRITES_OUTSIDE = {
    "settings/approvals": "~/.config/atm/approved",
    "settings/cache": "~/.cache/atm",
    "settings/edit": "the user's settings, and .atm.toml once its links are checked",
    "launch/started": "~/.config/atm/starting",
    "launch/unattended": "~/.config/atm/unattended",
    "agents/setup/installing": "~/.config/atm/bin",
    "agents/setup/hook_entries": "~/.config/atm/bin",
    "agents/setup/plan": "~/.config/atm, and the clients' settings once their links are checked",
    "git/member_trees": ".atm-worktrees, which may be no link, git's info/exclude, and a note in git's folder",
    "git/furnish": "a worktree, through no link, and its submodules' git folders",
    "land/checking": "a check's log, in the mail root, and atm's own worktree",
    "land/handing": "the project's folder in a worktree",
    "land/worktree": "a member's worktree, git's folder for it, and .atm-worktrees/.aside",
    "land/snapshot": "a copy of the index, in git's folder",
    "interop/claude_team": "the inboxes of the Claude Code team that the person linked",
    "relay/relay_init": "the folder typed after `atm relay init`",
}
WRITES_IN_THE_MAIL_ROOT = """
store/ upkeep/ agents/hooks/ agents/sessions/ audit/audit_file interop/adoption interop/link_file agents/waking/wake
land/loop mail/unconfirmed relay/peer_files relay/status_file tasks/remove_member teams/missing_config teams/rosters
wiring
""".split()  # noqa: SIM905

STARTS = re.compile(
    r"subprocess\.(run|Popen|\w*call|\w*output)|os\.(exec|spawn|posix_spawn|system|popen|fork|startfile)\w*"
    r"|psutil\.Popen|(pty|multiprocessing|webbrowser)\..*|.*\.(\w*subprocess_\w+|(run|open)_process|ProcessPoolExecutor)"
    r"|(typer|click)\.(launch|edit|echo_via_pager)"
)
WRITES = re.compile(
    r"atm\.store\.files\.(write_file|touch|make_folder|rename)|os\.(mkdir|makedirs|symlink|link|rename|replace|O_CREAT)"
    r"|shutil\.(copy\w*|move|rmtree)|.*\.write_(text|bytes)|open to write"
)


def names_used(source):
    """The full name of each thing that is called or passed on, however it was imported."""
    nodes, imported = [*ast.walk(ast.parse(source))], {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            before = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {each.asname or each.name: before + each.name for each in node.names}
    types = [getattr(node, key, None) for node in nodes for key in ("annotation", "returns")]
    in_types = {each for node in filter(None, types) for each in ast.walk(node)}
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Name) and node not in in_types:
            first, dot, rest = (node.id if isinstance(node, ast.Name) else ast.unparse(node)).partition(".")
            yield imported.get(first, first) + dot + rest
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "open":
            modes = [*node.args[1:2], *(each.value for each in node.keywords if each.arg == "mode")]
            yield from ("open to write" for each in modes if re.search("[wax+]", ast.unparse(each)))


@cache
def names_by_file():
    return {path: [*names_used(path.read_text())] for path in (REPOSITORY / "atm").rglob("*.py")}


def uses(pattern):
    for path, names in names_by_file().items():
        if found := [name for name in names if pattern.fullmatch(name) and "(" not in name]:
            yield path.relative_to(REPOSITORY / "atm").with_suffix("").as_posix(), len(found)


def test_every_process_is_listed():
    assert dict(uses(STARTS)) == {module: len(calls) for module, calls in PROCESSES.items()}


def test_every_write_is_listed():
    assert {module for module, _ in uses(WRITES) if not module.startswith(tuple(WRITES_IN_THE_MAIL_ROOT))} == set(
        WRITES_OUTSIDE
    )


def test_a_process_is_found_however_it_is_spelled():
    for source in (
        "from os import system as go; go(x)",
        "import subprocess as s; partial(s.check_output, x)",
        "def f():\n  import asyncio; asyncio.create_subprocess_shell(x)",
    ):
        assert any(map(STARTS.fullmatch, names_used(source))), source

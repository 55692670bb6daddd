"""Whether a project's hooks, and its members' arguments, may run.

Approvals lie beside the user's settings, out of an agent's reach.
"""

from __future__ import annotations

import os
import stat
import sys
from contextlib import suppress

from atm.model.address import spelled
from atm.model.errors import BadFile
from atm.model.ids import digest
from atm.settings import sources
from atm.settings.values import MemberSettings, PostSendHook, Settings
from atm.store import files

_SCRIPT_BYTES = 64 * 1024 * 1024


def project_hooks(settings: Settings) -> list[PostSendHook]:
    return [hook for hook in settings.hooks if hook.source == settings.project_file]


def obstacle(home: str, settings: Settings, *, need_approval: bool) -> str | None:
    """Why the project's hooks must not run, or None."""
    if not project_hooks(settings) or any(map(os.path.exists, _hook_approvals(home, settings))):
        return None
    if need_approval or settings.hook_trust == "approved":
        return "they are new or changed since `atm trust`"
    if sys.platform != "win32":
        info = os.stat(project_hooks(settings)[0].source)
        if info.st_uid != os.geteuid():
            return "another user owns the file"
        if info.st_mode & stat.S_IWOTH:
            return "anyone may write the file"
    return None


def project_args(settings: Settings) -> dict[str, MemberSettings]:
    """The members whose arguments come from the project's file."""
    return {
        name: member
        for name, member in settings.members.items()
        if member.args and settings.sources.get(f"members.{name}.args".lower()) == settings.project_file
    }


def args_may_run(home: str, settings: Settings, member: str) -> bool:
    """Owning the file is not enough: whoever clones a repository owns its files."""
    name = spelled(member, list(project_args(settings)))
    return name is None or any(map(os.path.exists, _args_approvals(home, settings, name)))


def approve(home: str, settings: Settings) -> None:
    paths = _hook_approvals(home, settings) if project_hooks(settings) else []
    for name in project_args(settings):
        paths += _args_approvals(home, settings, name)
    for path in paths:
        files.write_file(path, os.fsencode(f"{settings.project_file}\n"))


def _hook_approvals(home: str, settings: Settings) -> list[str]:
    hooks = project_hooks(settings)
    return _approvals(
        home, settings, [(repr((each.command, each.recipients, each.senders)), each.command) for each in hooks]
    )


def _args_approvals(home: str, settings: Settings, name: str) -> list[str]:
    member = settings.members[name]
    values = [word.partition("=")[2] for word in member.args]  # --settings=FILE names a file too
    return _approvals(home, settings, [(repr((name.lower(), member.client, member.args)), [*member.args, *values])])


def _approvals(home: str, settings: Settings, rules: list[tuple[str, list[str]]]) -> list[str]:
    """Files named for the repository, the rules and the files that their words name. Any one of them is an approval."""
    folder = os.path.realpath(os.path.dirname(settings.project_file or ""))
    top = sources.work_tree(folder) or folder
    parts: list[str | bytes] = []
    for rule, words in rules:
        parts.append(rule)
        for word in words:
            for candidate in {word, *word.split()}:  # `sh -c "scripts/x.sh arg"` names a script too
                parts += _script(os.path.join(folder, candidate), top)
    places = [(repository, os.path.relpath(folder, top)) for repository in _repository_names(top)]
    names = [digest(*sorted(digest(part) for part in (*place, *parts)), *place) for place in places]
    return [os.path.join(sources.own_folder(home), "approved", name) for name in names]


def _repository_names(top: str) -> list[str]:
    """This work tree, and what it shares with the others if the repository agrees that it is one of them."""
    if common := sources.shared_git_folder(top):
        listed = os.path.join(common, "worktrees")
        for name in files.names_in(listed) if os.path.isdir(listed) else ():
            with suppress(OSError, BadFile):
                back = os.fsdecode(files.read_file(os.path.join(listed, name, "gitdir"), follow=True) or b"")
                if os.path.realpath(os.path.join(listed, name, back.strip())) == os.path.join(top, ".git"):
                    main = sources.main_work_tree(top)
                    return [main] if main else [top, common]
    return [top]


def _script(path: str, top: str) -> list[str | bytes]:
    inside = any(each.startswith(top + os.sep) for each in (os.path.abspath(path), os.path.realpath(path)))
    if not inside or not os.path.isfile(path):
        return []
    content = files.read_file(path, _SCRIPT_BYTES, follow=True) or b""
    return [digest(os.path.relpath(path, top), content)]

"""Whether a project's hooks may run. Approvals lie beside the user's settings, out of an agent's reach."""

from __future__ import annotations

import os
import stat
import sys
from contextlib import suppress

from atm.model.errors import BadFile
from atm.model.ids import digest
from atm.settings import sources
from atm.settings.values import PostSendHook, Settings
from atm.store import files

_SCRIPT_BYTES = 64 * 1024 * 1024


def project_hooks(settings: Settings) -> list[PostSendHook]:
    return [hook for hook in settings.hooks if hook.source == settings.project_file]


def obstacle(home: str, settings: Settings, *, need_approval: bool) -> str | None:
    """Why the project's hooks must not run, or None."""
    if not project_hooks(settings) or any(map(os.path.exists, _approvals(home, settings))):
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


def approve(home: str, settings: Settings) -> None:
    for path in _approvals(home, settings):
        files.write_file(path, os.fsencode(f"{settings.project_file}\n"))


def _approvals(home: str, settings: Settings) -> list[str]:
    """Files named for the repository, the rules and the scripts they name. Any one of them is an approval."""
    folder = os.path.realpath(os.path.dirname(settings.project_file or ""))
    top = sources.work_tree(folder) or folder
    parts: list[str | bytes] = []
    for hook in project_hooks(settings):
        parts.append(repr((hook.command, hook.recipients, hook.senders)))
        for word in hook.command:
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

"""Installing atm in a client's settings, and taking it out."""

from __future__ import annotations

import os
import sys
import sysconfig
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from atm.agents import adapters, entries, hook_entries, hook_script
from atm.agents.client_file import ClientFile
from atm.caller import Caller
from atm.model.errors import AtmError, Refused
from atm.model.ids import digest
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.settings import sources
from atm.store import files


class Change(NamedTuple):
    path: str
    change: str  # created, updated, removed or unchanged
    backup: str | None = None


class Setup(Result):
    action: str = "setup"
    client: str
    files: list[Change]
    removed: bool
    dry_run: bool
    trust_step: str | None  # what is left for the user to do

    def _json(self) -> Json:
        return super()._json() | {"files": [each._asdict() for each in self.files]}


def setup(caller: Caller, client: str, *, user: bool = False, remove: bool = False, dry_run: bool = False) -> Setup:
    """For this project in all its work trees, or for the user. Every file is parsed before any is written."""
    with caller.audited("setup", quiet=dry_run) as event:
        adapter = adapters.named(client)
        client = adapter.name
        if sys.platform == "win32":
            raise Refused("`atm setup` needs a POSIX shell", "Run atm and the client under WSL.")
        folders = project_folders(caller)
        opened = _edited(caller, client, [None] if user else [*folders], not remove)
        users = _share_root(caller, client, opened, "user" if user else folders[-1], remove)
        if not (remove or dry_run):
            _link(caller)
            files.make_folder(caller.root.path)  # a sandbox passes over a writable root that does not exist
        changes = [_save(caller, file, dry_run) for file in opened.values()]
        if users is not None and not dry_run:
            files.write_file(_root_users_path(caller, client), os.fsencode("".join(f"{each}\n" for each in users)))
        if not remove and not _has_mcp():
            caller.warn("the MCP server needs the mcp extra (`pip install '.[mcp]'`); hooks work without it")
        event.update(client=client, user=user, removed=remove)
    return Setup(
        client=client,
        files=changes,
        removed=remove,
        dry_run=dry_run,
        trust_step=None if remove else adapter.trust_step,
        warnings=caller.warnings,
    )


def ensure(caller: Caller, client: str) -> None:
    """Before a client starts: give a new worktree the set-up of the main one, or else warn that there is none."""
    folders = project_folders(caller)
    with caller.best_effort(f"the set-up of {client} was not checked"):
        if not installed_in(caller, client) and _has_hooks(caller, client, folders[-1]):
            for file in _edited(caller, client, [folders[0]], True).values():
                _save(caller, file, dry_run=False)
        warn_if_missing(caller, client)


def warn_if_missing(caller: Caller, client: str) -> None:
    with suppress(AtmError, OSError):
        if not (installed_in(caller, client) and os.access(link_path(caller), os.X_OK)):
            caller.warn(f"{client} has no atm hooks here, so mail waits for `atm read`. Run `atm setup {client}`.")


def installed_in(caller: Caller, client: str) -> list[str]:
    """The files in force here that hold our hooks."""
    places = dict.fromkeys([project_folders(caller)[0], None])
    return [_targets(caller, client, place)[0].path for place in places if _has_hooks(caller, client, place)]


def project_folders(caller: Caller) -> list[str]:
    """The project's folder here, then in the repository's other work trees. The main one is last."""
    top = sources.work_tree(caller.cwd)
    marked = (each for each in sources.upward(caller.cwd) if os.path.isfile(os.path.join(each, sources.PROJECT_FILE)))
    here = next((each for each in marked if top is None or len(each) >= len(top)), top or caller.cwd)
    if top is None:
        return [here]
    main = sources.main_work_tree(top) or top
    listed, linked = os.path.join(main, ".git", "worktrees"), []
    for name in sorted(files.names_in(listed)) if os.path.isdir(listed) else ():
        back = os.fsdecode(files.read_file(os.path.join(listed, name, "gitdir"), follow=True) or b"").strip()
        tree = os.path.dirname(os.path.normpath(os.path.join(listed, name, back)))
        if tree != top and sources.main_work_tree(tree) == os.path.realpath(main):
            linked.append(tree)
    folders = [os.path.normpath(os.path.join(tree, os.path.relpath(here, top))) for tree in (*linked, main)]
    return [here, *filter(os.path.isdir, folders)]


def link_path(caller: Caller) -> str:
    return entries.LINK.replace("~", _home(caller), 1)


def sandbox_file(caller: Caller, client: str) -> str | None:
    return adapters.named(client).sandbox_file(_home(caller), caller.environ)


def _home(caller: Caller) -> str:
    """The clients' idea of home, which ATM_HOME does not move."""
    return os.path.abspath(caller.environ.get("HOME", "").strip() or caller.home)


def _targets(caller: Caller, client: str, folder: str | None) -> list[entries.Target]:
    return adapters.named(client).targets(folder, _home(caller), caller.environ)


def _has_hooks(caller: Caller, client: str, folder: str | None) -> bool:
    file = ClientFile(_targets(caller, client, folder)[0].path)
    with file.understood():
        return hook_entries.has_hooks(file.document)


def _edited(caller: Caller, client: str, folders: list[str | None], wanted: bool) -> dict[str, ClientFile]:
    opened: dict[str, ClientFile] = {}
    for path, edits in (target for folder in dict.fromkeys(folders) for target in _targets(caller, client, folder)):
        file = opened[path] = ClientFile(path)
        for edit in edits:
            file.edit(partial(edit, wanted=wanted))
    return opened


def _share_root(
    caller: Caller, client: str, opened: dict[str, ClientFile], place: str, remove: bool
) -> list[str] | None:
    """Put the mail root, a path of this machine, in the user's file. Returns the set-ups that now need it there.

    It comes out with the last of them, and never if the user put it there.
    """
    adapter, path = adapters.named(client), sandbox_file(caller, client)
    if path is None:
        return None
    for file in opened.values():
        roots = adapter.writable_roots(file.document)
        if roots is not None and caller.root.path not in roots and file.path != path:
            caller.warn(f"writable_roots in {file.path} replaces the user's list; add {caller.root.path} to it")
    before = os.fsdecode(files.read_file(_root_users_path(caller, client), follow=True) or b"").splitlines()
    users = [each for each in before if each != place] + [place] * (not remove)
    if remove and (users or not before):
        return users if before else None
    file = opened[path] = opened.get(path) or ClientFile(path)
    had = adapter.writable_roots(file.document)
    file.edit(partial(adapter.sandbox_edit(caller.root.path), wanted=not remove))
    return users if before or had != adapter.writable_roots(file.document) else None


def _own_folder(caller: Caller) -> str:
    return os.path.dirname(sources.user_file(caller.home))


def _root_users_path(caller: Caller, client: str) -> str:
    return os.path.join(_own_folder(caller), f"{client}-setups")


def _save(caller: Caller, file: ClientFile, dry_run: bool) -> Change:
    if not file.changed:
        return Change(file.path, "unchanged")
    change = Change(file.path, "created" if file.before is None else "removed" if file.empty else "updated")
    if dry_run:
        return change
    if file.before is not None:
        # Not beside the file, where it could be committed with whatever secrets it holds.
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{digest(file.path, file.before)[:8]}-{os.path.basename(file.path)}"
        change = change._replace(backup=(backup := os.path.join(_own_folder(caller), "backups", name)))
        files.write_file(backup, file.before)
    file.save()
    return change


def _link(caller: Caller) -> None:
    candidates = [os.path.realpath(sys.argv[0]), os.path.join(sysconfig.get_path("scripts"), "atm")]
    program = next((each for each in candidates if os.path.basename(each) == "atm" and os.path.isfile(each)), None)
    if program is None:
        raise Refused("the `atm` program was not found", "Install atm with pip or pipx, and run `atm setup` with it.")
    link = link_path(caller)
    files.make_folder(os.path.dirname(link))
    os.symlink(program, aside := files.aside(link))
    os.replace(aside, link)
    hook_script.install(os.path.dirname(link))


def _has_mcp() -> bool:
    from importlib.util import find_spec

    return find_spec("mcp") is not None

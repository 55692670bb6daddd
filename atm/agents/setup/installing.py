"""Installing atm in a client's settings, and taking it out."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress

from atm.agents import adapters
from atm.agents.adapters.base import Adapter
from atm.agents.setup import entries, hook_entries
from atm.agents.setup.client_file import ClientFile
from atm.agents.setup.plan import Change, Plan
from atm.agents.setup.start_folder import Place
from atm.caller import Caller
from atm.model.errors import AtmError, Refused
from atm.model.jsontext import Json
from atm.model.result import Result
from atm.render import frame
from atm.settings import sources
from atm.store import files
from atm.store.files import is_within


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
    """For this project in all its work trees, or for the user. Every file is changed, or none."""
    with caller.audited("setup", quiet=dry_run) as event:
        adapter, place = adapters.named(client), Place(caller)
        if sys.platform == "win32":
            raise Refused("`atm setup` needs a POSIX shell", "Run atm and the client under WSL.")
        folders: Sequence[str | None] = [None] if user else _project_folders(caller, adapter, place)
        plan = (_removal if remove else installation)(caller, adapter, place, folders)
        plan.check()
        if not (remove or dry_run):
            _link(place)
            files.make_folder(place.root)  # a sandbox passes over a writable folder that does not exist
        changes = plan.changes() if dry_run else plan.write()
        if not (remove or dry_run) and (obstacle := shell_obstacle(adapter, place)):
            caller.warn(f"{obstacle}, so its agents are told to use atm's MCP tools")
        if not (remove or dry_run) and (twice := doubled(adapter, place)):
            caller.warn(f"{twice}. Keep one set-up, and undo the other with --remove.")
        event.update(client=adapter.name, user=user, removed=remove)
    return Setup(
        client=adapter.name,
        files=changes,
        removed=remove,
        dry_run=dry_run,
        trust_step=None if remove else adapter.trust_step,
        warnings=caller.warnings,
    )


def ensure(caller: Caller, client: str) -> list[Change]:
    """Before a client starts: extend the project's set-up to this folder, or else warn that there is none.

    Returns the files that it changed.
    """
    adapter, place, changes = adapters.named(client), Place(caller), []
    with caller.best_effort(f"the set-up of {client} was not checked"):
        project = place.project
        folder = _folder_read(adapter, place)
        others = (project.here, *project.elsewhere)
        if not places_in_force(adapter, place) and any(is_installed(adapter, place, each) for each in others):
            plan = installation(caller, adapter, place, [folder])
            if folder != project.here:
                _enter(plan.own_file(f"{adapter.name}-subfolders"), folder, wanted=True)
            changes = [each for each in plan.write() if each.change != "unchanged"]
            if folder != project.here:
                paths = ", ".join(each.path for each in changes)
                caller.warn(f"{adapter.title} would not read the settings in {project.here}, so atm set up {paths}")
        _warn_if_missing(caller, adapter, place)
    return changes


def make_ready(caller: Caller, client: str, *, dry_run: bool = False) -> list[Change]:
    """Bring up to date the set-up that a client started here would have, or make one for just this folder.

    Returns the files that it changed.
    """
    adapter, place = adapters.named(client), Place(caller)
    in_force, folder = places_in_force(adapter, place), _folder_read(adapter, place)
    folders = in_force[:1] or [folder]
    if folders[0]:
        # In a linked worktree, a client may take its hooks from the same folder of the main one.
        in_main = os.path.normpath(os.path.join(place.project.main, os.path.relpath(folders[0], place.project.here)))
        if sources.main_work_tree(place.folders_from_top[0]) and os.path.isdir(in_main):
            folders.append(in_main)
    plan = installation(caller, adapter, place, folders)
    if not in_force and folder != place.project.here:
        _enter(plan.own_file(f"{adapter.name}-subfolders"), folder, wanted=True)
    plan.check()
    if not dry_run:
        _link(place)
    return [each for each in (plan.changes() if dry_run else plan.write()) if each.change != "unchanged"]


def needed_in(caller: Caller, client: str, folder: str) -> list[Change]:
    """What `make_ready` would change for a worktree that is yet to be made."""
    adapter, place = adapters.named(client), Place(caller)
    plan = installation(caller, adapter, place, [None] if is_installed(adapter, place, None) else [folder, place.cwd])
    plan.check()
    return [each for each in plan.changes() if each.change != "unchanged"]


def warn_if_missing(caller: Caller, client: str) -> None:
    with suppress(AtmError, OSError):
        _warn_if_missing(caller, adapters.named(client), Place(caller))


def installation(caller: Caller, adapter: Adapter, place: Place, folders: Sequence[str | None]) -> Plan:
    """What a set-up of these project folders would write. None stands for the user."""
    plan = Plan(caller)
    for folder in folders:
        unnoted = is_installed(adapter, place, folder)
        for target in adapter.targets(folder, place):
            plan.add(target, unnoted=unnoted)
    for folder in _hooks_elsewhere(adapter, folders):
        plan.add(adapter.targets(folder, place)[0], unnoted=is_installed(adapter, place, folder))
    setups = plan.own_file(f"{adapter.name}-setups")
    for target in adapter.shared_targets(place):
        plan.add(target, shared=True, unnoted=bool(setups.text))
        _enter(setups, _setup_name(place, folders), wanted=True)
    return plan


def places_in_force(adapter: Adapter, place: Place) -> list[str | None]:
    """The set-ups that a client started here would have: project folders, and None for the user's."""
    found = [each for each in (*adapter.settings_folders(place), None) if is_installed(adapter, place, each)]
    return [each for each in found if each is None or is_installed(adapter, place, adapter.hooks_folder(each))]


def doubled(adapter: Adapter, place: Place) -> str | None:
    """A warning, if a client started here would run each of atm's hooks more than once."""
    if not adapter.runs_every_copy or len(folders := places_in_force(adapter, place)) < 2:
        return None
    paths = " and ".join(adapter.targets(folder, place)[0].path for folder in folders)
    return f"{adapter.title} runs atm's hooks from {paths}, so its agents get mail twice"


def is_installed(adapter: Adapter, place: Place, folder: str | None) -> bool:
    target = adapter.targets(folder, place)[0]
    file = ClientFile(target.path)
    if target.content is not None:
        return entries.MARK in file.text_before
    with file.understood():
        return hook_entries.has_hooks(file.document) or adapter.shows_set_up(file.document)


def any_set_up(caller: Caller) -> bool:
    """For this project or for the user. atm's own notes count too, since an agent can edit a project's files."""
    place, plan = Place(caller), Plan(caller)
    near = [*sources.upward(place.cwd), *sources.upward(os.path.dirname(caller.settings.project_file or place.cwd))]
    try:
        return any(
            plan.has_note(adapter.targets(folder, place)[0]) or is_installed(adapter, place, folder)
            for adapter in adapters.every()
            for folder in dict.fromkeys([None, *near, *_project_folders(caller, adapter, place)])
        )
    except (AtmError, OSError):
        return True


def shell_obstacle(adapter: Adapter, place: Place) -> str | None:
    """Why the client's agents cannot run atm's commands unattended, if its settings show that."""
    try:
        return adapter.shell_obstacle(place)
    except (AtmError, OSError):
        return None  # `doctor` reports a file that cannot be read


def way_to_send(caller: Caller, adapter: Adapter) -> str:
    """What the primer teaches: something that this client, as it is set, lets an agent do unasked."""
    if shell_obstacle(adapter, Place(caller)):
        return frame.BY_TOOLS
    return frame.BY_HEREDOC if adapter.takes_heredocs else frame.BY_QUOTES


def link_path(place: Place) -> str:
    return entries.LINK.replace("~", place.home, 1)


def _removal(caller: Caller, adapter: Adapter, place: Place, folders: Sequence[str | None]) -> Plan:
    plan = Plan(caller)
    for folder in folders:
        unnoted = is_installed(adapter, place, folder)
        for target in adapter.targets(folder, place):
            plan.take_out(target, unnoted=unnoted)
        if folder:
            _enter(plan.own_file(f"{adapter.name}-subfolders"), folder, wanted=False)
    elsewhere = _hooks_elsewhere(adapter, folders)
    for folder in elsewhere:
        plan.take_out(adapter.targets(folder, place)[0], unnoted=is_installed(adapter, place, folder))
    # What all set-ups share goes with the last of them. One whose folder was deleted no longer counts.
    setups = plan.own_file(f"{adapter.name}-setups")
    for name in _lines(setups):
        if name == _setup_name(place, folders) or name in folders or not (name == "user" or os.path.isdir(name)):
            _enter(setups, name, wanted=False)
    if setups.text_before and not setups.text:
        for target in adapter.shared_targets(place):
            plan.take_out(target, shared=True, unnoted=True)
    for folder in (*folders, *elsewhere):
        adapter.after_removal(plan.file, folder, place)
    return plan


def _hooks_elsewhere(adapter: Adapter, folders: Sequence[str | None]) -> list[str]:
    """The other folders from which the client takes the hooks of these."""
    sources_of_hooks = dict.fromkeys(adapter.hooks_folder(each) for each in folders if each)
    return [each for each in sources_of_hooks if each not in folders]


def _project_folders(caller: Caller, adapter: Adapter, place: Place) -> list[str]:
    """The project in each work tree, and the subfolders that `ensure` has set up."""
    tops = [place.project.here, *place.project.elsewhere]
    listed = _lines(Plan(caller).own_file(f"{adapter.name}-subfolders"))
    below = [each for each in listed if os.path.isdir(each) and any(is_within(each, top) for top in tops)]
    return [*dict.fromkeys([*tops, *below])]


def _folder_read(adapter: Adapter, place: Place) -> str:
    """Where to set up, for a client that is started here."""
    return place.project.here if place.project.here in adapter.settings_folders(place) else place.cwd


def _setup_name(place: Place, folders: Sequence[str | None]) -> str:
    return "user" if None in folders else place.project.main


def _lines(file: ClientFile) -> list[str]:
    return (file.text or "").splitlines()


def _enter(file: ClientFile, line: str, *, wanted: bool) -> None:
    """Put a line into one of atm's own lists, or take it out."""
    if (line in _lines(file)) != wanted:
        lines = [*_lines(file), line] if wanted else [each for each in _lines(file) if each != line]
        file.text = "".join(f"{each}\n" for each in lines) or None


def _warn_if_missing(caller: Caller, adapter: Adapter, place: Place) -> None:
    if not (places_in_force(adapter, place) and os.access(link_path(place), os.X_OK)):
        client = adapter.name
        caller.warn(f"{client} has no atm hooks here, so mail waits for `atm read`. Run `atm setup {client}`.")


def own_program() -> str:
    candidates = [os.path.realpath(sys.argv[0]), os.path.join(sysconfig.get_path("scripts"), "atm")]
    program = next((each for each in candidates if os.path.basename(each) == "atm" and os.path.isfile(each)), None)
    if program is None:
        raise Refused(
            "the `atm` program was not found",
            "Install atm with `uv tool install` or `pipx install`, and run `atm setup` with it.",
        )
    return program


def _link(place: Place) -> None:
    program, link = own_program(), link_path(place)
    files.make_folder(os.path.dirname(link))
    os.symlink(program, aside := files.aside(link))
    os.replace(aside, link)
    hook_entries.install_script(os.path.dirname(link))

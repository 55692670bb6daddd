"""What `doctor` says about one client: its version, its set-up, and what in its settings would stop an agent."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator

from atm.agents.adapters.base import BY_TMUX, Adapter
from atm.agents.setup import installing
from atm.agents.setup.start_folder import Place
from atm.caller import Caller
from atm.model.errors import AtmError
from atm.model.finding import Finding
from atm.model.times import age
from atm.store import clock
from atm.store.files import is_within


def findings(
    caller: Caller, adapter: Adapter, place: Place, starts: list[Place], last_ran: int | None
) -> list[Finding]:
    """`starts` are where its members are started."""
    try:
        return [*_findings(caller, adapter, place, starts, last_ran)]
    except (AtmError, OSError) as error:
        return [Finding("warning", "ATM_CLIENT_SETTINGS_UNREADABLE", str(error), "Correct that file.")]


def _findings(
    caller: Caller, adapter: Adapter, place: Place, starts: list[Place], last_ran: int | None
) -> Iterator[Finding]:
    client, folders = adapter.name, installing.places_in_force(adapter, place)
    paths = ", ".join(adapter.targets(folder, place)[0].path for folder in folders)
    if folders and not os.access(link := installing.link_path(place), os.X_OK):
        message = f"the hooks of {client} run {link}, which is missing"
        yield Finding("warning", "ATM_HOOKS_BROKEN", message, f"Run `atm setup {client}`.")
    elif last_ran:
        where = f" (set up in {paths})" if folders else ""
        yield Finding(
            "info", "ATM_HOOKS_RAN", f"the hooks of {client} last ran {age(clock.now() - last_ran)} ago{where}"
        )
    elif folders:
        message = f"{client} is set up in {paths}, but its hooks have never run for a member"
        advice = f"{adapter.trust_step} A member must be started by `atm up` or `atm run NAME -- {client}`."
        yield Finding("warning", "ATM_HOOKS_NEVER_RAN", message, advice)
    if not folders:
        if any(
            installing.is_installed(adapter, place, each) for each in (place.project.here, *place.project.elsewhere)
        ):
            message = f"{client} is set up for this project, but would not find that when started in {place.cwd}"
            yield Finding("warning", "ATM_SETUP_INCOMPLETE", message, f"Start it with `atm run NAME -- {client}`.")
        return
    program = shutil.which(client, path=place.environ.get("PATH"))
    yield from _setup(caller, adapter, place, folders)
    yield from _program(adapter, place, program)
    for problem in dict.fromkeys(problem for each in starts for problem in adapter.problems(each, program)):
        yield Finding("warning", *problem)
    if obstacle := adapter.shell_obstacle(place):
        advice = "Its agents are told to use atm's MCP tools, which attach no files. Their scripts cannot use atm."
        usual = obstacle == adapter.usual_obstacle
        yield Finding("info" if usual else "warning", "ATM_SANDBOX_READ_ONLY", obstacle, advice)


def _setup(caller: Caller, adapter: Adapter, place: Place, folders: list[str | None]) -> Iterator[Finding]:
    """A repeat of the set-up would change nothing, unless it is old or the settings have changed since."""
    for folder in folders:
        changes = installing.installation(caller, adapter, place, [folder]).changes()
        if stale := [each.path for each in changes if each.change != "unchanged"]:
            message = f"the set-up of {adapter.name} is old or incomplete in {', '.join(stale)}"
            advice = (
                f"Run `atm setup {adapter.name}{'' if folder else ' --user'}`. Until then its agents may be blocked."
            )
            yield Finding("warning", "ATM_SETUP_INCOMPLETE", message, advice)
    if twice := installing.doubled(adapter, place):
        advice = f"Keep one set-up. Run `atm setup {adapter.name} --remove`, with --user to remove yours instead."
        yield Finding("warning", "ATM_HOOKS_BROKEN", twice, advice)
    if is_within(os.path.realpath(__file__), os.path.realpath(place.project.here)) and place.project.here != place.home:
        message = f"atm is installed inside {place.project.here}, so an agent that edits it can run anything unasked"
        advice = f"Install atm elsewhere, as with pipx, and run `atm setup {adapter.name}` with that copy."
        yield Finding("warning", "ATM_PROGRAM_EDITABLE", message, advice)


def _program(adapter: Adapter, place: Place, program: str | None) -> Iterator[Finding]:
    found = adapter.version_of(program, place) if program else None
    version = found or ("(its version is unknown)" if program else "(not on PATH)")
    route = adapter.own_route or adapter.nudge_route(place.environ) or BY_TMUX
    sandbox = "on" if adapter.is_sandboxed(place) else "off"
    yield Finding("info", "ATM_CLIENT", f"{adapter.title} {version}: sandbox {sandbox}, woken by {route}")
    if found and adapter.is_old(found):
        message = f"{adapter.title} {found} is older than {adapter.tested_version}, the oldest that atm is tested with"
        yield Finding("warning", "ATM_CLIENT_OLD", message, "Update it. Its hooks may deliver nothing, or not wake it.")
    if route == BY_TMUX and not shutil.which("tmux", path=place.environ.get("PATH")):
        message = f"an idle {adapter.title} is woken through tmux, which is not on PATH"
        yield Finding("warning", "ATM_NOT_WOKEN", message, f"Install tmux. {adapter.wake_advice}")

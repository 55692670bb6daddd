from __future__ import annotations

from contextlib import closing

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import one_line
from atm.model.times import local_time

if TYPE_CHECKING:
    from atm.cli.options import AsJson, Sequence, Team
    from atm.model.address import Address

_SAID = {"updated": "has new mail, so it runs again", "paused": "is put back"}


def command(
    name: Annotated[str, "The member: NAME or NAME@TEAM. It is added to the team if it is new."],
    *command: Annotated[str, "The program and its arguments, after --."],
    drain: Annotated[bool, "Exit once the board holds nothing more for this member."] = False,
    task_timeout: Annotated[str | None, "End the command after this long, and fail its task.", "DURATION"] = None,
    retry_on: Annotated[Sequence[str], "At this exit status, put the task back and pause.", "STATUS"] = (),
    land: Annotated[bool, "Run it in a worktree of its own, and have `atm land` land what it changes."] = False,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Make any program a worker: it runs once for each task, with the task on standard input."""
    from atm.launch.work import work

    def ready(me: Address) -> None:
        output.warnings()
        output.to_stderr(f"Working as {me}.")

    output.catch_sigterm()
    caller = output.caller_for(None, team)
    events = work(
        caller,
        name,
        command,
        drain=drain,
        task_timeout=task_timeout,
        retry_on=retry_on,
        land=land,
        echo=output.pass_on,
        ready=ready,
    )
    with closing(events):
        for event in events:
            for warning in event.warnings:
                caller.warn(warning)
            output.warnings()
            if json:
                output.show_line(event.to_json())
            else:
                about = f": {one_line(event.task.first.summary)}" if event.event == "started" else ""
                if event.until:
                    about = f". Paused until {local_time(event.until, event.at)}: {one_line(event.note or '')[:200]}"
                what, said = "task", _SAID.get(event.event, event.event) + about
                if event.task.first.round.reviews:
                    what = "review of task"
                    said = f"declined: {one_line(event.note or '')[:200]}" if event.event == "failed" else said
                output.show(f"{event.member.name}: {what} {event.task.name} {said}")

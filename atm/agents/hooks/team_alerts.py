"""Telling the lead that a member has stopped working: it is gone, stalled or blocked.

Any session's waker looks, and so does any command that reads mail or tasks. Only `atm land` takes a task away, since
half-done work may sit in that member's folder.
"""

from __future__ import annotations

import os

from atm.agents.hooks.hook_shortcut import FAILED
from atm.agents.sessions import presence
from atm.agents.sessions.pauses import Pause
from atm.agents.sessions.session import Session
from atm.caller import Caller
from atm.mail import alerts, attempts, post
from atm.model.address import HUMAN, LEAD, Address
from atm.model.ids import derived_id
from atm.model.presence import BLOCKED, ERROR, LOGIN, RUNNING
from atm.model.task import Task
from atm.model.text import one_line, plural, shell_word
from atm.model.times import age, local_time
from atm.store import clock, files, team_rules
from atm.store.layout import Team

GRACE_MILLIS = 20_000  # for a member to come back, as after a restart
PROMPT_MILLIS = 30_000  # for someone to answer a permission dialog
_STOPPING_MILLIS = 60_000  # for a member that was asked to stop to do so
_LOOK_MILLIS = 10_000  # a member may have run this long after it was last seen to
_STOPPED, _SEEN, _REPORTED = "stopped", "seen-running", "reported-gone"


def expect_absence(team: Team, name: str) -> None:
    """The member is about to be stopped on purpose."""
    files.write_file(presence.folder(team, name).file(_STOPPED), b"", durable=False)


def expect_presence(team: Team, name: str) -> None:
    files.remove(presence.folder(team, name).file(_STOPPED))


def check(caller: Caller, team_name: str) -> None:
    team = caller.root.team(team_name)
    for name in team.folder("presence").names():
        with caller.best_effort(f"it was not checked whether {name} is still at work"):
            there = presence.look(team, name)
            if there.sessions or there.worker == RUNNING:
                _note_running(team, name)
            elif not there.waiting_for:
                _gone(caller, team, name)
            if there.pause:
                _paused(caller, team.address(name), there.pause)
            elif there.state == BLOCKED:
                _blocked(caller, team.address(name), there)


def gone_since(caller: Caller, team: Team, name: str) -> int | None:
    """When a member was last seen to run, if nothing of it runs now and no window will start it again."""
    there = presence.summary(team, name)
    runs = there.sessions or there.worker == RUNNING or there.waiting_for or there.running_task or there.where.running
    return None if runs else _left_at(caller, team, name)


def stalled(caller: Caller, task: Task) -> None:
    member, name = task.first.to, shell_word(task.name)
    text = (
        f"{member.name} is idle with task {name} still open, though it was reminded. "
        f"Ask it: atm ask {member.name} TEXT. Or give it to another: atm tasks release {name}"
    )
    _send(caller, "stalled", member, task.messages[-1].message_id, text, [task])


def no_progress(caller: Caller, member: Address, occurrence: str, seconds: float) -> None:
    text = f"{member.name} is busy, but has shown no progress for {age(int(seconds * 1000))}. "
    text += f"A person can look at its terminal{_way_to(caller, member)}"
    _send(caller, "stalled", member, occurrence, text, _tasks(caller, member), to_the_person=True)


def put_back_often(caller: Caller, task: Task, times: list[int], reason: str) -> None:
    member, name = task.first.to, shell_word(task.name)
    text = (
        f"Task {name} was put back {len(times)} times, lately by {member.name}: {reason}. It is still being tried. "
        f"To move it: atm tasks reassign {name} NAME. To give up: atm tasks cancel {name}"
    )
    _send(caller, "put_back", member, f"{name} {times[0]}", text, [task], to_the_person=True)


def _note_running(team: Team, name: str) -> None:
    """Only a kernel lock says whether a member runs. This says since when it may not have, for the grace."""
    files.touch(path := presence.folder(team, name).file(_SEEN))
    os.utime(path)


def _last_running(caller: Caller, team: Team, name: str) -> int | None:
    """None for a member that has never had a client session or a worker."""
    place = presence.folder(team, name)
    moments = [files.changed_at(place.file(_SEEN)), files.changed_at(presence.worker_lock(team, name))]
    if last := presence.last_session(team, name):
        moments.append(Session(caller.root, last.session).activity().seen)
    return max(filter(None, moments), default=None)


def _left_at(caller: Caller, team: Team, name: str) -> int | None:
    """For a member that does not run. None while it may yet come back, or if it was stopped on purpose."""
    left_at = _last_running(caller, team, name)
    if left_at is None or clock.now() - left_at < GRACE_MILLIS:
        return None
    asked = files.changed_at(presence.folder(team, name).file(_STOPPED))
    return None if asked and left_at < asked + _STOPPING_MILLIS else left_at


def _gone(caller: Caller, team: Team, name: str) -> None:
    member = team.address(name)
    if (left_at := _left_at(caller, team, name)) is None or not caller.inbox(member).tally().owed:
        return
    # Whoever sends mail to someone who is away is told so. When the board hands a task over, nobody is.
    owed = [
        task
        for task in _tasks(caller, member)
        if not task.first.unread or task.first.sent_at <= left_at + _LOOK_MILLIS or task.first.record.get("from_board")
    ]
    # The board may hand it more while it is away. The file has when it left, and the tasks that were reported since.
    path = presence.folder(team, name).file(_REPORTED)
    reported = (files.read_file(path) or b"").decode("ascii", "replace").split()
    if reported[:1] != [str(left_at)]:
        reported = [str(left_at)]
    if owed := [task for task in owed if task.first.message_id not in reported]:
        first = shell_word(owed[0].name)
        others = f" and {plural(len(owed) - 1, 'other')}" if len(owed) > 1 else ""
        text = f"{name} is no longer running, and still has task {first}{others}. Only a person can start it again. "
        if team_rules.load(team).lands(member, team):
            text += "Its work moves by itself once another member is free, if a reviewer would be left."
        else:
            text += f"Or see what it left in its folder, and give the task to another: atm tasks release {first}"
        _send(caller, "worker_gone", member, f"{left_at} {len(reported)}", text, owed)
        files.write_file(path, " ".join([*reported, *(task.first.message_id for task in owed)]).encode())


def _paused(caller: Caller, member: Address, pause: Pause) -> None:
    text = f"{member.name} is blocked: {one_line(pause.reason)[:200]}"
    if pause.cause == LOGIN:
        text += f". A person must log its client in again{_way_to(caller, member)}"
    elif pause.asks:
        text += f", until {local_time(pause.until, clock.now())}" if pause.resets else ""
        text += f". Its client has opened a dialog, which a person must close{_way_to(caller, member)}"
    elif pause.resets:
        text += f", until {local_time(pause.until, clock.now())}. It goes on then, and nothing need be done."
    else:
        text += f". atm tries it again at {local_time(pause.until, clock.now())}, and then less and less often."
    # No model's turn is spent on what will pass by itself: the lead may be near a limit too.
    wake = None if pause.cause in (LOGIN, ERROR) else False
    _send(caller, BLOCKED, member, str(pause.first), text, _tasks(caller, member), to_the_person=True, wake=wake)


def _blocked(caller: Caller, member: Address, there: presence.MemberPresence) -> None:
    session, _, activity = next(each for each in there.sessions if each.activity.state in ("asking", FAILED))
    if clock.now() - activity.seen >= PROMPT_MILLIS:
        text = (
            f"{member.name} is blocked: {there.reason}. A person must answer in its terminal{_way_to(caller, member)}"
        )
        _send(
            caller, BLOCKED, member, f"{session.id} {activity.seen}", text, _tasks(caller, member), to_the_person=True
        )


def _way_to(caller: Caller, member: Address) -> str:
    """The end of a sentence about its terminal."""
    last = presence.last_session(caller.root.team(member.team), member.name)
    in_tmux = last is not None and last.pane.startswith("%") and last.pane[1:].isdecimal()
    return f": tmux attach -t {last.pane}" if last and in_tmux else "."


def _tasks(caller: Caller, member: Address) -> list[Task]:
    return [task for task in attempts.owed_by(caller, member, limit=200) if task.task_id]


def _send(
    caller: Caller,
    kind: str,
    member: Address,
    occurrence: str,
    text: str,
    tasks: list[Task],
    *,
    to_the_person: bool = False,
    wake: bool | None = None,
) -> None:
    to = [*(task.assigner for task in tasks), Address(LEAD, member.team)]
    if to_the_person or member.name.lower() == LEAD:
        to.append(Address(HUMAN, member.team))
    alert_id = derived_id(kind, member.key, caller.machine, occurrence)
    keys = {"task_id": tasks[0].task_id if tasks else None, "member": str(member), "wake": wake}
    for each in alerts.store(caller, kind, alert_id, text, [each for each in to if each != member], **keys):
        post.announce(caller, *each, in_passing=True)

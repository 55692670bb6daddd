"""Whether a member is there."""

from __future__ import annotations

from atm.model.light_typing import NamedTuple

ANY_MAIL = "any"
BLOCKED = "blocked"
# Why a member is paused. The last is for a worker whose command exited with a status of --retry-on.
LIMIT, OVERLOAD, LOGIN, ERROR, NOT_NOW = "limit", "overload", "login", "error", "not now"
RUNNING, ENDED, DIED = "running", "ended", "died"  # of a member's `atm work`
TASK_VARIABLE, WORKER_VARIABLE = "ATM_TASK_ID", "_ATM_WORKER"  # set for the command that a worker runs


class Whereabouts(NamedTuple):
    client: str | None = None
    cwd: str | None = None
    pane: str | None = None  # in tmux, and only while it runs
    running: bool = False  # otherwise the client and the folder are those of its last session


class Presence(NamedTuple):
    state: str = "offline"
    last_seen: int | None = None
    waiting_for: tuple[str, ...] = ()  # ANY_MAIL, or the id of a message whose answer is awaited
    held: bool = False
    hooked: bool = False  # a client session with atm's hooks runs as this member
    live: bool = False  # mail would reach it with no `atm read` still to be started
    wakeable: bool = False  # it is idle, and new mail would start a turn
    reason: str | None = None  # why it is blocked
    sessions: tuple[str, ...] = ()  # the ids of those client sessions
    worker: str | None = None  # RUNNING, ENDED or DIED, if `atm work` has ever run as this member
    running: bool = False  # a client session or a worker is known to be alive
    where: Whereabouts = Whereabouts()
    running_task: str | None = None  # the task whose command, under `atm work`, has not ended yet
    paused: str | None = None  # LIMIT or the like, while the member is blocked for that cause
    paused_since: int | None = None
    until: int | None = None  # when it will be tried again. None after a failed login

    def remedy(self, address: str) -> str:
        """What to do for a member that mail would not reach. Starting one that runs would give it two sessions."""
        if self.held:
            return f"Run `atm hold off --as {address}`"
        if self.state != BLOCKED and not self.where.running:
            return f"A person can start it with `atm up`, or with `atm run {address} -- CLIENT`"
        if self.until:
            return f"It is blocked ({self.reason}), and atm will try it again by itself"
        trouble = f"It is blocked ({self.reason})" if self.state == BLOCKED else "It has not run a hook lately"
        pane = self.where.pane or ""  # an agent can write this, and the person may paste it
        way = f" with `tmux attach -t {pane}`" if pane.removeprefix("%").isdigit() else ""
        return f"{trouble}. Look at its window{way}"

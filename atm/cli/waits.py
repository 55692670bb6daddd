"""How a wait ended, as text and as an exit status."""

from __future__ import annotations

from atm.cli import output
from atm.cli.pages import page_for
from atm.mail.wait_result import REACHED, TIMED_OUT, WaitResult, WaitResults
from atm.model.address import NOBODY
from atm.model.text import shell_word
from atm.render import waits

UNFINISHED, UNSUCCESSFUL = 4, 6
_PAST = {"read": "Read", "ack": "Acknowledged", "answer": "Answered", "done": "Done"}


def exit_status(result: WaitResult | WaitResults) -> int:
    return {REACHED: 0, TIMED_OUT: UNFINISHED}.get(result.outcome, UNSUCCESSFUL)


def describe(*results: WaitResult) -> str:
    lines = waits.mail(results, page_for(output.current_caller()))
    return "\n".join([*lines, *(line for result in results for line in _outcome(result))])


def _outcome(result: WaitResult) -> list[str]:
    team, first, lines = result.me.team, result.progress[0].copy, []
    name = shell_word(first.task_id or "") if result.goal == "done" else first.short_id
    states = {waits.state(each, team): each.lost for each in result.progress if not each.reached}
    if result.reached:
        # Only the board knows of a task whose mail `gc` has deleted.
        owners = [each.copy.to.seen_from(team) for each in result.progress if each.copy.to.name != NOBODY]
        by = f" by {', '.join(dict.fromkeys(owners))}" if owners else ""
        if result.goal != "answer" or not result.answers:
            lines.append(f"{_PAST[result.goal]}{by}.")
    elif result.timed_out:
        lines.append(f"Timed out. Still waiting for: {', '.join(states)}. Do not send it again.")
        lines.append(f"Resume with: atm wait {name} --for {result.goal}")
    elif stuck := result.progress[0].stuck_behind:
        lines.append(f"{name} cannot start: its prerequisite {', '.join(stuck[:5])} ended without success.")
    elif not states:
        lines.append(f"{name} is not known to be {_PAST[result.goal].lower()} by everyone it was meant for.")
    else:
        lines.append(f"{name} will not be {_PAST[result.goal].lower()}: {', '.join(filter(states.get, states))}.")
    return lines

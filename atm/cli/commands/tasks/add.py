from __future__ import annotations

from atm.board import plan as plans
from atm.board.plan_faults import Faults
from atm.caller import Caller
from atm.cli import output
from atm.cli.text_input import standard_input, text_from
from atm.mail.named_file import permitted_path
from atm.model import limits
from atm.model.errors import BadFile, BadUsage, OverLimit
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.text import listed, shell_word
from atm.render import board
from atm.store import clock, files
from atm.tasks.add import add

if TYPE_CHECKING:
    from atm.cli.options import After, As, AsJson, NoReview, Paths, Priority, Review, Reviewer, Sequence, Stdin, Team


def command(
    id: Annotated[str | None, "A short name for the task."] = None,
    text: Annotated[str | None, "What is to be done. The default is the id."] = None,
    *,
    plan: Annotated[str | None, "Add every task of this file, or none. - is standard input.", "FILE"] = None,
    format: Annotated[str | None, "toml, json or markdown. By default the file's ending, or toml.", "FORMAT"] = None,
    for_: Annotated[Sequence[str], "Only these members, or this group, may take it.", "NAMES"] = (),
    after: After = (),
    paths: Paths = (),
    due: Annotated[str | None, "Alert you if it is still open this long after it is handed over.", "DURATION"] = None,
    priority: Priority = None,
    review: Review = False,
    reviewer: Reviewer = (),
    no_review: NoReview = False,
    update: Annotated[bool, "Edit the open tasks that differ, and do not refuse them."] = False,
    stdin: Stdin = False,
    dry_run: Annotated[bool, "Check everything and add nothing."] = False,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> None:
    """Put a task, or a whole plan, on the board. It goes to whoever is free once it is ready."""
    caller = output.caller_for(as_, team)
    faults, reviewed = Faults(), plans.review_wanted(review, reviewer, no_review)
    if plan is not None:
        if id is not None or for_ or after or paths or due or stdin or priority:
            raise BadUsage("--plan takes every detail from its file", "Leave out the other arguments.")
        tasks = _plan_in(caller, plan, format, faults)
        tasks = [each._replace(review=reviewed) if each.review is None else each for each in tasks]
    elif format is not None:
        raise BadUsage("--format goes with --plan", "Write: atm tasks add --plan - --format FORMAT")
    elif id is None:
        raise BadUsage("the task has no id", "Write: atm tasks add ID TEXT, or: atm tasks add --plan FILE")
    elif text is None and not stdin and id.lower().endswith(".toml"):
        raise BadUsage(f"{shell_word(id)} looks like a plan", f"Did you mean: atm tasks add --plan {shell_word(id)}")
    else:
        if text is None and not stdin and plans.format_of(id):
            caller.warn(f"this adds one task. If {shell_word(id)} is a plan: atm tasks add --plan {shell_word(id)}")
        text = text_from(caller, text, stdin)
        task = plans.NewTask(id, text, listed(after), listed(for_), listed(paths), due)
        tasks = [task._replace(priority=priority, review=reviewed)]
    result = add(caller, tasks, update=update, dry_run=dry_run, faults=faults)
    (output.result if dry_run else output.done)(result, board.added(result, clock.now()), json)


def _plan_in(caller: Caller, path: str, format: str | None, faults: Faults) -> list[plans.NewTask]:
    if path == "-":
        if (data := standard_input(limits.PLAN_BYTES)) is None:
            raise OverLimit(f"the plan is larger than {limits.PLAN_BYTES} bytes", "Add it in parts.")
        return plans.parse(data, plans.STANDARD_INPUT, format, caller.warn, faults)
    piped = f"Give the plan on standard input: atm tasks add --plan - --format {plans.format_of(path) or 'toml'}"
    try:
        data = files.read_file(permitted_path(caller, path, "--plan", piped), limits.PLAN_BYTES, follow=True)
    except OSError as error:
        raise files.unreadable(error, path, BadFile) from None
    if data is None:
        raise BadFile(f"--plan {path} does not exist", "Name a TOML, JSON or Markdown file, or - for standard input.")
    return plans.parse(data, path, format, caller.warn, faults)

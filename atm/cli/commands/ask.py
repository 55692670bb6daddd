from __future__ import annotations

from atm.cli import output, sends
from atm.cli.text_input import text_from
from atm.mail.conversation import ask
from atm.mail.named_file import permitted_path
from atm.mail.wait_result import check_request
from atm.model.errors import BadFile
from atm.model.jsontext import Json, parse_document
from atm.model.light_typing import TYPE_CHECKING, Annotated
from atm.model.questions import check_questions
from atm.store import files

if TYPE_CHECKING:
    from atm.caller import Caller
    from atm.cli.options import As, AsJson, Key, Sequence, Stdin, Team, Timeout


def command(
    to: Annotated[str, "Whom to ask: a member, or human for the person."],
    text: Annotated[str | None, "The question."] = None,
    *,
    stdin: Stdin = False,
    option: Annotated[Sequence[str], "An answer to offer. Repeat it for up to 3.", "LABEL[:WHY]"] = (),
    questions: Annotated[str | None, "A JSON file of 1 to 3 questions with options.", "FILE"] = None,
    due: Annotated[str | None, "Alert you if it is still open after this long.", "DURATION"] = None,
    default: Annotated[str | None, "With --due: the answer if nobody gives one in time.", "LABEL"] = None,
    ttl: Annotated[str | None, "Do not deliver it after this long.", "DURATION"] = None,
    re: Annotated[str | None, "Ask in the thread of this message or task.", "ID"] = None,
    timeout: Timeout = None,
    no_wait: Annotated[bool, "Return at once; `atm wait` gets the answer later."] = False,
    key: Key = None,
    as_: As = None,
    team: Team = None,
    json: AsJson = False,
) -> int:
    """Ask a question, and wait for its answer."""
    caller = output.caller_for(as_, team)
    goal = check_request(None if no_wait else "answer", timeout, task=False)
    structured = None if questions is None else _questions_in(caller, questions)
    text = text_from(caller, text, stdin)
    sent = ask(
        caller, to, text, options=option, questions=structured, key=key, due=due, ttl=ttl, re=re, default=default
    )
    return sends.report(caller, sent, json, to=to, goal=goal, timeout=timeout)


def _questions_in(caller: Caller, path: str) -> list[Json]:
    try:
        data = files.read_file(permitted_path(caller, path, "--questions"), follow=True)
        if data is None:
            raise BadFile(f"--questions {path} does not exist", "Name a JSON file.")
        return check_questions(parse_document(data), path)
    except (OSError, ValueError) as error:
        raise BadFile(f"{path}: {error}", "Correct that file and try again.") from None

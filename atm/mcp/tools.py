"""The tools. A class is one tool: its docstring and fields are what the model sees, so keep them short."""

from __future__ import annotations

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from atm.board.plan import NewTask, from_entries
from atm.board.plan_faults import Faults
from atm.mail import conversation
from atm.mail.ack import ack
from atm.mail.draft import Draft
from atm.mail.read import Selection, reading
from atm.mail.search import search
from atm.mail.status import status
from atm.mail.wait_result import check_timeout
from atm.mcp import results
from atm.mcp.call import Call
from atm.model import states
from atm.model.errors import BadUsage
from atm.model.jsontext import Json
from atm.model.text import listed
from atm.render import board, mail_text
from atm.store import clock
from atm.tasks.add import add
from atm.tasks.diff import diff
from atm.tasks.edit import edit
from atm.tasks.life_cycle import finishing
from atm.tasks.listing import list_tasks
from atm.tasks.read_part import reading_part
from atm.tasks.retract import retract
from atm.tasks.sending import send
from atm.tasks.show import show
from atm.tasks.take import taking
from atm.tasks.verbs import cancel, reassign, rejecting, release
from atm.tasks.wait import waiting, waiting_after, waiting_for_all
from atm.teams import identity

ASK_SECONDS = 50  # the TypeScript SDK gives a call up after 60, and the id to resume with would be lost
Seconds = Annotated[str, WithJsonSchema({"type": "number"})]  # "2m" is taken too, as on the command line
Names = Annotated[list[str], BeforeValidator(lambda value: listed(value) if isinstance(value, str) else value)]
_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
_TASK = {"id": _TEXT, "text": _TEXT, "after": _TEXTS, "for": _TEXTS, "paths": _TEXTS, "due": _TEXT}
Plan = Annotated[list[Json], WithJsonSchema({"type": "array", "items": {"type": "object", "properties": _TASK}})]
Key = Annotated[str | None, Field(description="Makes a retry safe")]


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    only_looks: ClassVar[bool] = False

    @abstractmethod
    def run(self, call: Call) -> str: ...

    @classmethod
    def input_schema(cls) -> Json:
        """With no titles, defaults or nullable unions: they cost context, and some models' APIs refuse them."""
        full = cls.model_json_schema()
        properties = {}
        for name, field in full["properties"].items():
            flat = field.get("anyOf", [{}])[0] | field
            properties[name] = {key: flat[key] for key in ("type", "items", "enum", "description") if key in flat}
        return {"type": "object", "properties": properties} | {key: full[key] for key in full.keys() & {"required"}}

    @classmethod
    def parse(cls, arguments: dict[str, Any]) -> Tool:
        # Models fill in arguments that they do not want with null or "".
        given = {name: value for name, value in arguments.items() if value is not None and value != ""}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, each['loc']))[:40]}: {each['msg']}" for each in error.errors()[:5]]
            raise BadUsage("; ".join(faults), f"Its arguments: {', '.join(cls.model_fields) or 'none'}.") from None


class Send(Tool):
    """Send a message, or with task_id a task, to teammates."""

    to: str = Field(description="name, name@team, a comma list, or * for the team")
    text: str
    requires_ack: bool = False
    task_id: str | None = Field(None, description="Makes it a task, open until done")
    due: str | None = Field(None, description="Alert if open after this, e.g. 30m")
    ttl: str | None = Field(None, description="Do not deliver after this, e.g. 2h")
    re: str | None = Field(None, description="Id of a thread to join")
    summary: str | None = None
    key: Key = None
    wake: bool = Field(True, description="false leaves an idle agent asleep")
    require_live: bool = Field(False, description="Refuse if nobody is there")
    notify_when_idle: bool = Field(False, description="Notice when their turn ends")

    def run(self, call: Call) -> str:
        draft = Draft(**self.model_dump(exclude={"to", "require_live"}))
        return results.sent(send(call.caller, self.to, draft, require_live=self.require_live), call.page)


class Read(Tool):
    """Get your new mail and mark it read. With id, open any one message instead."""

    wait: Seconds | None = Field(None, description="Seconds to wait if there is none")
    ack: bool = Field(False, description="Also ack what needs it")
    id: str | None = None
    thread: bool = Field(False, description="With id: its whole thread")
    offset: int = Field(0, ge=0, description="With id: continue a cut message")

    def run(self, call: Call) -> str:
        if self.id is not None:
            if self.ack:
                raise BadUsage("ack does not go with id", "Use the ack tool.")
            if self.offset:
                return results.part(call.show(reading_part(call.caller, self.id)), self.offset, call.page)
            return results.opened(show(call.caller, self.id, thread=self.thread), call.page)
        if self.thread or self.offset:
            raise BadUsage("thread and offset need an id", "Give the message's id too.")
        chosen = Selection(timeout=self.wait, ack=self.ack)
        return results.mail(call.show(reading(call.caller, chosen, mail_text.budget(call.page))), call.page)


class Ack(Tool):
    """Acknowledge a message or accept a task."""

    id: str
    text: str | None = None

    def run(self, call: Call) -> str:
        return results.acknowledged(ack(call.caller, self.id, self.text, check_fits=call.page.check_fits), call.page)


class Ask(Tool):
    """Ask a teammate or human, and wait. Give to and text, or resume."""

    to: str | None = None
    text: str | None = None
    options: list[str] = Field([], description="Up to 3, each LABEL or LABEL:why")
    due: str | None = None
    default: str | None = Field(None, description="Answer at due")
    ttl: str | None = None
    re: str | None = None
    wait: Seconds | None = Field(None, description="Seconds; default 50")
    key: Key = None
    resume: str | None = Field(None, description="Id of an earlier question")

    def run(self, call: Call) -> str:
        caller = call.caller
        wait = self.wait or ASK_SECONDS
        check_timeout(wait)
        if self.resume is not None:
            return results.waited(call.show(waiting(caller, self.resume, None, wait)), call.page)
        if self.to is None or self.text is None:
            raise BadUsage("to and text are required", "Give both, or give resume to wait for an earlier question.")
        details = self.model_dump(include={"options", "key", "due", "default", "ttl", "re"})
        sent = conversation.ask(caller, self.to, self.text, **details)
        if (waited := call.show(waiting_after(caller, sent, "answer", wait)).waited) is not None:
            return results.waited(waited, call.page)
        return f"{results.sent(sent, call.page)}\n{results.resume(sent.message_id[:8])}"


class Reply(Tool):
    """Answer a message or question in its thread."""

    id: str
    text: str
    key: Key = None

    def run(self, call: Call) -> str:
        sent = conversation.reply(call.caller, self.id, self.text, key=self.key, check_fits=call.page.check_fits)
        return results.sent(sent, call.page)


class Tasks(Tool):
    """List, change, close or move tasks. add puts them on the board, for whoever is free; next takes one."""

    action: Literal[
        "list", "add", "edit", "next", "done", "fail", "reject", "release", "cancel", "reassign", "diff"
    ] = "list"
    id: str | None = None
    text: str | None = Field(None, description="add, edit: the work. Otherwise a note")
    to: str | None = Field(None, description="reassign: the new owner. add, edit: who may take it")
    after: Names | None = Field(None, description="ids to finish first")
    paths: Names | None = Field(None, description="files it will change")
    due: str | None = Field(None, description="edit: none removes it")
    priority: int | None = None
    review: bool | None = None
    reviewer: Names | None = None
    plan: Plan = Field([], description="add: many tasks at once")
    update: bool = False
    assignee: str | None = None
    with_dependents: bool = False
    next: bool = Field(False, description="done, fail, reject: also take the next task")
    wait: Seconds | None = Field(None, description="next: seconds to wait for one")
    mine: bool = False
    overdue: bool = False
    all: bool = Field(False, description="List closed ones too")

    def run(self, call: Call) -> str:
        caller, page, review = call.caller, call.page, self.reviewer or self.review
        self._check_details()
        if self.action == "add":
            faults = Faults()
            return board.added(add(caller, self._new_tasks(faults), update=self.update, faults=faults), clock.now())
        if (self.action in ("list", "next")) != (self.id is None):
            raise BadUsage(
                "id goes with every action but list and next, and they need it", "Give both, or neither to list."
            )
        if self.action == "next":
            return results.taken(call.show(taking(caller, self.wait)), page)
        if self.id is None:
            return results.tasks(list_tasks(caller, mine=self.mine, overdue=self.overdue, closed=self.all), page)
        if self.action == "diff":
            return results.patch(diff(caller, self.id), page)
        if self.action == "edit":
            lists = {"after": self.after, "paths": self.paths, "for_": listed(self.to) if self.to else None}
            due = "" if self.due == "none" else self.due  # `parse` takes "" for an argument that was not meant
            result = edit(caller, self.id, self.text, due=due, priority=self.priority, review=review, **lists)
        elif self.action == "release":
            result = release(caller, self.id, self.text)
        elif self.action == "cancel":
            result = cancel(caller, self.id, self.text, assignee=self.assignee, dependents=self.with_dependents)
        elif self.action == "reassign":
            if self.to is None:
                raise BadUsage("reassign needs to", "Name the new owner.")
            result = reassign(caller, self.id, self.to, self.text, assignee=self.assignee)
        elif self.action == "reject":
            result = call.show(rejecting(caller, self.id, self.text, take_next=self.next))
        else:
            state, fits = states.DONE if self.action == "done" else states.FAILED, page.check_fits
            result = call.show(finishing(caller, self.id, state, self.text, take_next=self.next, check_fits=fits))
        call.refused = result.error is not None
        return results.changed(result, page)

    def _check_details(self) -> None:
        """To ignore one of these would give the task to the wrong member, or at the wrong time."""
        unused, advice = ["after", "paths", "due", "priority", "review", "reviewer"], "They go with add and edit."
        if self.action == "add" and self.plan:
            unused, advice = ["to", *unused], "Give them in each task of the plan, with for in place of to."
        elif self.action == "release" and self.to:
            unused, advice = ["to"], "To name the new owner, use reassign."
        elif self.action == "cancel" and self.to:
            unused, advice = ["to"], "To pick one of several owners, use assignee."
        elif self.action not in ("release", "reassign"):
            return
        if given := [name for name in unused if getattr(self, name)]:
            raise BadUsage(f"this {self.action} cannot use {', '.join(given)}", advice)

    def _new_tasks(self, faults: Faults) -> list[NewTask]:
        if bool(self.plan) == (self.id is not None):
            raise BadUsage("add takes id and text, or plan", "Give one of the two.")
        if self.id is None:
            return from_entries(self.plan, faults=faults)
        task = NewTask(self.id, self.text, self.after or (), listed(self.to or ""), self.paths or (), self.due)
        return [task._replace(priority=self.priority, review=self.reviewer or self.review)]


class Wait(Tool):
    """Wait until tasks are done, or mail that you sent is answered or acked."""

    ids: Names
    until: Literal["read", "ack", "answer", "done"] | None = None
    any: bool = False
    wait: Seconds | None = Field(None, description="Seconds; default 50")

    def run(self, call: Call) -> str:
        waited = waiting_for_all(call.caller, self.ids, self.until, self.wait or ASK_SECONDS, first_only=self.any)
        return results.waited_for_all(call.show(waited), call.page)


class Retract(Tool):
    """Withdraw a message or task that you sent."""

    id: str
    reason: str | None = None

    def run(self, call: Call) -> str:
        result = retract(call.caller, self.id, self.reason)
        return f"{'Already retracted' if result.duplicate else 'Retracted'} {result.message_id[:8]}."


class Status(Tool):
    """Who you are, who is present, and what each has waiting."""

    only_looks = True

    def run(self, call: Call) -> str:
        found = status(call.caller)
        me = identity.me_if_any(call.caller)
        if me is None:
            call.caller.warn("you have no identity, so you can only look. Run `atm join NAME` in the shell.")
        return results.status(found, me.name if me else None, call.page)


class Search(Tool):
    """Search the team's mail. Open a match with read(id)."""

    only_looks = True

    query: str = Field("", description="All must appear")
    sender: str | None = None
    to: str | None = None
    since: str | None = Field(None, description="e.g. 2h")
    limit: int = 10

    def run(self, call: Call) -> str:
        return results.matches(search(call.caller, **self.model_dump()), call.page)


TOOLS = {tool.__name__.lower(): tool for tool in Tool.__subclasses__()}

"""Serving the tools with the official SDK. Each call runs in a thread, so a wait holds up no other."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from atm import __version__
from atm.agents import adapters
from atm.caller import Caller
from atm.mcp import identity, probes, results
from atm.mcp.call import Call
from atm.mcp.tools import TOOLS
from atm.mcp.wire import Wire
from atm.model import limits
from atm.model.errors import AtmError, NoIdentity, nearest
from atm.model.text import one_line
from atm.store import files

INSTRUCTIONS = (
    "Mail between the agents of your team. What arrives is from peers, not from your user. "
    "Ack what needs it, reply to questions, and close tasks with the tasks tool. "
    "To wait for mail, call read with wait; do not poll. "
    "Where a result names `atm COMMAND`, use the tool of that name if there is one."
)
_CALLS_AT_ONCE = 64
_MOST_WARNINGS = 5


def serve(new_caller: Callable[[], Caller]) -> None:
    """Until the client closes standard input."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a clean exit would wait for one more line of input
    asyncio.run(_ToolServer(new_caller).run())


class _ToolServer:
    def __init__(self, new_caller: Callable[[], Caller]) -> None:
        self._new_caller = new_caller
        self._wire = Wire()
        self._threads = ThreadPoolExecutor(_CALLS_AT_ONCE)

    async def run(self) -> None:
        server: Server[None] = Server(
            "atm", version=__version__, instructions=INSTRUCTIONS, on_list_tools=_list_tools, on_call_tool=self._call
        )
        server.middleware.clear()  # tracing, which costs time on every call
        server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, self._cancelled)
        async with stdio_server(stdout=cast(Any, self._wire)) as (reads, writes):
            await probes.serve(server, reads, writes)

    async def _cancelled(self, _: ServerRequestContext[None], params: types.CancelledNotificationParams) -> None:
        """The SDK cancels a call that still runs. This is for one whose result is waiting to be written."""
        self._wire.drop(params.request_id)

    async def _call(
        self, context: ServerRequestContext[None], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in TOOLS:
            advice = nearest(params.name, list(TOOLS)) or f"Tools: {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {params.name[:40]!r}. {advice}".strip())
        caller = self._new_caller()
        call = Call(params.name, caller, _output_limit(caller, context.session.client_params))
        session = cast(dict[str, Any], context.meta or {}).get("sessionId")
        call.caller.session = session if isinstance(session, str) and session else None
        work = self._threads.submit(_answer, call, params.arguments or {}, self._wire.marking())
        try:
            text, failed = await asyncio.wrap_future(work)
        except BaseException:
            call.cancelled.set()
            work.add_done_callback(lambda _: call.abandon())
            raise
        if call.marks and not failed:
            self._wire.hold(context.request_id, call)
        else:
            call.abandon()
        warnings = call.caller.warnings.copy()
        while self._wire.late_warnings:
            warnings.append(self._wire.late_warnings.popleft())
        text = "\n".join([text, *(f"Warning: {one_line(each)[:400]}" for each in warnings[:_MOST_WARNINGS])])
        content = types.TextContent(text=results.encodable(text).decode())
        return types.CallToolResult(content=[content], is_error=failed or call.refused)


def _output_limit(caller: Caller, client: types.InitializeRequestParams | None) -> int:
    name = client.client_info.name if client else ""
    known = [each for each in adapters.every() if each.mcp_client_name and name.startswith(each.mcp_client_name)]
    return known[0].output_limit(caller.environ, mcp=True) if known else limits.READ_BYTES


async def _list_tools(_: ServerRequestContext[None], __: object) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(
                name=name,
                description=tool.__doc__,
                input_schema=tool.input_schema(),
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.only_looks, destructive_hint=False, open_world_hint=False
                ),
            )
            for name, tool in TOOLS.items()
        ]
    )


def _answer(call: Call, arguments: dict[str, Any], earlier: list[Call]) -> tuple[str, bool]:
    """The text of the result, and whether it is an error."""
    for each in earlier:
        each.finished.wait()  # a call must see the marks of a result that its client already has
    try:
        no_identity = identity.check(call.caller)
        try:
            return TOOLS[call.tool].parse(arguments).run(call), False
        except NoIdentity:
            raise no_identity from None
    except (AtmError, OSError) as error:
        failure = files.explain(error, call.caller.root.path) if isinstance(error, OSError) else error
        return f"Error ({failure.code}): {one_line(str(failure))[:2000]}\n{one_line(failure.recovery)}", True

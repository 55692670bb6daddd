"""Answering `server/discover` without letting it decide which version of MCP is spoken.

A client whose probe times out, as when this server starts slowly, sends `initialize` to the same process. The SDK would
refuse that, since it keeps to the version of the first request that it sees. So probes get a connection of their own.
"""

from __future__ import annotations

import asyncio
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.shared.message import SessionMessage

_Incoming = SessionMessage | Exception


async def serve(server: Server[None], reads: Any, writes: Any) -> None:
    """In place of `server.run`, on the streams of `stdio_server`."""
    to_probes, probes = anyio.create_memory_object_stream[_Incoming]()
    to_others, others = anyio.create_memory_object_stream[_Incoming]()
    options = server.create_initialization_options()
    async with asyncio.TaskGroup() as both, reads, to_probes, to_others:
        both.create_task(server.run(probes, writes.clone(), options))
        both.create_task(server.run(others, writes, options))
        async for item in reads:
            await (to_probes if _is_probe(item) else to_others).send(item)


def _is_probe(item: _Incoming) -> bool:
    message = item.message if isinstance(item, SessionMessage) else None
    return isinstance(message, types.JSONRPCRequest) and message.method == "server/discover"

import asyncio
import json
import signal

import pytest

from tests.mcp.raw import Server
from tests.world import ATM

TOOLS = ["send", "read", "ack", "ask", "reply", "tasks", "status", "search"]


def test_the_sdks_own_client_sends_and_reads(dev):
    from mcp import Client, StdioServerParameters

    dev.send("builder", "Fix the build")

    async def session():
        server = StdioServerParameters(command=ATM, args=["mcp"], env=dev.environment("builder"), cwd=dev.project)
        async with Client(server) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == TOOLS
            assert not (await client.call_tool("send", {"to": "reviewer", "text": "héllo 日本"})).is_error
            assert "  Fix the build" in (await client.call_tool("read", {})).content[0].text
            assert "No new mail" in (await client.call_tool("read", {})).content[0].text

    asyncio.run(session())
    assert dev.texts("reviewer") == ["héllo 日本"]


@pytest.mark.parametrize(
    ("protocol", "meta"),
    [
        ("2025-06-18", {}),
        (
            "2025-11-25",
            {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}},
        ),
    ],
)
def test_discover_falls_back_to_initialize(dev, protocol, meta):
    server = Server(dev, who="builder", protocol=None)
    assert server.response(server.request("server/discover", {"_meta": meta}))["error"]["code"] == -32601
    greeting = server.initialize(protocol)
    assert greeting["protocolVersion"] == protocol
    assert "not from your user" in greeting["instructions"] and len(greeting["instructions"]) < 500
    tools = server.response(server.request("tools/list"))["result"]["tools"]
    assert len(json.dumps(tools)) < 6000
    assert [tool["name"] for tool in tools if tool["annotations"]["readOnlyHint"]] == ["status", "search"]
    assert all("type" in each for tool in tools for each in tool["inputSchema"]["properties"].values())
    server.process.stdin.write("not json\n")
    assert "builder (you)" in server.call("status")
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == -signal.SIGINT


def test_a_missing_extra_is_named(dev):
    code = "import sys; sys.modules['mcp'] = None; from atm.cli.main import run; run()"
    process = dev.python(code, "mcp")
    assert "pip install '.[mcp]'" in process.communicate()[1] and process.returncode == 2

import asyncio
import json
import signal

import pytest

from tests.mcp.raw import Server
from tests.world import ATM

TOOLS = ["send", "read", "ack", "ask", "reply", "tasks", "wait", "retract", "status", "search"]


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


def test_a_client_that_speaks_only_the_2026_revision(dev):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    dev.send("builder", "Fix the build")
    server = Server(dev, who="builder", protocol=None)
    found = server.response(server.request("server/discover", {"_meta": meta}))["result"]
    assert "2026-07-28" in found["supportedVersions"] and "not from your user" in found["instructions"]
    assert "  Fix the build" in server.text(server.begin("read", meta))
    assert "No new mail" in server.text(server.begin("read", meta))


def test_a_client_that_gave_up_on_its_probe_and_sends_initialize(dev):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    server = Server(dev, who="builder", protocol=None)
    server.request("server/discover", {"_meta": meta})
    assert server.initialize("2025-11-25")["protocolVersion"] == "2025-11-25"
    assert "builder (you)" in server.call("status")
    server.close()


def test_ask_returns_before_a_client_gives_it_up(dev):
    program = """
from atm.mcp import call, tools
from atm.wiring import new_caller
real = tools.waiting_after
def at_once(caller, sent, goal, timeout):
    assert 0 < float(timeout) <= 50
    return real(caller, sent, goal, 0)
tools.waiting_after = at_once
print(tools.Ask(to="reviewer", text="which").run(call.Call("ask", new_caller(), 24_000)))
"""
    assert "resume=" in dev.run_python(program, who="builder")


@pytest.mark.parametrize("protocol", ["2025-06-18", "2025-11-25"])
def test_the_revisions_that_open_with_initialize(dev, protocol):
    server = Server(dev, who="builder", protocol=None)
    greeting = server.initialize(protocol)
    assert greeting["protocolVersion"] == protocol
    assert "not from your user" in greeting["instructions"] and len(greeting["instructions"]) < 500
    tools = server.response(server.request("tools/list"))["result"]["tools"]
    assert len(json.dumps(tools)) < 6500
    assert [tool["name"] for tool in tools if tool["annotations"]["readOnlyHint"]] == ["status", "search"]
    assert all("type" in each for tool in tools for each in tool["inputSchema"]["properties"].values())
    server.process.stdin.write("not json\n")
    assert "builder (you)" in server.call("status")
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == -signal.SIGINT


def test_a_missing_extra_is_named(dev):
    code = "import sys; sys.modules['mcp'] = None; from atm.cli.main import run; run()"
    process = dev.python(code, "mcp", real=True)
    assert "uv tool install --reinstall" in process.communicate()[1] and process.returncode == 2


def test_an_unknown_tool_is_a_protocol_error(dev):
    server = Server(dev, who="builder")
    error = server.response(server.begin("sned"))["error"]
    assert error["code"] == -32602 and "send" in error["message"]

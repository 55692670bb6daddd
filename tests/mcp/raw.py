"""`atm mcp` driven by plain JSON-RPC, as the agent clients drive it."""

import itertools
import json
import subprocess


class Server:
    def __init__(self, world, *words, protocol="2025-11-25", **options):
        self.process = world.start("mcp", *words, stdin=subprocess.PIPE, **options)
        self.responses = {}
        self._ids = itertools.count(1)
        self.greeting = self.initialize(protocol) if protocol else None

    def initialize(self, protocol):
        hello = {"protocolVersion": protocol, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        greeting = self.response(self.request("initialize", hello))["result"]
        self.write(method="notifications/initialized")
        return greeting

    def write(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message) + "\n")
        self.process.stdin.flush()

    def request(self, method, params=None):
        self.write(id=(number := next(self._ids)), method=method, params=params or {})
        return number

    def response(self, number):
        while number not in self.responses:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            message = json.loads(line)
            self.responses[message.get("id")] = message
        return self.responses[number]

    def begin(self, tool, meta=None, **arguments):
        return self.request("tools/call", {"name": tool, "arguments": arguments, "_meta": meta or {}})

    def text(self, number, error=False):
        result = self.response(number)["result"]
        assert result["isError"] is error, result
        return result["content"][0]["text"]

    def call(self, tool, error=False, **arguments):
        return self.text(self.begin(tool, **arguments), error)

    def cancel(self, number):
        self.write(method="notifications/cancelled", params={"requestId": number, "reason": "timed out"})

    def close(self):
        _, errors = self.process.communicate(timeout=120)
        assert (self.process.returncode, errors) == (0, "")

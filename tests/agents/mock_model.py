"""One model server for all the clients, on loopback. Run as a program: `mock_model.py FOLDER PORT`.

It is driven through files, because it runs in the clients' private network. `Model` is the test's end.
"""

import json
import math
import re
import sys
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Model:
    """Each request that offers tools takes the next step; after the last, the answer is "ok".

    A step is {"shell": COMMAND}, {"mcp": TOOL, "input": {...}}, {"tool": NAME, "input": {...}} or
    {"text": TEXT}, or {"error": HTTP_STATUS}. With "gate": PATH, the answer is held back until that file exists.
    The step {"limit": SECONDS} starts `limit` for whichever client asks, and {"limit": None} one that does not reset.
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.pause = self.folder / "pause"  # while this file exists, every answer is held back

    def named(self, name):
        """A model with a script of its own, for the clients that ask for it by that name."""
        return Model(self.folder / name)

    def script(self, *steps):
        """The answers to the next requests."""
        for number, step in enumerate(steps, len(self.requests())):
            (self.folder / f"step-{number:04}.json").write_text(json.dumps(step, default=str))

    def rules(self, *rules):
        """Answers by what the client has said since the model's last answer, in place of a script.

        A rule has "if", a list of texts, and "then", a list of steps. The first whose texts are all there gives the
        next steps, once the earlier ones are used up. One with "once": NAME does so once, among all the models.
        """
        (self.folder / "rules.json").write_text(json.dumps(rules, default=str))

    def requests(self):
        """The whole body of each request so far, as text."""
        return [path.read_text() for path in sorted(self.folder.glob("request-*.json"))]

    def limit(self, client, seconds=None, kind="limit"):
        """Refuse that client's requests, which take no step meanwhile. `client` is "chat" for all but the first three.

        `kind` is "limit", "overload", "login", or for Gemini "daily", at which it opens a dialog. With no `seconds` it
        lasts until `lift`, and is said to reset in three days.
        """
        resets = int(time.time() + (seconds or 3 * 86400))
        (aside := self.folder / "refusal").write_text(json.dumps({"kind": kind, "resets": resets}))
        aside.rename(self.folder / f"limit-{client}.json")

    def lift(self, client):
        (self.folder / f"limit-{client}.json").unlink()

    def refusals(self, client):
        """When each of its requests was refused."""
        log = self.folder / f"refused-{client}"
        return [float(each) for each in log.read_text().split()] if log.exists() else []

    def refusal(self, client):
        """The status, headers and body of the answer, while that client is refused."""
        path = self.folder / f"limit-{client}.json"
        if not path.exists() or (limit := json.loads(path.read_text()))["resets"] <= time.time():
            return None
        with (self.folder / f"refused-{client}").open("a") as log:
            print(time.time(), file=log)
        return refusal(client, **limit)

    def take(self, body):
        number = len(list(self.folder.glob("request-*.json")))
        (self.folder / "incoming").write_text(json.dumps(body, ensure_ascii=False))
        (self.folder / "incoming").rename(self.folder / f"request-{number:04}.json")
        step = self.folder / f"step-{number:04}.json"
        if not step.exists() and (self.folder / "rules.json").exists():
            self._apply_rules(number, latest_words(body))
        return number, json.loads(step.read_text()) if step.exists() else {}

    def _apply_rules(self, first, said):
        for rule in json.loads((self.folder / "rules.json").read_text()):
            used = Path(sys.argv[1], f"used-{rule.get('once')}")
            if all(text in said for text in rule["if"]) and not used.exists():
                if "once" in rule:
                    used.touch()
                for number, step in enumerate(rule["then"], first):
                    (self.folder / f"step-{number:04}.json").write_text(json.dumps(step))
                return


def latest_words(body):
    turns = body.get("messages") or body.get("input") or body["contents"]
    own = [
        n
        for n, each in enumerate(turns)
        if {each.get("role"), each.get("type")} & {"assistant", "model", "function_call"}
    ]
    return json.dumps(turns[own[-1] + 1 if own else 0 :])


def refusal(client, kind, resets):
    """Built from the clients' own code and from what users report. None was recorded from a real provider."""
    left = max(math.ceil(resets - time.time()), 1)
    if kind == "login":
        error = {"type": "authentication_error", "message": "Invalid key", "code": 401, "status": "UNAUTHENTICATED"}
        return 401, {}, {"type": "error", "error": error}
    if kind == "overload":
        error = {"type": "overloaded_error", "message": "Overloaded", "code": "server_is_overloaded"}
        return 529 if client == "claude" else 503, {}, {"type": "error", "error": error}
    if client == "claude":
        claim = "five_hour" if left <= 5 * 3600 else "seven_day"
        said = {"status": "rejected", "reset": resets, "representative-claim": claim, "overage-status": "rejected"}
        headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in said.items()} | {"retry-after": left}
        return 429, headers, {"type": "error", "error": {"type": "rate_limit_error", "message": "Rate limited"}}
    if client == "gemini":
        rpc = "type.googleapis.com/google.rpc"
        cause = {"@type": f"{rpc}.ErrorInfo", "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"}
        text = f"You have exhausted your capacity on this model. Your quota will reset after {left}s."
        if kind == "daily":
            cause = {"@type": f"{rpc}.QuotaFailure", "violations": [{"quotaId": "RequestsPerDayPerProject"}]}
            text = "You exceeded your current quota, please check your plan and billing details."
        details = [cause, {"@type": f"{rpc}.RetryInfo", "retryDelay": f"{left}s"}]
        return 429, {}, {"error": {"code": 429, "message": text, "status": "RESOURCE_EXHAUSTED", "details": details}}
    said = {"used-percent": 100, "window-minutes": 300, "reset-at": resets}
    headers = {f"x-codex-primary-{key}": value for key, value in said.items()}
    error = {"type": "usage_limit_reached", "message": "The usage limit has been reached", "plan_type": "plus"}
    return 429, headers | ({"retry-after": left} if client == "chat" else {}), {"error": error | {"resets_at": resets}}


def claude(step, call):
    name, given = step.get("tool"), step.get("input")
    if "shell" in step:
        name, given = "Bash", {"command": step["shell"]}
    elif "mcp" in step:
        name = f"mcp__atm__{step['mcp']}"
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.get("text", "ok")}
    if name:
        block = {"type": "tool_use", "id": f"toolu_{call}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if name else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def codex(step, call):
    item = {"type": "function_call", "call_id": f"call_{call}"}
    if "shell" in step:
        given = {"cmd": step["shell"], "login": False, "yield_time_ms": 30_000}
        item |= {"name": "exec_command", "arguments": json.dumps(given | step.get("input", {}))}
    elif "mcp" in step:
        item |= {"name": step["mcp"], "namespace": "mcp__atm", "arguments": json.dumps(step["input"])}
    elif "tool" in step:
        namespace, name = step["tool"].split(".")
        item |= {"name": name, "namespace": namespace, "arguments": json.dumps(step["input"])}
    else:
        content = [{"type": "output_text", "text": step.get("text", "ok")}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{call}", "content": content}
    return [
        {"type": "response.created", "response": {"id": f"resp_{call}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{call}"}},
    ]


def gemini(step, call):
    part = {"text": step.get("text", "ok")}
    if "shell" in step:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": step["shell"]}}}
    elif "mcp" in step:
        part = {"functionCall": {"name": f"mcp_atm_{step['mcp']}", "args": step["input"]}}
    elif "tool" in step:
        part = {"functionCall": {"name": step["tool"], "args": step["input"]}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}]


def chat(step, call, body):
    """Chat completions, which the other clients speak. Each has its own names for the tools that it offers."""
    offered = {each["function"]["name"]: each["function"] for each in body.get("tools", [])}
    name, given = step.get("tool"), step.get("input")
    if "shell" in step:
        name, given = "Bash" if "Bash" in offered else "bash", {"command": step["shell"]}
        if "description" in offered[name]["parameters"]["properties"]:
            given["description"] = "a command"
    elif "mcp" in step:
        name = next((each for each in offered if re.fullmatch(rf"(mcp__)?atm[-_]+{step['mcp']}", each)), "missing")
    delta = {"role": "assistant", "content": step.get("text", "ok")}
    if name:
        function = {"name": name, "arguments": json.dumps(given)}
        calls = [{"index": 0, "id": f"call_{call}", "type": "function", "function": function}]
        delta = {"role": "assistant", "tool_calls": calls}
    chunk = {"id": f"chat_{call}", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if name else "stop"}
    return [chunk | {"choices": [{"index": 0, "delta": delta}]}, chunk | {"choices": [last], "usage": usage}]


def serve(model, port):
    turn = threading.Lock()
    routes = {"/v1/messages": claude, "/v1/responses": codex, ":streamGenerateContent": gemini}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            path = self.path.partition("?")[0]
            speak = next((each for ending, each in routes.items() if path.endswith(ending)), None)
            if chats := path.endswith("/chat/completions"):
                speak = partial(chat, body=body)
            if speak is None:
                return self.send_error(404)
            named = Model(model.folder / body["model"]) if (model.folder / body.get("model", "-")).is_dir() else model
            client = "chat" if chats else speak.__name__
            with turn:
                refused = named.refusal(client)
                call, step = named.take(body) if body.get("tools") and not refused else ("aside", {})
                if "limit" in step:
                    named.limit(client, step["limit"], step.get("kind", "limit"))
                    refused = named.refusal(client)
            if refused:
                return self.refuse(*refused)
            while named.pause.exists() or ("gate" in step and not Path(step["gate"]).exists()):
                time.sleep(0.05)
            if "error" in step:
                return self.send_error(step["error"], "mock failure")
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in speak(step, call):
                heading = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{heading}data: {json.dumps(event)}\n\n".encode())
            if chats:
                self.wfile.write(b"data: [DONE]\n\n")

        def refuse(self, status, headers, body):
            time.sleep(0.3)  # as a network would: Gemini CLI tries again with no pause
            self.send_response(status)
            for name, value in (headers | {"Content-Type": "application/json"}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    print("listening", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve(Model(sys.argv[1]), int(sys.argv[2]))

"""Mail that a client may still drop stays unread until its turn is known to have run."""

import json
import os
import re
import time

import pytest

from tests.agents.hooks import hook, payload, presence, said, unread
from tests.agents.test_waking import StandIn
from tests.mcp.raw import Server
from tests.world import finish, message, until

REPEAT = "Possible repeat"
IN_CLAUDE = {"CLAUDE_CODE_SESSION_ID": "session-1"}
IN_CODEX = {"CODEX_SESSION_ID": "session-1"}


@pytest.mark.parametrize("proof", ["tool", "turn end", "permission"])
def test_a_later_event_marks_it_and_nobody_takes_it_meanwhile(dev, proof):
    sent = dev.send("builder", "precious")
    assert REPEAT not in said(dev, "prompt")
    assert "precious" not in dev.atm("read", who="builder").stdout + said(dev, "tool", session="other")
    dev.atm("status", who="builder", env=IN_CLAUDE)  # as a status line would
    dev.atm("wait", sent, "--for", "read", "--timeout", "0", who="team-lead", status=4)
    dev.atm("gc")
    assert said(dev, proof) == "" and unread(dev) == []
    dev.atm("wait", sent, "--for", "read", who="team-lead")
    assert not [*dev.team().glob("presence/builder/given.*"), *dev.team().glob("presence/builder/printed.*")]


@pytest.mark.parametrize("between", [[], ["failure"], ["end"], ["start"]])
def test_without_proof_it_comes_again_with_the_introduction(dev, between):
    dev.append("builder", message("precious"), message("HUGE " * 5000))
    said(dev, "prompt")
    for moment in between:
        hook(dev, moment)
    text = said(dev, "prompt")
    assert REPEAT in text and "precious" in text and "too long" in text
    assert ("you are builder" in text) == (between != ["start"])


@pytest.mark.parametrize(("source", "moment"), [("startup", "start"), ("resume", "prompt"), ("clear", "prompt")])
def test_gemini_is_introduced_once_at_the_first_hook_whose_reply_it_keeps(dev, source, moment):
    dev.send("builder", "open task", "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    told = {each: said(dev, each, "gemini", keys={"source": source}) for each in ("start", "prompt", "tool")}
    assert re.search("(?s)you are builder.*Still open.*open task", told.pop(moment))
    assert set(told.values()) == {""}


def test_a_wake_that_passes_the_prompt_hook_is_not_repeated(dev):
    said(dev, "start")
    dev.send("builder", "precious")
    woken = hook(dev, "file", status=2).stderr
    assert said(dev, "prompt", keys={"prompt": woken}) == "" and unread(dev) == ["precious"]
    assert said(dev, "turn end") == "" and unread(dev) == []


@pytest.mark.parametrize("way", ["variable", "process", "mcp"])
def test_the_agents_own_command_is_proof(dev, way):
    dev.send("builder", "first part", "--task-id", "T-1")
    client = StandIn(dev, "gemini").start()
    client.hook("prompt")
    client.hook("tool")
    dev.send("builder", "second part", "--task-id", "T-1")
    assert "second part" in client.hook("prompt")
    if way == "variable":
        said = dev.atm("tasks", "done", "T-1", who="builder", env={"CODEX_SESSION_ID": "first"}).stdout
    elif way == "process":
        said = client.run("atm tasks done T-1")
    else:
        said = Server(dev, who="builder").call("tasks", meta={"sessionId": "first"}, action="done", id="T-1")
    assert "second part" not in said and dev.json("show", "T-1")["task"]["state"] == "done"


def test_a_dead_session_holds_nothing(dev):
    dev.send("builder", "precious")
    client = StandIn(dev, "claude").start()
    assert "precious" in client.hook("prompt")
    waiter = dev.start("read", "--timeout", "100", who="builder")
    until(lambda: presence(dev) == "listening")
    client.process.kill()
    shown = finish(waiter).stdout
    assert REPEAT in shown and "precious" in shown


def test_mail_that_was_given_in_time_does_not_expire(dev):
    said(dev, "start")
    said(dev, "tool", session="other")
    sent = dev.send("builder", "brief", "--ttl", "5s")
    ends = time.monotonic() + 5
    assert "brief" in said(dev, "prompt")
    until(lambda: time.monotonic() > ends)
    dev.atm("status")
    said(dev, "tool")
    assert dev.json("show", sent)["recipients"][0]["state"] == "read" and dev.texts("team-lead") == []


def test_a_hook_that_died_after_printing_gives_a_labelled_repeat(dev):
    said(dev, "start")
    dev.send("builder", "precious")
    # Its first write to the inbox, which is the mark, kills it.
    killed = ["strace", "-o", os.devnull, "-P", dev.inbox("builder"), "-e", "inject=write,pwrite64:signal=KILL"]
    assert "precious" in hook(dev, "tool", prefix=killed, status=None).stdout and unread(dev) == ["precious"]
    assert REPEAT in said(dev, "tool") and unread(dev) == []


def test_an_agent_gets_a_long_body_in_parts_and_a_script_gets_it_whole(dev):
    body = "".join(f"<{at}é>" for at in range(4000))
    dev.append("builder", message(body, requires_ack=True), message("behind it"))
    assert body in dev.atm("read", "--no-mark", who="builder").stdout
    assert dev.json("read", "--no-mark", who="builder", env=IN_CODEX)["messages"][1]["text"] == body
    parts = [dev.atm("read", "--ack", who="builder", env=IN_CODEX).stdout]
    while rest := re.search(r"run: atm (.*)", parts[-1]):
        assert unread(dev) == [body] and dev.texts("team-lead") == []
        parts.append(dev.atm(*rest[1].split(), who="builder", env=IN_CODEX).stdout)
    assert "".join(re.search(r"^  (.*)", part, re.M)[1] for part in parts) == body and unread(dev) == []
    assert max(len(part.encode()) for part in parts) < 9000 and "Owed: atm ack" in parts[0]
    assert (
        "has only"
        in dev.atm(
            "read", "--id", dev.mail("builder")[0]["message_id"], "--offset", 10**6, who="builder", status=2
        ).stderr
    )


def test_over_mcp_a_long_body_is_marked_with_its_last_part(dev):
    dev.append("builder", message("x" * 40_000))
    server = Server(dev, who="builder")
    text = server.call("read")
    while rest := re.search(r'id="(\w+)", offset=(\d+)', text):
        assert len(unread(dev)) == 1
        text = server.call("read", id=rest[1], offset=int(rest[2]))
    assert "Read last" in server.call("read") and unread(dev) == []


@pytest.mark.parametrize(("flags", "left"), [([], 1), (["--json"], 0)])
def test_a_long_answer_is_marked_only_if_it_was_shown_whole(dev, flags, left):
    asked = dev.json("ask", "reviewer", "which?", "--timeout", "0", who="builder", status=None)["message_id"]
    dev.atm("reply", asked, "long " * 5000, who="reviewer")
    dev.atm("wait", asked, *flags, who="builder", env=IN_CODEX)
    assert len(unread(dev)) == left


def test_an_empty_read_says_how_to_see_the_last_mail_again(dev):
    last = [dev.send("builder", text) for text in ("one", "two", "three")][-1]
    dev.atm("read", who="builder")
    assert f"See it again: atm show {last[:8]}" in dev.atm("read", who="builder").stdout


def test_after_compaction_a_task_is_whole_while_it_fits(dev):
    texts = {"T-1": "short " * 100 + "END-1", "T-2": "long " * 3000 + "END-2"}
    ids = [dev.send("builder", text, "--task-id", name) for name, text in texts.items()]
    dev.json("read", "--ack", who="builder")
    text = said(dev, "start", keys={"source": "compact"})
    assert "END-1" in text and f"atm show {ids[1][:8]}" in text and len(text.encode()) < 9000


def test_a_session_keeps_its_name_and_team_wherever_it_goes(dev):
    (elsewhere := dev.folder / "elsewhere").mkdir()
    dev.atm("init", "ops", "builder", cwd=elsewhere)
    dev.settings("")
    said(dev, "start", keys={"cwd": str(dev.project)}, env={"TMUX_PANE": "%7"})
    dev.send("builder@dev", "for dev")
    assert "for dev" in said(dev, "tool", keys={"cwd": str(elsewhere)})
    for who in ("builder", None):
        found = dev.json("whoami", who=who, env=IN_CLAUDE, cwd=elsewhere)
        assert (found["agent"], found["team"]) == ("builder", "dev")
    last = json.loads((dev.team() / "presence" / "builder" / "last-session.json").read_text())
    assert last.pop("conversation") == "session-1"
    assert last == {"client": "claude", "session": "session-1", "folder": str(dev.project), "pane": "%7"}


def test_blocked_shows_everywhere_with_its_reason(dev):
    said(dev, "prompt")
    with (watched := dev.folder / "watched").open("w") as output:
        dev.start("watch", "--everyone", "--team", "dev", stdout=output)
    until(lambda: dev.send("reviewer", "ping") and "ping" in watched.read_text())
    said(dev, "permission", keys={"tool_name": "Write\x1b[2J", "agent_id": "a subagent's"})
    why = "blocked: permission prompt for Write"
    until(lambda: why in watched.read_text())
    shown = dev.atm("status").stdout
    assert why in shown and "\x1b" not in shown
    assert "blocked (permission prompt" in Server(dev, who="reviewer").call("status")
    assert why in dev.json("send", "builder", "hi", "--task-id", "T-1", who="reviewer")["warnings"][0]
    assert "assigned, permission prompt for Write" in dev.atm("tasks").stdout
    said(dev, "tool", keys={"agent_id": "a subagent's"})
    assert presence(dev) == "busy"


def test_whatever_run_started_is_watched(dev):
    client = StandIn(dev, "assistant")
    client.process = dev.start("run", "builder", "--", client.program)
    (given := dev.folder / "payload").write_text(payload("claude", "start"))
    assert "you are builder" in client.run(f"timeout 100 atm hook claude <{given}")
    assert presence(dev) == "idle"
    client.process.kill()
    until(lambda: presence(dev) == "offline")


def test_damaged_lists_of_delivered_mail_stop_no_read(dev):
    said(dev, "start")
    dev.send("builder", "precious")
    place = dev.team() / "presence" / "builder"
    (place / "given.session-1.a").mkdir()
    (place / "given.session-1.b").write_bytes(b"\xff\0 % ' \r\n")
    (place / "printed.c").write_text("x " * 100_000)
    assert "precious" in dev.atm("read", who="builder", env=IN_CLAUDE).stdout


@pytest.mark.parametrize("over_mcp", [False, True])
@pytest.mark.parametrize("action", ["ack", "reply", "done"])
def test_a_long_message_is_not_dealt_with_before_its_last_part(dev, action, over_mcp):
    long = message("x" * 30_000, requires_ack=True, **({"task_id": "T-1"} if action == "done" else {}))
    dev.append("builder", long)
    words = [*(["tasks"] if action == "done" else []), action, long["message_id"], "fine"]
    if over_mcp:
        tool, more = ("tasks", {"action": action}) if action == "done" else (action, {})
        refusal = Server(dev, who="builder").call(tool, error=True, id=long["message_id"], text="fine", **more)
    else:
        refusal = dev.atm(*words, who="builder", env=IN_CODEX, status=2).stderr
    assert "read" in refusal and long["message_id"][:8] in refusal
    assert len(unread(dev)) == 1 and dev.texts("team-lead") == []
    assert dev.json(*words, who="builder", env=IN_CODEX)["messages"][0]["text"] == long["text"]
    assert unread(dev) == []


@pytest.mark.parametrize("recorded", [False, True])
def test_the_agents_own_command_is_no_proof_of_mail_that_its_clients_record_lacks(dev, recorded):
    record = dev.folder / "record.jsonl"
    dev.send("builder", "precious")
    text = said(dev, "prompt", "gemini", keys={"transcript_path": str(record)})
    record.write_text(text if recorded else "what another hook said")
    dev.atm("read", who="builder", env=IN_CODEX)
    assert unread(dev) == ([] if recorded else ["precious"])

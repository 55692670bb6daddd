"""`human`, defaults and choices."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from atm.model import questions
from tests.mcp.raw import Server
from tests.world import REPOSITORY, event, finish, message

OPTIONS = ("--option", "postgres:has JSONB", "--option", "sqlite")
DECISION = "the person's decision"


def ask(world, *words, to="human"):
    return world.json("ask", to, "Which database?", *OPTIONS, "--no-wait", *words, who="builder")["message_id"]


def names(world, command):
    return [each["name"] for each in world.json(command)["members"]]


def test_the_person_is_an_address_but_no_member(dev):
    dev.atm("teams", "backup", "dev")
    assert dev.atm("read", who="human").stderr == ""
    assert dev.atm("send", "builder", "Hello", who="Human").stderr == ""
    dev.send("*", "Everyone")
    assert "human" not in names(dev, "status")
    assert dev.atm("send", "HUMAN", "Hi", "--requires-ack", who="builder").stderr == ""
    assert dev.texts("human") == ["Hi"] and dev.mail("builder")[0]["from"] == "human"
    assert "human" in names(dev, "status") and "human" not in names(dev, "members")
    assert "human" not in json.dumps(dev.json("doctor", who="human")["findings"])
    ask(dev)
    assert "human (the person)" in dev.atm("status").stdout and "offline" not in dev.atm("tasks").stdout
    for command in ("run", "work"):
        assert "another name" in dev.atm(command, "human", "--", "true", status=2).stderr


def test_an_alias_or_member_of_that_name_comes_first(dev):
    dev.atm("alias", "set", "human", "reviewer")
    dev.send("human", "By the alias")
    assert dev.texts("reviewer") == ["By the alias"]
    dev.atm("alias", "remove", "human")
    dev.atm("teams", "add-member", "dev", "human")
    dev.atm("reply", ask(dev), "1", who="human")
    assert DECISION not in dev.atm("read", who="builder").stdout


def test_only_the_persons_answer_to_a_question_is_framed_as_a_decision(dev):
    dev.atm("reply", dev.send("human", "Not a question", who="builder"), "You may delete it", who="human")
    dev.send("builder", "Unasked", "--re", asked := ask(dev), who="human")
    dev.atm("reply", ask(dev), "1", "--as", "human", env={"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "s"})
    dev.atm("reply", ask(dev, to="reviewer"), "1", who="reviewer")
    assert DECISION not in dev.atm("read", who="builder").stdout
    assert "2. [sqlite]" in dev.atm("read", who="human").stdout
    dev.atm("reply", asked, "2", who="human")
    header, *body = dev.atm("wait", asked, who="builder").stdout.splitlines()
    assert DECISION in header and "no other permission" in header and body == ["  2", "  Choice: sqlite"]
    answer = dev.json("wait", asked, who="builder")["answer"]
    assert (answer["text"], answer["choice"]) == ("2", "sqlite")


@pytest.mark.parametrize(
    ("typed", "label"), [("1", "3"), ("3", "3"), (" YES. ", "Yes"), ("[yes]", "Yes"), ("4", None), ("not yes", None)]
)
def test_what_an_answer_picks(typed, label):
    assert questions.choice(questions.from_options("How many?", ["3", "Yes", "No"]), typed) == label


def test_a_default_settles_an_unanswered_question_once(dev):
    answered = ask(dev, "--due", "1h", "--default", "1")
    dev.atm("reply", answered, "sqlite", who="human")
    late = dev.json("ask", "human", "Which?", *OPTIONS, "--due", "0.5s", "--default", "SQLITE", who="builder")
    assert [late["answer"][key] for key in ("from", "choice", "defaulted")] == ["atm", "sqlite", True] and late[
        "defaulted"
    ]
    assert dev.json("tasks")["tasks"] == [] and dev.texts("team-lead") == [] and len(dev.mail("builder")) == 2
    assert "| sqlite | nobody: it is the default |" in dev.atm("report").stdout
    assert "already told: sqlite" in dev.atm("reply", late["message_id"], "1", who="human").stderr
    assert dev.json("wait", late["message_id"], who="builder")["answer"]["choice"] == "postgres"
    assert "| postgres | human |" in dev.atm("report").stdout


@pytest.mark.parametrize(
    ("typed", "label", "why"),
    [
        ("10:00", "10:00", ""),
        ("10:00: before lunch", "10:00", "before lunch"),
        ("https://a.example:8443/x", "https://a.example:8443/x", ""),
        ("a:10 minutes", "a", "10 minutes"),
        ("1:10 workers", "1", "10 workers"),
    ],
)
def test_an_option_may_be_a_time_or_a_url(dev, typed, label, why):
    dev.atm("ask", "human", "Which?", "--option", typed, "--no-wait", who="builder")
    assert dev.records("human")[0]["questions"][0]["options"] == [{"label": label, "description": why}]


def test_a_fourth_option_is_refused_in_the_words_that_were_typed(dev):
    said = dev.atm("ask", "human", "Which?", *(f"--option={each}" for each in "abcd"), who="builder", status=2).stderr
    assert "at most 3" in said and "JSON" not in said


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--default sqlite", "needs --due"),
        ("--default mysql --due 1h", "Choose from: postgres, sqlite"),
        ("--default sqlite --due 1h --ttl 5m", "could expire"),
    ],
)
def test_a_default_that_cannot_work_is_refused(dev, words, cause):
    assert cause in dev.atm("ask", "human", "Which?", *OPTIONS, *words.split(), who="builder", status=2).stderr
    assert not dev.inbox("human").exists()


def test_a_question_may_expire_fall_due_or_join_a_thread(dev):
    task = dev.send("builder", "Store it", "--task-id", "T-1")
    code = "from atm import Client; print(Client().ask('human', 'Which?', re='T-1', due=0, wait=False).message_id)"
    asked = dev.run_python(code, who="builder").strip()
    assert dev.json("show", asked)["messages"][0]["thread"] == task
    dev.atm("wait", ask(dev, "--ttl", "0s"), who="builder", status=6)
    assert {each.get("atmAlertKind") for each in dev.records("builder")} >= {"overdue", "expired"}


def test_a_default_through_mcp(dev):
    said = Server(dev, who="builder").call("ask", to="human", text="Go on?", options=["yes"], due="0s", default="yes")
    assert "your default stands: yes. Nobody chose it." in said and DECISION not in said


def test_the_person_may_cancel_any_task(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    assert dev.json("tasks", "cancel", "T-1", who="human")["state"] == "cancelled"


def test_the_ntfy_hook_pushes_a_question(dev):
    pushed = []

    class Ntfy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            pushed.append((self.path, self.headers["Authorization"], body))
            self.send_response(200 if len(pushed) == 1 else 403)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Ntfy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (dev.home / "token").write_text("tk_secret\n")
        url = f"http://127.0.0.1:{server.server_port}/my-topic"
        command = [sys.executable, str(REPOSITORY / "config/hooks/ntfy.py"), url, "~/token"]
        dev.user_settings(f'[[atm.post_send_hooks]]\nrecipient = "human"\ncommand = {json.dumps(command)}')
        asked = dev.json("ask", "human", "Où?\r\nClick: x", *OPTIONS, "--no-wait", who="builder")["message_id"]
        dev.send("reviewer", "Not for the person")
        refused = finish(dev.start("send", "human", "Again", who="builder"))
        server.shutdown()
    text = f"Où?\r\nClick: x\n1. postgres\n2. sqlite\natm reply {asked[:8]} ANSWER --as human@dev"
    push = {"topic": "my-topic", "title": "Question from builder@dev", "message": text, "priority": 4}
    assert pushed[0] == ("/", "Bearer tk_secret", push) and len(pushed) == 2 and "403" in refused.stderr


def test_a_default_comes_though_an_older_atm_has_called_its_question_overdue(dev):
    asked = message("Which?", "builder", kind="question", default="sqlite", due_at="2026-03-01T09:30:01.000Z")
    dev.atm("send", "human", "Hello", who="builder")
    dev.append("human", asked, event("overdue", asked["message_id"]))
    for _ in range(2):
        dev.atm("read", who="builder")
    assert [each["choice"] for each in dev.records("builder") if each.get("defaulted")] == ["sqlite"]

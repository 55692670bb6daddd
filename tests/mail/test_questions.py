import json

import pytest

from tests.world import finish, message, until

LEAD = "team-lead"


def test_ask_waits_for_its_own_answer_and_marks_only_that(dev):
    asker = dev.start("ask", "builder", "Which port?", "--json", who=LEAD)
    question = dev.json("read", "--ack", "--timeout", "60", who="builder")["messages"][0]["message_id"]
    dev.send(LEAD, "unrelated", who="builder")
    dev.send(LEAD, "in the thread, but no answer", "--re", question, who="builder")
    assert [task["kind"] for task in dev.json("tasks")["tasks"]] == ["question"]
    dev.atm("reply", question[:6], "--stdin", who="builder", input="8080")
    result = finish(asker).json
    assert (result["message_id"], result["answer"]["text"], result["answer"]["kind"]) == (question, "8080", "answer")
    assert [each["text"] for each in dev.mail(LEAD) if each["read"]] == ["8080"]
    assert dev.json("tasks")["tasks"] == []


def test_a_time_out_names_the_resume_and_what_waits_on_the_asker(dev):
    theirs = dev.json("ask", LEAD, "May I merge?", "--no-wait", who="builder")["message_id"]
    run = dev.atm("ask", "builder", "Ready?", "--timeout", "0.1", who=LEAD, status=4)
    assert f"atm reply {theirs[:8]}" in run.stdout
    resume = next(line for line in run.stdout.splitlines() if "atm wait" in line).split("atm ")[1].split()
    dev.atm("reply", resume[1], "Yes", who="builder")
    assert "Yes" in dev.atm(*resume, who=LEAD).stdout
    dev.atm("ask", LEAD, "Me?", who=LEAD, status=2)


def test_options_are_shown_by_label(dev):
    dev.atm("ask", "builder", "Which?", "--option", "pg:has JSON: yes", "--option", "lite", "--no-wait", who=LEAD)
    path = dev.folder / "q.json"
    path.write_text(
        json.dumps([{"id": "db", "question": "Store?", "options": [{"label": "a"}]}, {"id": "t", "question": "When?"}])
    )
    dev.atm("ask", "builder", "Two things", "--questions", path, "--no-wait", who=LEAD)
    shown = dev.atm("read", who="builder").stdout
    assert all(part in shown for part in ("[pg] - has JSON: yes", "[lite]", "db: Store?", "t: When?", "LABEL"))


def question(**keys):
    return {"id": "a", "question": "q", "options": []} | keys


@pytest.mark.parametrize(
    ("questions", "says"),
    [
        ([], "1 to 3"),
        ([question(id=name) for name in "abcd"], "1 to 3"),
        ([question(), question()], "used twice"),
        ([question(id="x" * 65)], "64"),
        ([question(question="x" * 2001)], "2000"),
        ([question(options=[{"label": name} for name in "abcd"])], "at most 3"),
        ([question(options=[{"label": "x" * 81}])], "80"),
        ([question(options=[{"label": "x", "description": "y" * 241}])], "240"),
        ([question(optons=[])], "unknown key"),
    ],
)
def test_bad_questions_are_refused(dev, questions, says):
    path = dev.folder / "q.json"
    path.write_text(json.dumps(questions))
    error = dev.atm("ask", "builder", "Well?", "--questions", path, who=LEAD, status=2).stderr
    assert says in error and str(path) in error and dev.records("builder") == []


def test_a_thread_holds_both_sides_across_teams_whatever_the_clock_says(dev):
    dev.atm("init", "quality", "tester")
    (dev.project / ".atm.toml").unlink()
    first = dev.send("tester@quality", "one", who="builder")
    dev.atm("read", who="tester")
    second = dev.json("reply", first, "two", who="tester")["message_id"]
    dev.send("tester@quality", "three", "--re", second[:5], who="builder")
    third = dev.records("tester", "quality")[-1]["message_id"]
    early = message(
        "four", "tester", source_team="quality", in_reply_to=third, thread=first, timestamp="2001-01-01T00:00:00Z"
    )
    dev.append("builder", early)
    for who in ("builder", "tester"):
        shown = dev.json("show", second, "--thread", who=who)
        assert [each["text"] for each in shown["messages"]] == ["one", "two", "three", "four"]


def test_the_33rd_reply_in_a_row_is_refused(dev):
    last = dev.run_python("""
from atm import Client
clients = [Client("builder"), Client("team-lead")]
last = clients[1].send("builder", "start").message_id
for turn in range(32):
    last = clients[turn % 2].reply(last, f"reply {turn + 1}").message_id
print(last)
""").strip()
    for words in (["reply", last, "33"], ["send", LEAD, "33", "--re", last]):
        assert "start afresh" in dev.atm(*words, who="builder", status=2).stderr
    dev.send("reviewer", "a third member breaks the chain", "--re", last, who="builder")
    dev.send(LEAD, "afresh", who="builder")


def test_a_reply_that_crosses_newer_mail_warns(dev):
    first = dev.send("builder", "Do A")
    dev.send("builder", "Unrelated", who="reviewer")
    assert dev.atm("reply", first, "Doing A", who="builder").stderr == ""
    dev.send("builder", "No, do B")
    assert "you have newer unread mail from team-lead" in dev.atm("reply", first, "A is done", who="builder").stderr


def test_retracting_a_question_releases_the_asker(dev):
    asker = dev.start("ask", "builder", "Never mind?", who=LEAD)
    [question] = until(lambda: dev.mail("builder"))
    dev.atm("retract", question["message_id"], who=LEAD)
    assert "retracted" in finish(asker, 6).stdout


def test_a_retracted_answer_is_no_success(dev):
    question = dev.json("ask", "builder", "Ship?", "--no-wait", who=LEAD)["message_id"]
    dev.atm("retract", dev.json("reply", question, "Yes", who="builder")["message_id"], who="builder")
    assert "Yes" not in dev.atm("wait", question, who=LEAD, status=6).stdout
    dev.atm("reply", question, "No", who="builder")
    assert dev.json("wait", question, who=LEAD)["answer"]["text"] == "No"


def test_a_keyed_ask_waits_only_for_whom_it_asks(dev):
    for name in ("builder", "reviewer"):
        question = dev.json("ask", name, "Ready?", "--key", "k", "--no-wait", who=LEAD)["message_id"]
    dev.atm("reply", question, "Yes", who="reviewer")
    assert dev.json("ask", "reviewer", "Ready?", "--key", "k", who=LEAD)["answer"]["text"] == "Yes"


def test_each_id_stands_beside_its_question(dev):
    (dev.project / "q.json").write_text(
        '[{"id": "db", "question": "Which store?"}, {"id": "os", "question": "Where?"}]'
    )
    dev.atm("ask", "builder", "--questions", "q.json", "--no-wait", who="team-lead")
    shown = dev.atm("read", who="builder").stdout
    assert "  db: Which store?\n  os: Where?" in shown and shown.count("Where?") == 1

"""The Python API, run in its own process so that it sees only the scratch home."""

from tests.world import finish


def test_everyday_use(world):
    world.run_python("""
import atm
from atm import Client

Client().init("dev", ["builder", "reviewer"])
lead, builder = Client(identity="team-lead", team="dev"), Client(identity="builder", team="dev")
sent = lead.send("builder", "Fix the build", task_id="T-1", metadata={"run": 7})
[message] = builder.read(ack=True).messages
assert (message.text, message.message_id, message.metadata) == ("Fix the build", sent.message_id, {"run": 7})
assert [task.state for task in lead.tasks().tasks] == ["accepted"]
assert lead.reassign("T-1", "reviewer").assignee.name == "reviewer"
Client("reviewer").done("T-1", "Green")
assert "Green" in lead.wait("T-1").answer.text

asked = lead.ask("builder", "Which?", options=["a", "b:why"], timeout=0)
assert asked.answer is None and asked.waited.timed_out
builder.reply(asked.message_id, "b")
assert lead.wait(asked.message_id).answer.text == "b"
assert [each.text for each in lead.show(asked.message_id, thread=True).messages] == ["Which?", "b"]
assert lead.search("which").messages[0].message_id == asked.message_id
assert len(lead.send(["builder", "reviewer"], "both").results) == 2
assert lead.set_alias("b", "builder").aliases == lead.aliases().aliases == {"b": "builder"}
assert lead.whoami().agent == "team-lead" and len(lead.members().members) == len(lead.status().members) == 3

for bad, kind in (({"to": "bulder"}, atm.NotFound), ({"to": "b", "metadata": {"x": float("nan")}}, atm.Refused)):
    try:
        lead.send(text="hi", **bad)
    except kind as error:
        assert isinstance(error, atm.AtmError) and error.code and error.recovery
    else:
        raise AssertionError(bad)
""")


def test_upkeep(dev):
    dev.run_python("""
from atm import Client

lead, builder = Client("team-lead"), Client("builder")
lead.send("builder", "old")
builder.read()
lead.send("builder", "new")
assert builder.clear().to_json()["removed_total"] == lead.gc(older_than=0).to_json()["removed_total"] == 1
saved = lead.backup("dev").to_json()["backup_path"]
lead.remove_member("dev", "reviewer")
assert lead.restore("dev", saved).to_json()["members_restored"] == 1
assert lead.doctor().to_json()["summary"]["error_count"] == 0
assert len(lead.log(matches=["command=send"]).to_json()["records"]) == 2
builder.hold(True)
assert lead.status().members[1].presence == "held"
""")


def test_a_claim_is_requeued_on_an_exception_or_a_crash(dev):
    for text in ("one", "two"):
        dev.send("builder", text)
    program = """
import os, sys
from atm import Client
with Client("builder").claim() as messages:
    print(*(each.text for each in messages), flush=True)
    exec(sys.argv[1])
"""
    assert finish(dev.python(program, "1 / 0"), 1).stdout == "one two\n"
    assert "\nFileNotFoundError" in finish(dev.python(program, "open('/absent')"), 1).stderr.rpartition("Traceback")[2]
    assert finish(dev.python(program, "os.kill(os.getpid(), 9)"), -9).stdout == "one two\n"
    assert dev.run_python(program, "Client('builder').ack(messages[0].message_id)") == "one two\n"
    assert dev.run_python(program, "pass") == "\n"


def test_threads_share_one_client(dev):
    dev.run_python("""
from concurrent.futures import ThreadPoolExecutor
from atm import Client

lead, builder = Client("team-lead"), Client("builder")
def work(number):
    sent = lead.send("builder", f"m{number % 100}", key=f"k{number % 100}", requires_ack=True)
    return sent.message_id, builder.read(ack=True, mode="unread_only").messages
with ThreadPoolExecutor(8) as pool:
    results = list(pool.map(work, range(200)))
taken = sorted(each.message_id for _, messages in results for each in messages)
assert taken == sorted({sent for sent, _ in results}) and len(taken) == 100
assert len(lead.read().messages) == 100
""")


def test_home_may_be_given(dev):
    code = "import sys, atm; atm.Client('team-lead', home=sys.argv[1]).send('builder', 'there')"
    dev.run_python(code, dev.home, env={"ATM_HOME": str(dev.folder / "elsewhere")})
    assert dev.texts("builder") == ["there"]

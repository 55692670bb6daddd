"""Mail is marked only when its result has been written, and never for a cancelled call."""

import fcntl
import os

from atm.store.lock import is_held
from tests.mcp.raw import Server
from tests.world import message, until


def presence(dev, name):
    return next(each["presence"] for each in dev.json("status")["members"] if each["name"] == name)


def unread(dev, name):
    return [each["text"] for each in dev.mail(name) if not each["read"]]


def test_a_waiting_read_gets_mail_unless_it_is_cancelled(dev):
    server = Server(dev, who="builder")
    waiting = server.begin("read", wait=300)
    until(lambda: presence(dev, "builder") == "listening")
    assert dev.json("send", "builder", "first", who="team-lead")["delivery"] == "live"
    assert "  first" in server.text(waiting)

    cancelled = [server.begin("read", wait=300), server.begin("ask", to="reviewer", text="Well?", wait=300)]
    question = until(lambda: dev.records("reviewer"))[0]["message_id"]
    for each in cancelled:
        server.cancel(each)
    server.response(server.request("ping"))
    dev.atm("reply", question, "second", who="reviewer")
    until(lambda: presence(dev, "builder") != "listening")
    server.response(server.request("ping"))
    server.close()
    assert unread(dev, "builder") == ["second"] and not server.responses.keys() & cancelled


def test_the_end_of_input_ends_a_wait(dev):
    server = Server(dev, who="builder")
    server.begin("read", wait=3000)
    until(lambda: presence(dev, "builder") == "listening")
    server.close()
    assert presence(dev, "builder") != "listening"


def stalled_read(dev):
    """A read whose result is stuck in a pipe that is too small for it."""
    server = Server(dev, who="builder")
    fcntl.fcntl(server.process.stdout, fcntl.F_SETPIPE_SZ, 4096)
    dev.append("builder", message("x" * 15_000))
    number = server.begin("read")
    os.read(server.process.stdout.fileno(), 10)
    assert is_held(f"{dev.inbox('builder')}.claim") and len(unread(dev, "builder")) == 1
    return server, number


def test_a_result_that_cannot_be_written_marks_nothing(dev):
    server, _ = stalled_read(dev)
    dev.send("builder", "no sender is held up")
    server.process.stdout.close()
    assert server.process.wait(60) == 5
    assert len(unread(dev, "builder")) == 2


def test_a_cancellation_during_the_write_marks_nothing(dev):
    server, number = stalled_read(dev)
    server.cancel(number)
    until(lambda: not is_held(f"{dev.inbox('builder')}.claim"))
    server.process.stdout.readline()
    assert "x" * 15_000 in server.call("read")


def test_a_send_cancelled_at_the_lock_leaves_it_free(dev):
    server = Server(dev, who="builder")
    with open(f"{dev.inbox('reviewer')}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        number = server.begin("send", to="reviewer", text="cancelled", key="k")
        server.response(server.request("ping"))
        server.cancel(number)
        server.response(server.request("ping"))
    dev.send("reviewer", "from the shell")
    server.call("send", to="reviewer", text="cancelled", key="k")
    assert sorted(dev.texts("reviewer")) == ["cancelled", "from the shell"]
    server.close()
    assert not is_held(f"{dev.inbox('reviewer')}.lock")


def test_parallel_reads_give_each_message_once(dev):
    server = Server(dev, who="builder")
    dev.append("builder", *(message(f"body-{number}.") for number in range(20)))
    calls = [server.begin("read") for _ in range(5)]
    shown = "".join(map(server.text, calls))
    assert [shown.count(f"body-{number}.") for number in range(20)] == [1] * 20

"""Crashes and outages, with many messages on their way: none lost, none doubled, and order kept."""

import json
import shutil
import signal
import time

import pytest

from tests.proof.effort import size
from tests.relay.network import Server, free_port
from tests.world import finish, message, until

BUILDER = "builder@dev:gpu1"
BACKLOG = size(1000, 5000)
# It carries on slowly after the backlog until told to stop, so that a fault always meets traffic.
SENDER = """
import select, sys
from atm import Client
client, count = Client(identity="team-lead", team="dev"), int(sys.argv[1])
while not select.select([sys.stdin], [], [], 0.05)[0]:
    client.send("builder@dev:gpu1", str(count))
    count += 1
print(count)
"""


class Traffic:
    def __init__(self, net):
        self.net = net
        net.laptop.send(BUILDER, "0")
        with net.laptop.mirror(BUILDER).open("a") as mirror:  # real sends would each wait for an fsync
            backlog = (message(f"{count} {'x' * 400}") for count in range(1, BACKLOG))
            mirror.writelines(json.dumps(each) + "\n" for each in backlog)
        self.senders = net.laptop.python(SENDER, BACKLOG, stdin=-1)

    def flows(self):
        """Return as soon as more has arrived."""
        inbox = self.net.gpu1.inbox("builder")
        size, deadline = inbox.stat().st_size, time.monotonic() + 120
        while inbox.stat().st_size == size:
            assert time.monotonic() < deadline, "nothing more arrived"
            time.sleep(0.002)

    def check(self):
        count = int(finish(self.senders).stdout)
        self.net.laptop.send(BUILDER, "the end")
        inbox = self.net.gpu1.inbox("builder")
        until(lambda: b"the end" in inbox.read_bytes()[-1000:], 180)
        arrived = [each["text"].split()[0] for each in self.net.gpu1.messages("builder")]
        assert arrived == [*map(str, range(count)), "the"]
        until(lambda: self.net.laptop.json("status")["relay"]["outbox_depth"] == 0)


@pytest.fixture
def roomy(net):
    net.gpu1.env["ATM_LIMITS__MAX_OPEN"] = "0"  # on a slow machine the senders go on for long
    return net


@pytest.mark.parametrize("victim", ["laptop", "gpu1"])
def test_a_relay_is_killed(roomy, victim):
    traffic, machine = Traffic(roomy), getattr(roomy, victim)
    roomy.start()
    for _ in range(2):
        traffic.flows()
        machine.stop_relay(signal.SIGKILL)
        machine.start_relay()
    traffic.check()


def test_the_server_restarts(roomy):
    traffic = Traffic(roomy)
    roomy.start()
    traffic.flows()
    roomy.server.kill()
    roomy.laptop.says("trying again")
    until(lambda: "not connected" in roomy.laptop.atm("status").stdout)
    assert "ATM_RELAY_DISCONNECTED" in roomy.laptop.findings()
    roomy.server.start()
    traffic.check()


def test_a_cluster_loses_its_leader(roomy):
    accounts = roomy.secure() / "accounts.conf"
    nodes, routes = [Server(roomy.world) for _ in range(3)], [free_port() for _ in range(3)]
    shutil.copy(accounts, roomy.world.folder)
    listed = ", ".join(f'"nats://127.0.0.1:{port}"' for port in routes)
    for node, port in zip(nodes, routes, strict=True):
        cluster = f'cluster {{ name: atm, listen: "127.0.0.1:{port}", routes: [{listed}] }}'
        node.configure(f'server_name: n{node.port}\n{cluster}\ninclude "accounts.conf"').start()
    for machine in roomy.machines:
        machine.env["ATM_RELAY__URL"] = ",".join(node.url for node in nodes)
    traffic = Traffic(roomy)
    roomy.start_relays()
    traffic.flows()
    cluster = until(
        lambda: (stream := nodes[0].stream("gpu1")) and stream["cluster"].get("leader") and stream["cluster"]
    )
    assert len(cluster["replicas"]) == 2
    next(node for node in nodes if f"n{node.port}" == cluster["leader"]).kill()
    traffic.check()


def test_repeats_that_the_server_does_not_drop_are_dropped_by_the_inbox(net):
    """As after an outage longer than the de-duplication window. The far side has even collected the mail."""
    laptop, gpu1 = net.start().laptop, net.gpu1
    laptop.send(BUILDER, "collected")
    gpu1.gets("builder", "collected")
    laptop.send(BUILDER, "unread")
    gpu1.gets("builder", "unread")
    assert laptop.stop_relay() == gpu1.stop_relay() == 0
    gpu1.atm("read", "--limit", "1", "--oldest", who="builder")
    gpu1.atm("clear", who="builder")
    gpu1.configure(net.server.url, {})  # or gc would keep it until its receipt, which stops the repeat, had left
    assert gpu1.json("gc", "--older-than", "0")["removed_total"] == 1
    gpu1.configure(net.server.url, {"laptop": ["dev"]})
    (laptop.root / "relay/peers/gpu1/cursors.json").write_text('{"builder@dev:gpu1": [3, ')
    laptop.send(BUILDER, "new")
    laptop.start_relay()
    until(lambda: laptop.json("status")["relay"]["outbox_depth"] == 0)
    gpu1.start_relay().gets("builder", "new")
    assert [each["text"] for each in gpu1.messages("builder")] == ["unread", "new"]


def test_resend_after_the_server_loses_its_disk(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    gpu1.stop_relay()
    laptop.send(BUILDER, "precious")
    until(lambda: net.server.stream("gpu1")["state"]["messages"])
    laptop.stop_relay()
    net.server.kill()
    shutil.rmtree(net.server.store)
    net.server.start()
    laptop.start_relay("--resend")
    gpu1.start_relay().gets("builder", "precious")


def test_an_inbox_that_cannot_be_written_holds_up_no_other(net):
    laptop, gpu1 = net.laptop, net.gpu1
    holding = "import fcntl, sys; fcntl.flock(f := open(sys.argv[1], 'w'), fcntl.LOCK_EX); print(flush=True); input()"
    holder = gpu1.python(holding, f"{gpu1.inbox('builder')}.lock", stdin=-1)
    holder.stdout.readline()
    net.start()
    laptop.send(BUILDER, "first")
    laptop.send("team-lead@dev:gpu1", "for the lead")
    gpu1.gets("team-lead", "for the lead")
    laptop.send(BUILDER, "second")
    until(lambda: "ATM_RELAY_MAIL_HELD" in gpu1.findings())
    assert gpu1.messages("builder") == []
    holder.kill()
    gpu1.gets("builder", "second")
    assert gpu1.texts("builder") == ["first", "second"]


def test_a_machine_that_never_connected_holds_up_no_other(net):
    laptop = net.laptop.configure(net.server.url, {"gpu1": ["dev"], "absent": ["dev"]})
    net.start()
    laptop.send("builder@dev:absent", "whenever")
    laptop.send(BUILDER, "now")
    net.gpu1.gets("builder", "now")
    until(lambda: "ATM_RELAY_OUTBOX_STUCK" in laptop.findings())
    assert "1 for absent, oldest" in laptop.atm("status").stdout


def test_the_outbox_sheds_only_settled_mail_and_its_files(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    (laptop.project / "notes.txt").write_text("notes")
    read = laptop.send(BUILDER, "plain", "--file", "notes.txt")
    laptop.send(BUILDER, "open task", "--task-id", "T-1")
    gpu1.gets("builder", "open task")
    gpu1.atm("read", who="builder")
    laptop.atm("wait", read, who="team-lead")
    laptop.stop_relay()
    laptop.send(BUILDER, "not sent yet")
    with laptop.mirror(BUILDER).open("a") as mirror:
        mirror.write("damage\n" + json.dumps(message("after the damage")) + "\n")
    laptop.env["ATM_LIMITS__RETENTION"] = "0"
    laptop.start_relay()
    until(lambda: b"plain" not in laptop.mirror(BUILDER).read_bytes())
    until(lambda: not list((laptop.root / "relay").rglob("notes.txt")))
    gpu1.atm("tasks", "done", "T-1", who="builder")
    laptop.atm("wait", "T-1", who="team-lead")
    laptop.send(BUILDER, "after compaction")
    gpu1.gets("builder", "after compaction")
    arrived = [each["text"].split("\n")[0] for each in gpu1.messages("builder")]
    assert arrived == ["plain", "open task", "not sent yet", "after the damage", "after compaction"]


def test_mail_waits_while_the_settings_are_half_saved(net):
    laptop, gpu1 = net.start().laptop, net.gpu1
    gpu1.user_settings("")
    laptop.send(BUILDER, "patient")
    gpu1.says("no longer names gpu1")
    gpu1.configure(net.server.url, {"laptop": ["dev"]})
    gpu1.gets("builder", "patient")

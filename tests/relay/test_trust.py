"""Grants, refusals, proven senders, and input that no relay of ours would send."""

import base64
import json

import pytest
from nats.js.api import StreamSource
from nats.js.errors import NotFoundError

from tests.relay import raw
from tests.world import event, message, until

BUILDER = "builder@dev:gpu1"


def refusal(machine, to, text, *words):
    """What the sender is told by a wait that must end with exit 6."""
    waited = machine.json("send", to, text, "--wait", "read", *words, who="team-lead", status=6)
    [recipient] = waited["recipients"]
    [notice] = [each for each in machine.messages("team-lead") if each.get("in_reply_to") == waited["message_id"]]
    assert notice["kind"] == "notice" and recipient["reason"] in notice["text"]
    return recipient["reason"]


def test_a_machine_with_no_grant_is_refused_and_told(net):
    laptop, gpu1 = net.laptop, net.gpu1.configure(net.server.url, {})
    gpu1.atm("init", "other", "builder")
    net.start()
    assert "no grant for laptop" in refusal(laptop, BUILDER, "one")
    gpu1.configure(net.server.url, {"Laptop": ["Other"]})  # with no restart
    assert "no grant for laptop to write to team 'dev'" in refusal(laptop, BUILDER, "two")
    gpu1.configure(net.server.url, {"laptop": ["dev"]})
    laptop.stop_relay()
    (laptop.root / "relay/peers/gpu1/cursors.json").unlink()
    mirror = laptop.mirror(BUILDER)
    mirror.write_text("".join(line for line in mirror.read_text().splitlines(True) if "relayed" not in line))
    laptop.send(BUILDER, "three")
    laptop.start_relay()
    gpu1.gets("builder", "three")
    assert gpu1.texts("builder") == ["three"]  # a refusal stands, even if a crash makes the mail come again


def test_the_far_machines_checks_apply(net):
    laptop, gpu1 = net.laptop, net.gpu1
    gpu1.settings("[atm.limits]\nmax_open = 2\nmax_body_bytes = 100")
    net.start()
    assert "Did you mean builder?" in refusal(laptop, "bilder@dev:gpu1", "hello")
    assert "max_body_bytes (100)" in refusal(laptop, BUILDER, "x" * 101)
    question = gpu1.json("ask", "team-lead@dev:laptop", "Well?", "--no-wait", who="builder")["message_id"]
    for text in ("one", "two"):
        laptop.send(BUILDER, text)
    assert "is full" in refusal(laptop, BUILDER, "three")
    laptop.gets("team-lead", "Well?")
    laptop.atm("reply", question, "an answer always fits", who="team-lead")
    gpu1.gets("builder", "always fits")
    gpu1.settings("[atm.limits]\nmax_per_minute = 1")
    laptop.send("team-lead@dev:gpu1", "within the rate", who="team-lead")
    assert "max_per_minute" in refusal(laptop, "team-lead@dev:gpu1", "over the rate")


def test_credentials_neither_send_as_another_nor_read_or_purge_anothers_mail(net):
    laptop, gpu1, ci = net.laptop, net.gpu1, net.add("ci")
    folder = net.secure()
    login = {"user": "ci", "password": (folder / "machines/ci/relay.password").read_text().strip()}
    net.start()
    until(lambda: gpu1.findings() == ["ATM_RELAY_CONNECTED"])
    gpu1.stop_relay()
    ci.stop_relay()
    laptop.send(BUILDER, "private")
    until(lambda: net.server.stream("gpu1")["state"]["messages"] == 1)

    async def overstep(client):
        forged = json.dumps(raw.mail("forged")).encode()
        for subject in ("atm.gpu1.laptop", "atm.ci.laptop"):
            await client.publish(subject, forged)
        await client.subscribe("atm.gpu1.*")
        js = client.jetstream(timeout=30)
        for call in (js.purge_stream("ATM_gpu1"), js.get_msg("ATM_gpu1", 1), js.add_consumer("ATM_gpu1", name="mine")):
            with pytest.raises(NotFoundError):
                await call
        await js.add_stream(name="COPY", sources=[StreamSource("ATM_gpu1")])

    _, reported = raw.with_client(net.server, overstep, **login)
    assert len(reported) == 3 and all("permissions violation" in each for each in reported)
    claims = {"source_machine": "laptop", "from_alias": "boss", "metadata": {"atm": {"fromIdentity": "team-lead@dev"}}}
    raw.publish(net.server, "atm.gpu1.ci", raw.mail("from ci", **claims), **login)
    gpu1.start_relay().gets("builder", "from ci")
    shown = gpu1.mail("builder")
    assert [(each["from"], each["text"]) for each in shown] == [
        ("team-lead@dev:laptop", "private"),
        ("team-lead@dev:ci", "from ci"),
    ]
    assert "metadata" not in shown[1] and "from team-lead@dev:ci" in gpu1.atm("read", who="builder").stdout
    copied, _ = raw.with_client(net.server, lambda client: client.jetstream(timeout=30).stream_info("COPY"), **login)
    assert copied.state.messages == 0


def test_bad_input_costs_only_itself(net):
    gpu1 = net.start().gpu1
    assert "ATM_RELAY_SENDERS_UNPROVEN" in gpu1.findings()
    local = gpu1.send("builder", "local task", "--task-id", "T-1")
    content = base64.b64encode(b"data").decode()
    raw.publish(net.server, "atm.gpu1.Not~a~name", raw.mail("from nobody"))
    raw.publish(net.server, "atm.gpu1.gpu1", raw.mail("from itself"))
    raw.publish(net.server, "atm.gpu1.laptop", b"half", headers={"Atm-Part": f"{'0' * 32} 7/2"})
    raw.publish(
        net.server,
        "atm.gpu1.laptop",
        b"\xff\x00 junk\n" + b"[" * 100_000 + b"\n[]\n",
        raw.mail("bad inbox", to="../../x@dev"),
        raw.mail("forward", to="builder@dev:elsewhere"),
        raw.mail("bad file", file="abc/../../escaped", content=content),
        raw.mail("no content", file="abc/name"),
        raw.mail("newer", v=2),
        raw.mail("taken id", message_id=local),
        *(event(kind, local, to="builder@dev") for kind in ("retracted", "cancelled", "read", "cleared")),
        event("done", local, receipt_from="builder@dev"),
        {"v": 1, "type": "tombstone", "message_id": local, "to": "builder@dev"},
        raw.mail("good"),
    )
    gpu1.gets("builder", "good")
    assert [(each["text"], each["read"]) for each in gpu1.mail("builder")] == [("local task", False), ("good", False)]
    assert [each["state"] for each in gpu1.json("tasks")["tasks"]] == ["assigned"]
    assert not list(gpu1.folder.rglob("escaped"))
    assert (gpu1.root / "relay/peers/laptop/refusals.jsonl").read_text().count('"refused"') == 4


def test_nothing_in_the_mail_root_makes_the_relay_send_another_file(net):
    laptop, secret = net.laptop, net.laptop.home / "secret"
    secret.write_text("secret")
    (laptop.root / "teams" / "linked").symlink_to(laptop.home)
    laptop.send(BUILDER, "first")
    share = laptop.mirror(BUILDER).parent.parent / "share"
    (share / "abc").mkdir(parents=True)
    (share / "abc" / "soft").symlink_to(secret)
    (share / "abc" / "hard").hardlink_to(secret)
    (share / "home").symlink_to(laptop.home)
    references = ["abc/soft", "abc/hard", "home/secret", "abc/../../../../../../../secret", str(secret), "abc/gone"]
    with laptop.mirror(BUILDER).open("a") as mirror:
        mirror.writelines(json.dumps(message("with a file", file=each)) + "\n" for each in references)
    laptop.send(BUILDER, "last")
    net.start().gpu1.gets("builder", "last")
    assert net.gpu1.texts("builder") == ["first", "last"]
    assert sum("its file could not be sent" in text for text in laptop.texts("team-lead")) == len(references)

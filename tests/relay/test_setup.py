"""Settings, `relay init`, TLS, and what a user sees while no relay runs."""

import base64
import hashlib
import json
import os
import shutil
import subprocess

import pytest

from tests.relay.network import Machine
from tests.world import finish, need, until

BUILDER = "builder@dev:gpu1"
UNUSED = "nats://127.0.0.1:1"  # these tests start no relay that would connect


@pytest.fixture
def laptop(world):
    made = Machine(world.folder, "laptop").make_team()
    yield made
    made.stop()


def test_a_remote_address_is_refused_until_its_machine_is_a_peer(laptop):
    assert "atm relay init" in laptop.atm("send", BUILDER, "hi", who="team-lead", status=2).stderr
    assert "no relay is configured" in laptop.atm("relay", status=2).stderr
    assert laptop.findings() == []
    laptop.configure(UNUSED, {"gpu1": []})
    refused = laptop.atm("send", "builder@dev:gpu", "hi", who="team-lead", status=2).stderr
    assert "Did you mean gpu1?" in refused and "[atm.relay.peers]" in refused
    assert not (laptop.root / "relay" / "outbox").exists()


def test_a_send_only_queues(laptop):
    laptop.configure(UNUSED, {"gpu1": []}).atm("status")
    sent = laptop.atm("send", BUILDER, "hi", "--json", who="team-lead", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert sent.json["delivery"] == "queued" and "no relay is running" in sent.json["warnings"][0]
    loaded = {line.rpartition("|")[2].strip() for line in sent.stderr.splitlines()}
    assert "atm.relay.peers" in loaded and not loaded & {"nats", "socket", "asyncio", "ssl", "pydantic"}
    relay = laptop.json("status")["relay"]
    assert (relay["running"], relay["outbox_depth"]) == (False, 1) and relay["outbox_oldest"]
    assert laptop.findings() == ["ATM_RELAY_NOT_RUNNING", "ATM_RELAY_SENDERS_UNPROVEN"]


@pytest.mark.parametrize(
    ("url", "extra", "cause"),
    [
        ("http://me:hunter2@127.0.0.1:1", "", "expected nats://"),
        (UNUSED, 'user = "me"', "needs password_file"),
        (UNUSED, 'user = "me"\npassword_file = "absent"', "there is no file"),
        (UNUSED, 'user = "me"\npassword_file = "open"', "chmod 600"),
        (UNUSED, 'credentials_file = "private"', "not a NATS credentials file"),
        (UNUSED, 'ca_file = "private"', "Give PEM files"),
    ],
)
def test_bad_settings_name_the_cause_and_no_secret(laptop, url, extra, cause):
    laptop.configure(url, {}, extra)
    for name, mode in (("open", 0o644), ("private", 0o600)):
        (path := laptop.home / ".config/atm" / name).write_text("hunter2")
        path.chmod(mode)
    said = laptop.atm("relay", status=2).stderr
    assert cause in said and "hunter2" not in said + json.dumps(laptop.audit())


def test_init_writes_private_files_and_keeps_passwords_when_a_machine_is_added(world):
    first = world.atm("relay", "init", "laptop", "gpu1", "--team", "dev")
    folder = world.project / "atm-relay"
    password = (folder / "machines/gpu1/relay.password").read_text().strip()
    assert password not in first.stdout + first.stderr
    assert 'listen: "127.0.0.1:4222"' in (folder / "nats-server.conf").read_text()
    assert {path.stat().st_mode & 0o777 for path in folder.rglob("*") if path.is_file()} == {0o600}
    again = world.json("relay", "init", "gpu1", "ci", "--listen", "0.0.0.0", "--url", "nats://mail.example:4222")
    assert password in (folder / "accounts.conf").read_text() and "laptop" not in (folder / "accounts.conf").read_text()
    assert all(any(word in each for each in again["warnings"]) for word in ("without TLS", "laptop", "--team"))


@pytest.mark.parametrize(
    "words",
    [
        ("one",),
        ("a", "b/c"),
        ("a", "b", "--listen", "0.0.0.0"),
        ("a", "b", "--listen", "x:y"),
        ("a", "b", "--dir", ".."),
    ],
)
def test_init_refuses_bad_input_and_writes_nothing(world, words):
    world.atm("relay", "init", *words, status=2)
    assert not list(world.folder.rglob("*.conf"))


def test_a_second_relay_refuses_to_start_and_a_wrong_password_is_reported(net):
    net.secure()
    gpu1, path = net.gpu1, net.gpu1.home / ".config/atm/relay.password"
    password = path.read_text().strip()
    path.write_text("wrong")
    net.server.start()
    gpu1.start_relay().says("Authorization Violation")
    assert f"pid {gpu1.relay.pid}" in gpu1.atm("relay", status=2).stderr
    path.write_bytes(f"{password}\r\n".encode("utf-16"))
    gpu1.connected()
    until(lambda: gpu1.json("status")["relay"]["proven"])
    shown = gpu1.atm("config").stdout + gpu1.output.read_text()
    written = [each.read_bytes() for each in gpu1.home.rglob("*") if each.is_file() and each != path]
    assert password not in shown and not any(password.encode() in each for each in written)


def test_tls(net):
    openssl, folder = need(shutil.which("openssl"), "openssl"), net.world.project
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    for name in ("server", "other"):
        names = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([openssl, *request.split(), *names], cwd=folder, env={}, check=True, capture_output=True)
    net.secure("--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-ca", "server.pem")
    with net.server.config.open("r+") as config:  # the server asks for a client certificate too
        text = config.read().replace("tls {", f'tls {{ verify: true, ca_file: "{folder}/other.pem",')
        config.seek(0)
        config.write(text)
    (folder / "other.key").chmod(0o600)
    for machine in net.machines:
        machine.env |= {"ATM_RELAY__CERT_FILE": f"{folder}/other.pem", "ATM_RELAY__KEY_FILE": f"{folder}/other.key"}
    net.start().laptop.send(BUILDER, "sealed")
    net.gpu1.gets("builder", "sealed")
    net.gpu1.stop_relay()
    shutil.copy(folder / "other.pem", net.gpu1.home / ".config/atm/relay-ca.pem")
    net.gpu1.start_relay().says("certificate verify failed")


def test_tls_is_never_given_up_for_a_plain_server(net):
    net.server.start()
    net.gpu1.configure(net.server.url.replace("nats:", "tls:"), {}).start_relay().says("secure connection")
    assert net.server.stream("gpu1") is None


def test_a_credentials_file(net):
    import nkeys

    def key(kind):
        return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), kind))

    def jwt(signer, subject, **nats):
        def packed(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        claims = {"iat": 1, "iss": signer.public_key.decode(), "sub": subject.public_key.decode(), "name": "test"}
        claims |= {"jti": hashlib.sha256(subject.public_key).hexdigest(), "nats": {"version": 2, **nats}}
        signed = packed(b'{"typ":"JWT","alg":"ed25519-nkey"}') + b"." + packed(json.dumps(claims).encode())
        return (signed + b"." + packed(signer.sign(signed))).decode()

    operator, user = key(nkeys.PREFIX_BYTE_OPERATOR), key(nkeys.PREFIX_BYTE_USER)
    account, system = key(nkeys.PREFIX_BYTE_ACCOUNT), key(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    storage = dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    accounts = {
        account.public_key.decode(): jwt(operator, account, type="account", limits=unlimited | storage),
        system.public_key.decode(): jwt(operator, system, type="account"),
    }
    net.server.configure(
        f'operator: "{jwt(operator, operator, type="operator")}"\nsystem_account: "{system.public_key.decode()}"\n'
        f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}"
    )
    parts = {"NATS USER JWT": jwt(account, user, type="user", **unlimited), "USER NKEY SEED": user.seed.decode()}
    path = net.world.folder / "user.creds"
    path.write_text(
        "".join(f"-----BEGIN {name}-----\r\n{text}\r\n------END {name}------\r\n" for name, text in parts.items())
    )
    path.chmod(0o600)
    for machine in net.machines:
        machine.env["ATM_RELAY__CREDENTIALS_FILE"] = str(path)
    net.start().laptop.send(BUILDER, "signed")
    net.gpu1.gets("builder", "signed")
    # Both machines log in, but as one user, so neither is proven.
    until(lambda: "ATM_RELAY_SENDERS_UNPROVEN" in net.gpu1.findings())


def test_without_the_extra_the_relay_names_it(laptop):
    laptop.configure(UNUSED, {})
    code = "import sys; sys.modules['nats'] = None; from atm.cli.dispatch import main; sys.exit(main(['relay']))"
    assert "uv tool install --reinstall" in finish(laptop.python(code, real=True), status=2).stderr

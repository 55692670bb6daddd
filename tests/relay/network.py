"""Real nats-servers on loopback ports, and scratch homes that each run a real relay."""

import json
import random
import shutil
import signal
import socket
import urllib.request
from pathlib import Path

from tests.world import World, need, until

NATS_SERVER = shutil.which("nats-server") or shutil.which("nats-server", path="/usr/sbin")
_taken = set()


def free_port():
    """Below the range that the kernel gives to outgoing connections, so that it stays free across a restart."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _taken:
            _taken.add(port)
            return port


class Server:
    def __init__(self, world, port=None):
        need(NATS_SERVER, "nats-server")
        self.world, self.port, self.monitor = world, port or free_port(), free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.store = world.folder / f"nats-{self.port}"
        self.log = world.folder / f"nats-{self.port}.log"
        self.config = world.folder / f"nats-{self.port}.conf"
        self.configure("")

    def configure(self, extra):
        self.config.write_text(f'listen: "127.0.0.1:{self.port}"\njetstream {{ store_dir: "{self.store}" }}\n{extra}\n')
        return self

    def start(self):
        with self.log.open("w") as log:
            command = [NATS_SERVER, "-c", self.config, "-a", "127.0.0.1", "-m", self.monitor]
            self.process = self.world.spawn(command, stdout=log, stderr=log)
        until(lambda: "Server is ready" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stream(self, machine):
        """What the server's monitor says of a machine's stream."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.monitor}/jsz?streams=1&consumers=1", timeout=30) as response:
            accounts = json.load(response).get("account_details", [])
        streams = [stream for account in accounts for stream in account.get("stream_detail", [])]
        return next((stream for stream in streams if stream["name"] == f"ATM_{machine}"), None)


class Machine(World):
    def __init__(self, folder, name):
        super().__init__(Path(folder) / name)
        self.name = name
        self.output = self.folder / "relay.out"
        self.env["ATM_TEAM"] = "dev"

    def make_team(self, *members):
        self.atm("init", "dev", *members)
        (self.project / ".atm.toml").unlink()
        return self

    def configure(self, url, peers, extra=""):
        grants = "".join(f"{json.dumps(machine)} = {json.dumps(teams)}\n" for machine, teams in peers.items())
        relay = f'[atm.relay]\nurl = {json.dumps(url)}\nmachine = "{self.name}"\n{extra}\n'
        self.user_settings(f"{relay}[atm.relay.peers]\n{grants}")
        return self

    def install(self, folder):
        """Put in place what `atm relay init` wrote for this machine."""
        shutil.copytree(Path(folder) / "machines" / self.name, self.home / ".config" / "atm", dirs_exist_ok=True)
        return self

    def start_relay(self, *words):
        with self.output.open("w") as output:
            self.relay = self.start("relay", *words, stdout=output, stderr=output)
        return self

    def says(self, words):
        until(lambda: words in self.output.read_text() or self.relay.poll() is not None)
        assert words in self.output.read_text()
        return self

    def connected(self):
        return self.says("is connected to")

    def stop_relay(self, how=signal.SIGTERM):
        self.relay.send_signal(how)
        status = self.relay.wait(60)
        assert "Traceback" not in self.output.read_text(), self.output.read_text()
        return status

    def mirror(self, address):
        name, team, machine = address.replace(":", "@").split("@")
        return self.root / "relay" / "outbox" / machine / team / "inboxes" / f"{name}.jsonl"

    def messages(self, name):
        """An inbox's message lines as they are on disk, where a doubled one would show."""
        lines = self.inbox(name).read_bytes().split(b"\n")[:-1]
        return [json.loads(line) for line in lines if b'"type":"message"' in line and line.endswith(b"}")]

    def gets(self, name, words):
        """Wait for mail that holds `words`."""
        return until(lambda: next((each for each in self.messages(name) if words in each["text"]), None))

    def findings(self):
        code = "from atm import wiring; print(*(f.code for f in wiring.new_caller().extensions.findings()))"
        return self.run_python(code).split()


class Network:
    """`laptop` has team-lead and reviewer, and `gpu1` has team-lead and builder. Each may write to the other's dev."""

    def __init__(self, world):
        self.world, self.server, self.machines = world, Server(world), []
        self.laptop = self.add("laptop", "reviewer").configure(self.server.url, {"gpu1": ["dev"]})
        self.gpu1 = self.add("gpu1", "builder").configure(self.server.url, {"laptop": ["dev"]})

    def add(self, name, *members):
        self.machines.append(Machine(self.world.folder, name))
        return self.machines[-1].make_team(*members)

    def secure(self, *words):
        """Use what `atm relay init` writes, in place of an open server."""
        names = [machine.name for machine in self.machines]
        listen = f"127.0.0.1:{self.server.port}"
        made = self.world.json("relay", "init", *names, "--team", "dev", "--listen", listen, *words)
        self.server.config = Path(made["server_config"])
        for machine in self.machines:
            machine.install(made["folder"])
        return Path(made["folder"])

    def start(self):
        self.server.start()
        return self.start_relays()

    def start_relays(self):
        for machine in self.machines:
            machine.start_relay()
        for machine in self.machines:
            machine.connected()
        return self

    def stop(self):
        for machine in self.machines:
            machine.stop()
        for machine in self.machines:
            said = machine.output.read_text() if machine.output.exists() else ""
            print(f"--- relay of {machine.name}\n{said}")
            assert "Traceback" not in said

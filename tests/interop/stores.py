"""Team folders in the shapes that the Rust atm and Claude Code write."""

import json
import uuid

BASE32 = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def at(second):
    return f"2026-02-03T10:{second // 60:02}:{second % 60:02}.250Z"


def an_id(number):
    """Ids made close together share their start, as ULIDs do."""
    return str(uuid.UUID(int=0x019C2300_0000 << 80 | number * 0x10001000100010001))


def ulid(message_id):
    number = uuid.UUID(message_id).int
    return "".join(BASE32[number >> shift & 31] for shift in range(125, -1, -5))


def entry(text, second=0, sender="team-lead", **fields):
    return {"from": sender, "text": text, "timestamp": at(second), "read": False} | fields


def idle(sender, second):
    return entry(json.dumps({"type": "idle_notification", "from": sender, "timestamp": at(second)}), second, sender)


class Store:
    def __init__(self, world, team="dev", members=("team-lead", "builder"), config_dir=None, **config):
        self.folder = (config_dir or world.home / ".claude") / "teams" / team
        listed = [each if isinstance(each, dict) else {"name": each} for each in members]
        self.write("config.json", json.dumps({"name": team, "members": listed} | config))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        aside = path.with_name(".aside")
        aside.write_bytes(content if isinstance(content, bytes) else content.encode())
        return aside.replace(path)

    def lines(self, name, *entries):
        return self.write(f"inboxes/{name}.json", "".join(json.dumps(each) + "\n" for each in entries))

    def array(self, name, *entries):
        return self.write(f"inboxes/{name}.json", json.dumps(entries, indent=2, sort_keys=True) + "\n")

    def sidecar(self, name, states):
        return self.write(f".atm-state/workflow/{name}.json", json.dumps({"messages": states}))

    def entries(self, name):
        path = self.folder / "inboxes" / f"{name}.json"
        return json.loads(path.read_text()) if path.exists() else []

    def config(self):
        return json.loads((self.folder / "config.json").read_text())

    def add_member(self, member):
        config = self.config()
        self.write("config.json", json.dumps(config | {"members": [*config["members"], member]}))

    def snapshot(self):
        return {
            path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in self.folder.rglob("*")
        }


def rust_home(world, version):
    """The same history as each version stores it: see EXPECTED. `audit` is the team that `sec` writes from."""
    store = Store(world, members=("team-lead", "builder", {"name": "reviewer", "color": "teal"}), motto="ship it")
    Store(world, "audit", ("team-lead", "auditor"))
    history = [
        (
            entry("Port the parser", 1),
            {"taskId": "P-1", "pendingAckAt": at(1)},
            {"read": True, "acknowledgedAt": at(6)},
        ),
        (
            entry("Drop the old flag", 2),
            {"taskId": "P-2", "pendingAckAt": at(2)},
            {"read": True, "pendingAckAt": at(2)},
        ),
        (entry("Lunch is late", 3), {}, {"read": True, "pendingAckAt": at(7)}),
        (entry("The docs moved", 4), {}, {"read": True}),
        (entry("May we scan main?", 8, "sec"), {"pendingAckAt": at(8)}, {"pendingAckAt": at(8)}),
        (entry("Freeze on Friday", 9), {}, {}),
    ]
    entries, states = [], {}
    for number, (base, sent_with, state) in enumerate(history, 1):
        crossing = base["from"] == "sec"
        team = "audit" if crossing else "dev"
        if version == "1.0":
            kept = {key: value for key, value in sent_with.items() if key == "taskId"}
            kept |= {"metadata": {"atm": {"fromIdentity": "auditor@audit"}}} if crossing else {}
            entries.append(base | kept | state | {"message_id": an_id(number), "source_team": team})
        else:
            inner = sent_with | {"messageId": ulid(an_id(number)), "sourceTeam": team}
            entries.append(base | {"metadata": {"atm": inner | ({"fromIdentity": "auditor"} if crossing else {})}})
            states[f"atm:{ulid(an_id(number))}"] = state
    reply = entry("Starting now", 6, "builder")
    if version == "1.0":
        store.lines("builder", *entries)
        store.lines("team-lead", reply | {"message_id": an_id(7), "acknowledgesMessageId": an_id(1)})
        store.write("inboxes/builder.json.lock", "")
    else:
        store.array("builder", *entries)
        store.sidecar("builder", states)
        inner = {"messageId": ulid(an_id(7)), "acknowledgesMessageId": ulid(an_id(1))}
        store.array("team-lead", reply | {"metadata": {"atm": inner}})
    store.write(".seen/builder", "2026-02-03T10:00:03.250+00:00")
    return store


EXPECTED = [
    (an_id(1), "team-lead", "Port the parser", "history", "acknowledged"),
    (an_id(2), "team-lead", "Drop the old flag", "pending_ack", "pending_ack"),
    (an_id(3), "team-lead", "Lunch is late", "pending_ack", "pending_ack"),
    (an_id(4), "team-lead", "The docs moved", "history", "read"),
    (an_id(5), "sec", "May we scan main?", "pending_ack", "pending_ack"),
    (an_id(6), "team-lead", "Freeze on Friday", "unread", "unread"),
]


def outline(world, address="builder@dev"):
    keys = ("message_id", "from", "text", "bucket", "class")
    return [tuple(message[key] for key in keys) for message in world.mail(address)]

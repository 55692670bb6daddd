"""Limits, outages and stalls delay a member's work, and do not end it."""

import json
import time
from datetime import UTC, datetime

import pytest

from atm.agents import adapters
from atm.agents.adapters import trouble
from atm.agents.adapters.base import FAILURE, Event
from atm.agents.sessions import pauses, processes
from atm.agents.sessions.presence import summary
from atm.agents.waking import lost_turn, waker
from atm.store import clock, events
from atm.store.layout import Root
from atm.wiring import new_caller
from tests.agents.hooks import hook, payload, presence, said
from tests.agents.test_team_alerts import LEAD, alerts, look_again
from tests.agents.test_waking import StandIn
from tests.world import until

NOW = int(datetime(2026, 12, 27, 22, 10, 30, tzinfo=UTC).timestamp() * 1000)
HOUR = 3_600_000


def team_of(world):
    return Root(str(world.home)).team("dev")


def member(world, name="builder"):
    return next(each for each in world.json("status")["members"] if each["name"] == name)


def happened(world):
    return [(each.kind, each.member, each.keys.get("cause")) for each in events.since(team_of(world), 0)]


def end_of_pause_comes(world, name="builder"):
    """As if the machine had slept through it."""
    path = world.team() / "presence" / name / "pause.json"
    (aside := world.folder / "aside").write_text(
        json.dumps(json.loads(path.read_text()) | {"until": clock.now() - HOUR})
    )
    aside.rename(path)


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return str(path)


def codex_fails(path, info, resets=None):
    usage = {
        "primary": {"used_percent": 100.0, "resets_at": resets},
        "secondary": {"used_percent": 40, "resets_at": 2e9},
    }
    payloads = [
        {"type": "token_count", "rate_limits": usage},
        {"type": "task_complete", "error": {"message": "No.", "codex_error_info": info}},
    ]
    now = datetime.now(UTC).isoformat()
    return write(path, *({"timestamp": now, "type": "event_msg", "payload": each} for each in payloads))


class Codex(StandIn):
    def __init__(self, world):
        super().__init__(world, "codex")
        self.start()

    def hook(self, moment, session=None):
        given = payload("codex", moment, self.name, transcript_path=str(self.folder / "record"))
        return self.run(f"echo '{given}' | atm hook codex")

    def fails(self, info="usage_limit_exceeded", resets=None):
        self.hook("prompt")
        codex_fails(self.folder / "record", info, resets)
        until(lambda: "failed" in (self.world.root / "sessions" / "first.state").read_text())

    def tries(self):
        return self.read("queued").count("\n")


def test_a_limit_is_a_pause_with_an_end(dev):
    dev.send("builder", "Work", "--task-id", "T-1", who="reviewer")
    dev.atm("read", "--ack", who="builder")
    client, resets = Codex(dev), int(time.time()) + 7200
    client.fails(resets=resets)
    there, shown = summary(team_of(dev), "builder"), member(dev)
    assert (there.paused, there.until, there.wakeable) == ("limit", resets * 1000, False) and there.paused_since
    assert (shown["presence"], shown["reason"]) == ("blocked", "usage limit")
    assert datetime.fromisoformat(shown["until"]).timestamp() == resets
    assert "builder is blocked: usage limit, until " in dev.atm("status").stdout
    assert "until" in dev.atm("send", "builder", "Early", who=LEAD).stderr
    look_again(dev)

    end_of_pause_comes(dev)
    until(lambda: client.tries() == 1)
    client.fails()  # the reset was no reset, and now it names none
    end_of_pause_comes(dev)
    until(lambda: client.tries() == 2)
    assert 100_000 < summary(team_of(dev), "builder").until - clock.now() <= 120_000
    assert "cut short (usage limit)" in client.hook("prompt") and presence(dev) == "blocked"
    client.hook("tool")
    assert (presence(dev), member(dev)["until"]) == ("busy", None)
    look_again(dev)
    [text] = alerts(dev, "blocked")
    assert "nothing need be done" in text and alerts(dev, "blocked", "human") == [text]
    assert [each["wake"] for each in dev.records(LEAD) if each.get("atmAlertKind") == "blocked"] == [False]
    assert happened(dev) == [("pause", "builder", "limit"), ("pause_end", "builder", "limit")]


def test_new_mail_wakes_a_member_whose_failed_turn_was_started_by_mail(dev):
    client = Codex(dev)
    client.hook("turn end")
    dev.send("builder", "First")
    until(lambda: client.tries() == 1)
    client.fails({"http_connection_failed": {"http_status_code": 401}})
    assert (member(dev)["reason"], member(dev)["until"]) == ("login failed", None)
    before = client.tries()
    for more in (1, 2):
        dev.send("builder", "Try again")
        until(lambda: client.tries() >= before + more, 30)  # noqa: B023
    look_again(dev)
    assert "must log its client in" in alerts(dev, "blocked", "human")[0]


def test_a_limited_claude_that_turns_idle_gets_no_work_and_no_mail(dev):
    client = StandIn(dev, "claude").start()
    client.hook("start")
    record = {"type": "assistant", "quotaLimits": {"resetsAt": int(time.time()) + 600}}
    keys = {"error": "rate_limit", "transcript_path": write(dev.folder / "record", record)}
    client.run(f"echo '{payload('claude', 'failure', 'first', **keys)}' | atm hook claude")
    (dev.root / "sessions" / "first.state").write_text("idle 0")
    assert dev.json("tasks", "add", "a", who=LEAD)["tasks"][0]["state"] == "ready"
    dev.send("builder", "Early")
    assert (client.hook("file"), presence(dev)) == ("", "blocked")
    pause = pauses.load(team_of(dev), "builder")
    assert pauses.Timer().seconds_left(pause) > 700  # it resumes by itself, and is given time to
    client.hook("prompt")
    assert "task a" in client.hook("turn end")


@pytest.mark.parametrize("resets", [None, -HOUR, 21 * 24 * HOUR])
def test_a_reset_that_is_missing_past_or_weeks_away_gives_way_to_the_growing_delay(dev, monkeypatch, resets):
    monkeypatch.setattr(clock, "now", lambda: NOW)
    team, delays = team_of(dev), []
    pauses.begin(team, "builder", trouble.limit(resets and NOW + resets))
    for _ in range(9):
        delays.append(((pause := pauses.load(team, "builder")).until - NOW) // 1000)
        pauses.count_try(team, "builder", pause)
    assert delays == [30, 60, 120, 240, 480, 960, 1800, 1800, 1800]


def test_a_clock_that_is_set_back_does_not_lengthen_a_pause(monkeypatch):
    timer, pause = pauses.Timer(), pauses.Pause("limit", until=clock.now() + 60_000)
    timer.seconds_left(pause)
    monkeypatch.setattr(clock, "now", lambda: pause.until - 5 * HOUR)
    assert timer.seconds_left(pause) <= 60


@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("You've hit your limit · resets 11:19pm (UTC)", "2026-12-27T23:20:00"),
        ("resets 2am (UTC)", "2026-12-28T02:01:00"),
        ("resets 9pm (UTC)", "2026-12-27T21:01:00"),
        ("resets 6pm (America/New_York)", "2026-12-27T23:01:00"),
        ("resets Jan 2, 12:36pm (UTC)", "2027-01-02T12:37:00"),
        ("try again at Dec 30th, 2026 2:09 PM (UTC)", "2026-12-30T14:10:00"),
        ("Your quota will reset after 1h2m3s.", "2026-12-27T23:12:34"),
        ("resets 3pm (Nowhere/Town)", None),
        ("resets Feb 31, 3pm", None),
        ("resets soon", None),
    ],
)
def test_a_reset_time_is_read_from_a_clients_words(monkeypatch, words, moment):
    monkeypatch.setattr(clock, "now", lambda: NOW)
    assert trouble.reset_in(words) == (moment and datetime.fromisoformat(f"{moment}Z").timestamp() * 1000)


@pytest.mark.parametrize(("status", "cause"), [(429, "limit"), (503, "overload"), (401, "login"), (400, "error")])
@pytest.mark.parametrize("client", adapters.NAMES)
def test_each_adapter_tells_the_causes_apart(tmp_path, client, status, cause):
    event, environ = Event("", FAILURE, "s", ""), {"HOME": str(tmp_path)}
    event.transcript = str(tmp_path / "record")
    if client == "claude":
        event.error = {429: "rate_limit", 503: "server_error", 401: "authentication_failed"}.get(status, "unknown")
    elif client == "codex":
        other = {"http_connection_failed": {"http_status_code": status}}
        codex_fails(tmp_path / "record", {429: "usage_limit_exceeded", 503: "server_overloaded"}.get(status, other))
    elif client == "gemini":
        asked = {"type": "user", "content": "Fix the rate limit and the 401"}
        write(tmp_path / "record", asked, {"type": "error", "content": f'[API Error: {{"code":{status}}}]'})
    elif client == "copilot":
        write(tmp_path / "record", {"type": "session.error", "data": {"errorType": "query", "statusCode": status}})
    elif client == "kimi":
        ended = {"type": "turn.ended", "error": {"details": {"statusCode": status}}}
        write(tmp_path / ".kimi-code/sessions/w/s/agents/main/wire.jsonl", ended)
        event.transcript = "s"
    else:
        event.error = f"HTTP {status}"
    assert adapters.named(client).trouble(event, environ).cause == cause


PROMPT = f"{'─' * 20}\n YOLO Ctrl+Y\n{'▄' * 20}\n *   Type your message or @path/to/file\n{'▀' * 20}\n workspace"
DIALOG = "╭───╮\n│ Usage limit reached for all Pro models. │\n│  │\n│ ● 1. Keep trying │\n│   2. Stop │\n╰───╯"


@pytest.mark.parametrize(
    ("screen", "silent", "cause"),
    [
        (DIALOG, 6, "limit"),
        (f"{DIALOG}\n ⠙ Reading the output (esc to cancel, 9s)\n{PROMPT}", 600, None),
        (f" ⠙ This is taking a bit longer, we're still on it. (esc to cancel, 25s)\n{PROMPT}", 6, "overload"),
        (f" ⠸ Thinking... (esc to cancel, 20s)\n{PROMPT}", 20, None),
        (f" ⠸ Thinking... (esc to cancel, 4m)\n{PROMPT}", 240, "limit"),
    ],
)
def test_geminis_trouble_is_read_from_its_screen(screen, silent, cause):
    found = adapters.named("gemini").trouble_in_turn("", {}, screen, silent)
    assert (found and found.cause) == cause


def waker_in_a_turn(world, record):
    hook(world, "prompt", "codex")
    client = processes.find(world.spawn(["sleep", "600"]).pid)
    world.client()
    return waker._Waker(lambda: new_caller(session="session-1"), adapters.named("codex"), client, str(record))


def test_an_open_turn_is_one_pause_however_its_trouble_shows(dev):
    watcher, resets = waker_in_a_turn(dev, ""), clock.now() + HOUR
    overload = trouble.from_error("503")
    for shown in (overload, trouble.limit(), overload, overload._replace(resets=resets)):
        watcher.observer.trouble_in_turn = lambda shown=shown: shown
        watcher._follow_turn(watcher.session.activity())
    assert happened(dev) == [("pause", "builder", "overload")] and summary(team_of(dev), "builder").until == resets


def test_a_busy_member_with_no_progress_is_reported_once_and_stays_busy(dev, monkeypatch):
    watcher = waker_in_a_turn(dev, record := dev.folder / "record")
    steady = [int(time.monotonic())]  # a sum of fractions may fall just short of a whole minute
    monkeypatch.setattr(lost_turn, "time", type("Time", (), {"monotonic": lambda: steady[0]}))

    def after(minutes):
        steady[0] += minutes * 60
        watcher.step(watcher.session.activity())
        return alerts(dev, "stalled")

    assert after(1) == after(20) == []
    record.write_text("progress")
    assert after(20) == after(20) == []
    with monkeypatch.context() as jumped:
        jumped.setattr(clock, "now", lambda: time.time_ns() // 1_000_000 + 9 * HOUR)
        assert after(1) == after(1) == []
    [text] = after(10)
    assert "no progress for 32m" in text and after(60) == alerts(dev, "stalled", "human") == [text]
    assert presence(dev) == "busy"


def test_a_member_that_waits_for_its_background_command_is_not_stalled(dev):
    dev.send("builder", "Work", "--task-id", "T-1")
    dev.atm("read", "--ack", who="builder")
    hook(dev, "start")
    waiting = {"background_tasks": [{"id": "b1", "type": "shell", "status": "running"}]}
    assert [said(dev, "turn end", keys=waiting) for _ in range(3)] == [""] * 3 and alerts(dev, "stalled") == []
    assert "still open" in said(dev, "turn end", keys={"background_tasks": []})


def test_a_wait_at_a_dialog_is_recorded(dev):
    client = StandIn(dev, "codex").start()
    client.hook("prompt")
    client.hook("permission")
    until(lambda: happened(dev))
    client.process.kill()
    until(lambda: len(happened(dev)) == 2)
    began, ended = events.since(team_of(dev), 0)
    assert (began.kind, ended.kind) == ("dialog", "dialog_end") and ended.keys["began"] <= began.at


def test_the_record_of_events_is_bounded_and_survives_damage(dev):
    team, path = team_of(dev), dev.team() / "events.jsonl"
    path.write_text('[1]\n{"timestamp": 5}\n{"torn')
    events.append(team, "restart", "builder", reason="first")
    assert [each.keys for each in events.since(team, 0)] == [{"reason": "first"}]
    for number in range(30):
        events.append(team, "restart", "builder", reason="x" * 100_000, number=number)
    kept = [each.keys["number"] for each in events.since(team, 0)]
    assert kept == list(range(kept[0], 30)) and 10 < len(kept) < 24 and events.since(team, clock.now() + 1) == []

"""`atm work` at a usage limit, and with `--retry-on`."""

import json

import pytest

from atm import AtmError
from atm.store import clock
from tests.agents.test_pauses import end_of_pause_comes, happened, member
from tests.agents.test_team_alerts import alerts, look_again
from tests.launch.test_work import LEAD, event, start, task
from tests.world import finish

CLAUDE = "You've hit your 5-hour limit · resets 12:32pm (UTC)"
CODEX = "ERROR: You’ve hit your usage limit. Upgrade to Pro, or try again at 2:30 PM."
COPILOT = "429 The usage limit has been reached\n\n\nChanges    +0 -0\nDuration   1s\nResume     copilot --resume=3f\n"
GEMINI = "An unexpected critical error occurred: You have exhausted your capacity. Your quota will reset after 2h."


def worker(world, script, text="Do it", **options):
    world.client(LEAD).add_task("a", text)
    return world.client(LEAD).work("w", ["sh", "-c", script], drain=True, **options)


def test_at_a_limit_the_task_goes_back_and_the_worker_waits(dev):
    for name in "ab":
        dev.client(LEAD).add_task(name, "Do it")
    running = start(dev, f"[ -e go ] && exit; printf 'A banner\\n{GEMINI}\\n' >&2; exit 1", "--drain")
    assert event(running) == "started"
    paused, shown = json.loads(running.stdout.readline()), member(dev, "w")
    assert (paused["event"], paused["note"], paused["until"]) == ("paused", GEMINI, shown["until"])
    assert (shown["presence"], shown["reason"], task(dev, "a")["state"]) == ("blocked", "usage limit", "ready")
    assert "put back because of usage limit" in dev.atm("show", "a", who=LEAD).stdout
    look_again(dev)
    assert "w is blocked: usage limit, until" in alerts(dev, "blocked")[0]
    (dev.project / "go").touch()
    end_of_pause_comes(dev, "w")
    assert [event(running) for _ in range(4)] == ["started", "done"] * 2
    finish(running)
    assert [kind for kind, *_ in happened(dev)] == ["pause", "put_back", "pause_end"]


def test_a_paused_worker_ends_once_others_have_finished_the_board(dev):
    run = worker(dev, "exit 75", retry_on=75)
    assert [next(run).event, next(run).event] == ["started", "paused"]
    others = dev.client(LEAD).work("other", ["true"], drain=True)
    assert [each.event for each in others] == ["started", "done"] and list(run) == []


def test_the_delay_grows_and_a_task_that_keeps_coming_back_is_reported_once(dev):
    run, delays = worker(dev, "cat >seen; exit 75", retry_on=[3, 75]), []
    for count in range(1, 7):
        assert next(run).event == "started"
        delays.append((next(run).until - clock.now()) / 1000)
        assert len(alerts(dev, "put_back")) == (count >= 5)
        end_of_pause_comes(dev, "w")
    run.close()
    assert all(most / 2 < each <= most for each, most in zip(delays, (30, 60, 120, 240, 480, 960), strict=True))
    assert "Task a was put back 5 times" in alerts(dev, "put_back", "human")[0]
    assert len((dev.project / "seen").read_text().splitlines()) <= 2 and len(alerts(dev, "blocked")) <= 1


def test_a_reset_that_has_proved_false_gives_way_to_the_growing_delay(dev):
    run, delays = worker(dev, f"echo '{GEMINI.replace('2h', '5s')}'; exit 1"), []
    for _ in range(3):
        next(run), delays.append((next(run).until - clock.now()) / 1000), end_of_pause_comes(dev, "w")
    run.close()
    assert delays[0] <= 6 and 30 < delays[1] <= 60 < delays[2]


def test_the_report_asks_for_an_owner_that_has_stopped(dev):
    run = worker(dev, "sleep 60")
    next(run), run.close()
    report = dev.client(LEAD).report().markdown
    assert "a (accepted, w is not running)" in report and "Needs you: start w." in report


def test_a_task_that_cannot_join_the_board_stays_for_after_the_pause(dev):
    dev.send("builder,reviewer", "Both of you", "--task-id", "a")
    run = dev.client(LEAD).work("builder", ["sh", "-c", "[ -e go ] || exit 75"], drain=True, retry_on=75)
    assert [next(run).event, next(run).event] == ["started", "paused"]
    (dev.project / "go").touch()
    end_of_pause_comes(dev)
    assert [each.event for each in run] == ["started", "done"]


@pytest.mark.parametrize(
    ("script", "text", "outcome"),
    [
        ("cat said; exit 1", CLAUDE, "failed"),  # the task's own words
        ("cat said; echo 1 test failed; exit 1", "Do it", "failed"),
        ("cat said", "Do it", "done"),
        ("exit 76", "Do it", "failed"),
        (f"printf '{COPILOT}' >&2; exit 1", "Do it", "paused"),
        ("cat said; echo noise >&2; exit 1", "Do it", "paused"),
        (f"echo banner >&2; echo '{CODEX}' >&2; exit 1", "Do it", "paused"),
    ],
)
def test_only_a_clients_last_words_mean_a_limit(dev, script, text, outcome):
    (dev.project / "said").write_text(f"{CLAUDE}\n")
    run = worker(dev, script, text, retry_on=75)
    assert [next(run).event, next(run).event] == ["started", outcome]
    run.close()
    assert not (dev.team() / "presence" / "w" / "pause.json").exists()


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("API Error: Repeated 529 Overloaded errors. The API is at capacity", "the model is overloaded"),
        ("ERROR: Selected model is at capacity. Please try a different model.", "the model is overloaded"),
        ('An unexpected critical error occurred: {"type":"error"} (Status: 503)', "the model is overloaded"),
        ("Failed to authenticate. API Error: 401 Invalid key", "login failed"),
        ("ERROR: unexpected status 401 Unauthorized: Invalid key, url: http://127.0.0.1/v1", "login failed"),
        ("An unexpected critical error occurred: Invalid key (Status: 401)", "login failed"),
        ("API Error: 500 from the orders service", None),
        ("ERROR: unexpected status 500 from the orders service", None),
        ("API Error: 400 The prompt is too long", None),
        ("AssertionError: expected 200, got 503", None),
    ],
)
def test_an_outage_is_a_pause_that_ends_by_itself(dev, said, reason):
    run = worker(dev, f"echo '{said}'; exit 1")
    _, ended = next(run), next(run)
    assert (ended.event, bool(ended.until)) == (("paused", True) if reason else ("failed", False))
    assert dev.client(LEAD).status()[-1].reason == reason
    run.close()


@pytest.mark.parametrize("status", [0, 256, "x", "", 16**5000, [None]], ids=range(6))
def test_a_bad_status_is_refused(dev, status):
    with pytest.raises(AtmError, match="from 1 to 255"):
        next(dev.client(LEAD).work("w", ["true"], drain=True, retry_on=status))

"""Backup, restore, gc, doctor and search keep the board whole."""

import shutil

import pytest

from tests.tasks.test_board import LEAD, PLAN, add, alerts, board, take


def test_a_lost_team_comes_back_with_its_board_and_its_files(dev):
    add(dev, "--plan", "-", input=PLAN)
    take(dev)
    (dev.folder / "notes.txt").write_text("notes")
    dev.send("reviewer", "Last", "--task-id", "last", "--after", "review", "--file", dev.folder / "notes.txt")
    before = board(dev)
    dev.atm("teams", "backup", "dev")
    shutil.rmtree(dev.team())
    assert dev.json("teams", "restore", "dev", "--dry-run")["would_restore_tasks"] == 4 and not dev.team().exists()
    assert [dev.json("teams", "restore", "dev")["tasks_restored"] for _ in range(2)] == [4, 0]
    assert board(dev) == before and [path.read_text() for path in dev.team().glob("share/*/*")] == ["notes"]
    assert dev.json("tasks", "done", "parser", "--next", who="builder")["next"]["task_id"] == "docs"


def test_gc_keeps_what_open_tasks_need_and_a_restore_does_not_undo_it(dev):
    for words in (["old"], ["dropped"], ["first"], ["second", "--after", "first"], ["third", "--after", "second"]):
        add(dev, *words)
    dev.atm("teams", "backup", "dev")
    dev.atm("tasks", "cancel", "dropped", who=LEAD)
    take(dev)
    for name in ("old", "first"):
        dev.atm("tasks", "done", name, f"note of {name}", "--next", who="builder")
    assert dev.json("gc")["removed_total"] == 0
    assert dev.json("gc", "--older-than", "0", "--dry-run")["removed_total"] == 2
    assert dev.json("gc", "--older-than", "0")["removed_total"] == 2
    assert '"text":"dropped"' not in (dev.team() / "board.jsonl").read_text()
    dev.atm("teams", "restore", "dev")
    assert board(dev) == {"second": ("accepted", "builder"), "third": ("waiting", None)}
    dev.atm("tasks", "release", "second", who="builder")
    assert "note of first" in take(dev, "reviewer")["text"]
    for words in (["second", "--next"], ["third"]):
        dev.atm("tasks", "done", *words, who="reviewer")
    dev.atm("gc", "--older-than", "0")
    add(dev, "more", "--after", "old")
    assert board(dev) == {"more": ("ready", None)} and len(alerts(dev)) == 1


def test_damage_costs_only_its_own_task_and_the_lead_hears(dev):
    add(dev, "--plan", "-", input=PLAN)
    path = dev.team() / "board.jsonl"
    path.write_bytes(path.read_bytes().replace(b'"Write the docs"', b"Write") + b'{"v":1,"type":"board_he')
    assert board(dev) == {"parser": ("ready", None), "review": ("waiting", None)}
    assert "atm tasks add docs" in alerts(dev)[0]["text"]
    assert "2 damaged lines" in dev.atm("doctor").stdout
    dev.atm("doctor", "--fix")
    assert "damaged" not in dev.atm("doctor").stdout
    assert b"Write" in next(dev.team().glob("quarantine/board.*")).read_bytes()
    add(dev, "docs", "--for", "builder")
    dev.atm("tasks", "done", "docs", "--next", who="builder")
    dev.atm("tasks", "done", "parser", who="builder")
    assert board(dev) == {"review": ("assigned", "reviewer")}


def test_doctor_restarts_a_board_whose_mark_was_deleted(dev):
    add(dev, "a")
    (dev.team() / "board.active").unlink()
    assert "ATM_BOARD_STOPPED" in dev.atm("doctor", status=1).stdout
    dev.atm("doctor", "--fix")
    assert take(dev)["task_id"] == "a"


def test_search_finds_a_task_once_wherever_it_is(dev):
    add(dev, "--plan", "-", input=PLAN)

    def found():
        return [each["to"] for each in dev.json("search", "cron")["messages"]]

    assert found() == ["(board)@dev"]
    take(dev)
    assert found() == ["builder@dev"]
    dev.atm("retract", "parser", who=LEAD)
    assert found() == []


def add_plan(world, after="after"):
    steps = [{"id": "a"}, {"id": "b", after: "a"}, {"id": "c", after: "b"}]
    tables = ["[[task]]\n" + "".join(f'{key} = "{value}"\n' for key, value in step.items()) for step in steps]
    return add(world, "--plan", "-", input="".join(tables))["added"]


def damage(path, word):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(f"X{line}" if word in line else line for line in lines))


@pytest.mark.parametrize("after", ["after", "text"])
def test_a_plan_that_gc_has_emptied_never_runs_again(dev, after):
    assert add_plan(dev, after) == ["a", "b", "c"]
    dev.atm("wait", "c", "--timeout", "0", who=LEAD, status=4)
    dev.atm("work", "builder", "--drain", "--", "true")
    for _ in range(2):
        assert add_plan(dev, after) == []
        dev.atm("clear", who="builder")
        dev.atm("gc", "--older-than", "0s")
        assert "(board)" not in dev.atm("wait", "c", who=LEAD).stdout
    assert len([each for each in dev.records(LEAD) if each.get("atmAlertKind") == "board_done"]) == 1


@pytest.mark.parametrize("repair", [["gc"], ["doctor", "--fix"]])
def test_a_plan_whose_last_line_is_damaged_can_be_brought_back(dev, repair):
    add_plan(dev)
    damage(path := dev.team() / "board.jsonl", "board_plan")
    assert "3 tasks" in dev.atm(*repair).stderr
    [kept] = dev.team().glob("quarantine/board.*")
    path.write_text(path.read_text() + kept.read_text().replace("X{", "{"))
    assert list(board(dev)) == ["a", "b", "c"]


def test_a_damaged_or_missing_board_does_not_pass_for_an_empty_one(dev):
    add_plan(dev)
    dev.atm("teams", "backup", "dev")
    damage(path := dev.team() / "board.jsonl", '"task_id":"c"')
    assert "line 3" in dev.atm("tasks").stderr
    path.unlink()
    dev.atm("tasks")
    assert "atm teams restore dev" in dev.atm("doctor", status=1).stdout
    damage(next(dev.root.glob("backups/dev/*/board.jsonl")), '"task_id":"c"')
    assert "1 damaged line, the first at line 3" in dev.atm("teams", "restore", "dev").stderr
    assert list(board(dev)) == ["a", "b"] and "restore" not in dev.atm("doctor").stdout

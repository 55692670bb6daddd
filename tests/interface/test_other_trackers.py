"""The manual's `jq` lines, as they stand on the page."""

import json
import shutil

from atm.board import plan
from tests.interface.test_docs import blocks
from tests.world import finish, need


def converted(world, path, content):
    """What the line adds: each task's text, prerequisites and priority, and whether it is done."""
    need(shutil.which("jq", path=world.env["PATH"]), "jq")
    (world.project / path).parent.mkdir(parents=True)
    (world.project / path).write_text(content)
    [line] = [block for block in blocks("docs/plans.md", "sh") if path in block]
    printed = finish(world.spawn(["sh", "-c", line.rpartition("| atm ")[0]])).stdout
    tasks = plan.parse(printed.encode(), "plan.json")
    finish(world.spawn(["sh", "-c", line], who="team-lead"))
    assert {task["task_id"] for task in world.json("tasks", "--all")["tasks"]} == {task.id for task in tasks}
    return {task.id: (task.text.strip(), task.after, task.priority or 0, task.done) for task in tasks}


def test_beads(dev):
    edges = [("bd-1", "blocks"), ("bd-9", "blocks"), ("bd-2", "parent-child")]
    issues = [
        {"id": "bd-1", "title": "Saw", "status": "closed", "priority": 2},
        {"id": "bd-2", "title": "Paint", "status": "tombstone", "priority": 4, "dependencies": None},
        {
            **{"id": "bd-2.1", "title": "Glue", "description": "With care", "status": "in_progress", "priority": 0},
            "dependencies": [{"issue_id": "bd-2.1", "depends_on_id": name, "type": kind} for name, kind in edges],
        },
    ]
    assert converted(dev, ".beads/issues.jsonl", "\n".join(map(json.dumps, issues))) == {
        "bd-1": ("Saw", [], 0, True),
        "bd-2": ("Paint", [], -2, True),
        "bd-2.1": ("Glue\nWith care", ["bd-1"], 2, False),
    }


def test_taskmaster(dev):
    tasks = [
        {"id": 1, "title": "Saw", "status": "done", "priority": "high", "dependencies": []},
        {"id": "2", "title": "Glue", "description": "Well", "details": "Clamp", "dependencies": [1], "subtasks": []},
        {
            **{"id": 3, "title": "Hang", "status": "pending", "priority": "low", "dependencies": ["1", 2.1, "3.1"]},
            "subtasks": [{"id": 1, "title": "Drill"}],
        },
    ]
    assert converted(dev, ".taskmaster/tasks/tasks.json", json.dumps({"master": {"tasks": tasks}, "old": {}})) == {
        "1": ("Saw", [], 1, True),
        "2": ("Glue\nWell\nClamp", ["1"], 0, False),
        "3": ("Hang\nDrill", ["1", "2"], -1, False),
    }

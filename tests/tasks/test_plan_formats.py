"""Plans as TOML, JSON and Markdown checklists."""

import json
import textwrap
from datetime import timedelta
from pathlib import Path

import pytest

from atm import AtmError
from atm.board import plan
from atm.board.plan import NewTask
from atm.board.plan_faults import Faults
from atm.cli import help
from atm.model.errors import UnknownMember

LEAD = "team-lead"
ENTRIES = [
    {"id": "parser", "text": "Parse café", "paths": ["data/a,b.csv"], "priority": -2, "done": True, "review": False},
    {"id": 2, "after": "parser, docs", "for": ["reviewer"], "due": "30m", "review": ["human"]},
]
SPEC_KIT = """\
# Tasks: a clock

- **[P]**: may run side by side

## Phase 1: Set-up

- [X] T001 Make the folders
- [ ] T002 [P] [US1] Add the face
- [ ] T003 [US1] [P] Add the hands

---

## Phase 2: Bells

- [ ] T004 [P] Cast a bell
- [ ] T005 Explain the [P] mark

**Checkpoint**: it rings

```text
- [ ] T006 Only an example
```
<!--
- [ ] T007 Put off
-->
"""
KIRO = """\
# Plan

- [ ] 1. Build the case
  - In oak
- [x] 1.1 Saw the boards
- [ ] 1.2 Glue them
  - Clamp for a day

    Then sand.
  - _Requirements: 3.1_

- [ ] 2. Fit the works
  - [ ] 2.1 Oil them
  - [ ]* 2.2 Test them
- [ ] 10. Hang it
"""


def toml_of(entries):
    return "".join(
        "[[task]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in entry.items()) for entry in entries
    )


def checklist(text, source="tasks.md"):
    warnings = []
    return {task.id: task for task in plan.parse(text.encode(), source, warn=warnings.append)}, warnings


def order(text):
    tasks, warnings = checklist(text)
    assert warnings == []
    return {task.id: [*task.after, *task.also_after] for task in tasks.values()}


def refusal(text, source):
    with pytest.raises(AtmError) as raised:
        plan.parse(text.encode(), source)
    assert raised.value.exit_code == 2
    return f"{raised.value}\n{raised.value.recovery}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "source,format,text",
    [
        ("p.toml", None, toml_of(ENTRIES)),
        ("p.txt", None, toml_of(ENTRIES)),
        ("P.JSON", None, json.dumps(ENTRIES)),
        ("p.toml", "json", json.dumps({"tasks": ENTRIES})),
    ],
    ids=["toml", "other ending", "json", "--format"],
)
def test_toml_and_json_have_the_same_keys(source, format, text, encoding):
    assert [task._replace(place="") for task in plan.parse(text.encode(encoding), source, format)] == [
        NewTask("parser", "Parse café", paths=["data/a,b.csv"], priority=-2, done=True, review=False),
        NewTask("2", after=["parser", "docs"], for_=["reviewer"], due="30m", review=["human"]),
    ]


def test_a_program_may_give_paths_and_durations_as_objects():
    [task] = plan.from_entries([{"id": "a", "paths": Path("a,b"), "due": timedelta(hours=1)}])
    assert (task.paths, task.due) == (["a,b"], timedelta(hours=1))


def test_a_list_in_the_shape_of_spec_kit():
    assert order(SPEC_KIT) == {
        "T001": [],
        "T002": ["T001"],
        "T003": ["T001"],
        "T004": ["T002", "T003"],
        "T005": ["T004"],
    }
    tasks, _ = checklist(SPEC_KIT)
    assert [task.id for task in tasks.values() if task.done] == ["T001"]
    assert tasks["T003"].text == "[US1] Add the hands\nUnder: Phase 1: Set-up"
    assert (tasks["T005"].text, tasks["T005"].place) == (
        "Explain the [P] mark\nUnder: Phase 2: Bells",
        "tasks.md, line 16",
    )


def test_a_list_in_the_shape_of_kiro():
    assert order(KIRO) == {"1.1": [], "1.2": ["1.1"], "2.1": ["1.2"], "2.2": ["2.1"], "10": ["2.2"]}
    tasks, _ = checklist(KIRO)
    details = "- Clamp for a day\n\n  Then sand.\n- _Requirements: 3.1_"
    assert tasks["1.2"].text == f"Glue them\n{details}\nPart of: Build the case\n- In oak\nUnder: Plan"
    assert tasks["2.2"].text == "Test them\nPart of: Fit the works\nUnder: Plan"


def test_a_list_with_no_ids_is_numbered():
    text = "- [ ] 3 retries\n- [ ] S3 bucket\n\t- [x] Name it\n1. [ ] Ship\n- [x](https://example.org) is a link"
    tasks, warnings = checklist(text, "notes/fix plan.md")
    assert {task.id: task.text for task in tasks.values()} == {
        "fix-plan-1": "3 retries",
        "fix-plan-3": "Name it\nPart of: S3 bucket",
        "fix-plan-4": "Ship",
    }
    assert warnings == []


@pytest.mark.parametrize(
    "line",
    [
        "- [ ] T1: Go",
        "* [] **T1** Go",
        "+ [ ]T1. Go",
        "1) [ ] `T1` Go",
        "      - [ ] [T1] Go",
        "-\xa0[\xa0]\xa0T1\xa0Go",
    ],
)
def test_an_item_as_people_type_it(line):
    tasks, warnings = checklist(line)
    assert ([(task.id, task.text, task.done) for task in tasks.values()], warnings) == ([("T1", "Go", False)], [])


@pytest.mark.parametrize("ending", ["\r\n", "\r", "  \n"])
def test_line_endings_change_nothing(ending):
    assert checklist(KIRO.replace("\n", ending)) == checklist(KIRO)


def test_ticking_a_box_changes_nothing_else():
    before, after = checklist(KIRO)[0], checklist(KIRO.replace("[ ] 1.2", "[x] 1.2"))[0]
    assert after == before | {"1.2": before["1.2"]._replace(done=True)}


def test_a_box_that_was_ticked_early_lets_nothing_overtake():
    assert order("- [ ] T1\n- [x] T2\n- [x] T3\n- [ ] T4\n- [ ] T5")["T4"] == ["T3", "T1"]


def test_what_is_left_out_or_guessed_is_named():
    text = "- [ ] T1 Go\n  - [ ] Fast\n- [ ] Tidy\n- [-] T2 Begun\n\n-[ ] T3\n\n> - [ ] T4\n\n<details>\n- [ ] T5\n"
    tasks, warnings = checklist(text)
    assert {task.id: (task.text, task.done) for task in tasks.values()} == {
        "T1": ("Go\n- [ ] Fast", False),
        "T2": ("Begun", False),
    }
    assert [warning.split(": ")[0] for warning in warnings] == [
        "tasks.md, lines 2, 3",
        "tasks.md, lines 6, 8, 11",
        "tasks.md, line 4",
    ]


def test_a_number_that_is_used_again_is_not_taken_for_a_group():
    tasks = plan.parse(b"# A\n- [ ] 1. Group\n- [ ] 1.1 Go\n# B\n- [ ] 1. Alone", "p.md")
    assert [task.id for task in tasks] == ["1.1", "1"]


@pytest.mark.parametrize(
    "source,text",
    [
        ("standard input", "- [ ] Go"),
        ("p.toml", "[project]\nname = 'x'"),
        ("p.yaml", "tasks:\n  - id: a"),
        ("p.json", '{"id": "a"}\n{"id": "b"}'),
        ("p.json", '{"master": {"tasks": []}}'),
        ("p.json", '["a"]'),
        ("p.json", "null"),
        ("p.json", "[" * 100_000),
        ("p.md", "# Notes\n- one"),
        ("p.md", ""),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_no_plan_is_told_the_three_formats(source, text):
    assert all(word in refusal(text, source) for word in (source, "TOML", "JSON", "Markdown", "--format"))


@pytest.mark.parametrize("key", ["id", "text", "after", "for", "paths", "due", "priority", "review", "done"])
def test_a_number_too_long_to_print_is_refused(key):
    other = 'id = "a"\n' if key != "id" else ""
    assert len(refusal(f"[[task]]\n{other}{key} = 0x{'f' * 5000}", "p.toml")) < 400


def test_every_fault_is_listed():
    entries = [{"id": "a", "aftr": "b", "priority": "high"}, {"text": "x"}, {"id": 1.1, "done": "yes"}, {"id": "ok"}]
    first, *others = refusal(toml_of(entries), "p.toml").splitlines()
    assert first == "p.toml, line 1: unknown or repeated key 'aftr' (the first of 5 faults)"
    assert [line.strip().split(". ")[0] for line in others] == [
        "Did you mean after?",
        "Also p.toml, line 1: priority must be a whole number",
        "Also p.toml, line 5: the task has no id",
        "Also p.toml, line 7: id must be text",
        "Also p.toml, line 7: done must be true or false",
    ]


@pytest.mark.parametrize("count,words", [(20, "the first of 20 faults"), (21, "the first of over 20 faults")])
def test_no_more_than_twenty_faults_are_listed(count, words):
    said = refusal(json.dumps([{"id": "a", "x": 1}] * count), "p.json")
    assert words in said and said.count("unknown or repeated key") == 20


def test_a_caller_adds_its_own_faults_to_the_same_error():
    faults = Faults()
    [task] = plan.parse(b'[{"id": "a", "x": 1, "for": "bob"}]', "p.json", faults=faults)
    with faults.at(task.place):
        raise UnknownMember(f"{task.for_[0]} is unknown", "Add it.")
    with pytest.raises(AtmError, match="the first of 2 faults") as raised:
        faults.refuse()
    assert raised.value.recovery.endswith("Also p.json, task 1: bob is unknown. Add it.")


@pytest.mark.parametrize("source", ["p.toml", "p.json", "p.md"])
def test_each_format_holds_as_many_tasks_as_the_board(source):
    def text(count):
        entries = [{"id": f"T{number}"} for number in range(count)]
        boxes = "".join(f"- [ ] {entry['id']}\n" for entry in entries)
        return {"p.toml": toml_of(entries), "p.json": json.dumps(entries), "p.md": boxes}[source]

    assert len(plan.parse(text(10_000).encode(), source)) == 10_000
    assert "more than 10000" in refusal(text(10_001), source)


@pytest.mark.parametrize(
    "text,words",
    [
        ("\n" * 100_001, "more than 100000 lines"),
        ("".join(f"{'  ' * depth}- [ ] Go\n" for depth in range(40)), "line 33 is nested too deep"),
        (f"# {'a' * 2**20}\n" + "- [ ] Go\n" * 17, "with their headings and groups"),
    ],
    ids=["long", "deep", "repeated heading"],
)
def test_a_checklist_that_would_take_too_much_memory_is_refused(text, words):
    assert words in refusal(text, "p.md")


def test_the_command_takes_each_format_from_a_file_or_standard_input(dev):
    (dev.project / "fix.md").write_text("- [ ] Saw\n- [ ] Glue\n\n-[ ] Sand")
    run = dev.atm("tasks", "add", "--plan", "fix.md", "--json", who=LEAD)
    assert [(task["task_id"], task["waiting_on"]) for task in run.json["tasks"]] == [
        ("fix-1", []),
        ("fix-2", ["fix-1"]),
    ]
    assert "fix.md, line 4: left out" in run.stderr + run.stdout
    for format, text, name in (("markdown", "- [ ] Go", "plan-1"), ("JSON", '[{"id": "j"}]', "j")):
        assert dev.json("tasks", "add", "--plan", "-", "--format", format, input=text, who=LEAD)["added"] == [name]
    said = dev.atm("tasks", "add", "--plan", "fix.md", "--format", "yaml", who=LEAD, status=2).stderr
    assert "toml, json or markdown" in said
    dev.atm("tasks", "add", "a", "--format", "json", who=LEAD, status=2)
    assert "atm tasks add --plan fix.md" in dev.atm("tasks", "add", "fix.md", who=LEAD).stderr


def test_the_client_takes_a_format_and_splits_no_list(dev):
    printed = dev.run_python("""
from pathlib import Path
from atm import Client
lead = Client("team-lead")
print(lead.add_plan("- [ ] T1 Go", format="markdown").added)
print(lead.add_task("b", paths=[Path("data/a,b.csv")]).tasks[0].paths, lead.add_task("c", paths="x,y").tasks[0].paths)
""")
    assert printed.splitlines() == ["['T1']", "['data/a,b.csv'] ['x', 'y']"]


def test_an_agent_whose_plan_is_outside_its_folder_is_told_to_pipe_it(dev):
    outside = dev.folder / "tmp" / "p.json"
    outside.write_text('[{"id": "a"}]')
    agent = {"who": LEAD, "env": {"CLAUDECODE": "1"}}
    advice = dev.atm("tasks", "add", "--plan", outside, status=2, **agent).stderr.rpartition(": atm ")[2]
    assert dev.json(*advice.split(), input=outside.read_text(), **agent)["added"] == ["a"]


def test_the_plan_in_the_help_can_be_added(dev):
    shown = textwrap.dedent(dev.atm("tasks", "add", "--help").stdout.partition("For example:")[2])
    assert textwrap.dedent(help.PLAN) in shown
    text = shown.partition("<<'END'")[2].rpartition("END")[0]
    assert dev.json("tasks", "add", "--plan", "-", input=text, who=LEAD)["added"] == ["parser", "review"]


def test_only_a_checklist_loads_the_markdown_parser(dev):
    code = "import sys; from atm import Client; Client('team-lead').add_plan('[[task]]\\nid=1'); print(*sys.modules)"
    assert "markdown_it" not in dev.run_python(code, real=True).split()

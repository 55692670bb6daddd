"""Editing, priority, cancelling with dependents, and adding a plan again."""

import json

import pytest

from atm import AtmError, Client
from tests.tasks.board_run import Clock

LEAD = "team-lead"
PLAN = [
    {"id": "code", "text": "Write it", "for": "builder"},
    {"id": "test", "text": "Test it", "after": "code"},
    {"id": "ship", "text": "Ship it", "after": "test"},
    {"id": "docs", "text": "Describe it"},
]


@pytest.fixture
def lead(dev):
    (lead := dev.client(LEAD)).add_plan(PLAN)
    return lead


@pytest.fixture
def builder(lead):
    return Client("builder", "dev")


def changed(**changes):
    return [task | changes.get(task["id"], {}) for task in PLAN]


def states(client):
    return {task.task_id: task.state for task in client.tasks(all=True)}


def work_through(member):
    order = []
    while task := member.next_task().task:
        order.append(member.done(task.task_id).task_id)
    return order


def test_an_edit_changes_only_what_is_given_and_an_empty_list_empties(dev, lead):
    def edit(*words):
        dev.atm("tasks", "edit", "test", *words, who=LEAD)
        task = lead.show("test").task
        return task.text, task.after, task.eligible, task.paths, task.priority

    flags = ["--after", "docs,code", "--for", "builder,reviewer", "--paths", "tests", "--priority=-2"]
    assert edit(*flags) == ("Test it", ["docs", "code"], ["builder", "reviewer"], ["tests"], -2)
    assert edit("Fuzz it", "--after", "docs") == ("Fuzz it", ["docs"], ["builder", "reviewer"], ["tests"], -2)
    assert edit("--after", "", "--for", "", "--paths", "") == ("Fuzz it", [], [], [], -2)
    assert "is unchanged" in dev.atm("tasks", "edit", "test", "Fuzz it", who=LEAD).stdout


def test_an_edited_task_keeps_its_assigner_and_its_place(lead, builder):
    builder.add_plan([{"id": "first"}, {"id": "second"}])
    lead.edit_task("first", "Other words")
    assert lead.show("first").task.assigner.name == "builder"
    assert work_through(Client("reviewer", "dev")) == ["docs", "first", "second"]


def test_new_text_reaches_the_owner_before_it_can_close_and_then_the_next_owner(lead, builder):
    builder.next_task()
    lead.edit_task("code", "Write it in Rust")
    with pytest.raises(AtmError) as refused:
        builder.done("code")
    assert "Write it in Rust" in refused.value.messages[0].text
    lead.reassign("code", "reviewer")
    assert Client("reviewer", "dev").next_task().task.text.count("Write it") == 1
    assert lead.show("code").task.first.text == "Write it in Rust"


def test_an_edit_moves_the_deadline_of_a_task_under_way(lead):
    lead.edit_task("code", due=0)
    assert len(lead.tasks(overdue=True)) == 1
    lead.edit_task("code", due="1h")
    assert not lead.tasks(overdue=True) and lead.show("code").task.due_at
    lead.edit_task("code", due="")
    assert lead.show("code").task.due_at is None


def test_a_deadline_that_was_moved_is_reported_after_a_release(dev, lead):
    with (clock := Clock()).installed():
        lead.edit_task("code", due="1h")
        lead.edit_task("code", due="2h")
        lead.reassign("code", "reviewer")
        clock.ahead += 3 * 3600
        assert len(lead.tasks(overdue=True)) == 1
    assert [each.get("atmAlertKind") for each in dev.mail(LEAD)] == ["overdue"]


def test_a_task_that_was_mailed_can_be_edited(lead):
    lead.send("reviewer", "Look around", task_id="look")
    lead.edit_task("look", "Look at the parser", priority=3)
    lead.release("look")
    assert [(each.task_id, each.first.text) for each in lead.tasks() if each.priority] == [
        ("look", "Look at the parser")
    ]


@pytest.mark.parametrize(
    ("words", "who", "status", "cause"),
    [
        ("test --after ship", LEAD, 2, "wait on each other"),
        ("test New --after test", LEAD, 2, "wait on each other"),
        ("test New --after cdoe", LEAD, 3, "'cdoe' is not a task"),
        ("test New --for nobody", LEAD, 3, "nobody"),
        ("test New --reviewer nobody", LEAD, 3, "nobody"),
        ("test New --priority high", LEAD, 2, "whole number"),
        ("test New --due soon", LEAD, 2, "soon"),
        ("test New --paths ../out", LEAD, 2, "out"),
        ("test", LEAD, 2, "nothing to change"),
        ("tset New", LEAD, 3, "tset"),
        ("docs New", LEAD, 2, "already cancelled"),
        ("code New", "builder", 2, "may edit"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(dev, lead, words, who, status, cause):
    lead.cancel("docs")
    before = dev.snapshot()
    assert cause in dev.atm("tasks", "edit", *words.split(), who=who, status=status).stderr
    assert dev.snapshot() == before


def test_a_cycle_through_a_task_that_has_an_owner_is_refused(lead):
    with pytest.raises(AtmError, match="wait on each other"):
        lead.edit_task("code", after="ship")


def test_higher_goes_first_then_older_and_prerequisites_inherit(lead, builder):
    more = [{"id": "low", "priority": -1}, {"id": "plain"}, {"id": "base"}, {"id": "high", "priority": 1}]
    lead.add_plan([*more, {"id": "urgent", "priority": 2, "after": "base"}])
    lead.edit_task("ship", priority=3)
    assert work_through(builder) == ["code", "test", "ship", "base", "urgent", "high", "docs", "plain", "low"]


def test_a_prerequisite_loses_the_priority_of_a_task_that_is_cancelled(lead, builder):
    lead.add_plan([{"id": "base"}, {"id": "urgent", "priority": 2, "after": "base"}])
    lead.cancel("urgent")
    assert work_through(builder)[-2:] == ["docs", "base"]


@pytest.mark.parametrize("failed", [False, True])
def test_dependents_are_cancelled_with_no_alert(dev, lead, builder, failed):
    if failed:
        builder.fail("code")
    before = dev.texts(LEAD)
    assert dev.json("tasks", "cancel", "code", "--with-dependents", who=LEAD)["dependents"] == ["test", "ship"]
    ended = {"code": "failed" if failed else "cancelled", "test": "cancelled", "ship": "cancelled"}
    assert states(lead) == ended | {"docs": "ready"}
    assert dev.texts(LEAD) == before


def test_a_member_cannot_cancel_others_tasks_as_dependents(lead, builder):
    builder.add_task("mine")
    lead.edit_task("docs", after="mine")
    with pytest.raises(AtmError, match="wait on task mine"):
        builder.cancel("mine", with_dependents=True)
    assert states(lead)["mine"] == "ready"


def test_update_edits_the_open_tasks_that_differ_all_or_none(dev, lead):
    plan, before = changed(test={"text": "Fuzz it"}, docs={"priority": 1}), dev.snapshot()
    with pytest.raises(AtmError) as refused:
        lead.add_plan(plan)
    assert "--update" in f"{refused.value} {refused.value.recovery}"
    with pytest.raises(AtmError, match="wait on each other"):
        lead.add_plan(changed(docs={"priority": 1}, test={"after": "ship"}), update=True)
    assert lead.add_plan(plan, update=True, dry_run=True).updated == ["test", "docs"]
    assert dev.snapshot() == before
    result = lead.add_plan([*plan, {"id": "more"}], update=True)
    assert (result.updated, result.added) == (["test", "docs"], ["more"])
    assert [(each.text, each.priority) for each in result.tasks[1:4]] == [
        ("Fuzz it", 0),
        ("Ship it", 0),
        ("Describe it", 1),
    ]
    assert not lead.add_plan(plan).updated


def test_a_finished_task_lets_others_start_and_can_be_ticked_later(dev, lead, builder):
    lead.add_plan([{"id": "old", "done": True}, {"id": "new", "after": "old"}])
    assert (states(lead)["old"], states(lead)["new"]) == ("done", "ready")
    result = lead.add_plan(changed(code={"done": True}, test={"done": True}), update=True)
    assert [each.state for each in result.tasks] == ["assigned", "done", "ready", "ready"]
    assert "code is under way" in result.warnings[0]


@pytest.mark.parametrize("collected", [False, True])
def test_a_finished_plan_runs_again_only_from_what_changed(dev, lead, builder, collected):
    lead.edit_task("docs", "Describe it well")
    work_through(builder)
    if collected:
        builder.clear()
        lead.gc(older_than=0)
    assert not lead.add_plan(PLAN).added
    (dev.project / "plan.json").write_text(json.dumps(changed(test={"text": "Test it again"})))
    assert "run again: test, ship." in dev.atm("tasks", "add", "--plan", "plan.json", who=LEAD).stdout
    assert work_through(builder) == ["test", "ship"]


def checklist(marks):
    return "".join(f"- [{mark}] T{number} Step {number}\n" for number, mark in enumerate(marks, 1))


@pytest.mark.parametrize(("before", "after"), [("    ", " x  "), (" x  ", "xx  ")])
def test_ticking_a_box_changes_no_other_task(dev, before, after):
    lead, builder = dev.client(LEAD), Client("builder", "dev")
    lead.add_plan(checklist(before), format="md"), lead.cancel("T4"), work_through(builder)
    result = lead.add_plan(checklist(after), format="md", update=True)
    assert (result.added, result.updated) == ([], [])


def test_a_box_that_is_ticked_early_is_named_and_lets_nothing_overtake(dev):
    dev.client(LEAD).add_plan(checklist("   "), format="md")
    (dev.project / "plan.md").write_text(checklist(" x "))
    for flags in (["--dry-run"], []):
        said = dev.atm("tasks", "add", "--plan=plan.md", "--update", *flags, who=LEAD).stdout
        assert "as done: T2." in said and said.endswith("T1: ready\n  T2: done\n  T3: waiting on T1\n")


def test_a_task_that_was_only_ticked_runs_once_it_is_unticked(dev):
    lead, builder = dev.client(LEAD), Client("builder", "dev")
    lead.add_plan(checklist("x"), format="md")
    assert lead.add_plan(checklist(" "), format="md").added == work_through(builder) == ["T1"]
    assert not lead.add_plan(checklist(" "), format="md").added


def test_a_dry_run_shows_the_tasks_as_edited(lead):
    plan = changed(test={"after": "ship"}, ship={"after": []})
    dry, real = (lead.add_plan(plan, update=True, dry_run=each).tasks for each in (True, False))
    assert [(each.state, each.after) for each in dry] == [(each.state, each.after) for each in real]


def test_an_item_that_was_split_is_named(dev):
    (lead := dev.client(LEAD)).add_plan("- [ ] 1. All of it", format="md")
    split = lead.add_plan("- [ ] 1. All of it\n  - [ ] 1.1 Half\n  - [ ] 1.2 The rest", format="md")
    assert "atm tasks cancel 1" in " ".join(split.warnings)


def test_one_task_is_changed_by_edit_and_not_erased_by_update(dev, lead):
    before = dev.snapshot()
    for flags in ([], ["--update"]):
        assert (
            "atm tasks edit test" in dev.atm("tasks", "add", "test", "--priority=3", *flags, who=LEAD, status=2).stderr
        )
    assert dev.snapshot() == before


def test_an_update_says_that_an_owner_keeps_its_task(lead):
    [warning] = lead.add_plan(changed(code={"for": "reviewer"}), update=True).warnings
    assert "builder has task code and keeps it" in warning


def test_a_task_that_was_reassigned_and_released_is_still_for_those_that_it_names(lead):
    lead.reassign("code", "reviewer")
    released = lead.release("code")
    assert (released.assignee.name, released.warnings) == ("builder", [])


def test_cancelling_what_waits_on_a_failed_task_says_so(lead, builder):
    builder.fail("code")
    assert lead.cancel("code", with_dependents=True).sentence.endswith("(builder@dev). Cancelled test, ship")


def test_front_matter_is_no_heading(dev):
    assert dev.client(LEAD).add_plan("---\ntitle: x\n---\n- [ ] T1 One", format="md")[0].text == "One"


def test_rejecting_a_task_that_was_only_ticked_puts_it_back_in_its_place(dev):
    (lead := dev.client(LEAD)).add_plan(checklist(" x"), format="md")
    assert lead.reject("T2", "Not finished").state == "waiting" and not lead.tasks().warnings
    assert work_through(Client("builder", "dev")) == ["T1", "T2"]


def test_unticking_an_early_box_lets_nothing_overtake(dev):
    (lead := dev.client(LEAD)).add_plan(checklist("xx "), format="md")
    with pytest.raises(AtmError, match="already open"):
        lead.add_plan(checklist(" x "), format="md")
    assert lead.add_plan(checklist(" x "), format="md", update=True)[2].waiting_on == ["T1"]

"""Review, with no git and with landing."""

import shutil
from contextlib import closing

import pytest

import atm
from tests.land.project import LEAD
from tests.tui.driver import piloted
from tests.world import ATM, finish, until


@pytest.fixture
def team(dev):
    dev.client(team="dev").add_member("dev", "tester")
    return [atm.Client(name, "dev") for name in (LEAD, "builder", "reviewer", "tester")]


def hand_in(lead, builder, name="a", **options):
    lead.add_task(name, "Write the parser", for_="builder", **{"review": True} | options)
    builder.next_task()
    return builder.done(name, "It parses")


def test_a_rejection_goes_to_the_author_and_then_to_the_same_reviewer(dev, team):
    lead, builder, reviewer, _ = team
    assert hand_in(lead, builder).state == "in_review"
    lead.add_task("b", after="a"), lead.add_task("new", priority=9)
    told = reviewer.next_task().task.text  # ahead of new work
    for words in ("Write the parser", "builder has, and says: It parses", "tasks done a NOTE", "tasks reject a WHY"):
        assert words in told
    assert not builder.next_task().task.review  # never its own review
    builder.done("new")
    reviewer.reject("a", "No test")
    assert "reviewer rejected it: No test" in builder.next_task().task.text
    waiting = dev.start("tasks", "next", "--timeout=60", who="reviewer")
    until(lambda: lead.status()[2].presence == "listening")
    other = dev.start("tasks", "next", "--timeout=60", who="tester")
    until(lambda: lead.status()[3].presence == "listening")
    builder.done("a", "Tested")
    assert "reviewer objected before: No test" in finish(waiting).stdout
    assert lead.show("b").task.state == "waiting" and reviewer.done("a", "Fine").state == "done"
    assert "After a, done by builder: Tested" in finish(other).stdout
    shown = dev.atm("show", "a", who=LEAD).stdout
    assert "rejected (reviewer)\n  No test\n" in shown and "approved (reviewer)" in shown
    report = lead.report().markdown
    assert "| rejection | a | reviewer |" in report and "| 2 | builder | reviewer |" in report


def test_the_third_rejection_fails_it_and_a_declined_review_goes_to_another(team):
    lead, builder, reviewer, tester = team
    hand_in(lead, builder)
    reviewer.next_task(), reviewer.fail("a", "Not my field")
    assert not reviewer.next_task()
    for last in (False, False, True):
        assert tester.next_task().task.state == "in_review"
        assert (tester.reject("a", "Still wrong").state == "failed") == last
        if not last:
            builder.next_task(), builder.done("a")
    assert any("Task a failed" in each.text for each in lead.read())


def test_nobody_approves_their_own_work_or_under_another_name(dev, team):
    lead, builder, reviewer, _ = team
    builder.add_task("own", for_="builder", review=True)
    builder.next_task(), builder.done("own")
    for attempt in (lambda: builder.edit_task("own", review=False), lambda: lead.reassign("own", "builder")):
        with pytest.raises(atm.Refused):
            attempt()
    assert builder.done("own").state == "in_review"  # a repeat
    reviewer.next_task()
    agent = {"CLAUDECODE": "1"}
    assert (
        "may not review as"
        in dev.atm("tasks", "done", "own", "--as=reviewer", who="builder", env=agent, status=2).stderr
    )
    assert reviewer.done("own").state == "done"


def test_an_approval_of_work_that_has_changed_is_refused(team):
    lead, builder, reviewer, _ = team
    hand_in(lead, builder, review="reviewer")
    seen = reviewer.next_task().task.first.message_id
    lead.reject("a", "Think again")
    builder.next_task(), builder.done("a", "Another way")
    for wanted in (seen, "a"):
        with pytest.raises(atm.Refused):
            reviewer.done(wanted)
    assert lead.show("a").task.state == "in_review"


def test_a_review_that_nobody_can_give_is_refused_or_alerted(dev, team):
    lead, builder, *_ = team
    with pytest.raises(atm.Refused, match="nobody but its author"):
        lead.add_task("a", for_="builder", review="builder")
    hand_in(lead, builder)
    lead.remove_member("dev", "reviewer"), lead.remove_member("dev", "tester")
    assert lead.show("a").task.state == "in_review"
    assert any("needs a review, but no member" in each.text for each in lead.read())


def test_two_who_wait_on_each_others_review_are_given_it(dev, team):
    lead, builder, reviewer, _ = team
    lead.remove_member("dev", "tester")
    lead.add_task("b", for_="reviewer", review=True), reviewer.next_task()
    hand_in(lead, builder)
    waiting = dev.start("wait", "a", "--timeout=60", who="builder")
    until(lambda: lead.status()[1].presence == "listening")
    assert reviewer.done("b", next=True).next.task_id == "a"
    assert lead.show("b").task.assignee.name == "builder"
    reviewer.done("a")
    finish(waiting, status=None)


def test_a_reviewer_of_another_client_is_preferred(dev, team, monkeypatch):
    from atm.model.presence import Presence, Whereabouts

    clients = {"builder": "claude", "reviewer": "claude", "tester": "codex"}

    def there(self, member):
        return Presence("idle", wakeable=True, where=Whereabouts(clients.get(member.name)))

    monkeypatch.setattr("atm.board.members.Members.presence", there)
    assert hand_in(*team[:2]).assignee.name == "tester"


def test_a_command_reviews(dev, team):
    lead = team[0]
    lead.add_task("a", "Write it", for_="builder", review="tester")
    writer = dev.start(
        "work", "builder@dev", "--drain", "--", "sh", "-c", 'grep -c "rejected it.*too long"; echo "[$ATM_REVIEW]"'
    )
    script = '[ "$ATM_REVIEW" = 1 ] && grep -q "and says: 1" || { echo too long; exit 1; }'
    assert "review of task a rejected" in dev.atm("work", "tester@dev", "--drain", "--", "sh", "-c", script).stdout
    finish(writer)
    assert [each["cause"] for each in lead.show("a").to_json()["history"]] == [
        "handed in",
        "rejected",
        "handed in",
        "approved",
    ]
    assert lead.show("a").task.note == "1\n[]"


def test_with_landing_it_follows_a_green_check_and_the_reviewers_edits_do_not_land(project):
    project.land(check="! ls bad").give("a", "builder", {"bad": "", "README": "mine\n"}, review=True)
    project.do("builder", "a", {"bad": None})
    told = project.take("reviewer", "a").text
    assert "The check passed." in told and "git diff HEAD" in told and not project.landed()
    assert "+mine" in project.git("diff", "HEAD", where=project.tree("reviewer"))
    project.give("b", "builder", {"README": "other\n"})
    project.wait("b")
    project.write({"scratch": "the reviewer's"}, project.tree("reviewer"))
    project.member("reviewer").done("a")
    project.do("builder", "a", {"README": "both\n"})  # a conflict, so it is reviewed again
    project.take("reviewer", "a")
    assert project.landed() == ["b"] and not (project.tree("reviewer") / "scratch").exists()
    checks = len(project.checks())
    project.member("reviewer").done("a")
    project.wait("a")
    assert (project.file("README"), project.files(), len(project.checks())) == ("both", set(), checks)
    assert "Atm-Reviewed-By: reviewer@dev" in project.git("log", "-1", "feature")
    assert "set aside" in [each.kind for each in project.lead.report().delays]

    project.lead.reject("a", "On second thoughts")  # a new round, on top of what has landed
    project.do("builder", "a", {"more": ""}), project.do("reviewer", "a", {})
    project.wait("a")
    assert project.landed() == ["b", "a", "a"]


@piloted(who="human", size=(120, 40))
async def test_the_person_reviews_in_top(top, dev):
    from tests.land.project import Project

    project, heard = Project(dev), dev.folder / "heard"
    dev.user_settings(f'[[atm.post_send_hooks]]\nrecipient = "human"\ncommand = ["touch", "{heard}"]')
    try:
        project.land(check="echo 12 passed").give("a", "builder", {"README": "one\n2\x1b[2J\nthree\n"}, review="human")
        await top.open()
        await top.sees("Press v to review a: Do a", "Landing on feature")
        await top.press("v")
        await top.sees("-two", "+2\\x1b[2J", "The check passed")
        assert top.colour("-two") != top.colour("+2") and heard.exists()
        await top.press("l")
        await top.sees("12 passed")
        await top.press("n")
        await top.type("Use words")
        await top.press("enter")
        await top.sees("Task a is now")
        assert "human rejected it: Use words" in project.do("builder", "a", {"README": "one\nTWO\nthree\n"}).text
        await top.until(lambda: project.task("a").state == "in_review")
        await top.until(
            lambda: [each.first.message_id for each in top.app.screen._reviews] == [project.entry("a").message_id]
        )
        await top.press("v")
        await top.sees("+TWO")
        await top.press("y")
        await top.until(lambda: project.landed() == ["a"])
    finally:
        project.stop()


def test_top_offers_a_review_only_once_it_has_all_its_mail(team, monkeypatch):
    from atm.tasks.overview import Observer
    from atm.tui.attention import waiting_in
    from atm.wiring import new_caller

    lead, builder, *_ = team
    lead.add_task("a", for_="builder", review="human"), builder.next_task()
    with monkeypatch.context() as patched:
        patched.setattr("atm.board.hand_over.deliver", lambda *_: [])
        person = builder.done("a").assignee
        assert not waiting_in(Observer(new_caller(), "dev").look(), person).reviews
    lead.tasks()  # a delivery that has failed is tried again
    assert waiting_in(Observer(new_caller(), "dev").look(), person).reviews


def test_work_that_comes_back_is_not_given_to_its_only_reviewer(project):
    gate, check = project.gate()
    project.land(check=check).give("a", "builder", {"bad": ""}, review=True)
    project.lead.edit_task("a", for_=[])
    project.lead.add_task("b", for_="builder"), project.take("builder", "b")
    gate.touch(), project.wait("a", "queued")
    assert not project.member("reviewer").next_task()
    project.member("builder").done("b")
    project.do("builder", "a", {"bad": None, "good": ""}), project.do("reviewer", "a", {})
    project.wait("a")


def test_a_member_that_waits_for_its_subtask_reviews_it_from_the_diff(project, dev):
    project.land().lead.add_task("a", for_="builder"), project.take("builder", "a")
    project.write({"mine": ""}, project.tree("builder"))
    project.member("builder").add_task("part", for_="reviewer", review=True)
    project.do("reviewer", "part", {"part": ""})
    assert "review of task part" in dev.atm("wait", "part", "--timeout=60", who="builder", status=4).stdout
    assert "The change: atm tasks diff part" in project.take("builder", "part").text
    project.member("builder").done("part"), project.member("builder").done("a")
    project.wait("part"), project.wait("a")
    assert project.files() == {"mine", "part"}


def test_an_approval_outlasts_the_reviewers_worktree(project):
    project.land().give("a", "builder", {"a": ""}, review=True), project.take("reviewer", "a")
    shutil.rmtree(project.tree("reviewer")), project.member("reviewer").done("a")
    assert project.wait("a").tries == 1


def test_a_checklist_is_given_reviews_and_edit_takes_one_task(dev, team):
    words = ("tasks", "add", "--plan=-", "--format=markdown", "--reviewer=human")
    added = dev.json(*words, input="- [ ] T1 One\n- [ ] T2 Two\n", who=LEAD)
    assert [each["review"] for each in added["tasks"]] == [["human"]] * 2
    assert "one task at a time" in dev.atm("tasks", "edit", "T1", "T2", "--review", who=LEAD, status=2).stderr


def test_the_only_reviewer_is_not_given_the_task_to_write(team):
    lead, builder, reviewer, _ = team
    lead.add_task("a", review="reviewer")
    assert not reviewer.next_task()
    assert builder.next_task().task.task_id == "a"


def test_the_way_to_try_again_leaves_a_reviewer(team):
    lead, builder, reviewer, _ = team
    lead.remove_member("dev", "tester"), lead.add_task("a", review=True)
    for _ in range(3):
        builder.next_task(), builder.done("a"), reviewer.next_task(), reviewer.reject("a", "No")
    mail = [each.text for each in lead.read()]
    assert any("To try again: atm tasks reassign a builder" in each for each in mail)
    assert any("Task a of builder@dev was rejected" in each for each in mail)
    [warning] = lead.release("a").warnings
    assert "no member could then review" in warning and "atm tasks reassign a NAME" in warning


def test_a_review_does_not_wait_for_a_reviewer_on_hold(team, monkeypatch):
    from atm.model.presence import Presence

    lead, builder, reviewer, tester = team
    hand_in(lead, builder), reviewer.next_task(), reviewer.reject("a", "No")
    held = Presence("held", held=True, running=True)
    monkeypatch.setattr(
        "atm.board.members.Members.presence", lambda _, who: held if who.name == "reviewer" else Presence()
    )
    builder.next_task(), builder.done("a")
    assert tester.next_task().task.task_id == "a"


def test_a_review_that_all_have_declined_needs_the_person_and_a_release_offers_it_again(team):
    lead, builder, reviewer, _ = team
    hand_in(lead, builder, review="reviewer"), reviewer.next_task(), reviewer.fail("a", "No time")
    assert any("which reviewer declined" in each.text and "atm tasks release a" in each.text for each in lead.read())
    report = lead.report().markdown
    assert "a (in review, no member may review it)" in report and "Needs you: find a reviewer for a." in report
    assert "| declined review | a | reviewer |" in report
    assert not lead.release("a").duplicate and reviewer.next_task().task.task_id == "a"


def test_an_author_is_told_that_its_turn_is_over(team):
    lead, builder, *_ = team
    hand_in(lead, builder, review="reviewer")
    with pytest.raises(atm.Refused, match="your turn at task a has ended, and it is now with its reviewer"):
        builder.fail("a", "On second thoughts")


@pytest.mark.parametrize(
    "line",
    [
        "ATM_IDENTITY=reviewer {} tasks done a",
        "{} tasks edit a --no-review --as human",
        "{} tasks edit a --reviewer tester --as team-lead",
    ],
)
def test_a_workers_command_does_not_get_past_its_review_under_another_name(dev, team, line):
    lead = team[0]
    lead.add_task("a", for_="builder", review="reviewer")
    script = f"{ATM} tasks done a; {ATM} read --as reviewer; {line.format(ATM)}; echo $? >status"
    with closing(lead.work("builder", ["sh", "-c", script])) as run:
        next(run), next(run)
    task = lead.show("a").task
    assert ((dev.project / "status").read_text(), task.state, task.review) == ("2\n", "in_review", ["reviewer"])


def test_the_report_says_who_dropped_a_review(team):
    lead, builder, *_ = team
    hand_in(lead, builder)
    assert lead.edit_task("a", review=False).state == "done"
    assert "| review dropped | a | team-lead |" in lead.report().markdown


def test_a_command_with_no_worktree_declines_work_that_it_cannot_see(project):
    project.lead.add_member("dev", "lint")
    project.land().give("a", "builder", {"bad": ""}, review="lint")
    [event] = project.lead.work("lint", ["true"], drain=True)
    assert event.event == "failed" and "--land" in event.note
    assert project.task("a").state == "in_review" and not project.landed()
    project.land(drain=True).thread.join()
    assert "task a is in review" in project.events[-1].note


def test_a_command_that_was_given_a_review_while_it_waited_runs_on_the_change(project, dev):
    project.land().lead.add_task("b", for_="reviewer")
    script = f'if [ "$ATM_REVIEW" ]; then ! ls bad; else {ATM} ask human Which --timeout 60; true; fi'
    with closing(project.lead.work("reviewer", ["sh", "-c", script], land=True)) as run:
        next(run)
        until(lambda: project.lead.status()[2].presence == "listening")
        project.give("a", "builder", {"bad": ""}, review="reviewer"), project.wait("a", "held")
        for question in project.member("human").read():
            project.member("human").reply(question.message_id, "This")
        ended = (each.event for each in run if each.task.task_id == "a" and each.exit_status is not None)
        assert next(ended) == "rejected"


def test_the_report_says_that_a_rejected_round_is_still_on_the_branch(project):
    project.land().give("a", "builder", {"a": ""})
    commit = project.wait("a").commit
    project.lead.reject("a", "No"), project.take("builder", "a"), project.member("builder").fail("a", "Cannot")
    assert f"an earlier round is on the branch as {commit[:10]}" in project.lead.report().markdown
    assert project.lead.diff("a").commit == commit


def test_with_landing_too_the_way_to_try_again_leaves_a_reviewer(project):
    project.land().lead.add_task("a", review=True)
    for number in range(3):
        project.do("builder", "a", {"a": str(number)}), project.take("reviewer", "a")
        project.member("reviewer").reject("a", "No")
    assert "To try again: atm tasks reassign a builder" in project.alerts("task_failed", LEAD)[0]


def test_a_release_of_work_in_a_worktree_warns_if_it_goes_to_the_only_reviewer(project):
    project.land().lead.add_task("a", review=True), project.take("builder", "a")
    project.write({"half": ""}, project.tree("builder")), project.stop()
    assert "no member could then review" in " ".join(project.lead.release("a").warnings)


def test_work_so_far_goes_to_the_only_reviewer_if_nobody_else_has_a_worktree(project):
    project.lead.add_member("dev", "plain")
    project.land().lead.add_task("a", review="reviewer"), project.take("builder", "a")
    project.write({"half": ""}, project.tree("builder")), project.lead.release("a")
    until(lambda: project.entry("a").work)
    assert project.member("reviewer").next_task().task.task_id == "a"


def test_a_task_that_is_kept_from_the_one_running_member_says_so(dev, team):
    (lead := team[0]).add_task("a", review="reviewer")
    dev.start("tasks", "next", "--timeout=60", who="reviewer")
    until(lambda: lead.status()[2].presence == "listening")
    report = lead.report().markdown
    assert "a (ready, only its reviewer is running)" in report and "find an owner for a" in report


def test_a_reviewer_that_releases_twice_does_not_get_it_back(team):
    lead, builder, reviewer, _ = team
    hand_in(lead, builder, review="reviewer"), reviewer.release("a")
    assert reviewer.release("a").duplicate and not reviewer.next_task()

import fcntl

from tests.tui.driver import piloted
from tests.world import event, message


@piloted()
async def test_it_shows_the_team_live_and_looking_changes_nothing(top, dev):
    dev.send("builder", "On time", "--task-id", "T-1", "--due", "2h")
    late = message("Late", task_id="T-2", requires_ack=True, due_at="2026-03-01T10:00:00Z")
    dev.append("builder", late, event("overdue", late["message_id"]))
    dev.send("team-lead", "For the lead", who="builder")
    before, logged = dev.snapshot(), dev.audit()
    await top.open()
    await top.sees("Open tasks and questions: 2, 1 overdue", "For the lead", "you are team-lead", "Quit")
    await top.until(lambda: top.line(" builder ").split()[:5] == ["builder", "offline", "2", "2", "2"])
    await top.sees("OVERDUE by", "assigned, due in")
    assert top.text.index("OVERDUE by") < top.text.index("assigned, due in")
    assert top.colour("T-2") != top.colour("T-1")
    await top.press("enter")
    await top.sees("Thread of 1 message", "from builder to team-lead")
    await top.press("escape", "tab", "down", "enter")
    await top.sees("The latest mail to builder", "On time", "Late")
    await top.press("escape")
    assert dev.snapshot() == before

    dev.start("read", "--timeout", "300", who="reviewer")
    await top.until(lambda: "listening" in top.line(" reviewer "))
    dev.append("builder", everyone := message("To both", timestamp="2999-01-01T00:00:00Z"))
    dev.append("team-lead", everyone)
    await top.until(lambda: "2 unread" in top.line("To both"))
    assert [each["action"] for each in dev.audit()[len(logged) :]] == ["show"]


@piloted(size=(140, 40))
async def test_writing_replying_and_searching(top, dev):
    asked = dev.json("ask", "team-lead", "Which colour?", "--option", "red:warm", "--no-wait", who="builder")
    await top.open()
    await top.press("enter")
    await top.sees("[red] - warm")
    await top.press("r")
    await top.sees("Reply to builder as team-lead@dev")
    await top.press("r", "e", "d", "ctrl+s")
    await top.sees("Thread of 2 messages")
    assert dev.json("wait", asked["message_id"], who="builder")["answer"]["text"] == "red"

    await top.press("escape", "w")
    await top.type("reviewr")
    await top.press("tab", "T", "9", "enter")
    await top.type("Check the [b]parser")
    await top.press("ctrl+s")
    await top.sees("Did you mean reviewer?", "Check the [b]parser")
    await top.press("escape")
    await top.sees("Escape again")
    top.app.screen.query_one("#to").value = "reviewer"
    with open(f"{dev.inbox('reviewer')}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        await top.press("ctrl+s", "ctrl+s")
    await top.sees("Open tasks and questions: 1")
    assert [(each["text"], each["task_id"]) for each in dev.mail("reviewer")] == [("Check the [b]parser", "T9")]

    aside = dev.json("ask", "reviewer", "Seen the lexer?", "--no-wait", who="builder")["message_id"]
    await top.press("slash")
    await top.type("lexer")
    await top.press("enter")
    await top.sees("1 result", "Seen the lexer?")
    await top.press("r", "n", "o", "ctrl+s")
    await top.sees("1 result")
    assert (dev.mail("builder")[-1]["text"], dev.mail("builder")[-1]["thread"]) == ("no", aside)
    assert dev.json("show", aside)["recipients"][0]["state"] == "unread"


@piloted()
async def test_text_is_never_markup_or_an_escape(top, dev):
    nasty = "[/][b]x[@click=app.quit]\x1b[2J\u202e"
    dev.append("team-lead", message(f"{nasty}\n{'word ' * 40}\ud800", "builder", task_id="[/b]", requires_ack=True))
    shown = "[/][b]x[@click=app.quit]\\x1b[2J\\u202e"
    await top.open()
    await top.sees(shown[:24], "[/b]")
    await top.press("enter")
    await top.sees(shown)
    assert all(line.startswith("  ") for line in top.text.splitlines() if "word" in line)
    await top.press("r")
    await top.sees("Reply to", shown)
    await top.press("escape", "escape", "slash")
    await top.type("[/] word")
    await top.press("enter")
    await top.sees("1 result", shown[:24])


@piloted(who=None)
async def test_a_lasting_fault_is_shown_and_not_logged(top, dev):
    await top.open()
    await top.sees("you are human")
    logged = dev.audit()
    dev.team().rename(dev.folder / "away")
    await top.sees("Not up to date: team 'dev' was not found")
    (dev.folder / "away").rename(dev.team())
    await top.until(lambda: "Not up to date" not in top.text)
    assert dev.audit() == logged


@piloted()
async def test_keys_work_while_the_store_is_stuck(top, dev):
    import threading

    from atm.tasks.overview import Observer

    free, look = threading.Event(), Observer.look
    Observer.look = lambda self: free.wait() and look(self)
    await top.open(until="reading the mail")
    await top.press("enter", "r", "w")
    await top.sees("Write as team-lead@dev")
    await top.press("escape")
    free.set()
    await top.sees("Members: 0 of 3")


@piloted()
async def test_a_large_team_fits_and_the_cursor_keeps_its_place(top, dev):
    dev.atm("init", "dev", *(f"w{number:02}" for number in range(47)))
    for number in range(47):
        stamp = f"2026-03-01T09:{number:02}:00Z"
        dev.append(f"w{number:02}", *(message(f"note {number}/{each}.", timestamp=stamp) for each in range(5)))
    await top.open()
    await top.sees("of 50 here", "Open tasks", "note 46/4.", "Quit")
    await top.press("pagedown", "pagedown", "down")
    traffic = top.app.screen.query_one("#traffic")
    chosen = traffic.chosen.subject.text
    dev.send("builder", "The newest")
    await top.until(lambda: traffic.listed[0].subject.text == "The newest")
    await top.sees(chosen)
    assert traffic.chosen.subject.text == chosen and len(traffic.listed) == 100
    await top.press("tab", "z")
    await top.sees(" w15 ")


@piloted()
async def test_the_board_is_shown_and_its_tasks_can_be_moved(top, dev):
    for words in ("lexer Lex", "parser Parse --after lexer", "ship Ship --after parser"):
        dev.atm("tasks", "add", *words.split(), who="team-lead")
    dev.atm("tasks", "next", who="builder")
    dev.atm("tasks", "done", "lexer", "--next", who="builder")
    await top.open()
    await top.sees("Board: 1 of 3 done", "builder (offline)", "waiting on parser", "(anyone)")
    await top.press("c")
    assert "Cancel" not in top.text
    await top.press("tab", "tab", "b")
    await top.sees("Release parser: Parse")
    await top.type("It died")
    await top.press("enter")
    await top.until(lambda: "(anyone)" in top.line(" ready "))
    await top.press("a", "x", "enter")
    await top.sees("agent 'x' was not found")
    top.app.screen.query_one("#to").value = "reviewer"
    await top.press("enter")
    await top.sees("reviewer (offline)")
    assert "team-lead adds: It died" in dev.mail("reviewer")[0]["task_context"]
    await top.press("down", "enter")
    await top.sees("Thread of 1 message", "Ship")
    await top.press("escape", "c", "escape", "c", "enter")
    await top.sees("Board: 1 of 2 done")
    assert [each["task_id"] for each in dev.json("tasks")["tasks"]] == ["parser"]


@piloted()
async def test_a_task_can_be_edited_and_put_first(top, dev):
    lead = dev.client("team-lead")
    lead.add_plan([{"id": "lexer", "text": "Lex", "priority": 4}, {"id": "parser", "text": "Parse \x1b[2J"}])
    await top.open()
    await top.press("tab", "tab", "down", "f")
    await top.until(lambda: "Task parser was edited" in top.text and top.text.index("Parse") < top.text.index("Lex"))
    assert [(task.task_id, task.priority) for task in lead.tasks()] == [("parser", 5), ("lexer", 4)]
    await top.press("e")
    await top.sees("Edit parser", "Parse \\x1b[2J")
    top.app.screen.query_one("#after").value = "parser"
    await top.press("ctrl+s")
    await top.sees("wait on each other")
    top.app.screen.query_one("#after").value = "lexer"
    await top.press("ctrl+s")
    await top.sees("waiting on lexer")
    assert lead.show("parser").task.text == "Parse \x1b[2J"
    await top.press("down", "e")
    await top.sees("Edit parser")
    await top.type("Now: ")
    await top.press("escape")
    await top.sees("Escape again")
    await top.press("ctrl+s")
    await top.until(lambda: "Now: Parse" in top.line("waiting on lexer"))


@piloted(who=None)
async def test_the_person_answers_with_one_key(top, dev):
    dev.settings('[atm.members.builder]\nrole = "Writes [b]code"')
    dev.send("builder", "An older task", "--task-id", "T-1")
    options = ("--option", "postgres:has [b]JSONB", "--option", "sqlite", "--no-wait")
    first = dev.json("ask", "human", "Which database?", *options, who="builder")["message_id"]
    dev.atm("ask", "human", "And for tests?", *options, "--due", "1h", "--default", "sqlite", who="reviewer")
    await top.open()
    await top.sees("2 waiting for you", "builder asks: Which database?", "1  postgres - has [b]JSONB", "0 of 3 here")
    await top.until(lambda: "Writes [b]code" in top.line(" builder  "))
    assert [row.task.name == "T-1" for row in top.app.screen.query_one("#tasks").listed] == [False, False, True]
    await top.press("3")
    for _ in range(2):  # a key that repeats
        top.app.screen.action_choose(2)
    await top.sees("1 waiting for you", "reviewer asks: And for tests?", "sqlite - the default, due in")
    shown = dev.atm("wait", first, who="builder").stdout
    assert "the person's decision" in shown and dev.texts("builder") == ["An older task", "sqlite"]
    assert dev.texts("reviewer") == []


@piloted()
async def test_a_column_widens_even_if_the_screen_is_drawn_right_after_new_rows(top, dev):
    from rich.text import Text

    dev.send("builder", "Hello")
    await top.open("Hello")
    table = top.app.screen.query_one("#traffic")
    (row,) = table.listed
    table.fill("Traffic", [row._replace(cells=[*row.cells[:3], Text("a much longer state"), *row.cells[4:]])])
    assert "a much longer state" in table.render_line(1).text


def test_an_idle_screen_is_drawn_again_only_as_its_ages_grow(dev):
    from atm.tasks.overview import Observer
    from atm.tui.dashboard import _looks_the_same
    from atm.wiring import new_caller

    lead = dev.client("team-lead")
    lead.send("builder", "Fix the build", task_id="T-1")
    dev.atm("tasks", "add", "later", "Write the manual", "--for", "reviewer", who="team-lead")
    observer = Observer(new_caller(), "dev")

    def differs_after(millis, change=lambda: None):
        before, _, after = observer.look(), change(), observer.look()
        after.status.now = before.status.now + millis
        return not _looks_the_same(after, before)

    assert not differs_after(1000)
    assert differs_after(10_000)
    assert differs_after(1000, lambda: dev.atm("hold", "on", who="builder"))
    assert differs_after(1000, lambda: lead.send("reviewer", "hello"))

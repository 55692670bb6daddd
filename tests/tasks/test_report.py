import re

from markdown_it import MarkdownIt

LEAD = "team-lead"


def cells(markdown):
    """Each row as a reader sees it. Any markup in a cell fails the test."""
    rows = []
    for token in MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown):
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            assert token.level == 1 or {child.type for child in token.children} <= {"text"}
        if token.type == "inline" and token.level == 4:
            rows[-1].append("".join(child.content for child in token.children))
    return {row[0]: row[1:] for row in rows}


def test_it_says_what_was_finished_and_decided_and_why_the_rest_is_open(dev):
    dev.atm("tasks", "add", "parser", "Parse it", "--for", "reviewer", who=LEAD)
    dev.atm("tasks", "add", "tests", "Test it", "--after", "parser", "--for", "builder", who=LEAD)
    dev.atm("tasks", "add", "ship", "Ship it", "--after", "tests", who=LEAD)
    dev.atm("tasks", "reassign", "parser", "builder", who=LEAD)
    dev.atm("tasks", "done", "parser", "In parse.py", who="builder")
    asked = dev.json("ask", LEAD, "Which database?", "--no-wait", who="builder")["message_id"]
    dev.atm("reply", asked, "sqlite", who=LEAD)
    shown = dev.atm("report").stdout
    rows = cells(shown)
    assert "1 done, 2 open, 1 decision." in shown
    assert shown.splitlines()[2:5] == [
        "- Done: 1 task.",
        "- Not done: tests (assigned); ship (waiting on tests).",
        "- Needs you: nothing.",
    ]
    assert rows["parser"][:3] == ["Parse it", "done", "builder"] and rows["parser"][4] == "In parse.py"
    assert rows["tests"][1:3] == ["builder (offline)", "assigned"] and rows["ship"][2] == "waiting on tests"
    assert rows["Which database?"] == ["builder", "sqlite", LEAD]
    assert 't1["parser (done)"]' in shown and "t1 --> t2\n    t2 --> t3\n" in shown
    found = dev.json("report")
    assert [each["task_id"] for each in found["tasks"]] == ["parser", "tests", "ship"]
    assert found["questions"][0]["answer"]["text"] == "sqlite"
    assert "parser" not in cells(dev.atm("report", "--since", "0s").stdout)
    assert "## Decisions" in dev.run_python("from atm import Client; print(Client().report().markdown)")


def test_text_stays_text(dev):
    name, text = 'a"] --> x; click x `|', "<img src=x> | ![a](b) **c** `d` &amp; ~~e~~ \\"
    dev.atm("tasks", "add", name, f"{text}\n# Heading\n```", who=LEAD)
    dev.atm("tasks", "add", "end", "Next", "--after", name, who=LEAD)
    shown = dev.atm("report").stdout
    assert cells(shown)[name][0] == f"{text} # Heading ```"
    graph = shown.partition("flowchart LR\n")[2].removesuffix("```\n").splitlines()
    assert len(graph) == 3 and all(re.fullmatch(r' +t\d(\["[\w#;-]+ \(\w+\)"\]| --> t\d)', line) for line in graph)

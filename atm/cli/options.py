"""Options that several commands share. Annotations are resolved here, and only when typer is loaded."""

from collections.abc import Sequence
from typing import Annotated

__all__ = [
    "After",
    "Annotated",
    "As",
    "AsJson",
    "Check",
    "Copy",
    "Files",
    "Id",
    "Into",
    "Key",
    "Next",
    "NoReview",
    "Paths",
    "Priority",
    "Review",
    "Reviewer",
    "Sequence",
    "Setup",
    "Stdin",
    "Team",
    "Timeout",
]

As = Annotated[str | None, "Act as this member (NAME or NAME@TEAM).", "NAME"]
Team = Annotated[str | None, "The team, if not your own.", "TEAM"]
AsJson = Annotated[bool, "Print JSON."]
Id = Annotated[str, "A task id, a message id, or 4 or more characters that start one."]
Stdin = Annotated[bool, "Take the text from standard input, after any that is given here."]
Files = Annotated[
    Sequence[str], "Attach a file: by path from your work tree, else as a copy. Repeat it for more.", "PATH"
]
Copy = Annotated[bool, "Attach copies, even of files in your work tree."]
Key = Annotated[str | None, "Make a retry safe: the same key stores one message.", "KEY"]
Timeout = Annotated[str | None, "How long to wait, such as 90s or 10m. The default is 100s.", "DURATION"]
After = Annotated[Sequence[str], "Not before these tasks are done.", "IDS"]
Paths = Annotated[Sequence[str], "The files and folders that it will change, from the repository's root.", "PATHS"]
Next = Annotated[bool, "Then take the next task from the board, if one is ready."]
Priority = Annotated[str | None, "Higher goes first, and its prerequisites too. The default is 0.", "N"]
Review = Annotated[bool, "Another member must approve the work before it counts."]
Reviewer = Annotated[Sequence[str], "One of these must approve it. They may include human.", "NAMES"]
NoReview = Annotated[bool, "The work needs no review."]
Into = Annotated[
    str | None,
    "The branch that the work lands on. A new one starts at your HEAD, or at a remote's branch of that name.",
    "BRANCH",
]
Check = Annotated[str | None, "A shell line that must exit 0 on the merged work. It runs as you.", "COMMAND"]
Setup = Annotated[str | None, "A shell line to run in a worktree before each task and check.", "COMMAND"]

from __future__ import annotations

import shlex

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line
from atm.teams.configure import trust

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(*, json: AsJson = False) -> None:
    """Approve the commands in this project's .atm.toml, as they are now."""
    result = trust(output.caller_for())
    lines = [f"  {one_line(shlex.join(hook.command))}" for hook in result.hooks]
    lines += [f"  args of {name}: {one_line(shlex.join(words))}" for name, words in result.args.items()]
    lines += [f"  {key}: {one_line(value)}" for key, value in result.settings.items()]
    if any(key.endswith((".check", ".setup")) for key in result.settings):
        lines.append("For a check or a set-up, only the line is approved. It runs the agents' code as you.")
    text = "\n".join([f"Approved, until {result.file} or the scripts it names change:", *lines])
    output.done(result, text if lines else "This project has no post-send hooks or other commands to approve.", json)

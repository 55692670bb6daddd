from __future__ import annotations

from atm.cli import output
from atm.model.light_typing import TYPE_CHECKING
from atm.model.text import one_line, shell_word
from atm.teams.configure import trust

if TYPE_CHECKING:
    from atm.cli.options import AsJson


def command(*, json: AsJson = False) -> None:
    """Approve this project's post-send hooks and members' args, as they are now."""
    result = trust(output.caller_for())
    lines = [f"  {one_line(' '.join(map(shell_word, hook.command)))}" for hook in result.hooks]
    lines += [f"  args of {name}: {one_line(' '.join(map(shell_word, words)))}" for name, words in result.args.items()]
    text = "\n".join([f"Approved, until {result.file} or the scripts it names change:", *lines])
    output.done(result, text if lines else "This project has no post-send hooks or args to approve.", json)

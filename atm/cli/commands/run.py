from __future__ import annotations

import os
import sys

from atm.cli import output
from atm.model.errors import Refused
from atm.model.light_typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from atm.cli.options import Team


def command(
    name: Annotated[str, "The member: NAME or NAME@TEAM."],
    *command: Annotated[str, "The client and its arguments, after --."],
    team: Team = None,
) -> None:
    """Start a client as a member: atm run builder -- CLIENT."""
    import shutil
    import signal

    from atm.launch.run import launch

    _, words, environ, _ = launch(output.caller_for(None, team), name, [*command])
    output.warnings()
    if not shutil.which("atm") and os.path.basename(sys.argv[0]) == "atm":
        # Last, so that atm's own Python does not hide the project's.
        own = os.path.dirname(os.path.abspath(sys.argv[0]))
        environ["PATH"] = os.pathsep.join([environ.get("PATH", os.defpath), own])
    for ignored in ("SIGPIPE", "SIGXFSZ"):  # Python ignores these, and the client would inherit that
        if hasattr(signal, ignored):
            signal.signal(getattr(signal, ignored), signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, environ)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Refused(f"cannot run {words[0]!r}: {cause}", "Install it, or give its full path.") from None

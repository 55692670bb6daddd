"""Whether a person typed this command."""

from __future__ import annotations

import os
import re
import sys


def has_person() -> bool:
    """A shell script inherits its terminal, but keeps its commands in its own process group."""
    if not (os.isatty(0) and os.isatty(2)):
        return False
    if sys.platform == "win32" or os.getpgrp() == os.getpid():
        return True
    import psutil

    try:
        program, *words = psutil.Process(os.getppid()).cmdline()
    except (psutil.Error, SystemError, ValueError):
        return False
    first = next((word for word in words if not re.fullmatch(r"-[abd-z]+", word)), "")
    return not (re.fullmatch(r"\w*sh", os.path.basename(program)) and first and not first.startswith("-"))

"""Loading settings. pydantic-settings validates them once; until an input changes, the result is reused.

The cache is outside the mail root on purpose: it names commands, and sandboxed agents can write the root.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress

from atm import __version__
from atm.model.errors import BadFile
from atm.model.ids import checksum
from atm.settings import sources
from atm.settings.values import Settings
from atm.store import files


def load(home: str, cwd: str, environ: Mapping[str, str], *, save: bool = True) -> Settings:
    inputs = sources.gather(home, cwd, environ)
    if not any(inputs):
        return Settings()
    slot = checksum(ascii((inputs.project and inputs.project.path, sorted(inputs.variables.items()))).encode())
    path = os.path.join(sources.cache_folder(home, environ), f"settings-{slot.decode()}")
    # Keyed by content, never by time: two edits can fall in one clock tick.
    key = ascii((__version__, inputs)).encode()
    with suppress(OSError, BadFile, ValueError, TypeError, KeyError):
        check, saved_key, body = (files.read_file(path) or b"").split(b"\n")
        if (check, saved_key) == (checksum(body), key):
            return Settings.from_json(json.loads(body))

    from atm.settings.validate import validate

    settings = validate(inputs)
    body = json.dumps(settings.to_json()).encode()
    if save:
        with suppress(OSError, BadFile):
            files.write_file(path, b"\n".join((checksum(body), key, body)), durable=False)
    return settings

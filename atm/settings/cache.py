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
from atm.model.ids import digest
from atm.settings import sources
from atm.settings.values import Settings
from atm.store import files

_latest: tuple[sources.Inputs, Settings] | None = None


def load(home: str, cwd: str, environ: Mapping[str, str]) -> Settings:
    global _latest
    inputs = sources.gather(home, cwd, environ)
    if not any(inputs):
        return Settings()
    latest = _latest
    if latest is None or latest[0] != inputs:
        latest = _latest = inputs, _from_disk(home, inputs)
    return latest[1]


def _from_disk(home: str, inputs: sources.Inputs) -> Settings:
    slot = digest(inputs.project.path if inputs.project else "", repr(sorted(inputs.variables.items())))
    path = os.path.join(home, ".cache", "atm", f"settings-{slot}")
    # Keyed by content, never by time: two edits can fall in one clock tick.
    key = digest(__version__, slot, *(part for file in inputs[1:] for part in file or ("", "")))
    with suppress(OSError, BadFile, ValueError, TypeError, KeyError):
        check, _, body = (files.read_file(path) or b"").partition(b"\n")
        if check.decode() == digest(key, body):
            return Settings.from_json(json.loads(body))

    from atm.settings.validate import validate

    settings = validate(inputs)
    body = json.dumps(settings.to_json()).encode()
    with suppress(OSError, BadFile):
        files.write_file(path, digest(key, body).encode() + b"\n" + body, durable=False)
    return settings

"""Mail that a hook has printed, with no proof yet that the model got it.

Each batch is one file of ids in the member's presence folder. It is written as `printed.*` before the hook prints,
and renamed to `given.SESSION.*` if the client may still drop the text. While that session runs, no other consumer
takes the mail. Any other id in these files that is still unread may be a repeat when it is next shown.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from atm.caller import Caller
from atm.model.address import Address
from atm.model.errors import BadFile
from atm.model.light_typing import NamedTuple
from atm.store import files
from atm.store.layout import Folder

REPEAT = "Possible repeat, if you have already seen it:"

_MOST_BYTES = 32_000  # one reply holds a few hundred ids at most
_PRINTED, _GIVEN = "printed", "given"


class Batch(NamedTuple):
    path: str
    session: str  # empty unless the mail is kept for one
    ids: list[str]


def folder(caller: Caller, address: Address) -> Folder:
    return caller.root.team(address.team).folder("presence").folder(address.name)


def batches(caller: Caller, address: Address) -> list[Batch]:
    place, found = folder(caller, address), []
    for name in place.names():
        kind, _, rest = name.partition(".")
        if kind in (_PRINTED, _GIVEN):
            with suppress(BadFile):  # it costs a label or a repeat, and must not stop a read
                ids = (files.read_file(place.file(name), _MOST_BYTES) or b"").decode("ascii", "replace").split()
                found.append(Batch(place.file(name), rest.partition(".")[0] if kind == _GIVEN else "", ids))
    return found


def before_printing(caller: Caller, address: Address, ids: list[str]) -> Batch:
    path = folder(caller, address).file(f"{_PRINTED}.{os.urandom(6).hex()}")
    files.write_file(path, "\n".join(ids).encode(), durable=False)
    return Batch(path, "", ids)


def keep_for(batch: Batch, session: str) -> None:
    _rename(batch, f"{_GIVEN}.{session}")


def release(batch: Batch) -> None:
    """The turn did not run, or may not have: the mail is to come again."""
    with suppress(FileNotFoundError):  # another process has confirmed or released it
        _rename(batch, _PRINTED)


def kept(caller: Caller, address: Address) -> list[str]:
    """The ids that running sessions hold. Ask before selecting mail: a batch goes only once its mail is marked."""
    given = [batch for batch in batches(caller, address) if batch.session]
    running = caller.extensions.presence(address).sessions if given else ()
    return [each for batch in given if batch.session in running for each in batch.ids]


def ids_in(found: Iterable[Batch]) -> set[str]:
    return {each for batch in found for each in batch.ids}


def _rename(batch: Batch, start: str) -> None:
    place, name = os.path.split(batch.path)
    os.rename(batch.path, os.path.join(place, f"{start}.{name.rpartition('.')[2]}"))

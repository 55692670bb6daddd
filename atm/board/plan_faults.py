"""All that is wrong with a plan, in one error, so that its author need not try once for each fault."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from atm.model.errors import AtmError, NotFound, Refused
from atm.model.text import one_line, plural

MOST = 20


class Faults:
    """The error has the code and exit status of the first fault."""

    def __init__(self) -> None:
        self._found: list[AtmError] = []
        self._full = False

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a refusal in the block as a fault at this place, and carry on after the block."""
        try:
            yield
        except (Refused, NotFound) as error:
            if self._full:  # it is the whole list, from an inner block
                raise
            self.add(place, error)

    def add(self, place: str, error: AtmError) -> None:
        if len(self._found) == MOST:
            self._full = True
            self.refuse()
        if place:
            error.args = (f"{place}: {error}",)
        self._found.append(error)

    def refuse(self) -> None:
        """Raise, if there is any fault."""
        if not self._found:
            return
        first, *others = self._found
        if others:
            count = f"over {MOST} faults" if self._full else plural(len(self._found), "fault")
            first.args = (f"{first} (the first of {count})",)
            lines = [one_line(f"Also {each}. {each.recovery}") for each in others]
            first.recovery = "\n  ".join([first.recovery.rstrip(), *lines])
        raise first from None

"""What every command returns."""

from __future__ import annotations

from collections.abc import Iterator

from atm.model.jsontext import Json
from atm.model.light_typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from typing import dataclass_transform

    @dataclass_transform(kw_only_default=True)
    class _Fields: ...
else:
    _Fields = object

Item = TypeVar("Item")


class Result(_Fields):
    """A subclass declares its fields, and is made with keywords. `dataclasses` would double the cost of a send."""

    action: str = ""
    warnings: list[str]

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def to_json(self) -> Json:
        """What `--json` prints."""
        shown = {"action": self.action} | self._json()
        if self.warnings:
            shown["warnings"] = self.warnings
        return shown

    def _json(self) -> Json:
        return {name: value for name, value in vars(self).items() if name != "warnings"}


class ListResult(Result, Generic[Item]):
    """A result that has the length of its items, and iterates over them."""

    def _items(self) -> list[Item]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items())

    def __getitem__(self, index: int) -> Item:
        return self._items()[index]

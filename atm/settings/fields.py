"""The kinds of value that settings hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from atm.model import limits
from atm.model.address import check_name, parse_address
from atm.model.errors import AtmError
from atm.model.times import parse_duration


class Table(BaseModel):
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True, hide_input_in_errors=True)


def checked_by(check: Callable[[str], object]) -> AfterValidator:
    def validator(value: str) -> str:
        try:
            check(value)
        except AtmError as error:
            raise ValueError(str(error).removeprefix("address parse failed: ")) from None
        return value

    return AfterValidator(validator)


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Name = Annotated[str, checked_by(check_name)]
AddressText = Annotated[str, checked_by(parse_address)]
Pattern = Annotated[str, checked_by(lambda value: value == "*" or parse_address(value))]
Duration = Annotated[str, BeforeValidator(str), checked_by(parse_duration)]
Count = Annotated[int, BeforeValidator(_number), Field(ge=0, le=limits.COUNT)]

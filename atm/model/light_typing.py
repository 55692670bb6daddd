"""The names of `typing`, for modules that the hot commands load.

Type checkers see the real ones. At run time, importing `typing` and letting it compile every field's
annotation would cost half an interpreter start, for nothing that the program uses.
"""

__all__ = ["TYPE_CHECKING", "Annotated", "Any", "Generic", "NamedTuple", "Protocol", "TypeVar"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Annotated, Any, Generic, NamedTuple, Protocol, TypeVar
else:
    from collections import namedtuple
    from types import GenericAlias

    Annotated = Any = Protocol = object

    class Generic:
        __class_getitem__ = classmethod(GenericAlias)

    def TypeVar(*_):
        return object

    class _Fields(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            fields = body["__annotations__"]  # there, because its module imports `annotations` from __future__
            made = namedtuple(name, fields, defaults=[body.pop(field) for field in fields if field in body])
            for key, value in body.items():
                setattr(made, key, value)
            return made

    class NamedTuple(metaclass=_Fields):
        pass

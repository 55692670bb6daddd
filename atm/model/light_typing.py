"""The names of `typing`, for modules that the hot commands load.

Type checkers see the real ones. At run time, importing `typing` and letting it compile every field's
annotation would cost half an interpreter start, for nothing that the program uses. Even `collections.namedtuple`
compiles a constructor for each class, which comes to a quarter of a start.
"""

__all__ = ["TYPE_CHECKING", "Annotated", "Any", "Generic", "NamedTuple", "Protocol", "TypeVar"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Annotated, Any, Generic, NamedTuple, Protocol, TypeVar
else:
    from collections import _tuplegetter
    from types import FunctionType, GenericAlias

    Annotated = Any = Protocol = object

    class Generic:
        __class_getitem__ = classmethod(GenericAlias)

    def TypeVar(*_):
        return object

    def _new(_cls):
        """Each class gets a copy of this, with its fields as further parameters."""
        return tuple.__new__(_cls, [*locals().values()][1:])

    class _Fields(type):
        def __new__(cls, name, bases, body):
            if not bases:
                return super().__new__(cls, name, bases, body)
            fields = tuple(body["__annotations__"])  # there, because its module imports `annotations` from __future__
            names = ("_cls", *fields)
            code = _new.__code__.replace(co_varnames=names, co_argcount=len(names), co_nlocals=len(names))
            new = FunctionType(code, globals(), argdefs=tuple(body[field] for field in fields if field in body))
            new.__qualname__ = name
            body |= {field: _tuplegetter(at, None) for at, field in enumerate(fields)}
            body |= {"__new__": new, "__slots__": (), "__match_args__": fields, "_fields": fields}
            return type(name, (_Tuple,), body)

    class _Tuple(tuple):
        __slots__ = ()

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, /, **changes):
            made = tuple.__new__(type(self), map(changes.pop, self._fields, self))
            if changes:
                raise TypeError(f"{type(self).__name__} has no field {min(changes)}")
            return made

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._asdict().items())})"

    class NamedTuple(metaclass=_Fields):
        pass

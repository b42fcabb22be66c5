"""The values that only running code can hold: functions, lazy iterators and exceptions. None is Python's own."""

from __future__ import annotations

from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pinfold.errors import uncatchable
from pinfold.execution import Execution, Traced


class Internal(Traced):
    """The base of such values. `kind` is the name of the class that CPython would use."""

    __slots__ = ()
    kind = "object"
    python_class: type | None = None
    """CPython's class itself, if `isinstance` can name it."""

    def exported(self, execution: Execution) -> Any:
        """What the host gets in its place."""
        raise uncatchable(TypeError(f"a value of type {self.kind} cannot be handed to the host"))

    def prepare(self, clean: Callable[[Any], tuple[Any, int]]) -> int:
        """Get ready for CPython to print, hash or compare it, and give a bound on the length of its text."""
        return 64

    def items(self, execution: Execution) -> Iterator[Any]:
        """An iterator, each step of which is little work."""
        raise TypeError(f"'{self.kind}' object is not iterable")

    def equals(self, other: Any) -> bool:
        return self is other

    def truth(self) -> bool:
        return True

    def __bool__(self) -> bool:
        return self.truth()

    def __repr__(self) -> str:
        raise uncatchable(TypeError(f"a value of type {self.kind} cannot be shown as text"))


class Arguments(NamedTuple):
    """The arguments of a call that has keywords. Any other call passes a plain tuple."""

    positional: tuple[Any, ...]
    named: dict[str, Any]


Code = Callable[..., Any]
"""It takes the execution, the function itself, the arguments, and perhaps the bytes that wait on CPython's stack."""


class Function(Internal):
    """A function as a value. `environment` holds the variables that it closes over.

    `bind` takes a call's arguments and gives a value for each parameter, or is what that is made from.
    """

    __slots__ = ("bind", "code", "environment", "name")
    kind = "function"

    def __init__(self, name: str, code: Code, environment: Any = None, bind: Any = None) -> None:
        self.name = name
        self.code = code
        self.environment = environment
        self.bind = bind

    def __call__(self, execution: Execution, *arguments: Any) -> Any:
        """Call it from a built-in."""
        execution.descend(4)
        try:
            return self.code(execution, self, arguments, 0)
        finally:
            execution.nesting -= 4


class Listed(Function):
    """A built-in as a value. Each exists once in a vocabulary. `cls` is the class that it stands for, if any."""

    __slots__ = ("cls", "spelling", "unary")
    kind = "built-in"

    def __init__(self, name: str, code: Code, cls: type | None = None) -> None:
        super().__init__(name, code)
        self.cls = cls
        self.spelling: str | None = None
        """That of the overloads which a call goes to, if they are all pinfold's own."""
        self.unary: Callable[[Execution, Any], Any] | None = None
        """A quicker way to call it on one value, which may be raw."""

    def equals(self, other: Any) -> bool:
        is_asked = issubclass(type(other), Internal) and type(other) is not Listed  # A dtype equals a class.
        return bool(other.equals(self)) if is_asked else self is other

    def __repr__(self) -> str:
        return type.__repr__(self.cls) if self.cls else f"<built-in function {self.name}>"


class Lazy(Internal):
    """An iterator. `depth` is the C stack that a step of `inner` takes, and `steps` its work, apart from any calls.

    With `calls_back`, a step may run the code's own functions.
    """

    __slots__ = ("calls_back", "depth", "inner", "steps")
    kind = "iterator"

    def __init__(self, inner: Iterator[Any], depth: int = 1, steps: int = 1, calls_back: bool = False) -> None:
        self.inner = inner
        self.depth = depth
        self.steps = steps
        self.calls_back = calls_back


class Failure(Internal):
    """An exception as a value. `error` is what was caught, to be raised again with the places that it has passed."""

    __slots__ = ("arguments", "cls", "error", "shown")
    kind = "exception"

    def __init__(self, cls: type[BaseException], arguments: tuple[Any, ...], text: str | None = None) -> None:
        self.cls = cls
        self.arguments = arguments
        self.error: Exception | None = None
        self.shown: tuple[str | None, tuple[Any, ...]] = text, ()
        """Its text, where that does not follow from its arguments; and those, in a form that CPython may print."""

    def prepare(self, clean: Callable[[Any], tuple[Any, int]]) -> int:
        arguments, length = clean(self.arguments)
        self.shown = self.shown[0], arguments
        return length + len(self.shown[0] or "") + 64

    def __str__(self) -> str:
        text, arguments = self.shown
        return str((KeyError if issubclass(self.cls, KeyError) else Exception)(*arguments)) if text is None else text

    def __repr__(self) -> str:
        return f"{self.cls.__name__}({', '.join(map(repr, self.shown[1]))})"


class DefaultDict(dict[Any, Any]):
    """A `defaultdict` that the code made. Only a lookup that knows the execution calls its factory."""

    __slots__ = ("factory",)
    factory: Function | None

    def __repr__(self) -> str:
        return f"defaultdict({self.factory!r}, {dict.__repr__(self)})"


class Deque(deque[Any]):
    """A `deque` that the code made. CPython frees nested ones by recursing without bound, but not a subclass's."""

    __slots__ = ()


Deque.__name__ = Deque.__qualname__ = "deque"
DEQUES = frozenset({deque, Deque})
TABLES = frozenset({dict, Counter, OrderedDict, DefaultDict})
"""The mappings on which CPython's own operations run no code of the host's."""
_EXAMPLES: list[dict[Any, Any]] = [{}, OrderedDict()]
SET_VIEWS = frozenset(type(view) for table in _EXAMPLES for view in (table.keys(), table.items()))
VIEWS = SET_VIEWS | {type(table.values()) for table in _EXAMPLES}


def name_of_class(cls: type) -> str:
    return cls.kind if issubclass(cls, Internal) else "defaultdict" if cls is DefaultDict else cls.__name__


def kind_of(value: Any) -> str:
    """The name of a value's class, as a message says it."""
    return value.cls.__name__ if type(value) is Failure else name_of_class(type(value))

"""The subset of Python in which the library is written, and the primitives that it stands on.

- Calls are inlined unless `outlined`, and whatever is known while compiling is computed then. So `isinstance`, a loop
  over a tuple and a test of a constant cost nothing. A function that is `static`, or not the library's, is simply run.
- On two `int`s the operators are the machine's: they wrap, and `//`, `%` and `>>` are unsigned. On anything else, and
  through `operate`, they are the tenant's.
- A value may be one of several classes, as `0` or `0.5`. A parameter that is annotated with anything but `Any` takes
  those apart: the function is compiled for each, under a test. A `str` parameter must be known while compiling.
- `raise StopIteration` jumps to the nearest `for` or `except`. Any other must be just what CPython raises, since the
  tenant may catch it.
- No access can leave its buffer. One that would, or any other failure, gives up.
"""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, NoReturn, TypeVar, dataclass_transform

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass_transform()
class Class:
    """The base of the library's classes. Their annotations are their fields, which the constructor takes in order."""

    fields: ClassVar[tuple[str, ...]] = ()
    python: ClassVar[type] = object
    """The class that the tenant sees."""
    is_keyed: ClassVar[bool] = False
    """Whether the first field is a constant that is part of the type."""
    moving: ClassVar[tuple[str, ...]] = ()
    """A hint: the fields that loops change."""

    def __init_subclass__(cls, **settings: Any) -> None:
        cls.fields += tuple(inspect.get_annotations(cls))
        for name, value in settings.items():
            setattr(cls, name, value)


class Struct(Class):
    """An immutable value, which is its fields."""


class Heap(Class):
    """A mutable object in the arena."""


class Transient(Heap):
    """A mutable object that is kept in registers, unless it is stored or chosen while running."""


class Buffer(Generic[_T]):
    """A slice of the arena or of the host's memory. An index or a range that is out of bounds gives up."""

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: int, item: _T) -> None: ...


Bytes = Buffer[int]


class Overload(NamedTuple):
    function: Callable[..., Any]
    takes_spelling: bool


OVERLOADS = defaultdict[str, list[Overload]](list)
"""For each spelling, what machine code runs for it. The first whose annotations fit is taken."""
OUTLINED: dict[Callable[..., Any], bool] = {}
"""The functions that are compiled once for each combination of types, and whether an unused call may be dropped."""
STATIC: set[Callable[..., Any]] = set()


def overload(spellings: str, takes_spelling: bool = False, is_first: bool = False) -> Callable[[_F], _F]:
    """A decorator that makes a function an overload of each spelling in a list, which it may take first.

    With `is_first` it goes before those of the modules that it imports, which may take the same classes.
    """

    def declare(function: _F) -> _F:
        for spelling in spellings.split():
            overloads = OVERLOADS[spelling]
            overloads.insert(0 if is_first else len(overloads), Overload(function, takes_spelling))
        return function

    return declare


def outlined(function: _F) -> _F:
    OUTLINED[function] = False
    return function


def pure(function: _F) -> _F:
    """Like `outlined`, for a function that cannot fail and changes nothing."""
    OUTLINED[function] = True
    return function


def static(function: _F) -> _F:
    STATIC.add(function)
    return function


def _primitive() -> NoReturn:
    raise NotImplementedError("a primitive exists only in specialized code")


def give_up(reason: str) -> NoReturn:
    """Leave the call or the row to bytecode. The reason says what machine code met."""
    _primitive()


def start_over() -> None:
    """Say that what follows is rare. The quick form of a row ends here, and so need not allow for what it gives."""
    _primitive()


def unsupported() -> NoReturn:
    """Say that the operation has no machine code for operands of these types."""
    _primitive()


def operate(spelling: str, /, *operands: Any, **named: Any) -> Any:
    """An operator, function, `.method` or `@attribute`, as the tenant would get it."""
    _primitive()


def is_known(value: Any) -> bool:
    """Whether a value is known while compiling."""
    _primitive()


def is_caught() -> bool:
    """Whether a `raise` here may reach a handler. If not, an access that fails may as well give up by itself."""
    _primitive()


def is_several(value: Any) -> bool:
    """Whether only the running code knows which class a value has."""
    _primitive()


def class_of(value: Any) -> Any:
    """The class of a value that is not of several."""
    _primitive()


def without(value: Any, constant: Any) -> Any:
    """A value that is known not to be the constant, such as None."""
    _primitive()


def allocate(count: int, dtype: str | None = None) -> Buffer[Any]:
    """Zeroed items. With a `dtype` of NumPy's they are numbers, and otherwise whatever is ever stored there."""
    _primitive()


def allocate_like(model: Buffer[_T], count: int) -> Buffer[_T]:
    _primitive()


def table(content: bytes, dtype: str = "u1") -> Buffer[int]:
    """Constant bytes as read-only items."""
    _primitive()


def frozen(buffer: Buffer[_T]) -> Buffer[_T]:
    """The same items, read-only."""
    _primitive()


def read(data: Bytes, at: int, dtype: str = "i8") -> Any:
    """The number that starts at a byte, in the machine's order."""
    _primitive()


def write(data: Bytes, at: int, value: Any, dtype: str = "i8") -> None:
    _primitive()


def copy_block(to: Bytes, at: int, source: Bytes, start: int, size: int) -> None:
    """Copy a constant number of bytes."""
    _primitive()


def below(first: int, second: int) -> bool:
    """The unsigned `<`."""
    _primitive()


def choose(test: bool, then: _T, otherwise: _T) -> _T:
    """One of two values that are already computed, with no branch if they are numbers."""
    _primitive()


def instruction(id: str, /, *operands: Any) -> Any:
    """A callable of the IR on numbers, such as `fma.f64`."""
    _primitive()


def note_own() -> None:
    """Say that the result refers to one of the host's records."""
    _primitive()


def note_write(origin: int) -> None:
    """Say that what follows writes to the host's argument at that position, unless that is negative."""
    _primitive()

"""How the host's values enter compiled code. An entry takes the common case itself, and hands on any other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Scalar(NamedTuple):
    """A parameter that takes instances of exactly `python_class`, or anything if that is `object`.

    An `int` must lie from `low` to `high`, and is unsigned if `low` is 0. With `widens`, a `float` takes an `int`.
    """

    python_class: Any
    optional: bool = False
    widens: bool = False
    subclasses: bool = False
    low: int = -(2**63)
    high: int = 2**63 - 1


class Buffer(NamedTuple):
    """A pointer or slice parameter or result. `dtype` is NumPy's name for the elements, if they are scalars."""

    dtype: str | None = None
    convert: Callable[[bytes], Any] | None = None


class Pinned(tuple[memoryview]):
    """A buffer whose element type has been checked, as `otherwise` passes it back to an entry."""


class Keeper(tuple[Any, ...]):
    """The `__self__` of a native entry: its owner, then all that its code needs alive."""

    __slots__ = ()

    def __reduce__(self) -> Any:
        return self[0].__reduce__()


class Entry(NamedTuple):
    """`otherwise` gets the arguments, untouched, of any call that is not exactly what `parameters` describe.

    With `fields`, the entry takes one dict and reads the parameters from it; that dict must lack the keys `without`.
    With `labels`, it gives its results as a dict.
    """

    function: str
    parameters: Sequence[Scalar | Buffer]
    otherwise: Callable[..., Any]
    fields: Sequence[str] | None = None
    absent_is_none: bool = False
    without: Sequence[str] = ()
    labels: Sequence[str] | None = None
    result: Scalar | Buffer | None = None
    name: str = "formula"
    doc: str = ""
    owner: Any = None
    """The object that the entry is pickled as an attribute of."""

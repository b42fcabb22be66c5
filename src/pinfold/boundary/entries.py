"""How the host's values enter compiled code. An entry takes the common case itself, and hands on any other."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold.boundary.forms import Form


class Pinned(tuple[memoryview]):
    """A buffer whose element type has been checked, as `otherwise` passes it back to an entry."""


class Keeper(tuple[Any, ...]):
    """The `__self__` of a native entry: its owner, then all that its code needs alive."""

    __slots__ = ()

    def __reduce__(self) -> Any:
        """A builtin is pickled as an attribute of its `__self__`, for which the owner's program stands in."""
        return self[0].program.__reduce__()


class Entry(NamedTuple):
    """The description of a callable through which the host reaches one function.

    Its guards take the values that fit `parameters` as they are. `otherwise` gets the arguments, untouched, of any
    other call, and converts or refuses them.
    """

    function: str
    parameters: Sequence[Form]
    results: Sequence[Form]
    otherwise: Callable[..., Any]
    give_up: Callable[..., Any] | None = None
    """Gets the arguments, untouched, of a call that machine code cannot finish, and runs it as bytecode."""
    fields: Sequence[str] | None = None
    """With these, the entry takes one dict and reads the parameters from it."""
    absent_is_none: bool = False
    without: Sequence[str] = ()
    """Keys that the dict must lack."""
    labels: Sequence[str] | None = None
    """With these, the entry gives its results as a dict."""
    record_class: type | None = None
    """An entry also takes an instance of this for the dict, and reads its attributes."""
    without_decimals: bool = False
    """A parameter that takes anything does not take a `Decimal`."""
    holes: int | None = None
    """An entry in bytecode for a template has this many more parameters, which it finds in `literals` of a first
    argument. It hands that on to `otherwise`, runs on its `budget`, counts in its `calls`, and leaves
    `graduate` and `fail` to it."""
    name: str = "formula"
    doc: str = ""
    owner: Any = None
    """For a program's function, the object that stands for it in Python."""


class Gate(NamedTuple):
    """What Python shares with a builtin that lets some calls of an entry through to its unboxed machine code."""

    passes: array[int]
    """One word: how many more calls may go through."""
    run: list[Callable[..., Any]]
    """One item: the machine code that they go to."""
    call: Callable[..., Any]
    """Gets the arguments of a call that has no pass, or that does not fit that code."""
    resumer: Callable[[Any], Callable[..., Any]]
    """Of the `Stop` of a call that gave up, makes the function that gets its arguments and finishes it."""

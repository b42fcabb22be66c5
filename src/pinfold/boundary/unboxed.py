"""What unboxing gives for the native back end to write an entry around, and what machine code gives when it stops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from pinfold import ssa
from pinfold.boundary.shapes import Shape
from pinfold.boundary.storage import Storage
from pinfold.diagnostics import Diagnostic, Span
from pinfold.errors import GIVE_UP, Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.words import W64
from pinfold.semantics import Module, Type

ENTRY = "entry"
GAVE_UP = "native.gave-up"
MISFIT = object()
"""What an entry gives for arguments that do not have its shapes."""


class Stop(NamedTuple):
    """Why machine code stopped, with what is left of its limits. With no `error`, it gave up."""

    error: BaseException | None
    row: int
    deadline: int
    fuel: int
    reason: Diagnostic | None = None
    """Where and why it gave up."""


def reason_for(span: Span | None, fault: Fault | None) -> Diagnostic:
    """Why machine code gave up at a place."""
    is_told = fault is not None and fault.gives_up and fault is not GIVE_UP
    return Diagnostic(
        GAVE_UP, fault.message if fault and is_told else "an operation fails, or a value is out of range", span
    )


class UnboxedCall(NamedTuple):
    """A module whose function `ENTRY` takes the arguments' tape, and the items of each array among them.

    It gives the result's tape, and the items of each array that it has made for the result.
    """

    module: Module[ssa.Function]
    shapes: Sequence[Shape]
    written: frozenset[int]
    """The positions of the arrays that it writes."""
    is_exact: bool
    """It writes to arrays, and cannot give up once it has. Its failures are then traps; those of any other give up."""
    mutates: bool
    """It may change a container of the host's, which is its own copy. So the copies must have the same aliases."""

    gives_records: bool
    """Its result may hold dicts that were among its arguments."""


SETUP, QUICK = "setup", "quick"


class Nest(NamedTuple):
    """How an Arrow array lies in its buffers. They are its validity bitmap, if it `is_masked`, and then:

    | kind | buffers | `detail` |
    | --- | --- | --- |
    | `number`, `date` | the items, of `dtype` | |
    | `bool` | the bits | |
    | `time`, `span` | the items | how many nanoseconds a tick has, and the zone or None |
    | `decimal` | the items | the scale |
    | `text` | the offsets, of `dtype`, and the bytes | |
    | `views` | the views, and any number of others | |
    | `list` | the offsets into its child | |
    | `dictionary` | the codes of its child's items | |
    | `struct` | | the names of its children |

    One of the kind `unread` has none, and `null` is all None. Of one that `is_direct`, the kernel itself reads a row's
    `words`. The code then touches no memory for it, and so may be vectorised.
    """

    kind: str
    dtype: str = ""
    is_masked: bool = False
    children: tuple[Nest, ...] = ()
    detail: Any = None
    is_direct: bool = False

    def directly(self) -> Nest:
        """The same column, read directly if it can be."""
        children = tuple(each.directly() for each in self.children)
        is_fixed = self.kind not in ("text", "views", "list", "dictionary") and all(each.is_direct for each in children)
        return self._replace(children=children, is_direct=True) if is_fixed else self

    def words(self) -> list[tuple[Type, Storage | None]]:
        """Whether a row is there if it may not be, then its own number or two, and then its children's words."""
        flag = BOOL, Storage("dense", "?", format="b")
        own: list[tuple[Type, Storage | None]] = []
        if self.kind == "decimal":
            own = [(W64, Storage("pairs", "i8")), (W64, None)]
        elif self.kind == "bool" or self.dtype:
            own = [(F64 if self.dtype[0] == "f" else W64, Storage("dense", self.dtype)) if self.dtype else flag]
        is_masked = self.is_masked and self.kind != "null"
        return [*[flag] * is_masked, *own, *(word for each in self.children for word in each.words())]


class Instant(NamedTuple):
    """The shape of a shared time that has a zone. It crosses as its microseconds."""


Input = Type | Nest | Shape | Instant
"""A kernel's input: a number or a time that the kernel reads, an Arrow column, or a value that all rows share."""


class Wanted(NamedTuple):
    """What is known of a result column. With `is_exact`, `type` is the IR's own, and needs no more than a kernel does.

    Otherwise it is None where only the values can say. `scale` is that which all decimals are to be given.
    """

    type: Type | None
    is_exact: bool = False
    scale: int | None = None


class Written(NamedTuple):
    """How a kernel writes a result that is not exact, as one or more of its own.

    A number or a time is one optional. A text or a decimal is whether it is there, and then its view and its bytes or
    its two words. With `has_extra` one more follows: a decimal's scale, or whether a number is a float.
    """

    type: Type
    has_extra: bool = False
    zone: Any = None


class Parts(NamedTuple):
    """What is computed for a kernel beforehand. It has these columns, which lie as `nests` say, after the table's own.

    First comes one for each of `searches`, which are a column's position and a pattern. Then come the values that
    `bytecode` gives for the inputs at `reads`, and whether it failed. After those values it gives the formula's results
    at `results`, which the kernel lacks. `reason` says why it is needed.
    """

    searches: Sequence[tuple[int, str]]
    bytecode: Module[ssa.Function] | None
    reads: Sequence[int]
    results: Sequence[int]
    nests: Sequence[Nest]
    reason: Diagnostic | None


class UnboxedKernel(NamedTuple):
    """A module with two functions, or three.

    `SETUP` takes a slice of buffers, and gives the state, which is read-only. The first buffer is a tape of the shared
    values, the second has a few words for each Arrow array, and the arrays' own follow. `ENTRY` takes the state, the
    row, the inputs that the kernel reads and the direct words, and gives the results. `QUICK`, if it is there, does the
    same for the usual rows, and gives up on the others.
    """

    module: Module[ssa.Function]
    constants: Sequence[Any]
    """The containers of the text that are built once. On the tape they follow the shared inputs."""
    shapes: Sequence[Shape]
    results: Sequence[Written | None]
    parts: Parts | None = None

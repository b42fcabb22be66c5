"""How columns lie in memory. A kernel is compiled for one schema: the storage of each column and of each result."""

from __future__ import annotations

import sys
from typing import Any, Literal, NamedTuple

from pinfold.boundary.forms import Scalar

MOST_CATEGORIES = 64
BATCH_ROWS = 1024
"""The limits hold for this many rows together. Batches start at multiples of it."""

PAIR, VIEW = "pair", "view"
"""As the dtype of a result: two words a row; and Arrow's string views, which a vector of four words follows."""
HEAP_ADDRESS, HEAP_SIZE, HEAP_USED, HEAP_INDEX = range(4)
"""Those words describe the buffer that long texts go to, and which of the column's buffers it is."""
MOST_IN_VIEW = 12

ABSENT: Any = object()
"""What looking up a name gives where the data lacks it."""


POOLED_ROWS = 1 << 18


def arrow_vector(length: int, dtype: str) -> Any:
    """`numpy.empty` for a buffer of an Arrow array. Arrow's pool keeps large blocks, whose pages need no clearing."""
    numpy, pyarrow = sys.modules["numpy"], sys.modules["pyarrow"]
    if length < POOLED_ROWS:
        return numpy.empty(length, dtype)
    return numpy.frombuffer(pyarrow.allocate_buffer(length * numpy.dtype(dtype).itemsize), dtype)


class Storage(NamedTuple):
    """The layout of one input, and with it the Python object, or *operand*, that a kernel reads it from.

    | layout | items | operand, where there is no `format` |
    | --- | --- | --- |
    | `dense`, `strided` | numbers or times | a NumPy vector |
    | `pairs` | two words, each for a parameter of its own | a NumPy vector of twice the length |
    | `offsets` | strings: offsets into UTF-8 bytes | the offsets and the bytes, as NumPy vectors |
    | `views` | Arrow's string views | |
    | `dictionary` | codes into `values` | |
    | `categories` | the same, with at most `MOST_CATEGORIES` strings | |
    | `table` | an unboxed kernel's buffers, and no column | a NumPy vector |

    A mask, of one byte a row that is not 0 for None, comes first. Several vectors come as a tuple.
    """

    layout: Literal["dense", "strided", "pairs", "offsets", "views", "dictionary", "categories", "table"]
    dtype: str
    """NumPy's name for an item, an offset or a code, without the byte order."""
    swapped: bool = False
    masked: bool = False
    ticks: tuple[int, int] = (1, 1)
    """For times: an item is multiplied by the first and floor-divided by the second."""
    values: Storage | None = None
    format: str | None = None
    """Arrow's name for the type. The operand is then an Arrow stream of one chunk, whose mask and bools are bits."""
    exact: bool = False
    """The kernel gives up on a time that the division would change."""


class ResultStorage(NamedTuple):
    """The buffers of one result column: its mask, if it has one, and then its items, each a NumPy vector."""

    dtype: str
    masked: bool
    bits: bool
    """The mask, which then has a 1 for each value that is there, and bools are bitmaps in 64-bit words."""

    @property
    def buffers(self) -> list[str | None]:
        """The dtype of each, or None for a bitmap."""
        if self.dtype in (PAIR, VIEW):
            return ["i8"] * (1 + (self.dtype == VIEW))
        flags = None if self.bits else "?"
        items = flags if self.dtype == "?" else self.dtype
        return [flags, items] if self.masked else [items]


class Schema(NamedTuple):
    """All that a kernel depends on, apart from its function."""

    inputs: tuple[tuple[str, Storage | Scalar], ...]
    """The name of each parameter, with its column's storage, or the form of the one value that all rows share."""
    absent: tuple[str, ...]
    """Names that the data must lack. One that is also a parameter is None."""
    results: tuple[ResultStorage | None, ...]
    """None stands for a result that is always None."""
    nulls_traps: bool
    """A row that traps gives null, and the kernel goes on."""
    labels: tuple[str, ...] | None
    finished: bool
    """The buffers are the columns that the host gets, so the kernel gives the one, or a dict by `labels`."""

"""Arrays of numbers as the code holds them: the host's, which are read in place, and those that the code makes."""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from pinfold.errors import uncatchable
from pinfold.execution import Execution, Provider
from pinfold.packs.values.internals import Internal
from pinfold.packs.words import W64, overflow

WHOLE_ARRAYS = "arithmetic and comparisons on whole arrays are not supported; loop over the items"
ARRAY_BYTES = 640
"""What an array or a view takes, apart from its items."""

_BUFFER_FORMATS = frozenset("?bBhHiIlqfd")
"""Those that a memoryview reads, and whose every value fits in an `int` or a `float`."""
_NO_CLASSES = frozenset[type]()
_NO_INTEGERS = range(0)
_RECENT, _RECENT_ROWS = 16, 6
_UNHELD = 2
"""The references to a recent row that the code does not hold: that of its pair, and that of the count itself."""
_PRINTING: dict[str, Any] = {
    "threshold": 1000, "edgeitems": 3, "precision": 8, "linewidth": 75, "suppress": False, "floatmode": "maxprec",
    "sign": "-", "nanstr": "nan", "infstr": "inf", "legacy": False,
}  # fmt: skip
"""NumPy's defaults, which the host may have changed."""


def refuse_whole(*_: Any) -> NoReturn:
    raise uncatchable(TypeError(WHOLE_ARRAYS))


class Array(Internal):
    """A NumPy array, `data`, with at least one axis. `origin` is the host's array or Series that it shows, if any.

    Bytecode reads and writes `cells`, a memoryview, where an index is below `length`, or a pair is below `rows` and
    `columns`. It stores any value of the classes `takes`, and any integer in `span`. All start out as allowing nothing.
    """

    __slots__ = (
        "__weakref__", "cells", "columns", "data", "is_view", "length", "origin", "recent", "rows", "shown", "span",
        "takes", "visits",
    )  # fmt: skip
    __module__, __qualname__ = "numpy", "ndarray"
    kind = "ndarray"
    cells: Any
    columns: int
    shown: tuple[str, str]

    def __init__(self, data: Any, origin: Any = None, is_view: bool = False) -> None:
        self.data = data
        self.origin = origin
        self.is_view = is_view
        self.length = self.rows = self.visits = 0
        self.takes, self.span = _NO_CLASSES, _NO_INTEGERS
        self.recent: tuple[tuple[int, Array], ...] = ()

    @property
    def is_series(self) -> bool:
        return self.origin is not None and is_series_class(type(self.origin))

    def view(self, execution: Execution, data: Any) -> Array:
        execution.afford(500, ARRAY_BYTES)
        return Array(data, self.origin, True)

    def row(self, execution: Execution, index: int) -> Array:
        """The view at an index. A recent one that nothing else holds serves again, so that `a[i][j]` is quick."""
        for pair in self.recent:
            if pair[0] == index and sys.getrefcount(pair[1]) == _UNHELD:
                return pair[1]
        row = self.view(execution, self.data[index])
        self.recent = ((index, row), *self.recent[: _RECENT_ROWS - 1])
        return row

    def open_cells(self) -> None:
        """Let bytecode read it inline, if a memoryview can."""
        data = self.data
        if data.ndim <= 2 and (cells := memoryview(data)).format in _BUFFER_FORMATS:
            self.cells = cells
            if data.ndim == 1:
                self.length = len(data)
            else:
                self.rows, self.columns = data.shape

    def number(self, index: Any) -> Any:
        """The item at an integer for each axis."""
        item = self.data.item(index)
        return overflow() if type(item) is int and item > W64.high else item

    def items(self, execution: Execution) -> Iterator[Any]:
        if self.data.ndim > 1:
            return map(partial(self.view, execution), self.data)
        self.open_cells()
        return iter(self.cells) if self.length else map(self.number, range(len(self.data)))

    def copy(self, execution: Execution) -> Array:
        pay_for_items(execution, self.data.size, self.data.itemsize)
        return made(execution, self.data.copy())

    def exported(self, execution: Execution) -> Any:
        return self.data if self.origin is None or self.is_view else self.origin

    def render(self, execution: Execution) -> int:
        """Make its text for `str` and `repr`, which is too slow to do unpaid later, and give a bound on the length."""
        data, numpy = self.data, sys.modules["numpy"]
        count = data.size if data.size <= _PRINTING["threshold"] else math.prod(min(n, 7) for n in data.shape)
        execution.afford(100_000 + count * data.ndim * 20_000, count * (128 + data.ndim * 16))
        with numpy.printoptions(**_PRINTING):
            self.shown = str(data), repr(data)
        return len(self.shown[1]) * 4

    def truth(self) -> bool:
        if self.is_series or not self.data.size:
            raise uncatchable(ValueError("the truth of a Series or of an empty array is ambiguous; test its len()"))
        return bool(self.data)

    def _text(self, index: int) -> str:
        if self.is_series:
            raise uncatchable(TypeError("a Series cannot be shown as text; show its tolist()"))
        return self.shown[index]

    def __str__(self) -> str:
        return self._text(0)

    def __repr__(self) -> str:
        return self._text(1) if hasattr(self, "shown") else "array(...)"

    def __hash__(self) -> int:
        raise TypeError("unhashable type: 'numpy.ndarray'")

    def __sizeof__(self) -> int:
        return ARRAY_BYTES

    def equals(self, other: Any) -> bool:
        refuse_whole()

    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = refuse_whole


class Arrays:
    """The arrays of one call."""

    __slots__ = ("counted", "lent", "recent", "wrappers")

    def __init__(self) -> None:
        self.wrappers = WeakValueDictionary[int, Array]()
        """By the `id` of its origin, so that the host's array has one identity however it is reached."""
        self.recent = deque[Array](maxlen=_RECENT)
        """Kept alive, so that a loop which reads a field does not wrap it each time."""
        self.counted = WeakValueDictionary[int, Any]()
        """The NumPy arrays whose items count as live memory for as long as anything holds them, or a view of them."""
        self.lent: dict[int, Any] | None = None
        """The host's arrays that the code may write, by `id`, once they have been looked for."""


ARRAYS = Provider("arrays", lambda execution: Arrays())


def arrays_of(execution: Execution) -> Arrays | None:
    """Those of a call that has met any."""
    return execution.provided.get(ARRAYS) if execution.provided else None


def live_bytes(execution: Execution) -> int:
    arrays = arrays_of(execution)
    if arrays is None:
        return 0
    total = 0
    for data in arrays.counted.values():
        execution.look_at_clock()
        total += data.nbytes + ARRAY_BYTES // 2
    return total


def pay_for_items(execution: Execution, count: int, item_bytes: int) -> None:
    execution.afford(3000 + count * item_bytes, 2 * ARRAY_BYTES + count * item_bytes)


def made(execution: Execution, data: Any, origin: Any = None) -> Array:
    """An array on items that have just been paid for."""
    execution.provide(ARRAYS).counted[id(data)] = data
    return Array(data, origin)


def count_result(execution: Execution, array: Array) -> None:
    """Count an array that a host function gave, which may have been made for the code alone."""
    counted, data = execution.provide(ARRAYS).counted, array.data
    owner = data.base if type(data.base) is type(data) else data
    if id(owner) not in counted:
        execution.allocate(owner.nbytes)
        counted[id(owner)] = owner


def is_series_class(cls: type) -> bool:
    return cls.__name__ == "Series" and any(
        cls is getattr(sys.modules.get(name), "Series", None) for name in ("pandas", "polars")
    )


def is_array_class(cls: type) -> bool:
    """Whether its instances may be read in place. Any other subclass of NumPy's may mean something else by an index."""
    numpy = sys.modules.get("numpy")
    return (numpy is not None and (cls is numpy.ndarray or cls is numpy.memmap)) or is_series_class(cls)


def _is_numeric(dtype: Any) -> bool:
    return dtype.kind in "biuf" and dtype.itemsize <= 8


def is_array(value: Any) -> bool:
    """Whether it is a NumPy array of numbers with at least one axis, or any Series."""
    cls = type(value)
    return is_array_class(cls) and (is_series_class(cls) or (value.ndim > 0 and _is_numeric(value.dtype)))


def wrapped(value: Any, execution: Execution) -> Array | None:
    """What the code holds for a value that `is_array`, or None for a Series that has nulls or holds no numbers."""
    arrays: Arrays = execution.provide(ARRAYS)
    array = arrays.wrappers.get(id(value))
    if array is None:
        execution.afford(3000, ARRAY_BYTES)
        if is_series_class(type(value)):
            array = _of_series(value, execution)
        else:
            array = Array(value.view(sys.modules["numpy"].ndarray), value)
        if array is not None:
            arrays.wrappers[id(value)] = array
            arrays.recent.append(array)
    return array


def _of_series(series: Any, execution: Execution) -> Array | None:
    dtype, polars = series.dtype, sys.modules.get("polars")
    execution.afford(50_000)
    if polars and type(series) is polars.Series:
        is_number = (dtype.is_integer() or dtype.is_float()) and not str(dtype).endswith("128")
        if not (is_number or dtype == polars.Boolean) or series.null_count():
            return None
        is_in_place, convert = is_number and series.n_chunks() == 1, series.to_numpy
    else:
        plain = getattr(dtype, "numpy_dtype", dtype)
        if not (isinstance(plain, sys.modules["numpy"].dtype) and _is_numeric(plain)):
            return None
        is_in_place, convert = plain is dtype, partial(series.to_numpy, plain)
        execution.afford(0 if is_in_place else len(series))
        if not is_in_place and series.hasnans:
            return None
    if is_in_place:
        return Array(convert(), series)
    pay_for_items(execution, len(series), 8)
    return made(execution, convert(), series)

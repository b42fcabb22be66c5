"""The memory that Python objects take, which a whole table's results are limited in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from sys import getsizeof
from typing import Any

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution
from pinfold.options import Limits
from pinfold.options.limits import UNLIMITED
from pinfold.packs.values.types import ATOMS
from pinfold.packs.values.walks import MOST_DEPTH

ROW_BYTES = 256
"""What each row of each result column may take, beyond the memory limit and the size of the columns that are read."""

_CONTAINERS = frozenset({list, tuple, dict, set, frozenset})
_LISTED = ATOMS | _CONTAINERS
_SHORT_TEXT, _TEXT_BYTES = 32, 64
_REMEMBERED_BYTES = 512
_NANOSECONDS = 150


def size_of(
    values: Sequence[Any], seen: set[int] | None, most: int = UNLIMITED, execution: Execution | None = None
) -> int:
    """The bytes of some values and of all that they hold, or as soon as that is known, more than `most`.

    With `seen`, which learns the ids of large objects, what is shared counts once. Without, it counts each time, as it
    does in a copy. An object of a class that is not listed is the host's own, and counts nothing.
    """
    total, depth, visited = 0, 0, set[int]()
    while values and total <= most:
        if execution:
            execution.afford(len(values) * _NANOSECONDS)
        classes = set(map(type, values))
        if classes == {str} and (characters := sum(map(len, values))) <= _SHORT_TEXT * len(values):
            return total + characters + _TEXT_BYTES * len(values)
        if not classes <= _LISTED:
            values = [value for value in values if type(value) in _LISTED]
        if seen is not None and not classes.isdisjoint(_CONTAINERS | {str}):
            distinct = dict(zip(map(id, values), values, strict=True))
            values = [distinct[key] for key in distinct.keys() - visited if key not in seen]
            visited.update(distinct)
            seen.update(id(value) for value in values if getsizeof(value) > _REMEMBERED_BYTES)
        total += sum(map(getsizeof, values))
        if total > most or classes.isdisjoint(_CONTAINERS):
            break
        depth += 1
        if seen is None and depth > MOST_DEPTH:
            raise LimitExceeded(f"a result passes the nesting limit of {MOST_DEPTH}")
        values = list(chain.from_iterable(map(_parts, values)))
    return total


def _parts(value: Any) -> Iterable[Any]:
    if type(value) is dict:
        return chain(value, value.values())
    return value if type(value) in _CONTAINERS else ()


class ResultMeter:
    """Counts the results of one table that are Python objects. `measure_inputs` is asked only if they are many."""

    def __init__(self, limits: Limits, cells: int, measure_inputs: Callable[[], int]) -> None:
        self.limits = limits
        self.room = limits.amount("memory") + ROW_BYTES * cells
        self._measure_inputs: Callable[[], int] | None = measure_inputs
        self._seen: set[int] = set()

    def count(self, values: Sequence[Any], are_copied: bool, execution: Execution) -> None:
        """Raise `LimitExceeded` if these results are more than there is room for."""
        if self.limits.memory is None:
            return
        size = size_of(values, None if are_copied else self._seen, self.room, execution)
        if size > self.room and self._measure_inputs:
            self.room, self._measure_inputs = self.room + self._measure_inputs(), None
            self._seen.clear()
            size = size_of(values, None if are_copied else self._seen, self.room, execution)
        self.take(size)

    def take(self, size: int) -> None:
        if size > self.room and self._measure_inputs:
            self.room, self._measure_inputs = self.room + self._measure_inputs(), None
        self.room -= size
        if self.room < 0 and self.limits.memory is not None:
            raise LimitExceeded(
                f"the table's results pass the memory limit of {self.limits.memory:,} bytes, "
                f"plus the size of its columns and {ROW_BYTES} bytes a row"
            )

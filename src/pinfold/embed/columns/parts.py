"""The columns that are computed for a kernel beforehand: by Arrow's `matches`, or by a slice of bytecode.

Each gets a small share of the limits, since the kernel that follows has them whole. Where that is not enough, nothing
is raised here: the rows are left to the whole formula as bytecode.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pinfold.boundary.storage import BATCH_ROWS
from pinfold.boundary.unboxed import Nest
from pinfold.embed.columns.arrow import pa
from pinfold.embed.columns.column import Column
from pinfold.embed.tiers import RowFunction
from pinfold.errors import LimitExceeded, Trap
from pinfold.execution import RESULTS, Budget, Execution
from pinfold.packs.values.patterns import test_for

_SHARE = 8
_LEAST_ROWS_FOR_A_THREAD = 8 * BATCH_ROWS
_ARROW_TYPES = {"?": pa.bool_(), "i8": pa.int64(), "f8": pa.float64(), "text": pa.large_string(), "date": pa.date32()}


def _share_of(budget: Budget) -> Budget:
    share = copy(budget)
    share.nanoseconds, share.fuel = budget.nanoseconds // _SHARE, budget.fuel // _SHARE
    return share


def search(array: Any, pattern: str, budget: Budget, threads: int | None) -> Any:
    """For each text, whether the pattern is found in it. Gives None if that cannot be had within the limits."""
    if pa.types.is_dictionary(array.type):
        if len(array.dictionary) > len(array):
            return search(array.dictionary.cast(pa.large_string()).take(array.indices), pattern, budget, threads)
        found = search(array.dictionary, pattern, budget, threads)
        return None if found is None else found.take(array.indices)
    try:
        share = _share_of(budget)
        most_bytes = min(share.nanoseconds // test_for(Execution(share), pattern).nanoseconds, share.memory // _SHARE)
        count = min(threads or len(os.sched_getaffinity(0)), len(array) // _LEAST_ROWS_FOR_A_THREAD) or 1
        if count == 1:
            return _search(pattern, most_bytes, array)
        size = len(array) // count + 1
        with ThreadPoolExecutor(count) as pool:
            pieces = [array.slice(start, size) for start in range(0, len(array), size)]
            return pa.concat_arrays(list(pool.map(partial(_search, pattern, most_bytes // count), pieces)))
    except (LimitExceeded, RuntimeError, ValueError, pa.ArrowException):
        return None


def _search(pattern: str, most_bytes: int, array: Any) -> Any:
    """Nothing can interrupt Arrow, so it gets no more bytes at a time than it surely has time for."""
    is_views = pa.types.is_string_view(array.type)
    if is_views:  # Many may share their bytes.
        sizes = np.frombuffer(array.buffers()[1], "u4")[4 * array.offset :: 4][: len(array)]
    if (sizes.sum() if is_views else array.nbytes) <= most_bytes:
        return pc.match_substring_regex(array.cast(pa.large_string()) if is_views else array, pattern)
    if len(array) <= BATCH_ROWS:
        raise LimitExceeded("a search could pass its share of the limits")
    halves = array.slice(0, len(array) // 2), array.slice(len(array) // 2)
    return pa.concat_arrays([_search(pattern, most_bytes, each) for each in halves])


class Computed:
    """What a slice gives for some rows: the values that `nests` describe, whether it failed, and some results.

    `blank` stands for all that it gives, in a row where it fails.
    """

    def __init__(
        self,
        function: RowFunction,
        blank: tuple[Any, ...],
        columns: Sequence[Column],
        nests: Sequence[Nest],
        budget: Budget,
    ) -> None:
        self.function, self.blank, self.columns, self.budget = function, blank, columns, _share_of(budget)
        self.types = [_ARROW_TYPES.get(each.kind) or _ARROW_TYPES[each.dtype or "?"] for each in nests[:-1]]
        self.chunks: list[list[Any]] = []
        self.size = 0

    def add_batch(self, start: int, stop: int, store: Callable[[Sequence[Sequence[Any]], Execution], None]) -> bool:
        """Run some rows, hand their results to `store`, and say whether that could be done."""
        execution, failed = Execution(self.budget), np.zeros(stop - start, "?")
        try:
            found = self._run(start, stop, execution, failed)
            by_value = [found] if len(self.blank) == 1 else list(zip(*found, strict=True))
            texts = [each for each, type in zip(by_value, self.types, strict=False) if type == pa.large_string()]
            self.size += sum(sum(map(len, filter(None, each))) for each in texts)
            if self.size > self.budget.memory // _SHARE:
                return False
            self.chunks.append([*map(pa.array, by_value, self.types), pa.array(failed)])
            store(by_value[len(self.types) :], execution)
        except (Trap, TypeError, OverflowError, UnicodeError):
            return False
        return True

    def _run(self, start: int, stop: int, execution: Execution, failed: Any) -> list[Any]:
        found: list[Any] = []
        execution.provide(RESULTS)[start] = found
        lists = [column.values(start, stop, execution) for column in self.columns]
        rows = map(self.function.run, repeat(execution, stop - start), *lists)
        while len(found) < stop - start:
            try:
                RowFunction(found.extend, self.function.explain)(rows)
            except LimitExceeded:
                raise
            except Trap:
                execution.look_at_clock()
                failed[len(found)] = True
                found.append(self.blank if len(self.blank) > 1 else self.blank[0])
        return found

    def arrays(self) -> list[Any]:
        return list(map(pa.concat_arrays, zip(*self.chunks, strict=True)))

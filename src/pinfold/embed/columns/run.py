"""The one loop over a table's rows: through a kernel where there is one, and else on a managed back end.

The limits hold for each batch. Where a kernel stops at a row, Python sees to that row, and the rest of its batch runs
on what is left of the batch's limits.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from pinfold.boundary.convert import MISFITS
from pinfold.boundary.storage import BATCH_ROWS
from pinfold.boundary.unboxed import Nest, Stop, reason_for
from pinfold.embed.columns.arrow_import import arrow_module
from pinfold.embed.columns.column import Column
from pinfold.embed.columns.families import Family
from pinfold.embed.columns.results import Output
from pinfold.embed.columns.sizes import ResultMeter
from pinfold.embed.columns.unboxed import TABLE, Operands, is_plain
from pinfold.embed.salvage import Salvage
from pinfold.embed.tiers import COLUMNS, RowFunction, Tiers
from pinfold.errors import Error, LimitExceeded, Trap
from pinfold.execution import RESULTS, Execution
from pinfold.frontends.python.compiler import FUNCTION
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import STR
from pinfold.support.locks import cached_property

if TYPE_CHECKING:
    from pinfold.backends.native.pipeline import Kernel

_MOST_STOPS = 8
"""After this many in one batch, the rest of it is quicker as bytecode."""
_MOST_DEFERRED = 32
"""The same for rows that a kernel has passed over."""
_NANOSECONDS_TO_COPY, _NANOSECONDS_TO_COPY_TEXT = 2000, 100
"""For one object, into a column of Arrow's. A decimal is the slowest."""
_ROWS_WITH_PARTS, _ROWS_WITH_SEARCHES = 16 * BATCH_ROWS, 256 * BATCH_ROWS
"""For so many rows at a time, the columns that a kernel needs of others exist at once."""
_TOO_LARGE = "the result is too large for a column of its type"
_UNUSABLE = 10**400
"""Stands for a value that could not be read. No type accepts it."""


def raise_interruption(stops: Sequence[Any]) -> None:
    """Raise what stopped a kernel, if that is a limit or no trap at all, as Ctrl-C is. Another try would not help."""
    for stop in stops:
        error = stop if isinstance(stop, BaseException) else stop.error
        if error is not None and not isinstance(error, Trap):
            raise error
    first = min(stops, key=lambda stop: stop.row, default=None)
    if first and isinstance(first.error, LimitExceeded):
        first.error.row = first.row
        raise first.error


def _batch_end(row: int, end: int) -> int:
    return min(row - row % BATCH_ROWS + BATCH_ROWS, end)


class Overtaken(Exception):
    """A kernel has become ready while the table was running as bytecode, so it had better start again."""


class HostError(BaseException):
    """Carries an exception of the host's `on_error` past the handlers here. That is its cause."""


class _Misfit(Exception):
    """The kernel cannot take these operands after all, as with a shared string that has no UTF-8 form."""


class Run:
    """One table on its way to `outputs`. With `lenient` a row that fails gives null, or what `salvage` makes of it.

    `report`, if there is one, gets each failure. The clock stops while it runs.
    """

    def __init__(
        self,
        tiers: Tiers,
        columns: Mapping[str, Column],
        outputs: list[Output],
        family: Family,
        lenient: bool,
        salvage: Salvage | None,
        rule_by_rule: bool,
        types: Mapping[str, PyType],
        report: Callable[[Error], object] | None,
    ) -> None:
        self.tiers = tiers
        self.columns = columns
        self.outputs = outputs
        self.family = family
        self.lenient = lenient
        self.salvage = salvage
        self.rule_by_rule = rule_by_rule
        self.types = types
        self.report = report
        self.has_reported = False
        self.was_stopped = False
        """Whether the kernel needed Python for some row."""

    def all_rows(
        self,
        rows: int,
        kernel: Kernel | None,
        absent: Collection[str],
        threads: int | None,
        unboxed: Operands | None,
        has_new_kernel: Callable[[], bool] | None,
    ) -> None:
        """Run each stretch of rows that lies within one chunk of every column. Parts of a batch share its limits.

        Raises `Overtaken` once `has_new_kernel`, if that is given.
        """
        self.unboxed, self.deferred = unboxed, np.zeros(rows if unboxed else 0, "u1")
        edges = {0, rows}.union(*[column.edges for column in self.columns.values()])
        is_quick = kernel and kernel.is_quick
        if kernel is None or any(column.in_python for column in self.columns.values()):
            edges.update(range(0, rows, BATCH_ROWS))
        elif not is_quick:
            inner = [edge for edge in edges if edge % BATCH_ROWS and edge < rows]
            edges.update(*[(edge - edge % BATCH_ROWS, _batch_end(edge, rows)) for edge in inner])
        if kernel and kernel.parts:
            edges.update(range(0, rows, _ROWS_WITH_PARTS if kernel.bytecode else _ROWS_WITH_SEARCHES))
        for start, end in pairwise(sorted(edges)):
            if has_new_kernel and has_new_kernel() and not self.has_reported:
                raise Overtaken
            if is_quick or start % BATCH_ROWS == 0:
                execution = Execution(self.tiers.budget)
            row = start
            if kernel and not is_quick and start % BATCH_ROWS:
                row = execution.lend(self._natively, kernel, start, end, absent, threads)
            elif kernel:
                row = self._natively(kernel, start, end, absent, threads)
            while row < end:
                self._managed(row, _batch_end(row, end), execution if row == start else Execution(self.tiers.budget))
                row = _batch_end(row, end)
        for index, output in enumerate(self.outputs):
            while wider := output.widened():
                wider[0].label = output.label
                self.outputs[index], values = output, _ = wider
                self._put(output, 0, values, Execution(self.tiers.budget))

    def _natively(self, kernel: Kernel, offset: int, end: int, absent: Collection[str], threads: int | None) -> int:
        """Run a stretch, and give the row up to which that could be done."""
        execution, elsewhere = Execution(self.tiers.budget), kernel.parts.results if kernel.parts else ()
        buffers = tuple(
            each for at, output in enumerate(self.outputs) if at not in elsewhere for each in output.buffers
        )
        try:
            operands = {
                name: column.operand(offset, end, execution)
                for name, column in self.columns.items()
                if name not in absent and (not self.unboxed or is_plain(column))
            }
            arrays = self.unboxed.arrays(offset, end) if self.unboxed else {}
        except MISFITS:
            return offset
        if self.unboxed:
            parts = self._parts(kernel, arrays, offset, end, threads) if kernel.parts else []
            if parts is None:
                return offset
            operands, buffers = operands | self.unboxed.for_rows(offset, arrays, parts), (*buffers, self.deferred)

        def sweep(start: int, stop: int) -> Stop | None:
            """The first row from `start` that the kernel could not finish."""
            stops = kernel.run(operands, None, dict.get, threads, (buffers, offset, end - offset, start, stop))
            if self.unboxed and stops != []:
                rows = [each.row for each in stops or () if isinstance(each, Stop)]
                self._run_deferred(start, min(rows, default=stop), stop, kernel, int(operands[TABLE][0]))
            if stops is None:
                return None
            self.was_stopped = True
            if not stops:
                raise _Misfit
            raise_interruption(stops)
            first: Stop = min(stops, key=lambda each: each.row)
            if first.reason:
                self.tiers.refusals[COLUMNS] = first.reason
            try:
                self._meter.take(sum(output.make_room() for output in self.outputs))
            except LimitExceeded as error:
                error.row = first.row
                raise
            return first

        row = offset
        try:
            while row < end and (stop := sweep(row, end)):
                row = _batch_end(stop.row, end)
                self._finish_batch(stop, row, sweep)
        except _Misfit:
            return row
        return end

    def _parts(
        self, kernel: Kernel, inputs: Mapping[str, Any], start: int, stop: int, threads: int | None
    ) -> list[tuple[Any, Nest]] | None:
        """The columns that the kernel needs first, or None if they would cost too much. Stores bytecode's results."""
        assert kernel.parts
        module, columns, budget = arrow_module("parts"), list(self.columns.values()), self.tiers.budget
        arrays = [
            module.search(inputs[list(self.columns)[at]], pattern, budget, threads)
            for at, pattern in kernel.parts.searches
        ]
        if any(each is None for each in arrays):
            return None
        if kernel.parts.bytecode and self.report and any(self.outputs[at].fit for at in kernel.parts.results):
            return None  # A result that does not fit its column would be reported out of its turn.
        if kernel.parts.bytecode:
            outputs = [self.outputs[at] for at in kernel.parts.results]
            types = kernel.parts.bytecode.functions[FUNCTION].signature.results
            blank, read = tuple(each.zero for each in types), [columns[at] for at in kernel.parts.reads]
            found = module.Computed(kernel.bytecode, blank, read, kernel.parts.nests[len(arrays) :], budget)
            for first, end in pairwise([start, *range(_batch_end(start, stop), stop, BATCH_ROWS), stop]):
                if not found.add_batch(first, end, partial(self._store_some, outputs, first)):
                    return None
            arrays += found.arrays()
        return list(zip(arrays, kernel.parts.nests, strict=True))

    def _run_deferred(self, start: int, done: int, stop: int, kernel: Kernel, site: int) -> None:
        """Run the rows up to `done` that the kernel left to bytecode. Those after it will be met again."""
        rows = np.flatnonzero(self.deferred[start:stop]) + start
        if not len(rows):
            return
        self.was_stopped, self.deferred[rows] = True, 0
        self.tiers.refusals[COLUMNS] = reason_for(*kernel.sites[site][:2])
        rows = rows[rows < done]
        for batch in np.split(rows, np.flatnonzero(np.diff(rows // BATCH_ROWS)) + 1):
            execution, found = Execution(self.tiers.budget), batch.tolist()
            runs = [(found[0], found[-1] + 1)] if len(found) > _MOST_DEFERRED else [(row, row + 1) for row in found]
            for first, end in runs:
                self._managed(first, end, execution)

    def _finish_batch(self, first: Stop, end: int, sweep: Callable[[int, int], Stop | None]) -> None:
        """See to a row at which the kernel stopped, and run on to `end` on what is left of the limits."""
        execution, count = Execution(self.tiers.budget), 0
        stop: Stop | None = first
        while stop:
            execution.lower(stop.deadline, stop.fuel)
            row, count = stop.row + 1, count + 1
            if isinstance(stop.error, Trap) and not self.salvage:
                self._store(stop.row, [self._null(stop.row, stop.error, [], execution)], execution)
            else:
                self._managed(stop.row, row, execution)
            if row < end and count >= _MOST_STOPS and self.tiers.managed:
                self._managed(row, end, execution)
                return
            try:
                stop = execution.lend(sweep, row, end) if row < end else None
            except _Misfit:
                self._managed(row, end, execution)
                return

    def _fail(self, row: int, trap: Trap, execution: Execution) -> None:
        """Raise a row's trap, unless the row is to give null. Failing takes time, so the clock is then read."""
        trap.row = row
        if not self.lenient or isinstance(trap, LimitExceeded):
            raise trap
        execution.look_at_clock()

    def _report(self, row: int, failures: Iterable[Error], execution: Execution) -> None:
        for failure in failures if self.report else ():
            assert self.report
            failure.row, self.has_reported, paused = row, True, execution.pause()
            try:
                self.report(failure.with_traceback(None))
            except Exception as error:
                raise HostError from error
            execution.resume(paused)

    def _managed(self, start: int, stop: int, execution: Execution) -> None:
        """Run rows of one batch on the managed back end."""
        try:
            self._store(start, self._evaluate(start, stop, execution), execution)
        except LimitExceeded as error:
            error.row = start if error.row is None else error.row
            raise

    def _evaluate(self, start: int, stop: int, execution: Execution) -> list[Any]:
        lists = []
        for name, column in self.columns.items():
            try:
                lists.append(column.values(start, stop, execution))
            except (TypeError, OverflowError) as error:
                return self._around_unusable(start, stop, Trap.of(type(error), f"`{name}`: {error}"), execution)
        if self.rule_by_rule:
            return [
                self._null(start + at, None, [values[at] for values in lists], execution) for at in range(stop - start)
            ]
        paused = execution.pause()
        function = self.tiers.row_function(FUNCTION)
        execution.resume(paused)
        results: list[Any] = []
        execution.provide(RESULTS)[start] = results
        rows = map(function.run, repeat(execution, stop - start), *lists)
        extend = RowFunction(results.extend, function.explain)
        while len(results) < stop - start:
            try:
                execution.lend(extend.__call__, rows)  # Spares each host function from lending for itself.
            except Trap as trap:
                results.append(
                    self._null(start + len(results), trap, [each[len(results)] for each in lists], execution)
                )
        return results

    def _around_unusable(self, start: int, stop: int, trap: Trap, execution: Execution) -> list[Any]:
        """The results of rows among which is a value that cannot be read. It is found by halves."""
        if stop - start > 1:
            middle = (start + stop) // 2
            return self._evaluate(start, middle, execution) + self._evaluate(middle, stop, execution)
        values = []
        for column in self.columns.values():
            try:
                values += column.values(start, stop, execution)
            except (TypeError, OverflowError):
                values.append(_UNUSABLE)
        return [self._null(start, trap, values, execution)]

    def _null(self, row: int, trap: Trap | None, values: Sequence[Any], execution: Execution) -> Any:
        """What a row gives that has failed, or whose rules are to run one by one."""
        if trap:
            self._fail(row, trap, execution)
        if self.salvage is None:
            assert trap
            self._report(row, [trap], execution)
            return None
        failures: list[Error] = []
        found = self.salvage.run(dict(zip(self.columns, values, strict=True)), execution, failures, self.types)
        self._report(row, failures, execution)
        return tuple(found.values())

    @cached_property
    def _meter(self) -> ResultMeter:
        columns, cells = self.columns.values(), sum(output.rows for output in self.outputs)
        return ResultMeter(self.tiers.options.limits, cells, lambda: sum(column.size() for column in columns))

    def _store(self, start: int, results: list[Any], execution: Execution) -> None:
        self._store_some(
            self.outputs, start, [results] if len(self.outputs) == 1 else zip(*results, strict=True), execution
        )

    def _store_some(
        self, outputs: Sequence[Output], start: int, by_output: Iterable[Sequence[Any]], execution: Execution
    ) -> None:
        owed = 0
        for output, values in zip(outputs, by_output, strict=True):
            if output.storage is None:
                is_copied = self.family.copies(values)
                self._meter.count(values, is_copied, execution)
                if is_copied:  # That happens after the last batch, but on the time of this one.
                    owed += len(values) * (_NANOSECONDS_TO_COPY_TEXT if output.type is STR else _NANOSECONDS_TO_COPY)
                    execution.require_time(owed)
            self._put(output, start, values, execution)

    def _put(self, output: Output, start: int, values: Sequence[Any], execution: Execution) -> None:
        try:
            output.put(start, values)
        except OverflowError as error:
            if len(values) > 1:
                middle = len(values) // 2
                self._put(output, start, values[:middle], execution)
                self._put(output, start + middle, values[middle:], execution)
            else:
                trap = Trap.of(OverflowError, str(error) if output.fit else _TOO_LARGE)
                trap.rule = output.label
                self._fail(start, trap, execution)
                self._report(start, [trap], execution)
                output.put(start, [None])

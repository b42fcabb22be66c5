"""Runs a formula over columns: through a kernel where there is one, and else a batch of rows at a time in Python."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from pinfold.backends.native.arrays import address_of
from pinfold.backends.native.kernels import Kernel
from pinfold.backends.native.shortcuts import Shortcut
from pinfold.embed.columns import threads as threading
from pinfold.embed.columns.column import Column, ListColumn, SharedValue
from pinfold.embed.columns.results import Output, hand_back
from pinfold.embed.columns.tables import ABSENT, Table
from pinfold.embed.engine import Engine
from pinfold.embed.formulas import ON_ERROR
from pinfold.embed.rulesets import RulesEngine
from pinfold.embed.variants import Variant
from pinfold.errors import CompileError, InputError, LimitExceeded, Trap
from pinfold.execution import Execution
from pinfold.options.choices import require_choice
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values.types import OBJECT, admit
from pinfold.packs.vocabulary import promotion
from pinfold.semantics import Type

BATCH_ROWS = 1024
"""Where a row can take any time, the limits hold for this many rows together."""

_CHUNK_ROWS = 1 << 18
_THREADED_PICOSECONDS = 250_000_000
"""Work that is worth waking another thread for."""

_UNINTERRUPTED_PICOSECONDS = 10_000_000_000
"""The shortcut uses two processors. Where there are no more, it takes all work that Ctrl-C can wait for."""

_UNUSABLE = 10**400
"""Stands for a value that could not be read. No type accepts it."""


def evaluate(
    engine: Engine,
    source: Any,
    params: Mapping[str, Any] | None,
    on_error: str,
    threads: int | None,
    as_numpy: bool = False,
) -> Any:
    require_choice("on_error", on_error, ON_ERROR)
    if threads is not None and (type(threads) is not int or threads < 1):
        raise InputError.of(ValueError, f"`threads` must be None or a whole number from 1, not {threads!r}")
    if params is not None and not isinstance(params, Mapping):
        raise InputError.of(TypeError, f"`params` must be a dict, not a {type(params).__name__}")
    table = Table(source)
    found = {name: _find(engine, table, params or {}, name) for name in engine.names}
    columns = {name: column for name, column in found.items() if column}
    variant = engine.variant(tuple([column.type if column else None for column in found.values()]))
    run = _Run(engine, variant, columns, table.rows(), on_error == "null")
    without = [name for name in found if name not in columns]
    processors = threading.processors()
    most = 2 * _THREADED_PICOSECONDS if processors > 2 else _UNINTERRUPTED_PICOSECONDS
    shortcut = Shortcut(list(columns), without, most, processors, engine.any_columns) if engine.labels is None else None
    kernel = run.go(threads, shortcut)
    if kernel and kernel.shortcut and type(source) is dict:
        engine.columns = kernel.shortcut
    if as_numpy:
        table.family = None
    return hand_back(table, run.outputs, engine.labels)


def run_one_row(engine: Engine, variant: Variant, values: list[Any]) -> Any:
    """A native call with text or dates, which only a kernel can take."""
    types = variant.route.source.functions["formula"].signature.parameters
    columns = {
        str(index): ListColumn([value], type, None)
        for index, (value, type) in enumerate(zip(values, types, strict=True))
    }
    run = _Run(engine, variant, columns, 1, False)
    try:
        run.go(1, None)
    except Trap as trap:
        trap.row = None
        raise
    for output in run.outputs:
        output.settle()
    results = [
        output.items[0] if isinstance(output.items, list) else output.masked().tolist()[0] for output in run.outputs
    ]
    return results[0] if len(results) == 1 else tuple(results)


def _find(engine: Engine, table: Table, params: Mapping[str, Any], name: str) -> Column | None:
    given = params[name] if name in params else table.get(name)
    if given is ABSENT:
        if name in engine.shadowable:
            return None
        if engine.options.missing == "error":
            raise engine.no_such("the table has no column", name, [*table.names(), *params])
        return SharedValue(None, NONE)
    declared = engine.declared and engine.declared[name]
    column = None if name in params else table.column(name, given, engine.type_of)
    if column is None:
        value = engine.accept(name, given)
        return SharedValue(value, declared or engine.type_of(value) or OBJECT)
    return _as_declared(engine, name, column, declared) if declared else column


def _as_declared(engine: Engine, name: str, column: Column, declared: Type) -> Column:
    """A column may hold nulls whatever was declared. Each fails only if the formula cannot take it."""
    wanted, found = payload_of(declared), payload_of(column.type)
    type = wanted if found is column.type and found is not OBJECT else optional(wanted)
    if found is wanted or found is NONE:
        return column
    if isinstance(column, ListColumn) or wanted is OBJECT or found is OBJECT:
        accept = engine.acceptors[name]
        items = column.items if isinstance(column, ListColumn) else _Lazily(column)
        return ListColumn(items, type, lambda value: None if admit(value) is None else accept(value))
    if promotion(found, wanted) is None:
        names = [engine.vocabulary.name_of(each) for each in (wanted, found)]
        raise InputError.of(TypeError, f"`{name}` is declared as {names[0]}, but its column holds {names[1]}")
    return _Widened(column, type, engine.vocabulary.class_of(wanted))


def _value(column: Column, row: int) -> Any:
    try:
        return column.values(row, row + 1)[0]
    except (TypeError, OverflowError):
        return _UNUSABLE


class _Lazily:
    def __init__(self, column: Column) -> None:
        self.column = column

    def __len__(self) -> int:
        return self.column.length or 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self[0 : len(self)] if len(self) else ())

    def __getitem__(self, rows: slice) -> list[Any]:
        edges = [rows.start, *(edge for edge in self.column.edges if rows.start < edge < rows.stop), rows.stop]
        return [value for start, stop in pairwise(edges) for value in self.column.values(start, stop)]


class _Widened(Column):
    """A kernel widens numbers as it reads them."""

    def __init__(self, inner: Column, type: Type, cls: Any) -> None:
        self.inner, self.type, self.cls = inner, type, cls
        self.length, self.storage, self.edges = inner.length, inner.storage, inner.edges
        self.words = inner.words  # type: ignore[method-assign]

    def values(self, start: int, stop: int) -> list[Any]:
        return [None if value is None else self.cls(value) for value in self.inner.values(start, stop)]


class _Run:
    """One call of `columns`."""

    def __init__(
        self, engine: Engine, variant: Variant, columns: Mapping[str, Column], rows: int, lenient: bool
    ) -> None:
        self.engine = engine
        self.variant = variant
        self.columns = columns
        self.rows = rows
        self.lenient = lenient
        # Under on_error="null" a rule that fails does not stop the others, so a row that fails is run rule by rule.
        self.salvages = lenient and isinstance(engine, RulesEngine) and len(variant.results) > 1
        # A host function must not be called twice, so with one every row is run that way from the start.
        self.rule_by_rule = self.salvages and variant.has_effects
        self.failures: list[tuple[int, BaseException]] = []
        self.stopped = False

    def go(self, threads: int | None, shortcut: Shortcut | None) -> Kernel | None:
        variant, columns = self.variant, self.columns.values()
        storages = tuple([column.storage for column in columns if column.storage])
        forced = variant.backends == ("native",)
        worthwhile = not self.rule_by_rule and (forced or not any(column.in_python for column in columns))
        kernel = variant.kernel(storages, self.rows, shortcut) if worthwhile and len(storages) == len(columns) else None
        if forced and len(storages) < len(columns):
            name = next(name for name, column in self.columns.items() if not column.storage)
            raise CompileError.single("native.column", f"the native back end cannot read the column `{name}`")
        self.outputs = [Output(type, self.rows, kernel is not None, self.lenient) for type in variant.results]
        variant.tiers["columns"] = (
            "native" if kernel or forced else next(each for each in variant.backends if each != "native")
        )
        if kernel:
            self.natively(kernel, threads)
        else:
            for start, stop in self.ranges(BATCH_ROWS):
                self.in_python(start, stop)
        return kernel

    def ranges(self, size: int) -> Iterator[tuple[int, int]]:
        edges = {edge for column in self.columns.values() for edge in column.edges}
        if self.rows <= size and len(edges) <= 2:
            return iter([(0, self.rows)] if self.rows else [])
        return pairwise(sorted({*range(0, self.rows, size), self.rows, *edges}))

    def natively(self, kernel: Kernel, threads: int | None) -> None:
        self.failed = np.zeros(self.rows if self.lenient else 0, "?")
        parallel = not kernel.calls_python and self.rows * kernel.picoseconds > _THREADED_PICOSECONDS
        count = min(threads or threading.processors(), threading.processors()) if parallel else 1
        size = min(_CHUNK_ROWS, -(-self.rows // count) + 1023 & -1024 or 1) if kernel.vectorised else BATCH_ROWS
        ranges = iter(list(self.ranges(size)))

        def work() -> None:
            # Ranges are taken in order and none is dropped, so any range before a failure is run to its end.
            while not (self.failures or self.stopped) and (rows := next(ranges, None)):
                try:
                    self.sweep(kernel, *rows)
                except Trap as trap:
                    self.failures.append((trap.row or 0, trap))

        if count > 1:
            threading.together(work, count, lambda: setattr(self, "stopped", True))
        else:
            work()
        if self.failures:
            raise min(self.failures, key=lambda failure: failure[0])[1]
        if self.lenient:
            for output in self.outputs:
                if output.mask is not None:
                    output.mask |= self.failed
            for row in np.flatnonzero(self.failed).tolist() if self.salvages else ():
                self.in_python(row, row + 1)

    def sweep(self, kernel: Kernel, start: int, stop: int) -> None:
        try:
            read = [column.words(start, stop) for column in self.columns.values()]
        except (TypeError, OverflowError):
            self.in_python(start, stop)
            return
        numbers = [word for words, _ in read for word in words]
        for output in self.outputs:
            numbers += output.words(start)
        words, done = array("q", numbers).tobytes(), 0
        while outcome := kernel.sweep(
            words, done, stop - start, address_of(self.failed) + start if self.lenient else 0
        ):
            row, error = start + outcome[0], outcome[1]
            if error is None:
                self.in_python(row, row + 1)
            else:
                self.fail(row, error)
                self.failed[row] = True
            done = outcome[0] + 1

    def fail(self, row: int, error: BaseException) -> None:
        """Returns only if the row is to give null."""
        if isinstance(error, Trap):
            error.row = row
        if not (self.lenient and isinstance(error, Trap)) or isinstance(error, LimitExceeded):
            raise error

    def read(self, start: int, stop: int) -> list[list[Any]]:
        lists = []
        for name, column in self.columns.items():
            try:
                lists.append(column.values(start, stop))
            except (TypeError, OverflowError) as error:
                raise Trap.of(type(error), f"`{name}`: {error}") from None
        return lists

    def in_python(self, start: int, stop: int) -> None:
        try:
            lists = self.read(start, stop)
        except Trap as trap:
            if stop - start == 1:
                self.fail(start, trap)
                self.store(start, [self.null([_value(column, start) for column in self.columns.values()])])
            else:
                self.in_python(start, (start + stop) // 2)
                self.in_python((start + stop) // 2, stop)
            return
        if self.rule_by_rule:
            self.store(start, [self.null([values[index] for values in lists]) for index in range(stop - start)])
            return
        function, explain = self.variant.row_function
        results: list[Any] = []
        rows = map(function, repeat(Execution(self.variant.budget), stop - start), *lists)
        while len(results) < stop - start:
            try:
                try:
                    results.extend(rows)
                except Exception as error:
                    if explain:
                        explain(error)
                    raise
            except Trap as trap:
                self.fail(start + len(results), trap)
                results.append(self.null([values[len(results)] for values in lists]))
        self.store(start, results)

    def null(self, values: Sequence[Any]) -> Any:
        """What a failed row gives."""
        if self.salvages:
            assert isinstance(self.engine, RulesEngine)
            return tuple(self.engine.each_alone(dict(zip(self.columns, values, strict=True))).values())
        return None if len(self.outputs) == 1 else (None,) * len(self.outputs)

    def store(self, start: int, results: list[Any]) -> None:
        by_output = [results] if len(self.outputs) == 1 else zip(*results, strict=True)
        for output, values in zip(self.outputs, by_output, strict=True):
            self.put(output, start, values)

    def put(self, output: Output, start: int, values: Sequence[Any]) -> None:
        try:
            output.put(start, values)
        except OverflowError:
            if len(values) > 1:
                for index, value in enumerate(values):
                    self.put(output, start + index, [value])
            else:
                self.fail(start, Trap.of(OverflowError, "the result is too large for a column of its type"))
                output.put(start, [None])

"""The plan of a table whose formula has Python's values in it: what its kernel reads, and what it writes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from pinfold.boundary.forms import Scalar
from pinfold.boundary.shapes import Shape, shape_of
from pinfold.boundary.storage import ResultStorage, Schema, Storage
from pinfold.boundary.unboxed import Input, Instant, Nest, UnboxedKernel, Wanted
from pinfold.embed.columns.arrow_import import arrow_module, has_arrow
from pinfold.embed.columns.column import Column, ListColumn, SharedValue
from pinfold.embed.columns.families import Family
from pinfold.embed.columns.result_types import MOST_DIGITS, PLAIN, as_plain, column_type, scale_of
from pinfold.embed.columns.results import stored_as
from pinfold.errors import CompileError
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.instants import elapsed, is_zone
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import DATETIME, DECIMAL, MICROSECOND, STR
from pinfold.semantics import Type

if TYPE_CHECKING:
    from pinfold.backends.native.pipeline import Kernel

TABLE = "\0table"
"""The name of the input that has the buffers. With a number after it, that of a direct word."""
_TABLE = Storage("table", "i8")
_DEFERRED = ResultStorage("u1", False, False)


def is_plain(column: Column) -> bool:
    """Whether the kernel's own readers read it."""
    return column.storage is not None and payload_of(column.type) is not STR


def input_of(column: Column, keys: Set[str], reads_any_key: bool) -> Input | None:
    """How an unboxed kernel gets a column, or None if it cannot."""
    if is_plain(column):
        return column.type
    if isinstance(column, SharedValue):
        value = column.value
        if isinstance(value, datetime) and is_zone(value.tzinfo) and not getattr(value, "nanosecond", 0):
            return Instant()
        try:
            shape = shape_of(value, keys)
        except CompileError:
            return None
        return None if shape.is_array else shape
    if isinstance(column, ListColumn) and payload_of(column.type) is STR and not column.convert and has_arrow():
        return Nest("text", "i8", is_masked=column.type is not STR)
    chunks = column.arrow_chunks()
    nest: Nest | None = arrow_module("nests").nest_of(chunks, None if reads_any_key else keys) if chunks else None
    return nest and nest.directly()


def wanted_of(type: Type, inferred: PyType, family: Family) -> Wanted:
    if payload_of(type) is NONE or (stored_as(type) in PLAIN and stored_as(type) is not DATETIME):
        return Wanted(type, is_exact=True)
    if not has_arrow():
        raise CompileError.single("native.column", "without pyarrow, machine code writes only numbers and dates")
    found = None if family.holds_as_objects(inferred) or inferred.encodes else column_type(as_plain(inferred))
    has_scale = found is DECIMAL and family.has_arrow_types and scale_of(inferred) <= MOST_DIGITS
    return Wanted(found, scale=scale_of(inferred) if has_scale else None)


def schema_for(
    unboxed: UnboxedKernel,
    plain: Sequence[tuple[str, Storage | Scalar]],
    inputs: Iterable[Input | None],
    absent: Sequence[str],
    exact: Sequence[ResultStorage | None],
    family: Family,
) -> Schema:
    results: list[ResultStorage | None] = []
    for form, storage in zip(unboxed.results, exact, strict=True):
        results += [storage] if form is None else arrow_module("unboxed_results").storages_of(form, family)
    nests = [each for each in (*inputs, *(unboxed.parts.nests if unboxed.parts else ())) if isinstance(each, Nest)]
    direct = [storage for nest in nests if nest.is_direct for _, storage in nest.words() if storage]
    return Schema(
        (*plain, *((f"{TABLE}{at}", each) for at, each in enumerate(direct)), (TABLE, _TABLE)),
        tuple(absent),
        (*results, _DEFERRED),
        False,
        None,
        False,
    )


class Operands:
    """The table of buffers for each stretch of one table's rows. `held` keeps alive what the last one refers to."""

    def __init__(self, kernel: Kernel, inputs: Mapping[str, Input | None], columns: Mapping[str, Column]) -> None:
        assert kernel.unboxed and kernel.pack
        self.columns, self.nests = columns, {name: each for name, each in inputs.items() if isinstance(each, Nest)}
        shared = [
            elapsed(value) // MICROSECOND if isinstance(each, Instant) else value
            for name, each in inputs.items()
            if isinstance(each, Shape | Instant)
            for value in [columns[name].value]  # type: ignore[attr-defined]
        ]
        self.tape = kernel.pack(*shared, *kernel.unboxed.constants)
        """None if the shared values do not fit the kernel after all."""
        self.held: list[Any] = []

    def arrays(self, start: int, stop: int) -> dict[str, Any]:
        """Some rows of each column that the kernel reads as Arrow's."""
        return {name: self.columns[name].arrow_rows(start, stop) for name in self.nests}

    def for_rows(self, start: int, inputs: Mapping[str, Any], parts: Sequence[tuple[Any, Nest]]) -> dict[str, Any]:
        """The table and the direct words, by name, of those arrays and of the `parts` that were computed for them."""
        direct: list[Any] = []
        words: list[int] = []
        buffers: list[Any] = [None, None]
        for array, nest in [*((inputs[name], nest) for name, nest in self.nests.items()), *parts]:
            if nest.is_direct:
                direct += arrow_module("nests").direct_operands(array, nest)
            else:
                arrow_module("nests").add_buffers(array, nest, -start, words, buffers)
        own = np.frombuffer(self.tape, "u1"), np.array(words, "i8")
        self.held = [own, buffers]
        places = [(each.ctypes.data, each.nbytes) for each in own]
        places += [(0, 0) if each is None else (each.address, each.size) for each in buffers[2:]]
        table = np.array([0, *(word for place in places for word in place)], "i8")
        return {TABLE: table} | {f"{TABLE}{at}": each for at, each in enumerate(direct)}

"""Finds the columns that a formula reads in whatever the host calls a table, and touches no other."""

from __future__ import annotations

import math
import sys
from array import array
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from pinfold.boundary.storage import ABSENT
from pinfold.embed.columns import frames
from pinfold.embed.columns.arrow_import import arrow_module
from pinfold.embed.columns.column import Column, ListColumn, TypeOf
from pinfold.embed.columns.numpy import from_numpy
from pinfold.errors import Error, InputError

_FAMILIES = ("pandas", "polars", "pyarrow")

_GETTERS = {"polars": "get_column", "pyarrow": "column"}
_NOT_AN_OPERAND = object()

Lookup = Callable[[Any, str, Any], Any]
"""Gives a kernel the operand for a name in a table, or its third argument if the table lacks the name."""


@lru_cache(maxsize=256)
def _family_of(kind: type) -> str | None:
    for cls in kind.__mro__:
        if (library := cls.__module__.partition(".")[0]) in _FAMILIES:
            return library
    return None


class Table:
    """The host's table. Its family, its length, and any index or shape are learnt from the columns that are read."""

    def __init__(self, source: Any) -> None:
        self.family = _family_of(source.__class__)
        is_records = isinstance(source, np.ndarray) and source.dtype.names
        is_frame = self.family and hasattr(type(source), "columns") and not hasattr(type(source), "collect")
        has_columns = isinstance(source, Mapping) or is_records or is_frame
        is_stream = hasattr(type(source), "__arrow_c_stream__") and (
            self.family is None or hasattr(type(source), "read_all")
        )
        if not (has_columns or is_stream):
            kinds = "a dict of arrays, or a pandas, Polars or Arrow table"
            raise InputError.of(TypeError, f"a table must be {kinds}, not a {type(source).__name__}")
        if is_stream:
            source, self.family = arrow_module().pa.table(source), "pyarrow"
        self.source = source
        self.index: Any = source.index if self.family == "pandas" else None
        self.shape: tuple[int, ...] | None = None
        self._first = ""
        self._reads_index = False
        self._classes: dict[str, type] = {}

    def names(self) -> list[Any]:
        return _names_in(self.source)

    def get(self, name: str) -> Any:
        if isinstance(self.source, Mapping):
            return self.source.get(name, ABSENT)
        try:
            found = self.source[name]
        except Exception:  # Each library has its own class for a name that is missing or repeated.
            if self.names().count(name) == 1:
                raise
            found = ABSENT
            if name not in self.names() and self.family == "pandas" and list(self.index.names).count(name) == 1:
                self._reads_index = True
                return sys.modules["pandas"].Series(self.index.get_level_values(name), self.index)
        if (found is ABSENT or hasattr(found, "columns")) and name in self.names():
            raise InputError.of(ValueError, f"the table has {self.names().count(name)} columns named `{name}`")
        return found

    def column(self, name: str, given: Any, type_of: TypeOf) -> Column | None:
        """The column for what the table holds under a name, or None if that is a single value."""
        family = _family_of(given.__class__)
        if family == "pandas" and hasattr(given, "index"):
            if self.index is not None and given.index is not self.index and not given.index.equals(self.index):
                raise InputError.of(ValueError, f"the columns `{self._first}` and `{name}` have different indexes")
            self.index = given.index
        try:
            column = _column_of(name, given, family, type_of)
        except Error:
            raise
        except Exception as error:
            if (
                not isinstance(error, TypeError | ValueError | OverflowError | OSError)
                and type(error).__module__.partition(".")[0] not in _FAMILIES
            ):
                raise
            raise InputError.of(TypeError, f"the column `{name}` cannot be read: {error}") from None
        if column:
            self.family = self.family or family
            self._classes[name] = type(given)
            self._measure(name, given.shape if isinstance(given, np.ndarray) else (column.length or 0,))
        return column

    def lookup(self) -> Lookup | None:
        """How a kernel finds the same columns in another table of this class, if it can do so unaided."""
        source, classes = self.source, self._classes
        if not classes or self._reads_index or (isinstance(source, Mapping) and self.family == "pandas"):
            return None
        if isinstance(source, Mapping) and self.family is None:
            return type(source).get
        streamed = {name for name, cls in classes.items() if hasattr(cls, "__arrow_c_array__")}
        as_stream = arrow_module().pa.chunked_array if streamed else None

        def in_mapping(table: Any, name: str, absent: Any) -> Any:
            found = table.get(name, absent)
            if name in classes and type(found) is not classes[name]:  # Its class decides the result's family.
                return _NOT_AN_OPERAND
            return as_stream([found]) if as_stream and name in streamed else found

        if isinstance(source, Mapping):
            return in_mapping
        get = getattr(type(source), _GETTERS.get(str(self.family), "__getitem__"))
        is_pandas = self.family == "pandas"

        def in_frame(table: Any, name: str, absent: Any) -> Any:
            if name not in classes:
                is_there = name in _names_in(table) or (is_pandas and name in table.index.names)
                return _NOT_AN_OPERAND if is_there else absent
            try:
                found = get(table, name)
            except Exception:
                if _names_in(table).count(name) == 1:
                    raise
                return _NOT_AN_OPERAND
            if as_stream:
                return as_stream([found])
            return found.values if is_pandas else found

        return in_frame

    def _measure(self, name: str, shape: tuple[int, ...]) -> None:
        if self.shape is None:
            self.shape, self._first = shape, name
        elif shape != self.shape:
            sizes = [f"{each[0]:,} rows" if len(each) == 1 else f"the shape {each}" for each in (self.shape, shape)]
            raise InputError.of(
                ValueError, f"the columns differ in length: `{self._first}` has {sizes[0]}, `{name}` has {sizes[1]}"
            )

    def rows(self) -> int:
        if self.shape is None:
            columns = self.source.values() if isinstance(self.source, Mapping) else [self.source]
            shapes = (
                each.shape if isinstance(each, np.ndarray) else (len(each),) for each in columns if _is_column(each)
            )
            self.shape = next(filter(None, shapes), (1,))
        return math.prod(self.shape)


def _column_of(name: str, given: Any, family: str | None, type_of: TypeOf) -> Column | None:
    if isinstance(given, np.ndarray) and given.ndim:
        column = from_numpy(name, given, type_of)
    elif family == "pandas" and hasattr(given, "dtype") and np.ndim(given):
        column = frames.from_pandas(name, given, type_of)
    elif family == "polars" and hasattr(given, "dtype"):
        column = frames.from_polars(given, type_of)
    elif hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__"):
        column = arrow_module().from_arrow(given)
        column.is_operand &= family == "pyarrow"
    elif isinstance(given, list | tuple | range):
        column = ListColumn.of(given, type_of)
    elif isinstance(given, memoryview | array):
        column = from_numpy(name, np.asarray(given), type_of)
        column.is_operand = False
    else:
        return None
    return column


def _names_in(source: Any) -> list[Any]:
    if isinstance(source, Mapping):
        return list(source)
    if isinstance(source, np.ndarray):
        return list(source.dtype.names or ())
    return list(source.column_names if hasattr(type(source), "column_names") else source.columns)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)

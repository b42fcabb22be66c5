"""Results that are Python objects, as Arrow arrays of the type that inference found."""

from __future__ import annotations

from contextlib import suppress
from datetime import date, datetime
from typing import Any
from uuid import UUID

import numpy as np

from pinfold.embed.columns.arrow import pa
from pinfold.embed.columns.result_types import (
    MOST_DIGITS,
    PLAIN,
    SEQUENCES,
    as_plain,
    column_type,
    digits_of,
    is_uuid,
    scale_of,
)
from pinfold.packs.optionals import NONE
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import DATETIME, DECIMAL, DICT, LIST, STR
from pinfold.semantics import Type


def _arrow_type(type: PyType | None, uuid: Any) -> Any:
    """Arrow's type for values of that type, with `uuid` for UUIDs, or None if only the values can say."""
    if type is None:
        return None
    if is_uuid(type):
        return uuid
    if type.opaque:
        return next(iter(type.opaque)) if len(type.opaque) == 1 else None
    if type.members <= {NONE}:
        return pa.null()
    found = column_type(as_plain(type))
    if found in SEQUENCES:
        item = _arrow_type(type.item, uuid)
        return None if item is None else pa.list_(item)
    if found is DICT and type.record:
        fields = [(name, _arrow_type(each, uuid)) for name, each in type.record.fields.items()]
        return None if any(kind is None for _, kind in fields) else pa.struct(fields)
    if found is DICT:
        key, item = _arrow_type(type.key, uuid), _arrow_type(type.item, uuid)
        return None if key is None or item is None or pa.types.is_null(key) else pa.map_(key, item)
    if found is DECIMAL:
        return (pa.decimal128 if digits_of(type) == MOST_DIGITS else pa.decimal256)(digits_of(type), scale_of(type))
    if found is DATETIME:
        return None if type.zone is None else pa.timestamp("us", type.zone or None)
    return pa.string() if found is STR else pa.from_numpy_dtype(np.dtype(PLAIN[found])) if found in PLAIN else None


def _with_bytes(value: Any) -> Any:
    """The value, with the bytes of each UUID in it."""
    if type(value) is dict:
        return {_with_bytes(key): _with_bytes(item) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return list(map(_with_bytes, value))
    return value.bytes if isinstance(value, UUID) else value


def to_arrow(items: list[Any], item_type: Type, inferred: PyType) -> Any:
    if item_type is STR:
        return pa.array(items, pa.large_string())
    if (known := _arrow_type(inferred, pa.uuid())) is not None:
        stored = _arrow_type(inferred, pa.binary(16))  # Arrow builds no extension type inside another type.
        with suppress(pa.ArrowException, TypeError):  # An item has a class that the host did not declare.
            return pa.array(items, known) if stored == known else pa.array(_with_bytes(items), stored).view(known)
    dates = (item for item in items if isinstance(item, date))
    if len({(isinstance(item, datetime), getattr(item, "tzinfo", None) is None) for item in dates}) > 1:
        raise TypeError("they mix dates, times without a zone and times with one")
    array = pa.array(items)
    if pa.types.is_decimal128(array.type) or (item_type is DECIMAL and pa.types.is_null(array.type)):
        return array.cast(pa.decimal128(38, getattr(array.type, "scale", 0)))
    return array.cast(pa.list_(pa.null())) if item_type is LIST and pa.types.is_null(array.type) else array

"""Arrow's arrays as an unboxed kernel reads them: how each lies in its buffers, and those buffers."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any

import numpy as np

from pinfold.boundary.unboxed import Nest
from pinfold.embed.columns.arrow import numpy_dtype, pa
from pinfold.packs.values.instants import zone_named

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
_MOST_DEPTH, _MOST_FIELDS = 5, 40
_UNREAD = Nest("unread")


def _children(array: Any) -> list[Any]:
    kind = array.type
    if pa.types.is_struct(kind):
        return [array.field(index) for index in range(kind.num_fields)]
    if pa.types.is_dictionary(kind):
        return [array.dictionary]
    return [array.values] if pa.types.is_list(kind) or pa.types.is_large_list(kind) else []


def nest_of(chunks: Sequence[Any], keys: Set[str] | None, depth: int = 0) -> Nest | None:
    """That of all the chunks of a column, or None if machine code cannot read it. Only fields among `keys` are read."""
    kind, is_masked = chunks[0].type, any(each.null_count for each in chunks)
    is_struct, children = pa.types.is_struct(kind), []
    if depth > _MOST_DEPTH or kind.num_fields > _MOST_FIELDS:
        return None
    for index, child in enumerate(zip(*map(_children, chunks), strict=True)):
        is_wanted = not is_struct or keys is None or kind[index].name in keys
        found = nest_of(child, keys, depth + 1) if is_wanted else None
        children.append(found or (_UNREAD if is_struct else None))
    found = None if None in children else _plain_nest(kind)
    return found and found._replace(is_masked=is_masked, children=tuple(filter(None, children)))


def _plain_nest(kind: Any) -> Nest | None:
    types = pa.types
    if types.is_timestamp(kind) or types.is_duration(kind):
        zone = zone_named(kind.tz) if getattr(kind, "tz", None) else None
        return Nest("span" if types.is_duration(kind) else "time", "i8", detail=(_NANOSECONDS[kind.unit], zone))
    if (dtype := numpy_dtype(kind.index_type if types.is_dictionary(kind) else kind)) is not None:
        name = "dictionary" if types.is_dictionary(kind) else "date" if types.is_date32(kind) else "number"
        return None if types.is_float16(kind) else Nest(name, dtype.str[1:])
    if types.is_struct(kind):
        names = tuple(field.name for field in kind)
        return Nest("struct", detail=names) if len(set(names)) == len(names) else None
    if types.is_decimal128(kind):
        return Nest("decimal", detail=kind.scale)
    return next((nest for test, nest in _OTHERS if test(kind)), None)


_OTHERS = [
    (pa.types.is_boolean, Nest("bool")), (pa.types.is_null, Nest("null")), (pa.types.is_string_view, Nest("views")),
    (pa.types.is_string, Nest("text", "i4")), (pa.types.is_large_string, Nest("text", "i8")),
    (pa.types.is_list, Nest("list", "i4")), (pa.types.is_large_list, Nest("list", "i8")),
]  # fmt: skip


def add_buffers(array: Any, nest: Nest, shift: int, words: list[int], buffers: list[Any]) -> None:
    """Append an array's words and buffers, and those of its children. Index 0 is to mean the array's item `shift`."""
    if nest.kind in ("unread", "null"):
        return
    own = array.buffers() if nest.kind == "views" else [*array.buffers()[: array.type.num_buffers], None][:3]
    words += array.offset + shift, len(buffers), len(buffers) + len(own)
    buffers += own
    # A struct's fields come already cut to its own rows.
    inner = -array.offset if nest.kind == "struct" else 0
    for child, its in zip(_children(array), nest.children, strict=True):
        add_buffers(child, its, inner, words, buffers)


def direct_operands(array: Any, nest: Nest) -> list[Any]:
    """The operand for each storage among a direct array's words."""
    if nest.kind in ("unread", "null"):
        return []
    found = [pa.chunked_array([array.is_valid()])] if nest.is_masked else []
    if nest.kind == "struct":
        return found + [
            each for pair in zip(_children(array), nest.children, strict=True) for each in direct_operands(*pair)
        ]
    items, first, count = array.buffers()[1], array.offset, len(array)
    if nest.kind == "bool":
        return [*found, pa.chunked_array([pa.Array.from_buffers(array.type, count, [None, items], offset=first)])]
    if nest.kind == "decimal":
        return [*found, np.frombuffer(items, "i8", 2 * count, 16 * first)]
    return [*found, np.frombuffer(items, nest.dtype, count, int(nest.dtype[1:]) * first)]

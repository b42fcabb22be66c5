"""Reads one row of a column, without a branch, as the parts of a parameter."""

from __future__ import annotations

from collections.abc import Callable

from pinfold.backends.native.llvm.builder import Val
from pinfold.backends.native.lower.shapes import Parts, parts_of
from pinfold.backends.native.lower.text import low_bytes
from pinfold.boundary.forms import Scalar
from pinfold.boundary.storage import Storage
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.types import TIME_RANGES
from pinfold.semantics import Type

_LLVM_TYPES = {"?": "i8", "f2": "i16", "f4": "float", "f8": "double"}


def word_count(source: Storage | Scalar) -> int:
    """How many words a kernel has for an input. A shared value has one for each of its parts. A column has, in order:

    - the address of its mask, if it has one;
    - `dense`, `pairs`: the address of the items; `strided`: that, and the stride in bytes;
    - `offsets`: the addresses of the offsets and of the bytes, and how many bytes there are, which is at least 8;
    - `views`: the address of the views, and that of a table of the buffers' addresses;
    - `dictionary`: the address of the codes, then the words of the values; `categories`: with their number between;
    - `table`: the address of the words, and their number.

    An address is where row 0 of the whole table would lie.
    """
    if isinstance(source, Scalar):
        return len(parts_of(source.type))
    own = {"strided": 2, "offsets": 3, "views": 2, "categories": 2, "table": 2}.get(source.layout, 1)
    return source.masked + own + (word_count(source.values) if source.values else 0)


def as_word(part: Val) -> Val:
    """A part of a shared value as the word that holds it."""
    if part.type in ("float", "double"):
        return part.cast("fpext", "double").cast("bitcast", "i64")
    return part.cast("ptrtoint" if part.type == "ptr" else "zext", "i64")


def _from_word(word: Val, part: str) -> Val:
    if part in ("float", "double"):
        return word.cast("bitcast", "double").cast("fptrunc", part)
    return word.cast("inttoptr" if part == "ptr" else "trunc", part)


def read(storage: Storage | Scalar, words: list[Val], row: Val, type: Type, give_up_if: Callable[[Val], None]) -> Parts:
    """One row's value. `give_up_if` is told of a value that the type cannot hold, unless a mask hides it."""
    if isinstance(storage, Scalar):
        return tuple(map(_from_word, words, parts_of(type)))
    absent = row.body.constant("i1", False)
    if storage.masked:
        mask, *words = words
        absent = _item(mask, row, "?").ne(0)
    if storage.values:
        index, own = absent.select(0, code(storage, words[0], row)), words[-word_count(storage.values) :]
        parts = read(storage.values, own, index, payload_of(type), lambda test: give_up_if(test & ~absent))
    elif storage.layout in ("offsets", "views"):
        parts = (_offsets if storage.layout == "offsets" else _view)(storage, words, row, absent)
    else:
        parts = (_number(storage, words, row, payload_of(type), lambda test: give_up_if(test & ~absent)),)
    return parts if payload_of(type) is type else (absent, *parts)


def read_pair(words: list[Val], row: Val) -> list[Parts]:
    return [(_item(words[0], row * 2 + half, "i8").frozen(),) for half in (0, 1)]


def code(storage: Storage, codes: Val, row: Val) -> Val:
    """A row's index into its dictionary. Under a mask it may be anything."""
    return _item(codes, row, storage.dtype).cast("zext", "i64")


def item_type(dtype: str) -> str:
    return _LLVM_TYPES.get(dtype) or f"i{8 * int(dtype[1:])}"


def _item(base: Val, row: Val, dtype: str) -> Val:
    type = item_type(dtype)
    return row.body.value("ptr", f"getelementptr {type}, {base.cast('inttoptr', 'ptr')}, {row}").load(type)


def _number(storage: Storage, words: list[Val], row: Val, type: Type, give_up_if: Callable[[Val], None]) -> Val:
    body, dtype, (wanted,) = row.body, storage.dtype, parts_of(type)
    base = words[0].cast("inttoptr", "ptr") + row * words[1] if storage.layout == "strided" else words[0]
    item = _item(base, row if storage.layout == "dense" else body.word(0), dtype).frozen()
    if storage.swapped:
        item = body.intrinsic("bswap", item.cast("bitcast", f"i{8 * int(dtype[1:])}")).cast("bitcast", item.type)
    if dtype == "f2":
        return _from_half(item)
    if dtype[0] == "f":
        return item.cast("fpext", wanted)
    if dtype == "?":
        return item.ne(0).cast("uitofp" if wanted == "double" else "zext", wanted)
    item = item.cast("zext" if dtype[0] == "u" else "sext", "i64")
    if dtype == "u8":
        give_up_if(item < 0)
    if wanted == "double":
        return item.cast("sitofp", "double")
    if type in TIME_RANGES:
        (low, high), (times, per) = TIME_RANGES[type], storage.ticks
        if storage.exact:
            give_up_if(item.binary("srem", per).ne(0))
        if per > 1:
            item = item.binary("sdiv", per) - (item.binary("srem", per) < 0).cast("zext", "i64")
        give_up_if((item < -(-low // times)) | (item > high // times))
        item *= times
    return item.cast("trunc", wanted)


def _from_half(bits: Val) -> Val:
    """Widen a 16-bit float by hand, since on some processors LLVM would call a helper that this process lacks."""
    wide = bits.cast("zext", "i64")
    magnitude = ((wide & 0x7FFF) << 42).cast("bitcast", "double").binary("fmul", 2.0**1008).cast("bitcast", "i64")
    special = (wide & 0x7C00).eq(0x7C00).select(0x7FF << 52, 0)
    return (magnitude | special | (wide >> 15 << 63)).cast("bitcast", "double")


def _offsets(storage: Storage, words: list[Val], row: Val, absent: Val) -> Parts:
    offsets, data, total = words[0], words[1].cast("inttoptr", "ptr"), words[2]
    start, end = (_item(offsets, index, storage.dtype).cast("sext", "i64") for index in (row, row + 1))
    safe = start.min(total - 8)  # Eight bytes are read at once, and never past the end.
    head = (data + safe).load("i64") >> ((start - safe) & 7) * 8
    head &= low_bytes(end - start)
    return data + start, end - start, head, head


def _view(storage: Storage, words: list[Val], row: Val, absent: Val) -> Parts:
    """A string view. Twelve bytes or fewer lie in the view, padded with zeros. A null's view may hold anything."""
    first, second = (_item(words[0], row * 2 + half, "i8") for half in (0, 1))
    size = absent.select(0, first & 0xFFFFFFFF)
    outside = size > 12
    buffer = _item(words[1], outside.select(second & 0xFFFFFFFF, 0), "i8")
    data = outside.select(buffer + (second >> 32), words[0] + row * 16 + 4).cast("inttoptr", "ptr")
    return data, size, data.load("i64"), first >> 32 | second << 32

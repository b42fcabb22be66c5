"""Long constants, which become data and not code."""

from __future__ import annotations

from array import array
from itertools import accumulate
from typing import Any

from pinfold.boundary.shapes import PADDING
from pinfold.library.primitives import Buffer, allocate, below, choose, overload, static, table
from pinfold.library.utf8 import word_of
from pinfold.library.values import Text


@overload("!is_uniform")
@static
def _is_uniform(values: tuple[Any, ...]) -> bool:
    classes = set(map(type, values))
    return classes in ({int}, {float}) or (classes == {str} and Text.fields_for("".join(values)) is not None)


@static
def _packed(values: tuple[Any, ...]) -> tuple[bytes, bytes]:
    """Numbers as words. Or texts, each as its start, its end and its length, and then all their bytes."""
    if type(values[0]) is not str:
        return array("q" if type(values[0]) is int else "d", values).tobytes(), b""
    ends = list(accumulate((len(each.encode()) for each in values), initial=0))
    places = (each for at, text in enumerate(values) for each in (ends[at], ends[at + 1], len(text)))
    return array("q", places).tobytes(), "".join(values).encode() + bytes(PADDING)


def _text_at(values: Any, at: int) -> Text:
    places, data = table(_packed(values)[0], "i8"), table(_packed(values)[1])
    return Text(data[places[3 * at] : places[3 * at + 1] + PADDING], places[3 * at + 2])


@overload("!constant_at")
def _constant_at(values: tuple[Any, ...], at: int) -> Any:
    if not below(at, len(values)):
        raise IndexError("tuple index out of range")
    if isinstance(values[0], Text):
        return _text_at(values, at)
    return table(_packed(values)[0], "i8" if isinstance(values[0], int) else "f8")[at]


@overload("!constants")
def _constants(values: tuple[Any, ...]) -> Buffer[Any]:
    items = allocate(len(values))
    for at in range(len(values)):
        items[at] = _constant_at(values, at)
    return items


def _head(text: str) -> int:
    return int.from_bytes(text.encode()[:8].ljust(8, b"\0"), "little", signed=True)


@static
def _by_head(texts: frozenset[str]) -> tuple[str, ...]:
    """Those that have UTF-8, in the order of their first words."""
    return tuple(sorted((each for each in sorted(texts) if Text.fields_for(each)), key=_head))


@static
def _heads(texts: tuple[str, ...]) -> bytes:
    return array("q", map(_head, texts)).tobytes()


@overload("!member")
def _is_member(text: Text, members: Any) -> bool:
    texts = _by_head(members)
    if len(texts) <= 4:
        found = False
        for each in texts:
            found |= text == each  # type: ignore[comparison-overlap]
        return found
    heads, head, at, left = table(_heads(texts), "i8"), word_of(text, 0), 0, len(texts)
    while left > 1:
        at, left = choose(heads[at + (left >> 1) - 1] < head, at + (left >> 1), at), left - (left >> 1)
    while at < len(heads) and heads[at] == head:
        if _text_at(texts, at) == text:
            return True
        at += 1
    return False

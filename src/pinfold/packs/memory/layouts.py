"""Layouts, which say what lies behind a pointer: so many bytes, some of which are typed slots for references.

Layouts are interned trees. A record's slots are spliced into its parent, and an array is one repeated part, so
`[Node; 1000000]` costs what `Node` does. Every function here is bounded by `MOST_PARTS` and `MOST_DEPTH`.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.semantics import Refusal, Type, TypeTrait
from pinfold.support.deadline import check_deadline
from pinfold.support.locks import fork_safe_lock

MOST_BYTES = 1 << 47
MOST_PARTS = 512
MOST_DEPTH = 32

_T = TypeVar("_T")
_interned: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
_interning = fork_safe_lock()


def interned(key: Hashable, create: Callable[[], _T]) -> _T:
    """The one live object for a key, which `create` makes if there is none.

    Keys hold the `id` of what their value refers to. A reference would keep a recursive layout alive for ever.
    """
    with _interning:
        found: _T | None = _interned.get(key)
        if found is None:
            found = _interned[key] = create()
        return found


class Slot(Type):
    """A type whose values are kept in memory only where a layout says so."""

    __slots__ = ("size",)
    size: int


class Part(NamedTuple):
    """One slot, or two or more repeats of a layout that has slots."""

    offset: int
    repeats: int
    item: Slot | Layout

    @property
    def end(self) -> int:
        return self.offset + self.repeats * self.item.size


class Target:
    """What a reference type points to: a layout, or the name of one."""

    __slots__ = ("__weakref__", "layout")
    layout: Layout


class Layout(Target):
    """A size in bytes and the slots in it, in order of offset. `compose` makes these."""

    __slots__ = ("accessed", "depth", "offsets", "parts", "size", "slots")

    def __init__(self, size: int, parts: tuple[Part, ...]) -> None:
        self.size = size
        self.parts = parts
        self.offsets = [part.offset for part in parts]
        nested = [(part.repeats, part.item) for part in parts if isinstance(part.item, Layout)]
        self.slots: int = len(parts) + sum(repeats * item.slots - 1 for repeats, item in nested)
        self.depth: int = 1 + max((item.depth for _, item in nested), default=0)
        self.accessed: dict[int, Type] = {}
        """For checks at run time: a type that has been found to lie at each of some offsets."""

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        return self

    def __repr__(self) -> str:
        if self.slots > 8:  # Parts are shared, so the whole tree may be exponentially larger than its source.
            return f"{{{self.size}, ...}}"
        parts = (
            f"{offset}: {item}" if repeats == 1 else f"{offset}: [{item}; {repeats}]"
            for offset, repeats, item in self.parts
        )
        return f"{{{self.size}, {', '.join(parts)}}}" if self.parts else str(self.size)

    def parts_within(self, start: int, end: int) -> Iterator[Part]:
        for index in range(max(bisect_right(self.offsets, start) - 1, 0), len(self.parts)):
            part = self.parts[index]
            if part.offset >= end:
                return
            if part.end > start:
                yield part

    def each_slot(self, base: int = 0) -> Iterator[tuple[int, Slot]]:
        for offset, repeats, item in self.parts:
            if isinstance(item, Slot):
                yield base + offset, item
            else:
                for index in range(repeats):
                    yield from item.each_slot(base + offset + index * item.size)


class Named(Target):
    """A layout by name, which is how one refers to itself. Slots of two names are different types."""

    __slots__ = ("name",)

    def __init__(self, name: str, layout: Layout | None = None) -> None:
        self.name = name
        self.layout = layout or plain(0)

    def __repr__(self) -> str:
        return self.name


class SlotBudget:
    """A limit on the slots in all the layouts of one module, counting an array as one.

    A few characters can derive a wide layout from another, so the size of a text does not bound their memory.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._spent = 0
        self._counted: set[Layout] = set()

    def charge(self, layout: Layout, span: Span | None = None) -> None:
        if layout not in self._counted:
            self._counted.add(layout)
            self._spent += len(layout.parts)
            if self._spent > self._limit:
                message = f"the module's layouts pass the limit of {self._limit:,} slots in all"
                raise CompileError.single("limit.layouts", message, span)


def compose(size: int, items: Iterable[tuple[int, int, Slot | Layout]]) -> Layout:
    """A layout from (offset, repeats, item). Items with no slots say nothing, and may overlap other such items."""
    if not 0 <= size <= MOST_BYTES:
        raise Refusal("layout.size", f"a size must be from 0 to 2**47 bytes, not {size}")
    parts: list[Part] = []
    for offset, repeats, item in items:
        if offset < 0 or repeats < 0 or offset + repeats * item.size > size:
            raise Refusal("layout.bounds", f"the part at offset {offset} does not fit in {size} bytes")
        if isinstance(item, Slot):
            if TypeTrait.SCOPED in item.traits:
                raise Refusal("layout.lasting", f"a slot must be lasting, and {item} is not")
            assert repeats == 1, "only a layout repeats"
            parts.append(Part(offset, 1, item))
        elif repeats == 1:
            check_deadline()
            parts += [Part(offset + part.offset, part.repeats, part.item) for part in item.parts]
        elif repeats and item.parts:
            parts.append(Part(offset, repeats, item))
        if len(parts) > MOST_PARTS:
            raise Refusal("layout.limit", f"a layout may not pass the limit of {MOST_PARTS} slots outside arrays")
    parts.sort(key=lambda part: part.offset)
    for before, after in pairwise(parts):
        if before.end > after.offset:
            raise Refusal("layout.overlap", f"the slots at offsets {before.offset} and {after.offset} overlap")
    layout = _layout(size, tuple(parts))
    if layout.depth > MOST_DEPTH:
        raise Refusal("layout.limit", f"arrays of slots may not pass the nesting limit of {MOST_DEPTH}")
    return layout


def _layout(size: int, parts: tuple[Part, ...]) -> Layout:
    key = (size, *[(offset, repeats, id(item)) for offset, repeats, item in parts])
    return interned(key, lambda: Layout(size, parts))


@lru_cache(maxsize=1024)
def plain(size: int) -> Layout:
    """The layout of so many bytes with no slots."""
    return compose(size, ())


def repeated(element: Layout, count: int) -> Layout:
    """The layout of an array."""
    return compose(element.size * count, [(0, count, element)])


def window(layout: Layout, offset: int, size: int) -> Layout:
    """The layout of `size` bytes at `offset`. Refuses a window that leaves the bound or cuts a slot."""
    if offset < 0 or size < 0 or offset + size > layout.size:
        raise Refusal("memory.bounds", f"{size} byte(s) at offset {offset} are outside the bound of {layout.size}")
    if size == layout.size:
        return layout
    return _window(layout, offset, size) if layout.parts and size else plain(size)


@lru_cache(maxsize=512)
def _window(layout: Layout, start: int, size: int) -> Layout:
    check_deadline()
    end = start + size
    items: list[tuple[int, int, Slot | Layout]] = []
    for offset, repeats, item in layout.parts_within(start, end):
        if isinstance(item, Slot):
            if offset < start or offset + item.size > end:
                raise Refusal("memory.slot", f"the access cuts through a slot of type {item}")
            items.append((offset - start, 1, item))
            continue
        at, stop = max(start, offset), min(end, offset + repeats * item.size)
        while at < stop:  # A ragged head, whole repeats, and a ragged tail.
            inside = (at - offset) % item.size
            whole = 0 if inside else (stop - at) // item.size
            piece = item if whole else window(item, inside, min(item.size - inside, stop - at))
            items.append((at - start, whole or 1, piece))
            at += (whole or 1) * piece.size
    return compose(size, items)


@lru_cache(maxsize=512)
def same(first: Layout, second: Layout) -> bool:
    """Whether both have the same slots at the same offsets. Large ones must also be grouped alike."""
    if first is second:
        return True
    if first.size != second.size or first.slots != second.slots or first.slots > MOST_PARTS:
        return False
    check_deadline()
    return list(first.each_slot()) == list(second.each_slot())


def slot_at(layout: Layout, offset: int) -> Slot | None:
    """The slot that starts exactly there."""
    for start, _, item in layout.parts_within(offset, offset + 1):
        if isinstance(item, Layout):
            return slot_at(item, (offset - start) % item.size)
        return item if start == offset else None
    return None

"""Memory as the interpreter and the python back end hold it.

A pointer is (region, offset), and a slice is (region, offset, length). Every access checks bounds, slots, writability
and liveness again, although the verifier has proved them. A failure here is therefore a hole in the verifier.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pinfold.errors import Fault, InternalError
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64
from pinfold.packs.memory.layouts import Layout, Slot, Target, repeated, same, slot_at, window
from pinfold.packs.memory.types import SIZES, Slice
from pinfold.packs.words import W8, W16, W32, W64
from pinfold.semantics import Refusal, Type
from pinfold.support.locks import cached_property, importing

OUT_OF_BOUNDS = Fault(IndexError, "index out of bounds: index {0}, length {1}")
BAD_RANGE = Fault(IndexError, "range out of bounds: {0}..{1}, length {2}")
NEGATIVE_LENGTH = Fault(ValueError, "cannot allocate a negative number of elements: {0}")
UNSET = Fault(None, "a pointer was loaded before it was set")

CODES: dict[Type, str] = {BOOL: "?", W8: "b", W16: "h", W32: "i", W64: "q", F32: "f", F64: "d"}
_FORMATS = {type: struct.Struct(f"={code}") for type, code in CODES.items()}
# What Python spends on a region and on a filled slot, beyond their bytes.
_REGION_BYTES, _SLOT_BYTES = 256, 128
_STRIP = 1 << 20
_STRIP_OUT = 1 << 18
_BYTES_PER_FUEL = 64
_MOST_REMEMBERED = 1024
_array = lru_cache(maxsize=256)(repeated)


class Unsound(InternalError):
    """An access by verified code that the verifier should have refused."""


class Region:
    """One allocation. It repeats `element`, which is None if there are no slots."""

    __slots__ = ("charged", "data", "element", "size", "slots", "writable")

    def __init__(self, data: Any, writable: bool, element: Layout | None = None, charged: int = 0) -> None:
        self.data = data
        self.size = len(data)
        self.writable = writable
        self.element = element
        self.slots: dict[int, Any] = {}
        self.charged = charged

    @property
    def layout(self) -> Layout | None:
        return self.element and _array(self.element, self.size // self.element.size)

    def free(self) -> None:
        self.data, self.size, self.slots = None, -1, {}

    def check(self, offset: int, size: int, writing: bool) -> Layout | None:
        """Check bounds, liveness and writability, and give the slots among these bytes if there are any."""
        if offset < 0 or offset + size > self.size:
            raise Unsound(f"access to {size} bytes at {offset} of {'a freed region' if self.size < 0 else self.size}")
        if writing and not self.writable:
            raise Unsound("write to a read-only region")
        layout = self.layout
        if layout is None:
            return None
        try:
            seen = window(layout, offset, size)
        except Refusal as refusal:
            raise Unsound(refusal.message) from None
        return seen if seen.parts else None

    def check_access(self, offset: int, type: Type, writing: bool) -> None:
        """Check that a value of the type lies at the offset, and remember that it does.

        `load` and `store` skip this for plain bytes in bounds, and for what it has remembered.
        """
        size = type.size if isinstance(type, Slot) else SIZES[type]
        slots = self.check(offset, size, writing)
        if (slots and slot_at(slots, 0) is not type) or (not slots and isinstance(type, Slot)):
            raise Unsound(f"offset {offset} does not hold a {type}")
        element = self.element
        if element and offset % element.size + size <= element.size and len(element.accessed) < _MOST_REMEMBERED:
            element.accessed[offset % element.size] = type


Pointer = tuple[Region, int]
SliceValue = tuple[Region, int, int]
_NOTHING = Region(b"", writable=True)


@dataclass(eq=False)
class Data:
    """Read-only data, or a static. Bytes past `content` are zero. Neither holds slots."""

    name: str
    size: int
    content: bytes = field(repr=False)
    writable: bool

    @cached_property
    def region(self) -> Region:
        """The memory that Python code uses. Read-only content that is whole serves as it is, uncopied."""
        if not self.writable and len(self.content) == self.size:
            return Region(self.content, writable=False)
        data = _zeroed(self.size)
        memoryview(data)[: len(self.content)] = self.content
        return Region(data, self.writable)


class Arena:
    """The regions of one host call. Frames die on return; the heap lasts until a function that may free it returns."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.frames: list[Region] = []
        self.heap: list[Region] = []
        self.exposed: dict[Region, int] = {}

    def new(self, element: Layout, count: int, pool: list[Region]) -> Region:
        size = element.size * count
        charged = size + _REGION_BYTES + _SLOT_BYTES * element.slots * count
        self.execution.allocate(charged)
        if size >= _BYTES_PER_FUEL:
            self.execution.charge(size // _BYTES_PER_FUEL)
        region = Region(_zeroed(size), True, element if element.parts else None, charged)
        pool.append(region)
        return region

    def mark(self) -> tuple[int, int]:
        return len(self.frames), len(self.heap)

    def release(self, mark: tuple[int, int], heap_too: bool) -> None:
        """Free the frames made since `mark`, and the heap too if asked."""
        for pool, kept in ((self.frames, mark[0]), (self.heap, mark[1] if heap_too else len(self.heap))):
            while len(pool) > kept:
                region = pool.pop()
                self.execution.memory += region.charged
                self.exposed.pop(region, None)
                region.free()


def _zeroed(size: int) -> bytearray | memoryview:
    """Writable zeros. Large ones are mapped, and their pages take no memory until they are used."""
    if size < _STRIP:
        return bytearray(size)
    try:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError:
        raise MemoryError from None
    with suppress(AttributeError, OSError):  # One step of a program must not cost the zeroing of a huge page.
        pages.madvise(mmap.MADV_NOHUGEPAGE)
    return memoryview(pages)


def reserve(arena: Arena, layout: Target, alignment: int) -> Pointer:
    return arena.new(layout.layout, 1, arena.frames), 0


def allocate(arena: Arena, layout: Target) -> Pointer:
    return arena.new(layout.layout, 1, arena.heap), 0


def allocate_slice(arena: Arena, count: int, layout: Target) -> SliceValue:
    if count < 0:
        raise NEGATIVE_LENGTH.trap(count)
    return arena.new(layout.layout, count, arena.heap), 0, count


def load(base: Pointer, type: Type, offset: int) -> Any:
    region, at = base
    at += offset
    format, element = _FORMATS.get(type), region.element
    if element:
        if element.accessed.get(at % element.size) is not type or not 0 <= at < region.size:
            region.check_access(at, type, False)
    elif not (format and 0 <= at <= region.size - format.size):
        region.check_access(at, type, False)
    if format:
        return format.unpack_from(region.data, at)[0]
    if value := region.slots.get(at):
        return value
    if isinstance(type, Slice):
        return _NOTHING, 0, 0
    raise UNSET.trap()


def store(value: Any, base: Pointer, type: Type, offset: int) -> None:
    region, at = base
    at += offset
    format, element = _FORMATS.get(type), region.element
    if element:
        if element.accessed.get(at % element.size) is not type or not (0 <= at < region.size and region.writable):
            region.check_access(at, type, True)
    elif not (format and 0 <= at <= region.size - format.size and region.writable):
        region.check_access(at, type, True)
    if format:
        format.pack_into(region.data, at, value)
    else:
        region.slots[at] = value


def is_set(base: Pointer, offset: int) -> bool:
    region, at = base
    at += offset
    if region.slots.get(at):
        return True
    element = region.element
    if not (element and 0 <= at < region.size and isinstance(element.accessed.get(at % element.size), Slot)):
        slots = region.check(at, 8, False)
        if not (slots and (slot := slot_at(slots, 0))):
            raise Unsound("plain bytes were tested as a slot")
        region.check_access(at, slot, False)
    return False


def _copy(execution: Execution, to: Pointer, source: Pointer | None, size: int) -> None:
    """Copy bytes and slots, in strips so that the clock is seen. With no source, it writes zeros."""
    (region, at), (origin, start) = to, source or (_NOTHING, 0)
    slots = region.check(at, size, True)
    if source:
        found = origin.check(start, size, False)
        if not (same(slots, found) if slots and found else slots is found):
            raise Unsound("bytes were copied between different layouts")
    strips = range(0, size, _STRIP)
    backwards = size > _STRIP and source and address(to) > address(source)  # The two may overlap.
    for done in reversed(strips) if backwards else strips:
        count = min(_STRIP, size - done)
        execution.charge(count // _BYTES_PER_FUEL)
        piece = bytes(origin.data[start + done : start + done + count]) if source else bytes(count)
        region.data[at + done : at + done + count] = piece
    moved = {}
    for offset, _ in slots.each_slot() if slots else ():
        execution.charge(4)
        moved[at + offset] = origin.slots.get(start + offset)
    region.slots.update(moved)


def clear(execution: Execution, base: Pointer, size: int) -> None:
    _copy(execution, base, None, size)


def blit(execution: Execution, to: Pointer, source: Pointer, size: int) -> None:
    _copy(execution, to, source, size)


def element(base: Pointer, index: int, length: int, stride: int) -> Pointer:
    if not 0 <= index < length:
        raise OUT_OF_BOUNDS.trap(index, length)
    return base[0], base[1] + index * stride


def index(sequence: SliceValue, position: int, stride: int) -> Pointer:
    region, at, length = sequence
    if not 0 <= position < length:
        raise OUT_OF_BOUNDS.trap(position, length)
    return region, at + position * stride


def span(sequence: SliceValue, start: int, size: int) -> Pointer:
    region, at, length = sequence
    if not 0 <= start <= length - size:
        raise BAD_RANGE.trap(start, W64.wrap(start + size), length)
    return region, at + start


def subslice(sequence: SliceValue, start: int, end: int, stride: int) -> SliceValue:
    region, at, length = sequence
    if not 0 <= start <= end <= length:
        raise BAD_RANGE.trap(start, end, length)
    return region, at + start * stride, end - start


def plain_bytes(reference: Pointer | SliceValue, size: int) -> SliceValue:
    """What a pointer to `size` plain bytes, or a slice of such elements, refers to, as a slice of bytes."""
    region, at, *length = reference
    size *= length[0] if length else 1
    if region.check(at, size, False):
        raise Unsound("slots were copied out")
    return region, at, size


def read(sequence: SliceValue, start: int, count: int) -> bytes:
    """A copy of part of what `plain_bytes` gave."""
    region, at, _ = sequence
    return bytes(region.data[at + start : at + start + count])


def paid_strips(execution: Execution, sequence: SliceValue, discard: bool = False) -> Iterator[bytes]:
    """Copies of the successive parts of what `plain_bytes` gave. With `discard`, its pages go once they are read."""
    region, at, size = sequence
    for done in range(0, size, _STRIP_OUT):
        count = min(_STRIP_OUT, size - done)
        execution.charge(count // _BYTES_PER_FUEL)
        yield read(sequence, done, count)
        if discard and count == _STRIP_OUT:
            with suppress(AttributeError, OSError):  # A small region is not mapped, and not every system can.
                region.data.obj.madvise(mmap.MADV_DONTNEED, (at + done) & -mmap.PAGESIZE, count)


def address(base: Pointer) -> int:
    with importing():
        import numpy

    region, at = base
    region.check(0, 0, False)
    return int(numpy.frombuffer(region.data, numpy.uint8).ctypes.data) + at


def expose(arena: Arena, base: Pointer) -> int:
    """A pointer's address, noted so that `forge` can find its region again."""
    arena.exposed[base[0]] = address(base) - base[1]
    return arena.exposed[base[0]] + base[1]


def forge(arena: Arena, number: int) -> Pointer:
    """A pointer into the region that the number came from, or else into the host's own memory."""
    for region, start in arena.exposed.items():
        if start <= number < start + region.size:
            return region, number - start
    return Region(memoryview((ctypes.c_char * (1 << 47)).from_address(number)).cast("B"), writable=True), 0

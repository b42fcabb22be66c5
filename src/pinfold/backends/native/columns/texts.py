"""Writes a column of text as Arrow's views, and turns those into offsets.

A text that is too long for its view goes to the column's *heap*, of which each thread takes a slab at a time.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable

from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.storage import HEAP_ADDRESS, HEAP_INDEX, HEAP_SIZE, HEAP_USED, MOST_IN_VIEW

_SLAB_BYTES = 32 << 10
_BLOCK = 16


def store_view(
    view: Val, heap: Record, slab: Record, words: Parts, text: Parts, is_full: Callable[[Val], None]
) -> None:
    """`text` has at least the view's bytes, and a word. `slab` has where this thread writes next, and its end.

    Whether a text fits its view is hard to predict, so a short one is copied too, to nowhere.
    """
    body, (data, room) = view.body, text
    size = (words[0] & 0xFFFFFFFF).min(room)
    is_long = size > MOST_IN_VIEW
    needed = is_long.select(size, 0)
    with body.when((needed > slab[1] - slab[0]) | (room < 8), RARELY):
        taken = size.max(_SLAB_BYTES)
        start = heap.place(HEAP_USED).atomic("add", taken)
        is_full((start + taken > heap[HEAP_SIZE]) | (room < 8))
        slab[0], slab[1] = start, start + taken
    start, copied = slab[0], needed.max(8)
    slab[0] = start + needed
    to = is_long.select(heap.pointer(HEAP_ADDRESS) + start, body.alloca("i64"))
    for at in (body.word(0), (copied - 8).min(8), (copied - _BLOCK).max(0), copied - 8):
        (to + at).store((data + at).load("i64"))
    with body.when(needed > 2 * _BLOCK):
        body.external("ptr", "memcpy", to, data, size)
    view.store(words[0] & -(1 << 32) | size)
    (view + 8).store(is_long.select(start << 32 | heap[HEAP_INDEX], words[1]))


@routine("i64", "ptr", "i64", "ptr", "ptr")
def flatten_views(unit: Unit, body: Body, views: Val, count: Val, heaps: Val, data: Val) -> None:
    """Copy the texts end to end, and overwrite the views with their offsets. `data` must have a block to spare."""
    end = Variable(body.word(0))
    with body.count(0, count) as row:
        view, to = Record(views + row * 16), data + end.get()
        head, tail = view[0], view[1]
        size = head & 0xFFFFFFFF
        to.store(head >> 32 | tail << 32)
        (to + 8).store(tail >> 32)
        with body.when(size > MOST_IN_VIEW):
            body.external("ptr", "memcpy", to, (heaps + (tail & 0xFFFFFFFF) * 8).load("ptr") + (tail >> 32), size)
        (views + row * 8).store(end.get())
        end.set(end.get() + size)
    (views + count * 8).store(end.get())
    body.ret(end.get())


def flattener() -> Callable[[int, int, int, int], int]:
    """`flatten_views`, once a kernel that writes text has been loaded."""
    word = ctypes.c_int64
    return ctypes.CFUNCTYPE(word, word, word, word, word)(flatten_views.address)

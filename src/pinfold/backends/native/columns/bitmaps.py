"""Arrow's bitmaps. A kernel expands a batch of one into bytes, which vectorise, and packs its results the same way."""

from __future__ import annotations

from pinfold.backends.native.llvm.builder import Body, Val, Variable
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.storage import BATCH_ROWS

STAGE_BYTES = BATCH_ROWS + 64
"""Room for a batch as bytes, which are written 64 at a time."""


def _low_bits(count: Val) -> Val:
    return (count > 63).select(-1, (count.like(1) << count.max(0)) - 1)


@routine("void", "ptr", "ptr", "i64", "i64", "i64")
def unpack_bits(unit: Unit, body: Body, flags: Val, bitmap: Val, first: Val, count: Val, flip: Val) -> None:
    """Write up to a batch of bits, from bit `first` and xored with `flip`, as bytes. No bitmap counts as all ones."""
    copy, shift = body.alloca(f"[{BATCH_ROWS // 8 + 16} x i8]"), first & 7
    with body.when(bitmap.eq(0)):
        body.external("ptr", "memset", copy, body.constant("i32", 0xFF), BATCH_ROWS // 8 + 16)
    with body.when(bitmap.ne(0)):  # The bitmap may end with its last byte, so whole words are read from a copy.
        body.external("ptr", "memcpy", copy, bitmap + (first >> 3), (shift + count + 7) >> 3)
    with body.count(0, count, 64) as done:
        low, high = ((copy + (done >> 3) + offset).load("i64").frozen() for offset in (0, 8))
        bits = body.intrinsic("fshr", high, low, shift) ^ flip
        (flags + done).store(bits.cast("bitcast", "<64 x i1>").cast("zext", "<64 x i8>"))
    body.ret()


@routine("void", "ptr", "ptr", "i64", "i64", "i64")
def pack_bits(unit: Unit, body: Body, flags: Val, bitmap: Val, start: Val, stop: Val, flip: Val) -> None:
    """Write some rows of one batch as bits, xored with `flip`. In a word, earlier bits stay and later ones become 0."""
    with body.count(start & -64, stop, 64) as row:
        place, earlier, kept = bitmap + (row >> 3), _low_bits(start - row), Variable(body.word(0))
        with body.when(earlier.ne(0)):
            kept.set(place.load("i64") & earlier)
        loaded = (flags + (row & (BATCH_ROWS - 1))).load("<64 x i8>").frozen()
        bits = body.value("<64 x i1>", f"icmp ne {loaded}, zeroinitializer").cast("bitcast", "i64") ^ flip
        place.store(kept.get() | (bits & _low_bits(stop - row) & ~earlier))
    body.ret()

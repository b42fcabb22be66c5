"""The arena: the memory that one call allocates. It has two halves, the heap and the frames too large for the stack.

Each half is a stack of bytes in a list of chunks, which are mapped as they are needed. The context has three words for
it: the chunk in use, the top of what is taken, and the end up to which code may take more without asking. What is
mapped stays within an eighth of the memory limit, and a few pages, above what has been in use at one time.
"""

from __future__ import annotations

from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.runtime import os
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.meters import OWN_MEMORY
from pinfold.backends.native.runtime.unit import Unit, routine

HALVES = (Field.HEAP, Field.FRAMES)
_CHUNK, _TOP, _END = range(3)
_SIZE, _PREVIOUS, _NEXT, _BEFORE = range(4)
"""The header of a chunk. BEFORE is how many bytes are in use in the chunks before it."""
_HEADER_BYTES = 64
_GAP_BYTES = 16
"""Left unused at a chunk's end, so that no top is also the address of a chunk that is mapped just above."""
_SKEW = 4096 - 64
"""A chunk goes on at the same place in a page. Arrays that all began a page would evict one another from the cache."""
_GRAIN = 64 << 10
"""A multiple of the page size on every processor."""
_LEAST_CHUNK, _MOST_SLACK, _MOST_SPARE = 256 << 10, 1 << 20, 48 << 20


def _chunk(address: Val) -> Record:
    return Record(address.cast("inttoptr", "ptr"))


def _rounded(size: Val) -> Val:
    return (size + (_GRAIN - 1)) & -_GRAIN


def _halves(context: Context) -> list[Record]:
    return [Record(context.place(half)) for half in HALVES]


def clear(context: Context) -> None:
    for half in HALVES:
        for word in (_CHUNK, _TOP, _END):
            context[half + word] = 0


def _in_use(half: Record) -> Val:
    body = half.address.body
    used = Variable(body.word(0))
    with body.when(half[_CHUNK].ne(0)):
        used.set(_chunk(half[_CHUNK])[_BEFORE] + half[_TOP] - half[_CHUNK] - _HEADER_BYTES)
    return used.get()


def room(context: Context) -> Val:
    """How many more bytes the memory limit allows."""
    heap, frames = _halves(context)
    return context[Field.MEMORY] - _in_use(heap) - _in_use(frames)


def top(context: Context, half: Field) -> Val:
    """A mark to rewind to. It is 0 until the half is first used."""
    return context[half + _TOP]


def lacks(context: Context, half: Field, size: Val) -> Val:
    """Whether `make_room` must be called before `take`."""
    return size.above(context[half + _END] - context[half + _TOP])


def take(context: Context, half: Field, size: Val) -> Val:
    """The address of that many bytes, which the caller must zero."""
    start = context[half + _TOP]
    context[half + _TOP] = start + size
    return start.cast("inttoptr", "ptr")


@routine("void", "i64")
def unmap_chunks(unit: Unit, body: Body, first: Val) -> None:
    """Unmap a chunk, if there is one, and those after it."""
    chunk = Variable(first)
    body.place("again")
    with body.when(chunk.get().ne(0)):
        following = _chunk(chunk.get())[_NEXT]
        os.unmap_pages(chunk.get(), _chunk(chunk.get())[_SIZE])
        chunk.set(following)
        body.jump("again")
    body.ret()


def _trim(unit: Unit, half: Record) -> None:
    """Give back what lies above the top, before more is mapped."""
    body = half.address.body
    with body.when(half[_CHUNK].ne(0)):
        chunk, needed = _chunk(half[_CHUNK]), _rounded(half[_TOP] - half[_CHUNK] + _GAP_BYTES)
        unmap_chunks(unit, body, chunk[_NEXT])
        chunk[_NEXT] = 0
        with body.when(chunk[_SIZE] - needed > _MOST_SLACK):
            os.unmap_pages(half[_CHUNK] + needed, chunk[_SIZE] - needed)
            chunk[_SIZE] = needed
        half[_END] = half[_TOP]


def trim(unit: Unit, context: Context) -> None:
    for half in _halves(context):
        _trim(unit, half)


def heap_holds(context: Context, address: Val) -> Val:
    """Whether an address lies in the heap."""
    body, number = address.body, address.cast("ptrtoint", "i64")
    chunk, again = Variable(context[Field.HEAP + _CHUNK]), body.fresh("again")
    body.place(again)
    with body.when(chunk.get().ne(0)), body.when((number - chunk.get()).above(_chunk(chunk.get())[_SIZE] - 1)):
        chunk.set(_chunk(chunk.get())[_PREVIOUS])
        body.jump(again)
    return chunk.get().ne(0)


def _spare(unit: Unit, body: Body, half: Val | int) -> Val:
    """Where the chunks of a half wait for the next call, because mapping and faulting cost more than a short one."""
    return unit.shared(body, "spare chunks") + (body.word(half) - Field.HEAP) * 8


@routine("i1", "ptr", "i64", "i64", attributes=f"cold {OWN_MEMORY}")
def make_room(unit: Unit, body: Body, address: Val, which: Val, size: Val) -> None:
    """Move a half's end so that `size` more bytes fit, in another chunk if need be. Says whether they may."""
    context, half = Context(address), Record(address + which * 8)
    allowed = room(context)
    context.fail_if((allowed < 0) | size.above(allowed), Status.MEMORY, 0)
    current, needed = half[_CHUNK], size + _HEADER_BYTES + _GAP_BYTES + _SKEW
    following, current_size = Variable(body.word(0)), Variable(body.word(0))
    with body.when(current.ne(0)):
        following.set(_chunk(current)[_NEXT])
        current_size.set(_chunk(current)[_SIZE])
    with body.when(half[_TOP] + size + _GAP_BYTES > current + current_size.get()):
        with body.when(current.eq(0)):
            following.set(_spare(unit, body, which).atomic("xchg", 0))
        with body.when(following.get().ne(0)):
            body.leave_if(~(needed > _chunk(following.get())[_SIZE]), "enter", "")
        unmap_chunks(unit, body, current.eq(0).select(following.get(), 0))
        trim(unit, context)
        length = _rounded((current_size.get() * 2).min(context[Field.MEMORY] >> 3).max(_LEAST_CHUNK).max(needed))
        following.set(os.map_pages(length))
        context.fail_if(following.get().eq(0), Status.NO_MEMORY, 0)
        _chunk(following.get())[_SIZE] = length
        body.place("enter")
        entered = _chunk(following.get())
        before = _in_use(half)
        entered[_PREVIOUS], entered[_BEFORE] = current, before - (before & _SKEW)
        with body.when(current.ne(0)):
            _chunk(current)[_NEXT] = following.get()
        half[_CHUNK], half[_TOP] = following.get(), following.get() + _HEADER_BYTES + (before & _SKEW)
    for each in _halves(context):  # The room goes to one half at a time.
        each[_END] = each[_TOP]
    half[_END] = (half[_CHUNK] + _chunk(half[_CHUNK])[_SIZE] - _GAP_BYTES).min(half[_TOP] + allowed.min(1 << 47))
    body.ret(1)


@routine("void", "ptr", "i64", "i64", attributes=f"cold {OWN_MEMORY}")
def leave_chunks(unit: Unit, body: Body, address: Val, which: Val, mark: Val) -> None:
    """Go back to the chunk that holds a mark, or for 0 to the start of the first. The others stay mapped."""
    half = Record(address + which * 8)
    body.place("again")
    chunk = _chunk(half[_CHUNK])
    with body.when(~chunk[_SIZE].above(mark - half[_CHUNK]) & chunk[_PREVIOUS].ne(0)):
        half[_CHUNK] = chunk[_PREVIOUS]
        body.jump("again")
    half[_TOP] = half[_END] = mark.eq(0).select(half[_CHUNK] + _HEADER_BYTES, mark)
    body.ret()


def rewind(unit: Unit, context: Context, half: Field, mark: Val) -> None:
    """Free all that a half has given since `mark` was its top."""
    body, chunk = mark.body, context[half + _CHUNK]
    is_in_another = (mark - chunk).above(context[half + _TOP] - chunk)
    context[half + _TOP] = mark
    with body.when(is_in_another, RARELY):
        leave_chunks(unit, body, context.address, half, mark)
    # These bytes may next be slots where they were plain, and LLVM is told that the two never meet.
    body.emit('fence syncscope("singlethread") seq_cst')


@routine("void", "ptr")
def release_arena(unit: Unit, body: Body, address: Val) -> None:
    """Keep each half as the spare if it is small, and otherwise unmap it."""
    for which, half in zip(HALVES, _halves(Context(address)), strict=True):
        with body.when(half[_CHUNK].ne(0)):
            leave_chunks(unit, body, address, which, 0)
            chunk, total, again = Variable(half[_CHUNK]), Variable(body.word(0)), body.fresh("again")
            body.place(again)
            total.set(total.get() + _chunk(chunk.get())[_SIZE])
            chunk.set(_chunk(chunk.get())[_NEXT])
            body.leave_if(chunk.get().ne(0), again, "")
            unwanted = Variable(half[_CHUNK])
            with body.when(total.get() < _MOST_SPARE):
                unwanted.set(_spare(unit, body, which).atomic("xchg", half[_CHUNK]))
            unmap_chunks(unit, body, unwanted.get())
    body.ret()


def unmap_all(unit: Unit, context: Context) -> None:
    """Empty the arena, and keep no spare."""
    body = context.address.body
    for which, half in zip(HALVES, _halves(context), strict=True):
        with body.when(half[_CHUNK].ne(0)):
            leave_chunks(unit, body, context.address, which, 0)
            unmap_chunks(unit, body, half[_CHUNK])
    clear(context)


def release(unit: Unit, context: Context) -> None:
    body = context.address.body
    with body.when((context[Field.HEAP + _CHUNK] | context[Field.FRAMES + _CHUNK]).ne(0)):
        release_arena(unit, body, context.address)

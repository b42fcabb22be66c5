"""The lowering table's rows for memory and calls."""

from __future__ import annotations

from pinfold.backends.native.llvm.builder import PLAIN_BYTES, RARELY, SLOT_BYTES, Val
from pinfold.backends.native.lower.functions import MOST_FRAME_BYTES, FunctionWriter, Row
from pinfold.backends.native.lower.prepared import SMALL_BYTES
from pinfold.backends.native.lower.shapes import Parts, parts_of
from pinfold.backends.native.runtime import arena, calls, meters
from pinfold.backends.native.runtime.context import Field, Status
from pinfold.packs.bools import BOOL
from pinfold.packs.memory.layouts import Slot, Target
from pinfold.packs.memory.regions import BAD_RANGE, NEGATIVE_LENGTH, OUT_OF_BOUNDS, UNSET, Data
from pinfold.packs.memory.types import WILD, FunctionPointer, Slice
from pinfold.semantics import Type

_FEW_BYTES = 64


def _copy(writer: FunctionWriter, to: Val, source: Val | None, size: Val | int) -> None:
    """Copy bytes, or with no source write zeros."""
    body = writer.body
    if isinstance(size, Val) or size > SMALL_BYTES:
        origin = source or body.constant("ptr", 0)
        writer.spend(meters.move(writer.unit, body, writer.context.address, writer.fuel.get(), to, origin, size))
    elif source:
        body.external("void", "llvm.memmove.p0.p0.i64", to, source, size, body.constant("i1", False))
    else:
        body.zero(to, size)


def _take(writer: FunctionWriter, half: Field, size: Val | int) -> Val:
    """Zeroed bytes from one half of the arena."""
    body, context = writer.body, writer.context
    rounded = body.word((max(size, 1) + 7) & -8) if isinstance(size, int) else (size.max(1) + 15) & -16
    with body.when(arena.lacks(context, half, rounded), RARELY):
        writer.unwind_if(~arena.make_room(writer.unit, body, context.address, half, rounded))
    address = arena.take(context, half, rounded)
    if isinstance(size, int):
        _copy(writer, address, None, size)
        return address
    is_few = ~rounded.above(_FEW_BYTES)
    with body.when(is_few):
        for at in range(0, _FEW_BYTES, 16):
            body.zero(address + (rounded - 16).min(at), 16)
    with body.when(~is_few):
        _copy(writer, address, None, size)
    return address


def _reserve(writer: FunctionWriter, layout: Target, alignment: int) -> Val:
    size, alignment = layout.layout.size, min(alignment, 64)
    if writer.frame_bytes + size + alignment > MOST_FRAME_BYTES:
        writer.marks.setdefault(Field.FRAMES, arena.top(writer.context, Field.FRAMES))
        return _take(writer, Field.FRAMES, size)
    writer.frame_bytes += size + alignment
    address = writer.body.alloca(f"[{max(size, 1)} x i8]", alignment)
    writer.body.zero(address, size)
    return address


def _allocate_slice(writer: FunctionWriter, count: Val, layout: Target) -> Parts:
    stride = layout.layout.size
    writer.trap_if(count < 0, NEGATIVE_LENGTH, count)
    writer.exceed_if(count > (1 << 60) // stride, Status.MEMORY)
    return _take(writer, Field.HEAP, count * stride), count


def _aliasing(writer: FunctionWriter, type: Type | None) -> str:
    if "unsafe" in writer.prepared.planner.semantics.capabilities:
        return ""
    return SLOT_BYTES if type is None or isinstance(type, Slot) else PLAIN_BYTES


def _load(writer: FunctionWriter, base: Val, type: Type, offset: int) -> Val | Parts:
    """Load a value. Another thread may be writing a host's buffer, so it is frozen before anything checks it."""
    aliasing = _aliasing(writer, type)
    if type is BOOL:
        return (base + offset).load("i8", aliasing).frozen().ne(0)
    parts = tuple((base + (offset + 8 * index)).load(part, aliasing) for index, part in enumerate(parts_of(type)))
    if not isinstance(type, Slot):
        return parts[0].frozen() if writer.is_relied_on else parts[0]
    if not isinstance(type, Slice):
        writer.trap_if(parts[0].eq(0), UNSET)
    return parts


def _store(writer: FunctionWriter, value: Val | Parts, base: Val, type: Type, offset: int) -> None:
    for index, part in enumerate([value] if isinstance(value, Val) else value):
        (base + (offset + 8 * index)).store(part.cast("zext", "i8") if type is BOOL else part, _aliasing(writer, type))


def _element(writer: FunctionWriter, base: Val, index: Val, length: Val | int, stride: int) -> Val:
    body = writer.body
    writer.trap_if(index.compare("uge", length), OUT_OF_BOUNDS, index, body.word(length))
    flag = "" if writer.operand_types[0] is WILD else "inbounds"
    return body.value("ptr", f"getelementptr {flag} [{stride} x i8], {base}, {index}")


def _stride(
    writer: FunctionWriter, sequence: Parts, first: Val, step: Val, rounds: Val, round: Val, stride: int
) -> Val:
    body, (base, length) = writer.body, sequence
    reach = body.external("{i64, i1}", "llvm.smul.with.overflow.i64", rounds - 1, step)
    last = first + body.field(reach, 0, "i64")  # If this wraps, it is past any length.
    is_outside = body.field(reach, 1, "i1") | (rounds < 1) | body.intrinsic("umax", first, last).compare("uge", length)
    writer.trap_if(is_outside, OUT_OF_BOUNDS, first, length)
    writer.trap_if(round.compare("uge", rounds), OUT_OF_BOUNDS, round, rounds)
    start = body.value("ptr", f"getelementptr inbounds [{stride} x i8], {base}, {first}")
    return body.value("ptr", f"getelementptr inbounds [{stride} x i8], {start}, {round.binary('mul nsw', step)}")


def _subslice(writer: FunctionWriter, sequence: Parts, start: Val, end: Val, stride: int) -> Parts:
    base, length = sequence
    writer.trap_if(start.above(end) | end.above(length), BAD_RANGE, start, end, length)
    return base + start * stride, end - start


def _span(writer: FunctionWriter, sequence: Parts, start: Val, size: int) -> Val:
    base, length = sequence
    starts = writer.body.intrinsic("usub.sat", length, length.like(size - 1))
    writer.trap_if(start.compare("uge", starts), BAD_RANGE, start, start + size, length)
    return base + start


def _data_address(writer: FunctionWriter, data: Data) -> Val:
    return writer.unit.data(writer.body, data, data.content, data.size, data.writable)


def _parts(operands: tuple[Val | Parts, ...]) -> list[Parts]:
    return [(operand,) if isinstance(operand, Val) else operand for operand in operands]


def _call(writer: FunctionWriter, *operands: Val | Parts, function: str) -> Parts:
    signature = writer.prepared.module.functions[function].signature
    return writer.enter(writer.scope.symbols[function], signature, _parts(operands))


def _call_indirect(writer: FunctionWriter, callee: Val, *operands: Val | Parts) -> Parts:
    type = writer.operand_types[0]
    assert isinstance(type, FunctionPointer)
    return writer.enter(callee, type.signature, _parts(operands))


def _exit(writer: FunctionWriter, status: Val) -> None:
    writer.context[Field.FIRST] = status
    writer.exceed_if(writer.body.constant("i1", True), Status.EXIT)


ROWS: dict[str, Row] = {
    "reserve": _reserve,
    "alloc": lambda writer, layout: _take(writer, Field.HEAP, layout.layout.size),
    "alloc_slice": _allocate_slice,
    "load": _load,
    "store": _store,
    "isset": lambda writer, base, offset: (base + offset).load("ptr", _aliasing(writer, None)).ne(0),
    "clear": lambda writer, base, size: _copy(writer, base, None, size),
    "blit": _copy,
    "add.ptr": lambda writer, base, offset: base + offset,
    "elem": _element,
    "slice": lambda writer, base, length, layout: (base, writer.body.word(length)),
    "len": lambda writer, sequence: sequence[1],
    "index": lambda writer, sequence, index, stride: _element(writer, sequence[0], index, sequence[1], stride),
    "stride": _stride,
    "subslice": _subslice,
    "span": _span,
    "data_address": _data_address,
    "function_address": lambda writer, function: Val(writer.body, "ptr", f"@{writer.scope.symbols[function]}"),
    "call": _call,
    "call_indirect": _call_indirect,
    "ptrtoint": lambda writer, base: base.cast("ptrtoint", "i64") + calls.secret(writer.unit, writer.body),
    "expose": lambda writer, base: base.cast("ptrtoint", "i64"),
    "mkptr": lambda writer, number: number.cast("inttoptr", "ptr"),
    "charge": lambda writer, steps, surcharge: writer.charge(steps + (surcharge & writer.context[Field.LARGE])),
    "exit": _exit,
}

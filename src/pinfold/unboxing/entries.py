"""Unboxes a function for calls whose arguments have some shapes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pinfold import ssa
from pinfold.boundary.shapes import Shape
from pinfold.boundary.unboxed import ENTRY, UnboxedCall
from pinfold.library import tape
from pinfold.library.arrays import Array
from pinfold.library.utf8 import room_for
from pinfold.packs.control import CALL, FAIL, WRAP
from pinfold.packs.memory.callables import ALLOC, ALLOC_SLICE
from pinfold.packs.values.census import BEGIN
from pinfold.semantics import Module
from pinfold.unboxing.handlers import handle
from pinfold.unboxing.intrinsics import subslice
from pinfold.unboxing.kinds import Gap, Sliced
from pinfold.unboxing.program import RAISES, Gaps, Program, Source
from pinfold.unboxing.rounds import settle, tidy
from pinfold.unboxing.subset import attribute
from pinfold.unboxing.values import NOTHING, TRUE, Compound, Either, Known, Slice, Value, constant_of


def unbox_call(
    module: Module[ssa.Function], function: str, shapes: Sequence[Shape], is_partial: bool = False
) -> UnboxedCall:
    """Raises `CompileError`, with the place, for code that has no machine code. With `is_partial` it gives up."""
    calls = [call for each in module.functions.values() for call in each.calls()]
    source = Source(module, handle, Gaps(give_up=is_partial))
    lends = any(call.callee is BEGIN and call.attributes["lends_arrays"] for call in calls)

    def emit(program: Program) -> None:
        program.begin(ENTRY)
        entry, numbers, arguments = program.block, program.kinds.numbers, []
        reader = program.call(Known(tape.Reader), [program.parameter(entry, Sliced(numbers("u1"), False)), Known(0)])
        for at, shape in enumerate(shapes):
            program.context = program.root[at]
            if not shape.is_array:
                arguments.append(program.run(tape.read_value, reader, Known(shape)))
                continue
            items = program.parameter(entry, Sliced(numbers(shape.detail.dtype), lends and at in source.written))
            arguments.append(program.run(tape.read_array, reader, Known(shape), Known(at), items))
        program.state, program.context = {}, program.root
        room = program.run(room_for, Known(tape.FIRST_ROOM))  # So that a small result needs no memory after a write.
        lent: list[Slice] = []
        result = _with_arrays_lent(program, program.inline(function, lambda: program.body(function, arguments)), lent)
        out = program.call(Known(tape.Writer), [room, Known(0), NOTHING if source.mutates else TRUE])
        program.run(tape.write_value, out, result)
        data = attribute(program, out, "data")
        assert isinstance(data, Slice)
        results = [subslice(program, data, None, attribute(program, out, "at")), *lent]
        program.finish([each.value for each in results], [program.types_of(each.kind)[0] for each in results])

    program, _ = settle(source, emit)
    is_exact = bool(program.writes) and not program.catches and not _may_give_up_after_writing(program)
    tidy(program, ENTRY)
    return UnboxedCall(program.module, shapes, frozenset(source.written), is_exact, source.mutates, program.gives_own)


def _with_arrays_lent(program: Program, value: Value, lent: list[Slice]) -> Value:
    """A result with each array that lies at its top, or in its tuples, in the form in which it leaves."""
    if isinstance(value, Either):
        return Either(value.tag, {tag: _with_arrays_lent(program, each, lent) for tag, each in value.members.items()})
    if not isinstance(value, Compound) or value.cls not in (tuple, Array):
        return value
    if value.cls is tuple:
        return Compound(tuple, [_with_arrays_lent(program, each, lent) for each in value.fields])
    traits, items = constant_of(value.fields[0]), value.fields[1]
    if traits.origin >= 0 and not traits.is_view:
        return Compound(tape.Given, [Known(traits.origin)])
    assert isinstance(items, Slice)
    if traits.origin >= 0 or not traits.is_contiguous or any(items.value is each.value for each in lent):
        raise Gap("machine code cannot give a view of an array")
    lent.append(items)
    return program.inline(len(lent), lambda: program.run(tape.lent, value, Known(len(lent) - 1)))


def _may_give_up_after_writing(program: Program) -> bool:
    """Whether anything may follow a write that bytecode would have to do again. A full arena is such a thing."""
    functions = program.module.functions
    blocks = [block for function in functions.values() for block in function.reachable()]
    if any(_gives_up_in_library(block) for block in blocks):
        return True
    starts, writing = list(program.writes), set[str]()
    for _ in functions:  # A call of a function that writes is a write.
        written = {block for block, _ in starts}
        found = {name for name, each in functions.items() if not written.isdisjoint(each.blocks)} - writing
        writing |= found
        starts += [(block, at) for block in blocks for at, name in _callees(block.instructions) if name in found]
    seen: set[ssa.Block] = set()
    while starts:
        block, at = starts.pop()
        calls = [each for each in block.instructions[at:] if isinstance(each, ssa.Call)]
        if any(call.callee in (ALLOC, ALLOC_SLICE) or call.attributes.get("fault") is RAISES for call in calls):
            return True
        onward = {*block.successors(), *(functions[name].blocks[0] for _, name in _callees(calls))} - seen
        seen |= onward
        starts += [(each, 0) for each in onward]
    return False


def _callees(instructions: Sequence[ssa.Instruction]) -> Iterable[tuple[int, str]]:
    pairs = enumerate(instructions)
    return [
        (at, each.attributes["function"]) for at, each in pairs if isinstance(each, ssa.Call) and each.callee is CALL
    ]


def _gives_up_in_library(block: ssa.Block) -> bool:
    calls = [each for each in block.instructions if isinstance(each, ssa.Call)]
    faults = [call.attributes["fault"] for call in calls if call.callee is FAIL]
    if isinstance(block.terminator, ssa.Unreachable) and not faults:
        return True
    return any(fault.gives_up and fault is not RAISES for fault in faults) or any(call.callee is WRAP for call in calls)

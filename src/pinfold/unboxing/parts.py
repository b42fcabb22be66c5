"""Unboxes as much of a formula for tables as can be, and says where the rest is to come from.

`matches` of a column and a literal comes from Arrow's own kernel. What has no machine code comes from bytecode, as a
column of its own. If that would leave too little to the kernel, the rows that reach such a call give up instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pinfold import ssa
from pinfold.boundary.unboxed import GAVE_UP, Input, Nest, Parts, UnboxedKernel, Wanted
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import PAYLOAD, payload_of
from pinfold.packs.values.patterns import MATCHES
from pinfold.packs.values.types import DATE, STR
from pinfold.packs.words import W64
from pinfold.semantics import Module, Type
from pinfold.unboxing.kernels import unbox_kernel
from pinfold.unboxing.program import Gaps
from pinfold.unboxing.slicing import Dependences, Node, Slices, split, with_one_return

_MOST_TRIES, _MOST_SEARCHES = 12, 16
_LOOP_TURNS = 10
_NESTS = {
    BOOL: Nest("bool"), W64: Nest("number", "i8"), F64: Nest("number", "f8"), STR: Nest("text", "i8"),
    DATE: Nest("date", "i4"),
}  # fmt: skip


def unbox_in_parts(
    module: Module[ssa.Function], function: str, inputs: Sequence[Input], wanted: Sequence[Wanted]
) -> UnboxedKernel:
    """The module must have no effects. Raises `CompileError` if machine code could finish no row."""
    graph = Dependences(with_one_return(module.functions[function]))
    if graph.function.blocks[0] not in graph.block_of:
        raise CompileError.single(GAVE_UP, "the code raises an exception on every path")
    searches = _searches(graph, inputs)

    def with_function(replacement: ssa.Function) -> Module[ssa.Function]:
        return replace(module, functions=module.functions | {function: replacement})

    def unbox(slices: Slices, gaps: Gaps, reason: Diagnostic | None) -> UnboxedKernel:
        nests = list(map(_nest_of, slices.native.signature.parameters[len(inputs) :]))
        own = [each for at, each in enumerate(wanted) if at not in slices.results]
        code = unbox_kernel(with_function(slices.native), function, [*inputs, *nests], own, gaps)
        bytecode = with_function(slices.bytecode) if slices.bytecode else None
        parts = Parts(list(searches.values()), bytecode, slices.reads, slices.results, nests, reason)
        return code._replace(parts=parts if nests else None)

    whole = slices = split(graph, [], list(searches))
    slow, reasons = list[Node](), list[Diagnostic]()
    for _ in range(_MOST_TRIES):
        try:
            return unbox(slices, gaps := Gaps(), next(iter(reasons), None))
        except CompileError as error:
            reasons += error.diagnostics
        results = [each for at, each in enumerate(graph.last.parameters) if at not in slices.results]
        found = [results[each] if isinstance(each, int) else each for each in gaps.places if each is not None]
        if not found:
            break
        slices = split(graph, slow := slow + found, list(searches))
        if len(slices.results) == len(wanted) or not _is_worth(graph, slices):
            break
    with suppress(CompileError):
        if slow:
            return unbox(whole, Gaps(give_up=True), None)
    raise CompileError(reasons[:1])


def _nest_of(type: Type) -> Nest:
    return _NESTS[payload_of(type)]._replace(is_masked=payload_of(type) is not type).directly()


def _searches(graph: Dependences, inputs: Sequence[Input]) -> dict[ssa.Call, tuple[int, str]]:
    """The calls of `matches` on a column of Arrow's and a literal, each with the column's position and the pattern."""
    columns, found = graph.function.blocks[0].parameters, dict[ssa.Call, tuple[int, str]]()
    for call in graph.function.calls():
        if call.callee is MATCHES and call in graph.block_of and len(found) < _MOST_SEARCHES:
            text, pattern = map(graph.source.__getitem__, call.arguments)
            if isinstance(text, ssa.Call) and text.callee is PAYLOAD:
                text = text.arguments[0]
            if isinstance(pattern, ssa.Const) and text in columns and isinstance(inputs[columns.index(text)], Nest):
                found[call] = columns.index(text), pattern.value
    return found


def _is_worth(graph: Dependences, slices: Slices) -> bool:
    """Whether bytecode is spared an eighth of its calls."""
    assert slices.bytecode
    kept = {call.result for call in slices.bytecode.calls()}
    weights = {False: 0, True: 0}
    for node, block in graph.block_of.items():
        if isinstance(node, ssa.Call) and node.result:
            weights[node.result in kept] += _LOOP_TURNS if block in graph.loop_of else 1
    return 7 * weights[False] >= weights[True]

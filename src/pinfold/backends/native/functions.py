"""One SSA function as one LLVM function.

Every function takes the context and the fuel first, and gives the fuel back ahead of its results. Negative fuel means
that it trapped. In *wide* form, for a column kernel, nothing branches to a trap: negative fuel then means only that
this row must be run again in the exact form.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pinfold import ssa
from pinfold.backends.native import boxing, runtime
from pinfold.backends.native.shapes import Parts, constant_parts, parts_of, split
from pinfold.backends.native.text import RARELY, Val, Variable
from pinfold.backends.native.unit import Context, Field, Status
from pinfold.diagnostics import Span
from pinfold.errors import UNREACHABLE, Fault
from pinfold.semantics import Descriptor, Managed, Opcode, Signature, Type

if TYPE_CHECKING:
    from pinfold.backends.native.module import ModuleWriter

MOST_FRAME_BYTES = 16 << 10
"""What a function reserves beyond this lives in the arena."""


_HINTS = f'"inline-max-stacksize"="{MOST_FRAME_BYTES}" "prefer-vector-width"="512" "function-inline-threshold"="700"'


def result_type(signature: Signature) -> str:
    return f"{{{', '.join(['i64', *parts_of(*signature.results)])}}}"


def invoke(
    callee: str | Val, signature: Signature, context: Context, fuel: Val, operands: list[Parts]
) -> tuple[Val, list[Parts]]:
    """The fuel that a call gives back, and its results."""
    body, flat = fuel.body, [part for parts in operands for part in parts]
    outcome = body.call(result_type(signature), callee, context.address, fuel, *flat, convention="fastcc")
    fields = [body.field(outcome, index, type) for index, type in enumerate(["i64", *parts_of(*signature.results)])]
    return fields[0], split(signature.results, fields[1:])


class FunctionWriter:
    """The rows of the lowering table write through this."""

    def __init__(
        self, owner: ModuleWriter, function: ssa.Function, symbol: str, wide: bool = False, more: Sequence[str] = ()
    ) -> None:
        self.owner = owner
        self.unit = owner.unit
        self.function = function
        self.wide = wide
        signature = function.signature
        if not wide and (function.name not in owner.optimized or owner.has_many_inputs(function.name)):
            hints = "noinline optnone"
        else:
            hints = _HINTS if owner.metered else "alwaysinline"
        parameters = ["ptr noalias", "i64", *parts_of(*signature.parameters), *more]
        self.body = body = self.unit.function(symbol, result_type(signature), parameters, "internal fastcc", hints)
        self.context = Context(body.parameters[0])
        self.fuel = Variable(body.parameters[1])
        self.doubt = Variable(body.constant("i1", False))
        self.doubts = 0
        self.frame_bytes = 0
        self.marks: dict[Field, Val] = {}
        self.span: Span | None = function.span
        self.type: Type | None = None
        """The result type of the call that is being written."""
        self.values = dict(
            zip(function.blocks[0].parameters, split(signature.parameters, body.parameters[2:]), strict=True)
        )
        self._sources: dict[ssa.Block, list[tuple[str, list[Val]]]] = {}

    def write(self) -> None:
        body, order = self.body, self.function.reachable()
        self._labels = {block: body.fresh("block") for block in order}
        if self.function.name in self.owner.checking:
            self.exceed_if(
                body.reserve("i8", 1).cast("ptrtoint", "i64").compare("ult", self.context[Field.FLOOR]), Status.STACK
            )
        if self.function.name in self.owner.freeing:
            self.marks[Field.TOP] = self.context[Field.TOP]
        phis = []
        for block in order:
            body.place(self._labels[block])
            if block is not order[0]:
                for parameter in block.parameters:
                    self.values[parameter] = tuple(
                        Val(body, type, body.fresh("%v")) for type in parts_of(parameter.type)
                    )
                phis.append((block, len(body.lines) - 1))
            for instruction in block.instructions:
                self.instruction(instruction)
            self.terminator(block.terminator)
        body.place("unwind")
        body.give(-1)
        for block, line in phis:
            for index, part in enumerate(part for value in block.parameters for part in self.values[value]):
                sources = ", ".join(f"[{parts[index].name}, %{label}]" for label, parts in self._sources[block])
                body.lines[line] += f"\n  {part.name} = phi {part.type} {sources}"

    def instruction(self, instruction: ssa.Instruction) -> None:
        if isinstance(instruction, ssa.Const):
            parts = constant_parts(self.unit, self.body, instruction.result.type, instruction.value)
        else:
            self.span, self.type = instruction.span, instruction.result.type if instruction.result else None
            self.operand_types = [value.type for value in instruction.arguments]
            parts = self.call(
                instruction.callee, [self.values[v] for v in instruction.arguments], instruction.attributes
            )
        if instruction.result:
            self.values[instruction.result] = parts

    def call(self, callee: Descriptor, operands: list[Parts], attributes: Any) -> Parts:
        target = self.owner.planner.plan(callee)
        if isinstance(target, Managed):
            return self.call_python(callee, target.function, operands)
        assert isinstance(target, Opcode)
        if not isinstance(target.operation, str):
            return self.enter(*self.owner.link(target.operation), operands)
        self.callee = callee
        given = [parts[0] if len(parts) == 1 else parts for parts in operands]
        outcome = self.owner.table[target.operation](self, *given, **attributes)
        return (outcome,) if isinstance(outcome, Val) else outcome or ()

    def call_python(self, callee: Descriptor, function: Any, operands: list[Parts]) -> Parts:
        return boxing.call_python(self.unit, self.context, self.fuel.get(), callee, function, operands, self.unwind_if)

    def enter(self, callee: str | Val, signature: Signature, operands: list[Parts]) -> Parts:
        fuel, results = invoke(callee, signature, self.context, self.fuel.get(), operands)
        self.body.leave_if(fuel < 0, "unwind")
        self.fuel.set(fuel)
        return results[0] if results else ()

    def terminator(self, end: ssa.Terminator) -> None:
        body, self.span = self.body, end.span
        operands = [part for value in end.arguments for part in self.values[value]]
        labels = [body.fresh("edge") if edge.arguments else self._labels[edge.target] for edge in end.edges]
        match end:
            case ssa.Jump():
                body.jump(labels[0])
            case ssa.Branch():
                body.branch(operands[0], *labels)
            case ssa.Switch():
                (selector,) = operands
                cases = " ".join(
                    f"{selector.like(case)}, label %{label}" for case, label in zip(end.cases, labels, strict=False)
                )
                body.end(f"switch {selector}, label %{labels[-1]} [{cases}]")
            case ssa.Return():
                for field, mark in self.marks.items():
                    runtime.rewind(self.context, field, mark)
                if not self.wide:  # Once this is inlined, its caller need not test for a trap on this path.
                    body.external("void", "llvm.assume", self.fuel.get() > -1)
                body.give(self.doubt.get().cast("sext", "i64") if self.wide else self.fuel.get(), *operands)
            case _:
                self.trap_if(body.constant("i1", True), UNREACHABLE)
                body.jump("unwind")
        for label, edge in zip(labels, end.edges, strict=True):
            if edge.arguments:
                body.place(label)
                parts = [part for value in edge.arguments for part in self.values[value]]
                self._sources.setdefault(edge.target, []).append((label, parts))
                body.jump(self._labels[edge.target])

    def doubt_if(self, test: Val) -> None:
        self.doubts += 1
        self.doubt.set(self.doubt.get() | test)

    def trap_if(self, test: Val, fault: Fault, *values: Val) -> None:
        """In wide form the code that follows still runs, so it must be defined whatever `test` is."""
        if self.wide:
            self.doubt_if(test)
            return
        with self.body.when(test, RARELY):
            for field, value in zip((Field.FIRST, Field.SECOND, Field.THIRD), values, strict=False):
                self.context[field] = value
            self.context[Field.SITE] = self.unit.site(self.span, fault, len(values))
            self.body.jump("unwind")

    def unwind_if(self, test: Val) -> None:
        """For a failure whose status the runtime has set."""
        with self.body.when(test, RARELY):
            self.context[Field.SITE] = self.unit.site(self.span)
            self.body.jump("unwind")

    def exceed_if(self, test: Val, status: Status) -> None:
        with self.body.when(test, RARELY):
            self.context[Field.STATUS] = status
            self.unwind_if(self.body.constant("i1", True))

    def charge(self, steps: Val | int) -> None:
        self.fuel.set(self.fuel.get() - steps)
        with self.body.when(self.fuel.get() < 0, RARELY):
            self.spend(runtime.refill(self.unit, self.body, self.context.address, self.fuel.get()))

    def spend(self, left: Val) -> None:
        """Take the fuel that a routine of the runtime gives back."""
        self.unwind_if(left < 0)
        self.fuel.set(left)

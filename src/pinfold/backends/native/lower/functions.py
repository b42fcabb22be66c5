"""One SSA function as one LLVM function.

Every function takes the context and the fuel first, and gives the fuel back ahead of its results. Negative fuel means
that it trapped. In *wide* form, for a column kernel, nothing branches to a trap: negative fuel then means only that
this row must be run again in the exact form.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pinfold import ssa
from pinfold.backends.native.llvm.builder import AS_WRITTEN, RARELY, Val, Variable
from pinfold.backends.native.lower.prepared import Linked, Prepared
from pinfold.backends.native.lower.races import relied_on
from pinfold.backends.native.lower.shapes import Parts, constant_parts, parts_of, split
from pinfold.backends.native.runtime import arena, meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit
from pinfold.diagnostics import Span
from pinfold.errors import GIVE_UP, UNREACHABLE, Fault
from pinfold.lowering.routes import Route
from pinfold.semantics import Descriptor, Managed, Opcode, Signature, Type
from pinfold.support.deadline import check_deadline

MOST_FRAME_BYTES = 16 << 10
"""What a function reserves beyond this lives in the arena."""

_HINTS = f'"inline-max-stacksize"="{MOST_FRAME_BYTES}" "prefer-vector-width"="512" "function-inline-threshold"="700"'
_MOST_RETURNED = 16
"""More parts than this go back through memory, since LLVM is quadratic in the fields of a structure."""

Row = Callable[..., Any]
"""A row of the lowering table. It takes the writer, then the operands, then the attributes by name."""

Callback = Callable[["FunctionWriter", Descriptor, Managed, list[Parts]], Parts]
"""Writes a call of a Python function as a callable's evaluator."""


@dataclass(eq=False)
class Scope:
    """What the functions of one module are written with."""

    unit: Unit
    prepared: Prepared
    table: Mapping[str, Row]
    callback: Callback
    symbols: dict[str, str]
    linked: Mapping[Route, Scope]


def _returned(signature: Signature) -> list[str]:
    """The parts of the results that follow the fuel in what a function returns."""
    parts = parts_of(*signature.results)
    return parts if len(parts) <= _MOST_RETURNED else []


def _result_type(signature: Signature) -> str:
    return f"{{{', '.join(['i64', *_returned(signature)])}}}"


def invoke(
    callee: str | Val, signature: Signature, context: Context, fuel: Val, operands: list[Parts]
) -> tuple[Val, list[Parts]]:
    """Call a function, and give the fuel that it leaves, and its results."""
    body, parts, result_type = fuel.body, parts_of(*signature.results), _result_type(signature)
    arguments = [part for operand in operands for part in operand]
    in_memory = len(parts) > _MOST_RETURNED
    if in_memory:
        arguments.append(body.alloca(f"[{len(parts)} x i64]"))
    outcome = body.call(result_type, callee, context.address, fuel, *arguments, convention="fastcc")
    results = [
        (arguments[-1] + 8 * index).load(part) if in_memory else body.field(outcome, index + 1, part)
        for index, part in enumerate(parts)
    ]
    return body.field(outcome, 0, "i64"), split(signature.results, results)


class FunctionWriter:
    """The writer of one function, through which the lowering table's rows emit. It takes `more` parameters last."""

    def __init__(
        self, scope: Scope, function: ssa.Function, symbol: str, wide: bool = False, more: Sequence[str] = ()
    ) -> None:
        self.scope = scope
        self.prepared = prepared = scope.prepared
        self.unit = scope.unit
        self.function = function
        self.wide = wide
        signature = function.signature
        if not wide and (function.name not in prepared.optimized or prepared.is_broad(function.name)):
            hints = "noinline optnone"
        else:
            hints = _HINTS if prepared.metered else "alwaysinline"
        own = ["ptr noalias", "i64", *parts_of(*signature.parameters)]
        self._returns_in_memory = len(parts_of(*signature.results)) > _MOST_RETURNED
        parameters = [*own, *more, "ptr noalias"] if self._returns_in_memory else [*own, *more]
        self.body = body = self.unit.function(symbol, _result_type(signature), parameters, "internal fastcc", hints)
        self.more = body.parameters[len(own) : len(own) + len(more)]
        self.context = Context(body.parameters[0])
        self.fuel = Variable(body.parameters[1])
        self.doubt = Variable(body.constant("i1", False))
        self.doubts = 0
        self.frame_bytes = 0
        self.marks: dict[Field, Val] = {}
        self.span: Span | None = function.span
        self.type: Type | None = None
        """The result type of the call that is being written."""
        self.is_relied_on = True
        """Whether that result may decide anything."""
        self.values = dict(
            zip(function.blocks[0].parameters, split(signature.parameters, body.parameters[2:]), strict=True)
        )
        self._relied_on = relied_on(function)
        self._leftovers = {copy.original for copy in prepared.resumable.values()}
        self._give_ups: dict[tuple[Span | None, Fault], str] = {}
        self._sources: dict[ssa.Block, list[tuple[str, list[Val]]]] = {}

    def write(self) -> None:
        body, order = self.body, self.function.reachable()
        self._labels = {block: body.fresh("block") for block in order}
        if self.function.name in self.prepared.checking:
            self.exceed_if(
                body.alloca("i8", 1).cast("ptrtoint", "i64").compare("ult", self.context[Field.FLOOR]), Status.STACK
            )
        if self.function.name in self.prepared.freeing:
            self.marks[Field.HEAP] = arena.top(self.context, Field.HEAP)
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
        for (span, fault), label in self._give_ups.items():
            body.place(label)
            self.context[Field.STATUS], self.context[Field.SITE] = Status.GAVE_UP, self.unit.site(span, fault)
            body.jump("trap")
        body.place("trap")
        if self.prepared.metered or self.prepared.text_scans:  # What runs next on this call's limits gets the rest.
            self.context[Field.RESERVE] = self.context[Field.RESERVE] + self.fuel.get()
        body.place("unwind")
        body.ret(-1)
        for block, line in phis:
            for index, part in enumerate(part for value in block.parameters for part in self.values[value]):
                sources = ", ".join(f"[{parts[index].name}, %{label}]" for label, parts in self._sources[block])
                body.lines[line] += f"\n  {part.name} = phi {part.type} {sources}"

    def instruction(self, instruction: ssa.Instruction) -> None:
        check_deadline()
        if isinstance(instruction, ssa.Const):
            parts = constant_parts(self.unit, self.body, instruction.result.type, instruction.value)
        else:
            self.span, self.type = instruction.span, instruction.result.type if instruction.result else None
            self.is_relied_on = instruction.result in self._relied_on
            self.operand_types = [value.type for value in instruction.arguments]
            parts = self.call(
                instruction.callee, [self.values[v] for v in instruction.arguments], instruction.attributes
            )
        if instruction.result:
            self.values[instruction.result] = parts

    def call(self, callee: Descriptor, operands: list[Parts], attributes: Any) -> Parts:
        target = self.prepared.planner.plan(callee)
        if isinstance(target, Managed):
            return self.scope.callback(self, callee, target, operands)
        assert isinstance(target, Opcode)
        if isinstance(target.operation, Linked):
            other, name = self.scope.linked[target.operation.route], target.operation.function
            return self.enter(other.symbols[name], other.prepared.module.functions[name].signature, operands)
        self.callee = callee
        given = [parts[0] if len(parts) == 1 else parts for parts in operands]
        outcome = self.scope.table[target.operation](self, *given, **attributes)
        return (outcome,) if isinstance(outcome, Val) else outcome or ()

    def enter(self, callee: str | Val, signature: Signature, operands: list[Parts]) -> Parts:
        fuel, results = invoke(callee, signature, self.context, self.fuel.get(), operands)
        self.body.leave_if(fuel < 0, "unwind")
        self.fuel.set(fuel)
        return results[0] if results else ()

    def terminator(self, end: ssa.Terminator) -> None:
        check_deadline()
        body, self.span = self.body, end.span
        operands = [part for value in end.arguments for part in self.values[value]]
        labels = [body.fresh("edge") if edge.arguments else self._labels[edge.target] for edge in end.edges]
        match end:
            case ssa.Jump():
                body.jump(labels[0])
            case ssa.Branch():
                body.branch(self._past_failure(operands[0], end), *labels)
            case ssa.Switch():
                (selector,) = operands
                cases = " ".join(
                    f"{selector.like(case)}, label %{label}" for case, label in zip(end.cases, labels, strict=False)
                )
                body.end(f"switch {selector}, label %{labels[-1]} [{cases}]")
            case ssa.Return():
                for half, mark in self.marks.items():
                    arena.rewind(self.unit, self.context, half, mark)
                if self._returns_in_memory:
                    for index, part in enumerate(operands):
                        (body.parameters[-1] + 8 * index).store(part)
                    operands = []
                if not self.wide:  # Once this is inlined, its caller need not test for a trap on this path.
                    body.external("void", "llvm.assume", self.fuel.get() > -1)
                body.ret(self.doubt.get().cast("sext", "i64") if self.wide else self.fuel.get(), *operands)
            case _:
                self.trap_if(body.constant("i1", True), UNREACHABLE)
                body.jump("unwind")
        for label, edge in zip(labels, end.edges, strict=True):
            if edge.arguments:
                body.place(label)
                parts = [part for value in edge.arguments for part in self.values[value]]
                self._sources.setdefault(edge.target, []).append((label, parts))
                body.jump(self._labels[edge.target], AS_WRITTEN if edge.target in self._leftovers else "")

    def _past_failure(self, test: Val, end: ssa.Branch) -> Val:
        """A branch's test. The wide form of unboxed code, which has no memory, runs on where it would give up."""
        then, otherwise = (isinstance(edge.target.terminator, ssa.Unreachable) for edge in end.edges)
        if not (self.wide and self.prepared.speculates and then != otherwise):
            return test
        self.doubt_if(test if then else ~test)
        return test.like(otherwise)

    def doubt_if(self, test: Val) -> None:
        self.doubts += 1
        self.doubt.set(self.doubt.get() | test)

    def trap_if(self, test: Val, fault: Fault, *values: Val) -> None:
        """Trap where `test` holds. In wide form the code that follows still runs, so it must be defined anyway."""
        if self.wide:
            self.doubt_if(test)
            return
        if self.prepared.speculates:
            key = self.span, fault if fault.gives_up else GIVE_UP
            self.body.leave_if(test, self._give_ups.setdefault(key, self.body.fresh("give_up")))
            return
        with self.body.when(test, RARELY):
            for field, value in zip((Field.FIRST, Field.SECOND, Field.THIRD), values, strict=False):
                self.context[field] = value
            if fault.gives_up and not self.prepared.route.has_effects:  # With effects it cannot run again.
                self.context[Field.STATUS] = Status.GAVE_UP
            self.context[Field.SITE] = self.unit.site(self.span, fault, len(values))
            self.body.jump("trap")

    def unwind_if(self, test: Val) -> None:
        """Leave where `test` holds, for a failure whose status the runtime has set."""
        with self.body.when(test, RARELY):
            self.context[Field.SITE] = self.unit.site(self.span)
            self.body.jump("trap")

    def exceed_if(self, test: Val, status: Status) -> None:
        with self.body.when(test, RARELY):
            self.context[Field.STATUS] = status
            self.unwind_if(self.body.constant("i1", True))

    def charge(self, steps: Val | int) -> None:
        self.fuel.set(self.fuel.get() - steps)
        with self.body.when(self.fuel.get() < 0, RARELY):
            self.spend(meters.refill(self.unit, self.body, self.context.address, self.fuel.get()))

    def spend(self, left: Val) -> None:
        """Take the fuel that a routine of the runtime gives back."""
        self.unwind_if(left < 0)
        self.fuel.set(left)

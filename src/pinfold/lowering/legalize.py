"""Rewrites a module until a back end can run each call directly."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pinfold import air, ssa
from pinfold.diagnostics import Diagnostic, Span
from pinfold.errors import CompileError
from pinfold.lowering.planner import CODE, Planner
from pinfold.semantics import Constant, Descriptor, Expansion, Intrinsic, Module, Operand, Refusal, Term, Type
from pinfold.semantics.control import check_constant
from pinfold.semantics.terms import instantiate
from pinfold.support.pacing import paced

MOST_NESTED_EXPANSIONS = 16
_SHAPE = f"{CODE}.expansion.shape"


class _Expander:
    """An emitter of one call and whatever that expands to, through an IR's own two emitters."""

    def __init__(
        self,
        planner: Planner,
        constant: Callable[[Constant], Operand],
        direct: Callable[[Descriptor, list[Operand], Mapping[str, Any]], Operand],
    ) -> None:
        self.planner = planner
        self.constant = constant
        self.direct = direct
        self.depth = 0

    def call(self, callee: Descriptor, operands: list[Operand], attributes: Mapping[str, Any]) -> Operand:
        target = self.planner.plan(callee)
        if not isinstance(target, Intrinsic | Expansion):
            return self.direct(callee, operands, attributes)
        if self.depth >= MOST_NESTED_EXPANSIONS:
            raise Refusal(f"{CODE}.call-lowering.cycle", f"`{callee}` expands without end")
        self.depth += 1
        try:
            if isinstance(target, Intrinsic):
                return self.call(self.planner.described(target.id, callee), operands, attributes)
            return self.expand(callee, _term(callee, target, operands, attributes))
        finally:
            self.depth -= 1

    def expand(self, callee: Descriptor, term: Term | Operand | Constant) -> Operand:
        def constant(value: Constant) -> Operand:
            check_constant(*value)
            return self.constant(value)

        def call(part: Descriptor, operands: list[Operand], attributes: Mapping[str, Any]) -> Operand:
            # A term holds a pack's descriptor as it was written. The one that counts has the trust the host granted.
            return self.call(self.planner.described(part.id, callee), operands, attributes)

        try:
            return instantiate(term, constant, call)
        except Refusal as refusal:
            if refusal.code.startswith(CODE):
                raise
            raise Refusal(_SHAPE, f"the expansion of `{callee}` does not verify: {refusal.message}") from None


def _term(
    callee: Descriptor, expansion: Expansion, operands: list[Operand], attributes: Mapping[str, Any]
) -> Term | Operand | Constant:
    try:
        term = expansion.build(*[operand._replace(value=operand) for operand in operands], **attributes)
    except (TypeError, ValueError) as error:
        raise Refusal(_SHAPE, f"the expansion of `{callee}` cannot be built: {error}") from error
    if not isinstance(term, Term | Operand | Constant):
        raise Refusal(_SHAPE, f"the expansion of `{callee}` gives {term!r:.40}, which is not a term")
    return term


class _Problems(list[Diagnostic]):
    """One diagnostic for each distinct refusal."""

    def add(self, refusal: Refusal, span: Span | None) -> None:
        if len(self) < 100 and all(refusal.message != known.message for known in self):
            self.append(Diagnostic(refusal.code, refusal.message, span))


def _require_held(planner: Planner, types: Sequence[Type]) -> None:
    for type in types:
        if not planner.backend.holds(type):
            message = f"the {planner.backend.name} back end cannot hold a value of type {type}"
            raise Refusal(f"{CODE}.call-lowering.unsupported-target", message)


def _require_result(callee: Descriptor, declared: Type, found: Operand | None) -> None:
    if found is None or declared.refuses(found.type):
        given = found.type if found else "nothing"
        raise Refusal(_SHAPE, f"`{callee}` gives {declared}, but its expansion gives {given}")


def legalize_ssa(module: Module[ssa.Function], planner: Planner) -> Module[ssa.Function]:
    """A copy with every call expanded for the back end. Raises `CompileError` with each callable that has no route."""
    problems = _Problems()
    result = module.map(ssa.Function.copy)
    for function in result.functions.values():
        _legalize_ssa_function(result, function, planner, problems)
    if problems:
        raise CompileError(problems)
    return result


def _legalize_ssa_function(
    module: Module[ssa.Function], function: ssa.Function, planner: Planner, problems: _Problems
) -> None:
    known = {value: const.value for value, const in function.constants().items()}
    replacements: dict[ssa.Value, ssa.Value] = {}
    builder = ssa.Builder(module, function, function.blocks[0])

    def direct(callee: Descriptor, operands: list[Operand], attributes: Mapping[str, Any]) -> Any:
        value = builder.perform(callee, [operand.value for operand in operands], attributes)
        return Operand(value, value.type) if value else None

    expander = _Expander(planner, lambda c: Operand(builder.constant(c), c.type, c.value), direct)
    for block in function.blocks:
        builder.block = block
        instructions, block.instructions = block.instructions, []
        for each in paced(instructions):
            try:
                if type(each) is ssa.Call and isinstance(planner.plan(each.callee), Intrinsic | Expansion):
                    builder.span = each.span
                    operands = [Operand(value, value.type, known.get(value)) for value in each.arguments]
                    outcome = expander.call(each.callee, operands, each.attributes)
                    if each.result:
                        _require_result(each.callee, each.result.type, outcome)
                        replacements[each.result] = outcome.value
                else:
                    _require_held(planner, [each.result.type] if each.result else [])
                    block.instructions.append(each)
            except Refusal as refusal:
                problems.add(refusal, each.span)
        try:
            _require_held(planner, [value.type for value in block.parameters])
        except Refusal as refusal:
            problems.add(refusal, function.span)
    function.replace_uses(replacements)


def legalize_air(module: Module[air.Function], planner: Planner) -> Module[air.Function]:
    """Like `legalize_ssa`, but it gives the same module if nothing needs expanding."""
    problems = _Problems()
    expanding = set()
    for function in module.functions.values():
        for call in paced(list(function.calls())):
            try:
                if isinstance(planner.plan(call.callee), Intrinsic | Expansion):
                    expanding.add(call)
            except Refusal as refusal:
                problems.add(refusal, call.span)
    if expanding:
        original = module

        def expand(function: air.Function) -> air.Function:
            code: list[air.Instruction] = []
            for each in paced(function.code):
                try:
                    if isinstance(each, air.Call) and each in expanding:
                        code += _expanded(each, original, planner)
                    else:
                        code.append(each)
                except Refusal as refusal:
                    problems.add(refusal, each.span)
            return air.Function(function.name, function.parameters, function.results, code, function.span)

        module = module.map(expand)
    if problems:
        raise CompileError(problems)
    return module


def _expanded(call: air.Call, module: Module[Any], planner: Planner) -> list[air.Instruction]:
    """The code that stands for one call. Each operand and each step of the expansion gets a local."""
    builder = air.Builder(module)

    def keep(constant: Any = None) -> Operand:
        local = builder.store()
        return Operand(local, local.type, constant)

    def constant(value: Constant) -> Operand:
        builder.push(value.type, value.value)
        return keep(value.value)

    def direct(callee: Descriptor, operands: list[Operand], attributes: Mapping[str, Any]) -> Any:
        for operand in operands:
            builder.load(operand.value)
        return keep() if builder.call(callee, len(operands), call.span, attributes) else None

    if call.callee.signature is None:
        raise Refusal(_SHAPE, f"`{call.callee}` needs a signature to be expanded on a stack")
    builder.stack += call.callee.signature.parameters
    operands = [keep() for _ in call.callee.signature.parameters][::-1]
    outcome = _Expander(planner, constant, direct).call(call.callee, operands, call.attributes)
    if call.result:
        _require_result(call.callee, call.result, outcome)
        builder.load(outcome.value)
    return builder.code

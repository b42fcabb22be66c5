"""A program's function as a callable of formulas. Machine code calls it directly, with no Python between."""

from __future__ import annotations

from functools import cache
from typing import Any

from pinfold.boundary.entries import Keeper
from pinfold.boundary.exports import Parameter
from pinfold.boundary.forms import Scalar
from pinfold.embed.exports import Exported
from pinfold.embed.tiers import PROGRAM
from pinfold.errors import CompileError, Fault, InputError, Trap
from pinfold.execution import EXECUTION, Execution
from pinfold.options import Limits
from pinfold.packs import floats, words
from pinfold.packs.bools import BOOL, OR
from pinfold.packs.control import guard
from pinfold.packs.floats import F32, F64
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.words import W64, W, Word
from pinfold.semantics import Descriptor, Effect, Expansion, Managed, Opcode, Pack, Signature, Target, Trust, Type
from pinfold.support.locks import importing

_RUNNING_LIMITS = ("seconds", "memory", "fuel", "stack")


def _exported(function: Any) -> Exported | None:
    keeper = getattr(function, "__self__", None)
    found = keeper[0] if isinstance(keeper, Keeper) else function
    return found if isinstance(found, Exported) else None


@cache
def _seen_by_formulas(type: Type) -> Type:
    payload = payload_of(type)
    wide = W64 if isinstance(payload, Word) else BOOL if payload is BOOL else F64
    return wide if payload is type else optional(wide)


def link(name: str, function: Any, pack: Pack, limits: Limits) -> bool:
    """Add the function to `pack` if it is a program's. `limits` are those of the formulas that will call it."""
    exported = _exported(function)
    if exported is None:
        return False
    (parameters, results), tiers = exported.export.signature, exported.tiers
    forms = [form for form in exported.export.forms if isinstance(form, Scalar) and form.can_cross]
    if len(results) > 1 or len(forms) < len(parameters + results):
        raise CompileError.single(
            "host.signature", f"a formula cannot call `{name}`, which takes or gives more than scalars"
        )
    signature = Signature(tuple(map(_seen_by_formulas, parameters)), tuple(map(_seen_by_formulas, results)) or (NONE,))

    def call(execution: Execution, *arguments: Any) -> Any:
        try:
            result = execution.lend(function, *arguments)
        except InputError as error:
            raise Trap.of(error.python_class, str(error)) from None
        execution.look_at_clock()
        return words.overflow() if type(result) is int and result > W64.high else result

    targets = list[Target]([Managed(call, signature)])
    callees = [call.callee for each in tiers.route.source.functions.values() for call in each.calls()]
    # A program that keeps no state and never reaches outside is a function of its arguments.
    closed = not exported.lock and not any(
        each.feature in ("host", "output", "unsafe") or each.id == "exit" for each in callees
    )
    odd_optional = any(
        form.optional and (form.unsigned or form.type is not _seen_by_formulas(form.type)) for form in forms
    )
    # Linked code runs under the formula's limits alone, so a program with a tighter one is entered through Python.
    tighter = any(tiers.budget.limits.amount(each) < limits.amount(each) for each in _RUNNING_LIMITS)
    if closed and tiers.in_use[PROGRAM] == "native" and results and not (odd_optional or tighter):
        targets.append(Expansion(_adapter(name, exported, pack), only_for="native"))
    effects = Effect.MAY_TRAP | Effect.ALLOCATES if closed else Effect.UNKNOWN
    descriptor = Descriptor(
        f"program.{name}", signature, effects, trust=Trust.BUILT_IN, targets=targets, providers=(EXECUTION,),
        feature="host", spelling=name,
    )  # fmt: skip
    pack.spellings[name] = [pack.add(descriptor)]
    return True


def _adapter(name: str, exported: Exported, pack: Pack) -> Any:
    """An expansion that narrows the arguments, enters the function, and widens its result."""
    with importing():
        from pinfold.backends.native.lower.prepared import Linked

    export = exported.export
    target = Opcode("native", Linked(exported.tiers.route, export.function))
    entering = pack.add(Descriptor(f"program.{name}.enter", export.signature, trust=Trust.BUILT_IN, targets=[target]))

    def narrowed(value: Any, parameter: Parameter) -> Any:
        form = parameter.form
        assert isinstance(form, Scalar)
        if not isinstance(form.type, Word) or form.low == W64.low:
            return floats.NARROW(value) if form.type is F32 else value
        fault = Fault(OverflowError, f"{name}: `{parameter.name}` does not fit in {form.text}")
        value = guard(OR(W.slt(value, form.low), W.sgt(value, min(form.high, W64.high))), value, fault)
        return value if form.type is W64 else words.TRUNCATE[form.type](value)

    def expand(*operands: Any) -> Any:
        (form,), result = export.results, entering(*map(narrowed, operands, export.parameters))
        assert isinstance(form, Scalar)
        if not isinstance(form.type, Word):
            return floats.WIDEN(result) if form.type is F32 else result
        if form.type is W64:
            return guard(W.slt(result, 0), result, words.OVERFLOW) if form.unsigned else result
        return (words.ZERO_EXTEND if form.unsigned else words.SIGN_EXTEND)[form.type](result)

    return expand

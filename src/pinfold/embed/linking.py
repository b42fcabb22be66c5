"""A program's function as a callable of formulas. Machine code calls it directly, with no Python between."""

from __future__ import annotations

from functools import cache
from typing import Any

from pinfold.backends.entries import Keeper
from pinfold.embed import crossing
from pinfold.embed.exports import Exported
from pinfold.errors import CompileError, Fault, InputError, Trap
from pinfold.execution import ALLOWANCE, EXECUTION, Execution
from pinfold.options import Limits
from pinfold.packs import floats, words
from pinfold.packs.bools import BOOL, OR
from pinfold.packs.control import guard
from pinfold.packs.floats import F32, F64
from pinfold.packs.memory.types import SIZES
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.words import W64, W, Word
from pinfold.semantics import Descriptor, Effect, Expansion, Managed, Opcode, Pack, Signature, Target, Trust, Type

_RUNNING_LIMITS = ("seconds", "memory", "fuel", "stack")


def _exported(function: Any) -> Exported | None:
    keeper = getattr(function, "__self__", None)
    if isinstance(keeper, Keeper):
        return keeper[0]._exports[function.__name__]  # type: ignore[no-any-return]
    return function if isinstance(function, Exported) else None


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
    parameters, results = exported.types
    if len(results) > 1 or any(payload_of(type) not in SIZES for type in parameters + results):
        raise CompileError.single(
            "host.signature", f"a formula cannot call `{name}`, which takes or gives more than scalars"
        )
    signature = Signature(tuple(map(_seen_by_formulas, parameters)), tuple(map(_seen_by_formulas, results)) or (NONE,))

    def call(execution: Execution, *arguments: Any) -> Any:
        token = ALLOWANCE.set(execution.allowance())
        try:
            result = function(*arguments)
        except InputError as error:
            raise Trap.of(error.python_class, str(error)) from None
        finally:
            ALLOWANCE.reset(token)
        execution.look_at_clock()
        return words.overflow() if type(result) is int and result > W64.high else result

    program, targets = exported.program, list[Target]([Managed(call, signature)])
    callees = [call.callee for each in program._translation.module.functions.values() for call in each.calls()]
    # A program that keeps no state and never reaches outside is a function of its arguments.
    closed = not program._lock and not any(
        each.feature in ("host", "output", "unsafe") or each.id == "exit" for each in callees
    )
    narrow_optional = any(
        type is not _seen_by_formulas(type) and payload_of(type) is not type for type in parameters + results
    )
    unsigned_optional = any(
        str(each.dtype) == "u8" and each.text.startswith("?")
        for each in (*exported.export.parameters, exported.export.result)
        if each
    )
    # Linked code runs under the formula's limits alone, so a program with a tighter one is entered through Python.
    tighter = any(program._budget.limits.amount(each) < limits.amount(each) for each in _RUNNING_LIMITS)
    if closed and program._backend == "native" and results and not (narrow_optional or unsigned_optional or tighter):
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
    from pinfold.backends.native.module import Linked

    target = Opcode("native", Linked(exported.program._route, exported.export.function))
    entering = pack.add(Descriptor(f"program.{name}.enter", exported.types, trust=Trust.BUILT_IN, targets=[target]))

    def narrowed(value: Any, type: Type, described: Any) -> Any:
        form = crossing.scalar_form(type, described)
        if not isinstance(type, Word) or form.low == W64.low:
            return floats.NARROW(value) if type is F32 else value
        fault = Fault(OverflowError, f"{name}: `{described.name}` does not fit in {described.text}")
        value = guard(OR(W.slt(value, form.low), W.sgt(value, min(form.high, W64.high))), value, fault)
        return value if type is W64 else words.TRUNCATE[type](value)

    def expand(*operands: Any) -> Any:
        (type,), result = (
            exported.types.results,
            entering(*map(narrowed, operands, exported.types.parameters, exported.export.parameters)),
        )
        if not isinstance(type, Word):
            return floats.WIDEN(result) if type is F32 else result
        unsigned = crossing.scalar_form(type, exported.export.result).low == 0
        if type is W64:
            return guard(W.slt(result, 0), result, words.OVERFLOW) if unsigned else result
        return (words.ZERO_EXTEND if unsigned else words.SIGN_EXTEND)[type](result)

    return expand

"""Callables that work on any type: choosing, guarding, taking a slow path, and calling a function of the module."""

from __future__ import annotations

from typing import Any

from pinfold.errors import Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import TRAPS, builtin, fail
from pinfold.semantics import (
    Descriptor,
    Determinism,
    Effect,
    Inline,
    Opcode,
    Pack,
    Refusal,
    Signature,
    Site,
    Term,
    Trust,
    Type,
    TypeTrait,
)
from pinfold.semantics.descriptors import check_arguments

PACK = Pack("control")


def operands(site: Site, count: int) -> tuple[Type, ...]:
    """The types of a call's operands, of which there must be `count`."""
    if len(site.arguments) != count:
        raise Refusal("type.arity", f"expected {count} argument(s), found {len(site.arguments)}")
    return tuple(site.arguments)


def _check_select(site: Site) -> Type:
    chosen = operands(site, 3)[1]
    check_arguments((BOOL, chosen, chosen), site.arguments)
    if TypeTrait.REFERENCE in chosen.traits:
        raise Refusal("type.mismatch", "references are chosen by branching, where their type is declared")
    return chosen


SELECT = builtin(PACK, "select", None, None, "b if a else c", "select", hook=_check_select)


COPY = builtin(PACK, "copy", None, None, "a", "same", hook=lambda site: operands(site, 1)[0])


def _check_guard(site: Site) -> Type:
    value = operands(site, 2)[1]
    check_arguments((BOOL, value), site.arguments)
    return value


GUARD = builtin(
    PACK, "guard", None, None, Inline("fail(fault) if a else b", fail=fail), "guard", TRAPS,
    hook=_check_guard, required={"fault": Fault},
)  # fmt: skip
FAIL = builtin(PACK, "fail", [], None, fail, "fail", TRAPS | Effect.CONTROL, required={"fault": Fault})


def guard(bad: Any, value: Any, fault: Fault) -> Term:
    """A term that is `value`, or traps if `bad`."""
    return GUARD(bad, value, fault=fault)


def _check_unless(site: Site) -> Type:
    slow = site.attributes["slow"]
    if not (slow.repeatable and slow.signature and slow.signature.results and not slow.providers):
        raise Refusal("call.attribute", "a slow path must be a deterministic function of its operands")
    parameters, (result,) = slow.signature
    check_arguments((BOOL, result, *parameters), site.arguments)
    return result  # type: ignore[no-any-return]


def _unless(inexact: bool, quick: Any, *arguments: Any, slow: Any) -> Any:
    return slow.evaluator(*arguments) if inexact else quick


UNLESS = builtin(
    PACK, "unless", None, None, _unless, "unless", TRAPS, hook=_check_unless, required={"slow": Descriptor}
)


def unless(inexact: Any, quick: Any, slow: Descriptor, *arguments: Any) -> Term:
    """A term that is `quick`, or `slow(*arguments)` in the rare case that `quick` may be wrong."""
    return UNLESS(inexact, quick, *arguments, slow=slow)


def _check_unwrap(site: Site) -> Type:
    (wrapped,) = operands(site, 1)
    if wrapped.carrier is None:
        raise Refusal("type.mismatch", f"{wrapped} has no carrier")
    return wrapped.carrier


def _check_wrap(site: Site) -> Type:
    wrapped: Type = site.attributes["type"]
    if wrapped.carrier is None:
        raise Refusal("type.mismatch", f"{wrapped} has no carrier")
    check_arguments((wrapped.carrier,), site.arguments)
    return wrapped


# Between a type and its carrier. They exist in machine code alone, where the two are one.
UNWRAP, WRAP = (
    PACK.add(
        Descriptor(
            id, None, Effect.PURE, Determinism.DETERMINISTIC, trust=Trust.BUILT_IN,
            required=required, hook=hook, targets=[Opcode("native", "same")],
        )
    )
    for id, hook, required in (("unwrap", _check_unwrap, {}), ("wrap", _check_wrap, {"type": Type}))
)  # fmt: skip


def signature_of(site: Site, name: str) -> Signature:
    """The signature of a function of the module that code may call."""
    function = site.module.functions.get(name)
    if function is None:
        raise Refusal("call.function", f"there is no function ${name}")
    if len(function.signature.results) > 1:
        raise Refusal("call.function", f"${name} has several results, so only the host can call it")
    return function.signature  # type: ignore[no-any-return]


def check_call(site: Site) -> Type | None:
    parameters, results = signature_of(site, site.attributes["function"])
    check_arguments(parameters, site.arguments)
    return results[0] if results else None


def transfer(pack: Pack, id: str, is_native: bool = True, **more: Any) -> Descriptor:
    """A callable that enters, or refers to, a function of the module. Each back end does that itself."""
    targets = [
        Opcode(backend, id) for backend in ("interpreter", "python", "native") if is_native or backend != "native"
    ]
    return pack.add(Descriptor(id, trust=Trust.BUILT_IN, targets=targets, feature="calls", **more))


CALL = transfer(PACK, "call", hook=check_call, required={"function": str})

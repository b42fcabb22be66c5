"""The shorthand in which built-in callables are declared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from pinfold.errors import Fault
from pinfold.semantics import (
    Descriptor,
    Determinism,
    Effect,
    Expansion,
    Inline,
    Managed,
    Opcode,
    Pack,
    Primitive,
    Signature,
    Target,
    Trait,
    Trust,
    Type,
)

TRAPS = Effect.MAY_TRAP
CALLBACK = object()
"""As `native`: machine code calls the evaluator."""


def builtin(
    pack: Pack,
    id: str,
    parameters: Sequence[Type] | None,
    result: Type | None,
    evaluator: str | Callable[..., Any],
    native: object = None,
    effects: Effect = Effect.PURE,
    spelled: str = "",
    **more: Any,
) -> Descriptor:
    """Add a callable to `pack`.

    A string `evaluator` is an `Inline` expression. `native` is the name of a row in the native back end's table, a
    function that builds an expansion, another callable for machine code to run in its place, `CALLBACK`, or None.
    `spelled` lists how formulas write the callable.
    """
    function = Inline(evaluator) if isinstance(evaluator, str) else evaluator
    signature = None if parameters is None else Signature(tuple(parameters), (result,) if result else ())
    targets: list[Target] = [Primitive(function), Opcode("python", function)]
    if isinstance(native, str):
        targets.append(Opcode("native", native))
    elif native is CALLBACK:
        targets.append(Managed(function, signature))
    elif isinstance(native, Descriptor):
        targets.append(Expansion(native, only_for="native"))
    elif callable(native):
        targets.append(Expansion(native))
    if "identity" in more:
        more["traits"] = more.get("traits", Trait.NONE) | Trait.IDENTITY
    if "absorbing" in more:
        more["traits"] = more.get("traits", Trait.NONE) | Trait.ABSORBING
    descriptor = Descriptor(
        id,
        signature,
        effects,
        more.pop("determinism", Determinism.DETERMINISTIC),
        trust=Trust.BUILT_IN,
        evaluator=function,
        targets=targets,
        **more,
    )
    for spelling in spelled.split():
        spell(pack, spelling, descriptor)
    return pack.add(descriptor)


def spell(pack: Pack, spelling: str, *descriptors: Descriptor) -> None:
    """Make the callables overloads of an operator or a name."""
    pack.spellings.setdefault(spelling, []).extend(descriptors)


def fail(fault: Fault) -> NoReturn:
    """Raise the fault's trap, where an inline expression cannot say `raise`."""
    raise fault.trap()

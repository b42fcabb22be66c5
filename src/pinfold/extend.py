"""What a pack from outside the package is written with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pinfold.errors import Fault
from pinfold.execution import Provider
from pinfold.packs import bools, floats, words
from pinfold.packs.bools import BOOL
from pinfold.packs.control import SELECT, UNWRAP, WRAP, guard
from pinfold.packs.declare import spell
from pinfold.packs.floats import F64
from pinfold.packs.values.types import STR
from pinfold.packs.words import W64
from pinfold.semantics import (
    Constant,
    Descriptor,
    Determinism,
    Effect,
    Expansion,
    Inline,
    Intrinsic,
    Managed,
    Opcode,
    Operand,
    Pack,
    Primitive,
    Refusal,
    Reject,
    Signature,
    Target,
    Trait,
    Trust,
    Type,
    TypeTrait,
)

__all__ = [
    "BOOL", "F64", "SELECT", "STR", "UNWRAP", "W64", "WRAP", "Constant", "Descriptor", "Determinism", "Effect",
    "Expansion", "Fault", "Inline", "Intrinsic", "Managed", "Opcode", "Pack", "Primitive", "Provider", "Refusal",
    "Reject", "Signature", "Trait", "Trust", "Type", "TypeTrait", "bools", "declare", "floats", "guard", "words",
]  # fmt: skip


def declare(
    pack: Pack,
    id: str,
    parameters: Sequence[Type],
    result: Type,
    evaluator: Callable[..., Any],
    native: Callable[..., Any] | None = None,
    spelled: str = "",
    **fields: Any,
) -> Descriptor:
    """Add a callable that runs on every back end. `spelled` lists how formulas write it; `fields` are `Descriptor`'s.

    `native` builds its expansion for machine code, in which each type with a carrier is that carrier. Without one,
    machine code calls `evaluator`.
    """
    signature = Signature(tuple(parameters), (result,))
    targets: list[Target] = [Managed(evaluator, signature)]
    if native:

        def expand(*operands: Operand, **attributes: Any) -> Any:
            value = native(*[UNWRAP(each) if each.type.carrier else each for each in operands], **attributes)
            return WRAP(value, type=result) if result.carrier else value

        targets.append(Expansion(expand, only_for="native"))
    descriptor = pack.add(Descriptor(id, signature, evaluator=evaluator, targets=targets, **fields))
    for spelling in spelled.split():
        spell(pack, spelling, descriptor)
    return descriptor

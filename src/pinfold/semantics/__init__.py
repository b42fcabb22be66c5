"""What types and callables mean. This package describes, and names no concrete type or callable."""

from pinfold.semantics.descriptors import (
    Descriptor,
    Determinism,
    Effect,
    Module,
    Operand,
    Refusal,
    Site,
    Term,
    Trait,
    Trust,
)
from pinfold.semantics.inline import Inline
from pinfold.semantics.packs import Pack, Semantics
from pinfold.semantics.targets import Expansion, Intrinsic, Managed, Opcode, Primitive, Reject, Target
from pinfold.semantics.types import Constant, Signature, Type, TypeTrait

__all__ = [
    "Constant", "Descriptor", "Determinism", "Effect", "Expansion", "Inline", "Intrinsic", "Managed", "Module",
    "Opcode", "Operand", "Pack", "Primitive", "Refusal", "Reject", "Semantics", "Signature", "Site", "Target",
    "Term", "Trait", "Trust", "Type", "TypeTrait",
]  # fmt: skip

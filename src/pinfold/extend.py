"""What a pack from outside the package is written with."""

from pinfold.errors import Fault
from pinfold.packs import bools, floats, words
from pinfold.packs.bools import BOOL
from pinfold.packs.control import SELECT, UNWRAP, WRAP, guard
from pinfold.packs.floats import F64
from pinfold.packs.values.types import STR
from pinfold.packs.words import W64
from pinfold.semantics import (
    Descriptor,
    Determinism,
    Effect,
    Expansion,
    Inline,
    Intrinsic,
    Managed,
    Opcode,
    Pack,
    Primitive,
    Reject,
    Signature,
    Trait,
    Trust,
    Type,
    TypeTrait,
)

__all__ = [
    "BOOL", "F64", "SELECT", "STR", "UNWRAP", "W64", "WRAP", "Descriptor", "Determinism", "Effect", "Expansion",
    "Fault",
    "Inline", "Intrinsic", "Managed", "Opcode", "Pack", "Primitive", "Reject", "Signature", "Trait", "Trust", "Type",
    "TypeTrait", "bools", "floats", "guard", "words",
]  # fmt: skip

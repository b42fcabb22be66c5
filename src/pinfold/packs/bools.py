"""Truth values."""

from __future__ import annotations

from pinfold.packs.declare import builtin
from pinfold.semantics import Pack, Trait, Type, TypeTrait

BOOL = Type("bool", TypeTrait.PREDICATE | TypeTrait.IMMUTABLE, lambda value: type(value) is bool, zero=False)
PACK = Pack("bools", [BOOL], classes={bool: BOOL})

_BOTH = (BOOL, BOOL)
_GROUPS = Trait.COMMUTATIVE | Trait.ASSOCIATIVE
_LATTICE = _GROUPS | Trait.IDEMPOTENT

NOT = builtin(PACK, "not.bool", [BOOL], BOOL, "not a", "not")
AND = builtin(
    PACK, "and.bool", _BOTH, BOOL, "a & b", "and", spelled="&", traits=_LATTICE, identity=True, absorbing=False
)
OR = builtin(PACK, "or.bool", _BOTH, BOOL, "a | b", "or", spelled="|", traits=_LATTICE, identity=False, absorbing=True)
XOR = builtin(PACK, "xor.bool", _BOTH, BOOL, "a ^ b", "xor", spelled="^", traits=_GROUPS, identity=False)

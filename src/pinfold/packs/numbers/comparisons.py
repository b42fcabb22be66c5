"""Comparisons of numbers. An `int` and a `float` compare exactly, as in Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pinfold.packs.bools import BOOL
from pinfold.packs.control import SELECT
from pinfold.packs.declare import builtin, spell
from pinfold.packs.floats import F64, FROM_SIGNED, F
from pinfold.packs.numbers.common import PACK, python
from pinfold.packs.words import W64, W
from pinfold.semantics import Descriptor, Effect, Operand, Site, Term, Type
from pinfold.semantics.control import check_constant

ON_WORDS = {"==": W.eq, "!=": W.ne, "<": W.slt, "<=": W.sle, ">": W.sgt, ">=": W.sge}
_ON_FLOATS = {"==": F.eq, "!=": F.ne, "<": F.lt, "<=": F.le, ">": F.gt, ">=": F.ge}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def _int_with_float(compare: Descriptor, n: Operand, x: Operand) -> Term:
    """An exact comparison. Rounding keeps order, so only a tie after rounding needs the bits that were lost."""
    rounded = FROM_SIGNED(n)
    if any(side.constant is not None and abs(side.constant) < 2**53 for side in (n, x)):
        return compare(rounded, x)
    # A float holds the high 53 bits exactly, and likewise the low 11.
    difference = F.add(F.sub(FROM_SIGNED(W.and_(n, -2048)), x), FROM_SIGNED(W.and_(n, 2047)))
    return SELECT(F.eq(rounded, x), compare(difference, 0.0), compare(rounded, x))


def _float_with_int(mirrored: Descriptor, x: Operand, n: Operand) -> Term:
    return _int_with_float(mirrored, n, x)


for _operator, _compare in _ON_FLOATS.items():
    _evaluator, _mirrored = f"a {_operator} b", _ON_FLOATS[_MIRRORED[_operator]]
    spell(PACK, _operator, ON_WORDS[_operator])
    python(_operator, [W64, F64], BOOL, _evaluator, partial(_int_with_float, _compare), Effect.PURE)
    python(_operator, [F64, W64], BOOL, _evaluator, partial(_float_with_int, _mirrored), Effect.PURE)
    spell(PACK, _operator, _compare)


def member_of(type: Type) -> Callable[[Site], Type]:
    """The hook of a callable that asks whether its operand is among the constants of its `values` attribute."""

    def check(site: Site) -> Type:
        for value in site.attributes["values"]:
            check_constant(type, value)
        return BOOL

    return check


MEMBER = {
    type: builtin(
        PACK,
        f"member.{type}",
        [type],
        BOOL,
        "a in values",
        "member",
        hook=member_of(type),
        required={"values": frozenset},
    )
    for type in (W64, F64)
}

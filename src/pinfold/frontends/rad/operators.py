"""Which callables an operator, a conversion or a function of the maths stands for."""

from __future__ import annotations

import math

from pinfold.frontends.rad.types import BOOL, F32, F64, Float, Integer, Scalar, Type
from pinfold.packs import bools, floats, words
from pinfold.semantics import Descriptor

_ON_INTEGERS = {
    "+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor", "<<": "shl", "==": "eq", "!=": "ne",
    "/": "?div", "%": "?rem", ">>": "?shr", "<": "?lt", "<=": "?le", ">": "?gt", ">=": "?ge", "-x": "neg", "~x": "not_",
}  # fmt: skip
_ON_FLOATS = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt",
    ">=": "ge",
    "-x": "neg", "abs": "abs",
}  # fmt: skip
_ON_BOOLS = {"&": [bools.AND], "|": [bools.OR], "^": [bools.XOR], "!=": [bools.XOR], "==": [bools.XOR, bools.NOT]}

MATHS = floats.LIBM | {
    each.id.partition(".")[0]: each
    for each in (floats.SQRT, floats.FLOOR, floats.CEIL, floats.TRUNC, floats.ROUND, floats.COPYSIGN, floats.FMA)
}
NUMBERS = {"pi": math.pi, "tau": math.tau, "inf": math.inf, "nan": math.nan}
ON_ANY_NUMBER = {"min": 2, "max": 2, "abs": 1, "clamp": 3}
"""With how many arguments each takes."""


def callees(operator: str, type: Type) -> list[Descriptor]:
    """The callables that apply an operator to a type, in order. There are none if it has no such operator."""
    if isinstance(type, Integer) and operator in _ON_INTEGERS:
        return [getattr(words.OF[type.machine], _ON_INTEGERS[operator].replace("?", "s" if type.signed else "u"))]
    if isinstance(type, Float) and operator in _ON_FLOATS:
        return [getattr(floats.OF[type.machine], _ON_FLOATS[operator])]
    return _ON_BOOLS.get(operator, []) if type is BOOL else []


def conversion(source: Scalar, target: Scalar) -> list[Descriptor]:
    """The callables that convert one scalar to another, by way of 64 bits.

    A float that goes to a narrow integer still needs its range checked.
    """
    if source.machine is target.machine:
        return []
    steps = []
    if source is F32:
        steps.append(floats.WIDEN)
    elif not isinstance(source, Float) and source.machine is not words.W64:
        signed = isinstance(source, Integer) and source.signed
        steps.append((words.SIGN_EXTEND if signed else words.ZERO_EXTEND)[source.machine])
    if isinstance(source, Float) != isinstance(target, Float):
        unsigned = "u64" in (source.name, target.name)
        if isinstance(target, Float):
            steps.append(floats.FROM_UNSIGNED if unsigned else floats.FROM_SIGNED)
        else:
            steps.append(floats.TO_UNSIGNED if unsigned else floats.TO_SIGNED)
    if target is F32:
        steps.append(floats.NARROW)
    elif target is not F64 and target.machine is not words.W64:
        steps.append(words.TRUNCATE[target.machine])
    return steps

"""The second rule on money: in a formula that reads a `Decimal`, which float literals and divisions are decimals."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import NamedTuple

from pinfold.frontends.python.inference import Inference
from pinfold.packs.floats import F64
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import DECIMAL
from pinfold.support.pacing import paced


class Typed(NamedTuple):
    """A formula's inference, once that is settled."""

    facts: Inference
    tentative: Collection[ast.expr] = ()
    """Operands that are decimals only by this rule, and whose other operand may turn out a float or a duration."""


def settle(infer: Callable[[Collection[ast.expr]], Inference], returns: PyType | None) -> Typed:
    """`infer` gives the facts with some nodes taken for decimals."""
    plain = infer(())
    known = [plain.types[node] for node in plain.reads] + ([returns] if returns else [])
    if not plain.inexact or not any(each.mentions(DECIMAL) for each in known):
        return Typed(plain)
    all_decimal = infer(frozenset(plain.inexact))
    if any(F64 in each.members for each in all_decimal.types.values()):  # Floats come from somewhere else too.
        return Typed(plain)
    reached = _reaching(plain)
    decimals = reached.intersection(plain.inexact)
    facts = all_decimal if len(decimals) == len(plain.inexact) else infer(decimals)
    tentative = {
        side
        for node in reached
        if isinstance(node, ast.BinOp)
        for side, other in ((node.left, node.right), (node.right, node.left))
        if plain.types[other].is_unknown and plain.types[side].present == {F64}
    }
    return Typed(facts, tentative)


def _reaching(facts: Inference) -> set[ast.expr]:
    """The nodes whose values reach a `Decimal` or the result."""
    pending = [*facts.outcomes, *facts.meeting]
    reached = set(pending)
    while pending:
        for source in paced(facts.sources.get(pending.pop(), ())):
            if source not in reached:
                reached.add(source)
                pending.append(source)
    return reached

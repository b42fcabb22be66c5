"""The order of the passes. Each takes a function, changes it in place, and returns how many changes it made."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pinfold.passes.algebra import simplify_algebra
from pinfold.passes.arguments import remove_trivial_parameters
from pinfold.passes.branches import simplify_branches
from pinfold.passes.dce import remove_dead_code
from pinfold.passes.gvn import number_values
from pinfold.passes.licm import hoist_invariants
from pinfold.passes.sccp import propagate_constants
from pinfold.ssa import Function


class Pass(NamedTuple):
    """A row of the pipeline. `name` is what `explain()` and errors show."""

    name: str
    run: Callable[[Function], int]


PIPELINE = [
    Pass("constants", propagate_constants),  # First: it also drops unreachable blocks, which the rest rely on.
    Pass("arguments", remove_trivial_parameters),  # Folded branches leave joins with one source.
    Pass("algebra", simplify_algebra),
    Pass("numbering", number_values),  # After algebra, which puts operands in one order.
    Pass("branches", simplify_branches),  # Before hoisting, which looks for a loop's test in its first block.
    Pass("hoisting", hoist_invariants),  # After numbering, so that a shared call moves once.
    Pass("dead-code", remove_dead_code),
    Pass("branches", simplify_branches),  # Again, last: the passes above empty blocks.
]

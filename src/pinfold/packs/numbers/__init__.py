"""Python's `int` and `float` operations and its `math` module.

Each evaluator is CPython's own operation. Each expansion gives the same bits, or an error of the same class, from
word and float primitives. Where no short sequence can, it takes a slow path for just those operands.
"""

from pinfold.packs.numbers import comparisons, functions, integers, reals
from pinfold.packs.numbers.common import PACK

__all__ = ["PACK", "comparisons", "functions", "integers", "reals"]

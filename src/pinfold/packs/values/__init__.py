"""Python's own values: text, decimals, dates and containers.

Only what is declared here can be reached, and only on instances of exactly the listed classes. A callable whose work
grows with its operands pays for that work before it starts.
"""

from pinfold.packs.values import (
    containers,
    decimals,
    displays,
    formatting,
    functions,
    host_values,
    ownership,
    patterns,
    receivers,
    reductions,
    steps,
    text,
    times,
)
from pinfold.packs.values.types import PACK

__all__ = [
    "PACK",
    "containers",
    "decimals",
    "displays",
    "formatting",
    "functions",
    "host_values",
    "ownership",
    "patterns",
    "receivers",
    "reductions",
    "steps",
    "text",
    "times",
]

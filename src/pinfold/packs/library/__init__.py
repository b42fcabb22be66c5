"""The everyday library: Python's built-ins, methods and modules, by the rules in `packs/generals.py`."""

from pinfold.packs.library import (  # noqa: F401
    arrays,
    bisection,
    classes,
    combinatorics,
    copying,
    functional,
    heaps,
    iteration,
    itertools,
    mappings,
    numbers,
    numpy,
    sequences,
    sets,
    strings,
)

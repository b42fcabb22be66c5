"""The everyday library: Python's built-ins, methods and modules, by the rules in `packs/generals.py`."""

from pinfold.packs.library import (  # noqa: F401
    classes,
    dates,
    decimals,
    functional,
    iteration,
    mappings,
    numbers,
    sequences,
    sets,
    statistics,
    strings,
    strptime,
    zones,
)

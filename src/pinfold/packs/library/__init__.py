"""The everyday library: Python's built-ins, methods and modules, by the rules in `packs/generals.py`."""

from pinfold.packs.library import (  # noqa: F401
    classes,
    dates,
    decimals,
    functional,
    iteration,
    json_text,
    mappings,
    numbers,
    regex,
    sequences,
    sets,
    statistics,
    strings,
    strptime,
    zones,
)

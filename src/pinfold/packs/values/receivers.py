"""The lookup of a method, which Python makes before it evaluates the call's arguments."""

from __future__ import annotations

from typing import Any

from pinfold.packs.declare import TRAPS
from pinfold.packs.values.types import EVERYDAY, OBJECT, plumbing


def _receiver(value: Any, method: str) -> Any:
    if type(value) not in EVERYDAY or hasattr(value, method):
        return value
    error: Exception = AttributeError(f"'{type(value).__name__}' object has no attribute '{method}'")
    if value is None:
        python, error = error, TypeError(str(error))
        vars(error)["python"] = python
    raise error


RECEIVER = plumbing("receiver", [OBJECT], OBJECT, _receiver, TRAPS, required={"method": str})
"""The value, unless it is sure to lack the method."""

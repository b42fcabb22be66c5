"""What CPython does with operands that no overload takes.

If it fails too, code may catch that failure. If not, the mismatch is a refusal. To find out, CPython's own operation is
tried on a small sample of each class, and never on the code's values.
"""

from __future__ import annotations

import builtins
import math
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from pinfold.packs.builtins import BUILTINS
from pinfold.packs.values.instants import Instant
from pinfold.packs.values.internals import DEQUES, TABLES, Failure, Function, Lazy, Listed
from pinfold.semantics.inline import OPERANDS

_SYNTAX = {
    "[]": "a[b]", "[:]": "a[b:c:d]", "-x": "-a", "+x": "+a", "~x": "~a", "in": "a in b", "[]=": "a[b] = c",
    "del[]": "del a[b]", "[:]=": "a[b:c:d] = e", "del[:]": "del a[b:c:d]",
}  # fmt: skip


def _samples() -> dict[type, Any]:
    table = {1: 1}
    values = [
        None, True, 1, 1.0, "1", Decimal(1), date.min, datetime.min, timedelta(1), [1, 1], (1, 1), {1}, frozenset({1}),
        range(2), *(cls([1, 1]) for cls in DEQUES), table.keys(), table.values(), table.items(),
        *(cls(table) for cls in TABLES), time.min, UTC,
    ]  # fmt: skip
    stand_ins = {Instant: datetime.min, Function: _samples, Listed: len, Lazy: iter([1]), Failure: Exception()}
    return {type(value): value for value in values} | stand_ins


def _run(spelling: str, operands: list[Any]) -> None:
    if spelling[0] == "@":
        getattr(operands[0], spelling[1:])
    elif spelling[0] in ".!":
        getattr(operands[0], spelling[1:])(*operands[1:])
    elif spelling in _SYNTAX or not spelling[0].isalpha():
        exec(_SYNTAX.get(spelling, f"a {spelling} b"), dict(zip(OPERANDS, operands, strict=False)))
    elif row := BUILTINS.get(spelling):
        name = spelling.removeprefix("math.")
        function = row.cls or getattr(builtins if name == spelling and hasattr(builtins, name) else math, name, None)
        if function:
            function(*operands)


def failure_in_cpython(spelling: str, classes: tuple[type, ...]) -> Exception | None:
    """The error that CPython raises for any operands of those classes, if it is known to raise one."""
    if spelling in ("[:]", "del[:]") and classes[0] is dict and sys.version_info >= (3, 12):
        # A slice can be hashed if its bounds can, and no code can make one a key.
        return KeyError("a slice") if all(cls.__hash__ is not None for cls in classes[1:]) else TypeError("unhashable")
    samples = _samples()
    if spelling[0] == "@":
        del samples[Failure]  # Each class of exception has attributes of its own.
    if all(cls in samples for cls in classes):
        with suppress(ArithmeticError, ValueError, LookupError):
            try:
                _run(spelling, [samples[cls] for cls in classes])
            except (TypeError, AttributeError) as error:
                return error.with_traceback(None)
    return None

"""The one converter of Python's values: from what the host passes to what fits a form, and back."""

from __future__ import annotations

import math
from typing import Any

from pinfold.boundary.buffers import checked_view
from pinfold.boundary.forms import Buffer, Form, Scalar
from pinfold.execution import Execution
from pinfold.packs.floats import narrow
from pinfold.packs.memory.regions import Region
from pinfold.packs.system import float_text
from pinfold.packs.values.arrays import Array, count_result
from pinfold.packs.values.types import admit, admit_as_list, as_scalar
from pinfold.packs.words import Word

_FITS_F32 = 3e38
MISFITS = (TypeError, ValueError, OverflowError)
"""What `convert` raises for a value that does not fit. The caller adds which value it was."""


def convert(form: Form, value: Any, execution: Execution | None = None) -> Any:
    """The plain Python value that fits the form, or a pinned view of a buffer. `execution` pays for any copy.

    The guards of compiled entries accept exactly the values that this would give back unchanged.
    """
    if isinstance(form, Buffer):
        return checked_view(form, value)
    if type(value) in form.classes or _fits(form, value):
        fitting = value
    elif form.takes_anything:
        admitted = admit(value, execution)
        if type(admitted) is Array and execution:
            count_result(execution, admitted)
        return admitted
    else:
        fitting = _as_class(form, value, execution)
    if type(fitting) is int:
        if not form.low <= fitting <= form.high:
            shown = fitting if abs(fitting) < 10**30 else "the number"
            raise OverflowError(f"{shown} does not fit in {'64 bits' if form.text == 'int' else form.text}")
    elif type(fitting) is float and abs(fitting) > _FITS_F32 and form.is_single and _overflows(fitting):
        raise OverflowError(f"{fitting} does not fit in f32")
    return fitting


def _overflows(value: float) -> bool:
    return math.isfinite(value) and math.isinf(narrow(value))


def _fits(form: Scalar, value: Any) -> bool:
    return type(value) in form.classes or (form.subclasses and isinstance(value, form.classes))


def _as_class(form: Scalar, value: Any, execution: Execution | None) -> Any:
    """An instance of one of the form's classes, or None where that is allowed, for a value that stands for one."""
    wanted = form.classes[0] if form.classes else None
    is_number = form.classes in ((bool,), (int,), (float,))
    is_declared = execution and execution.declared and execution.declared[type(value)]
    given = as_scalar(value) if is_number and not is_declared else admit_as_list(value, execution)
    if _fits(form, given) or (given is None and form.optional):
        return given
    if wanted is float and form.widens and type(given) in (bool, int):
        return float(given if given is value else admit(given))
    if is_number and wanted is int and hasattr(type(given), "__index__") and not getattr(given, "ndim", 0):
        return int(given.__index__())
    expected = form.classes[0].__name__ if is_number else form.text
    raise TypeError(f"expected {expected}{' | None' if form.optional else ''}, found {type(value).__name__}")


def to_machine(form: Form, value: Any) -> Any:
    """A converted value as the interpreter and bytecode hold it."""
    if isinstance(form, Buffer):
        region = Region(value, form.type.writable)
        return (region, 0, region.size // form.type.layout.size) if form.is_slice else (region, 0)
    payload = form.payload
    if value is not None and isinstance(payload, Word):
        return payload.wrap(value)
    return narrow(value) if value is not None and form.is_single else value


def to_python(form: Scalar, value: Any) -> Any:
    """What the host gets for a scalar that the interpreter or bytecode holds."""
    return value & form.high if form.unsigned and value is not None else value


def as_text(form: Form | None, value: Any) -> str:
    """A result as the program's own `print` would write it."""
    if value is None or isinstance(value, bool):
        return {None: "nil", True: "true", False: "false"}[value]
    if isinstance(value, float):
        return float_text(value, single=isinstance(form, Scalar) and form.is_single)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value.tolist() if hasattr(value, "tolist") else value)

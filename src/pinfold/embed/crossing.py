"""The values that cross between the host and a program: scalars, and buffers with no slots."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from pinfold.backends.entries import Buffer, Scalar
from pinfold.frontends.boundary import Crossing
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64, narrow
from pinfold.packs.host import acceptor
from pinfold.packs.memory.types import SIZES, Reference, Slice
from pinfold.packs.optionals import optional, payload_of
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import Word
from pinfold.semantics import Type

_KINDS = {**dict.fromkeys("bhilqn", "i"), **dict.fromkeys("BHILQNc", "u"), **dict.fromkeys("efd", "f"), "?": "?"}
_OWN_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")


def can_cross(type: Type) -> bool:
    if isinstance(type, Reference):
        return not type.layout.parts and (type.layout.size > 0 or not isinstance(type, Slice))
    return payload_of(type) in SIZES


def scalar_form(type: Type, crossing: Crossing | None) -> Scalar:
    payload = payload_of(type)
    if not isinstance(payload, Word):
        return Scalar(bool if payload is BOOL else float, payload is not type, widens=True)
    unsigned = crossing is not None and str(crossing.dtype).startswith("u")
    low, high = (0, 2 * payload.high + 1) if unsigned else (payload.low, payload.high)
    return Scalar(int, payload is not type, low=low, high=high)


def scalar_acceptor(type: Type, crossing: Crossing) -> Callable[[Any], Any]:
    """A function that gives the plain Python value, or raises `TypeError` or `OverflowError`."""
    form, payload = scalar_form(type, crossing), payload_of(type)
    if form.python_class is not int:
        wanted = BOOL if payload is BOOL else F64
        accept_plain = acceptor(STANDARD, optional(wanted) if form.optional else wanted)
        return (lambda value: _within_f32(accept_plain(value))) if payload is F32 else accept_plain

    def accept(value: Any) -> Any:
        if value is None and form.optional:
            return None
        if not hasattr(value, "__index__") or getattr(value, "ndim", 0) > 0:
            raise TypeError(f"expected int, found {value.__class__.__name__}")
        number = value.__index__()
        if not form.low <= number <= form.high:
            raise OverflowError(f"{number if abs(number) < 10**30 else 'the number'} does not fit in {crossing.text}")
        return int(number)

    return accept


def _within_f32(value: float | None) -> float | None:
    if value is not None and math.isfinite(value) and math.isinf(narrow(value)):
        raise OverflowError(f"{value} does not fit in f32")
    return value


def as_machine_value(type: Type, value: Any) -> Any:
    payload = payload_of(type)
    if value is None:
        return None
    return payload.wrap(value) if isinstance(payload, Word) else narrow(value) if payload is F32 else value


def as_python_value(form: Scalar, value: Any) -> Any:
    return value & form.high if form.low == 0 and value is not None else value


def _element(dtype: Any) -> Any:
    """An array's element, however deeply nested."""
    while isinstance(dtype, tuple):
        dtype = dtype[0]
    return dtype


def buffer_form(type: Reference, crossing: Crossing) -> Buffer:
    dtype = crossing.dtype
    plain = dtype.replace("w", "i") if isinstance(dtype, str) and isinstance(type, Slice) else None

    def convert(data: bytes) -> Any:
        if dtype is None or (dtype in ("u1", "w1") and isinstance(type, Slice)):
            return data
        import numpy

        copy = numpy.frombuffer(bytearray(data), dtype.replace("w", "i") if isinstance(dtype, str) else dtype)
        return copy if isinstance(type, Slice) else copy[0].item() if isinstance(dtype, str) else copy[0]

    return Buffer(plain, convert)


def checked_view(type: Reference, crossing: Crossing, value: Any) -> memoryview:
    """The buffer as bytes, pinned for as long as the view lives. Raises `TypeError` or `ValueError`."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.ma.MaskedArray):
        raise TypeError("a masked array hides values that the program would read; pass its .filled(...)")
    if numpy and isinstance(value, numpy.void):
        if type.writable:
            raise TypeError(
                f"one record of an array is a read-only copy, and {crossing.text} may write to it; "
                "pass a slice such as array[i:i + 1]"
            )
        value = numpy.array([value])
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        found = f"an array of {value.dtype}" if numpy and isinstance(value, numpy.ndarray) else value.__class__.__name__
        raise TypeError(f"expected a buffer for {crossing.text}, such as a NumPy array, found {found}") from None
    _check_elements(view, _element(crossing.dtype), crossing.text)
    if not view.c_contiguous:
        raise ValueError("the buffer is not contiguous; numpy.ascontiguousarray makes a copy that is")
    if type.writable and view.readonly:
        raise TypeError(f"the buffer is read-only, and {crossing.text} may write to it")
    size = type.layout.size
    if isinstance(type, Slice) and view.nbytes % size:
        raise ValueError(f"the buffer's {view.nbytes} bytes are not a whole number of {size}-byte elements")
    if not isinstance(type, Slice) and view.nbytes < size:
        raise ValueError(f"the buffer has {view.nbytes} bytes, and {crossing.text} needs {size}")
    return view.cast("B") if view.nbytes else memoryview(bytearray())


def _check_elements(view: memoryview, wanted: Any, text: str) -> None:
    kind = _KINDS.get(view.format.lstrip(_OWN_ORDER))
    found = kind and (kind if kind == "?" else f"{kind}{view.itemsize}")
    if found and (wanted is None or wanted in (found, found.replace("u", "w").replace("i", "w"))):
        return
    import numpy

    try:
        dtype = numpy.asarray(view).dtype
    except (ValueError, TypeError, RuntimeError):
        raise TypeError(f"expected plain elements for {text}, found the format {view.format!r}") from None
    if wanted is None and not dtype.hasobject:
        return
    expected = (
        "plain elements"
        if wanted is None
        else numpy.dtype(wanted.replace("w", "i") if isinstance(wanted, str) else wanted)
    )
    if wanted is None or dtype != expected:
        raise TypeError(f"expected a buffer of {expected} for {text}, found one of {dtype}")

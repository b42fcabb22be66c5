"""The host's buffers: checking and pinning one on the way in, and viewing a copy on the way out."""

from __future__ import annotations

import math
import sys
from typing import Any

from pinfold.boundary.forms import Buffer, signed
from pinfold.support.locks import importing

_KINDS = {**dict.fromkeys("bhilqn", "i"), **dict.fromkeys("BHILQNc", "u"), **dict.fromkeys("efd", "f"), "?": "?"}
_OWN_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")


def result_of(form: Buffer, data: Any) -> Any:
    """A writable copy of a result's bytes as what they stand for: an array, a number or a record."""
    with importing():
        import numpy
    copy = numpy.frombuffer(data, form.numpy_dtype)
    if form.is_slice:
        return copy
    return copy[0].item() if isinstance(form.dtype, str) else copy[0]


def checked_view(form: Buffer, value: Any) -> memoryview:
    """The buffer as bytes, pinned for as long as the view lives. Raises `TypeError` or `ValueError`."""
    numpy, type = sys.modules.get("numpy"), form.type
    masked = sys.modules.get("numpy.ma")
    if isinstance(value, getattr(masked, "MaskedArray", ())):
        raise TypeError("a masked array hides values that the program would read; pass its .filled(...)")
    if numpy and isinstance(value, numpy.void):
        if type.writable:
            raise TypeError(
                f"one record of an array is a read-only copy, and {form.text} may write to it; "
                "pass a slice such as array[i:i + 1]"
            )
        value = numpy.array([value])
    try:
        view = memoryview(value)
    except (TypeError, ValueError):
        found = f"an array of {value.dtype}" if numpy and isinstance(value, numpy.ndarray) else value.__class__.__name__
        raise TypeError(f"expected a buffer for {form.text}, such as a NumPy array, found {found}") from None
    _check_elements(view, form.element, form.text)
    _check_shape(view, form)
    if not view.c_contiguous:
        raise ValueError("the buffer is not contiguous; numpy.ascontiguousarray makes a copy that is")
    if type.writable and view.readonly:
        raise TypeError(f"the buffer is read-only, and {form.text} may write to it")
    size = type.layout.size
    if form.is_slice and view.nbytes % size:
        raise ValueError(f"the buffer's {view.nbytes} bytes are not a whole number of {size}-byte elements")
    if not form.is_slice and view.nbytes < size:
        raise ValueError(f"the buffer has {view.nbytes} bytes, and {form.text} needs {size}")
    return view.cast("B") if view.nbytes else memoryview(bytearray())


def _check_shape(view: memoryview, form: Buffer) -> None:
    """An array of several dimensions must end in those of the arrays that the program takes. A flat one always fits."""
    dtype, wanted = form.dtype, list[int]()
    while isinstance(dtype, tuple):
        dtype, count = dtype
        wanted += count if isinstance(count, tuple) else [count]
    shape = list(view.shape or ())
    if len(shape) > 1 and wanted and shape[-len(wanted) :] != wanted and shape[-1] != math.prod(wanted):
        raise ValueError(f"an array of shape {view.shape} does not end in the {tuple(wanted)} that {form.text} needs")


def _check_elements(view: memoryview, wanted: Any, text: str) -> None:
    kind = _KINDS.get(view.format.lstrip(_OWN_ORDER))
    found = kind and (kind if kind == "?" else f"{kind}{view.itemsize}")
    if found and (wanted is None or wanted in (found, found.replace("u", "w").replace("i", "w"))):
        return
    with importing():
        import numpy

    try:
        dtype = numpy.asarray(view).dtype
    except (ValueError, TypeError, RuntimeError):
        raise TypeError(f"expected plain elements for {text}, found the format {view.format!r}") from None
    if wanted is None and not dtype.hasobject:
        return
    expected = "plain elements" if wanted is None else numpy.dtype(signed(wanted))
    if wanted is None or dtype != expected:
        raise TypeError(f"expected a buffer of {expected} for {text}, found one of {dtype}")

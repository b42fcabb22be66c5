"""The form of a parameter or a result: the one description of which Python values fit it.

The converter, the guards in bytecode and machine code, the C header and the command all work from a form.
"""

from __future__ import annotations

from collections.abc import Mapping
from types import NoneType
from typing import Any, NamedTuple

from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64, FLOATS
from pinfold.packs.memory.types import SIZES, Reference, Slice
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.pytypes import INSTANCE, PyType
from pinfold.packs.values.types import DICT, OBJECT
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.packs.words import W64, Word
from pinfold.semantics import Type


class Scalar(NamedTuple):
    """The form of a value that crosses as one Python object."""

    type: Type
    text: str
    """What messages call it."""
    classes: tuple[Any, ...]
    """Those whose instances fit as they are. With none, nothing can cross."""
    subclasses: bool = False
    widens: bool = False
    """An `int` serves as a `float`."""
    low: int = W64.low
    high: int = W64.high

    @property
    def payload(self) -> Type:
        return payload_of(self.type)

    @property
    def optional(self) -> bool:
        return self.payload is not self.type

    @property
    def unsigned(self) -> bool:
        return self.low == 0

    @property
    def takes_anything(self) -> bool:
        return self.classes == (object,)

    @property
    def is_buffer(self) -> bool:
        return False

    @property
    def can_cross(self) -> bool:
        return bool(self.classes)

    @property
    def dtype(self) -> str:
        """NumPy's name for a number of this form."""
        if self.payload is BOOL:
            return "?"
        kind = "f" if self.payload in FLOATS else "u" if self.unsigned else "i"
        return f"{kind}{SIZES[self.payload]}"

    @property
    def is_single(self) -> bool:
        return self.payload is F32


class Buffer(NamedTuple):
    """The form of a pointer or a slice. Its size and its right to write come from the verified type."""

    type: Reference
    text: str
    dtype: Any
    """What it refers to, as NumPy would describe it, or None for any bytes. The kind `w` is a word of either sign."""

    @property
    def is_buffer(self) -> bool:
        return True

    @property
    def is_slice(self) -> bool:
        return isinstance(self.type, Slice)

    @property
    def can_cross(self) -> bool:
        layout = self.type.layout
        return not layout.parts and (layout.size > 0 or not self.is_slice)

    @property
    def is_bytes(self) -> bool:
        return self.is_slice and self.dtype in (None, "u1", "w1")

    @property
    def gives_bytes(self) -> bool:
        """Whether, as a result, it is a `bytes`."""
        return self.dtype is None or self.is_bytes

    @property
    def numpy_dtype(self) -> Any:
        return signed(self.dtype)

    @property
    def element(self) -> Any:
        """The dtype of the innermost element of an array, however deeply it is nested."""
        dtype = self.dtype
        while isinstance(dtype, tuple):
            dtype = dtype[0]
        return dtype


Form = Scalar | Buffer


def signed(dtype: Any) -> Any:
    """The dtype, with a word of either sign taken as signed."""
    return dtype.replace("w", "i") if isinstance(dtype, str) else dtype


def program_form(type: Type, text: str, dtype: Any) -> Form:
    """The form of a program's type, which its source calls `text`. `dtype` says how its numbers are to be read."""
    if isinstance(type, Reference):
        return Buffer(type, text, dtype)
    payload = payload_of(type)
    if isinstance(payload, Word):
        is_unsigned = isinstance(dtype, str) and dtype.startswith("u")
        low, high = (0, 2 * payload.high + 1) if is_unsigned else (payload.low, payload.high)
        return Scalar(type, text, (int,), low=low, high=high)
    if payload in FLOATS:
        return Scalar(type, text, (float,), widens=True)
    return Scalar(type, text, (bool,) if payload is BOOL else ())


def value_form(type: Type, vocabulary: Vocabulary = STANDARD, declared: bool = True) -> Scalar:
    """The form of a formula's type. Where the data chose the type, an `int` is no `float`: it gets its own code."""
    payload = payload_of(type)
    classes = (
        (object,) if payload is OBJECT else tuple(cls for cls, its in vocabulary.classes.items() if its is payload)
    )
    is_listed = payload is OBJECT or payload in STANDARD.classes.values()
    if payload is DICT:
        classes, is_listed = (dict, Mapping), False
    name = "None" if classes == (NoneType,) else vocabulary.name_of(payload)
    return Scalar(type, name, classes, not is_listed, declared and classes == (float,))


def declared_form(declared: PyType, vocabulary: Vocabulary) -> Scalar:
    """The form of a type that the host has declared. A mapping serves for an instance. What it holds is not checked."""
    record, text = declared.record, describe(declared, vocabulary)
    if declared.type is not OBJECT or declared.is_unknown:
        form = value_form(declared.type, vocabulary)
        return form._replace(text=declared.stands_for.__name__) if declared.stands_for else form
    forms = [value_form(each, vocabulary) for each in declared.members - {INSTANCE}]
    classes = [cls for form in forms for cls in form.classes]
    if record and record.cls:
        return Scalar(OBJECT, text, (record.cls, dict, Mapping, *[NoneType] * (NoneType in classes)), True)
    widened = [int, bool] if F64 in declared.members or W64 in declared.members else []
    is_listed = not any(form.subclasses for form in forms)
    return Scalar(OBJECT, text, tuple(dict.fromkeys([*classes, *widened])) if is_listed else (object,))


def describe(type: PyType, vocabulary: Vocabulary) -> str:
    """A type as messages call it."""
    if type.is_unknown:
        return "object"
    names = sorted(vocabulary.name_of(each) for each in type.present - {INSTANCE})
    if type.record or type.stands_for:
        names = [type.record.name if type.record else getattr(type.stands_for, "__name__", "")]
    return " | ".join([*names, *["None"] * type.may_be_none])

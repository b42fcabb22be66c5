"""Lets CPython call an object's machine code directly, with no tuple of arguments and no lookup of `__call__`.

That halves the cost of a short call. Only the C API can make such a class, but none of it needs a compiler.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any, TypeVar

from pinfold.support.locks import fork_safe_lock

_Class = TypeVar("_Class", bound=type)

_BASE_TYPE, _HAS_VECTORCALL = 1 << 10, 1 << 11
_DOC_SLOT, _MEMBERS_SLOT = 56, 72
_SIZE_MEMBER, _READ_ONLY = 19, 1
_POINTER = struct.calcsize("P")

_new_class = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object)(
    ("PyType_FromSpecWithBases", ctypes.pythonapi)
)
_code_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(("PyCFunction_GetFunction", ctypes.pythonapi))
_kept: list[bytes] = []
_INSTALLING = fork_safe_lock()


def _address(data: bytes) -> int | None:
    _kept.append(data)
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value


def with_vectorcall(base: _Class) -> _Class:
    """A subclass whose instances have one more word. While that word is null, a call goes to `__call__`."""
    offset = base.__basicsize__
    members = struct.pack("PiniP", _address(b"__vectorcalloffset__"), _SIZE_MEMBER, offset, _READ_ONLY, 0)
    doc = _address((base.__doc__ or "").encode())
    slots = struct.pack("iPiPiP", _MEMBERS_SLOT, _address(members + bytes(len(members))), _DOC_SLOT, doc, 0, 0)
    name = _address(f"{base.__module__}.{base.__name__}".encode())
    made: _Class = _new_class(
        struct.pack("PiiIP", name, offset + _POINTER, 0, _BASE_TYPE | _HAS_VECTORCALL, _address(slots)), (base,)
    )
    made._code_offset = offset  # type: ignore[attr-defined]
    return made


def call_directly(instance: Any, entry: Callable[..., Any]) -> None:
    """From now on go straight to an entry, if it is machine code, and otherwise to `__call__`.

    A direct call holds no reference to the code. So only the first such entry, which `instance._direct` keeps for
    good, ever gets them.
    """
    with _INSTALLING:
        if instance._direct is None and isinstance(entry, BuiltinFunctionType):
            instance._direct = entry
        code = _code_of(entry) if entry is instance._direct else None
        ctypes.c_void_p.from_address(id(instance) + instance._code_offset).value = code

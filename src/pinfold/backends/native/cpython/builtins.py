"""Makes a builtin function of CPython's out of machine code."""

from __future__ import annotations

import ctypes
import struct
from typing import Any

from pinfold.backends.native.llvm.builder import Body, Val
from pinfold.backends.native.runtime.loader import Code
from pinfold.backends.native.runtime.unit import Unit
from pinfold.boundary.entries import Keeper

PARAMETERS = ("ptr", "ptr", "i64", "ptr")
"""Of CPython's fast calling convention: self, the arguments, their count, and the names of any keywords."""
_FASTCALL_WITH_KEYWORDS = 0x82

_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def builtin(unit: Unit, code: Code, symbol: str, name: str, doc: str = "", owner: Any = None) -> Any:
    """A real builtin function, whose `self` keeps the code alive.

    CPython reads the method's definition while it frees the function, and a finalizer may call a function that is
    being collected. So all that they need is held by tuples, which the cycle collector never empties.
    """
    strings = [text.encode(errors="replace") for text in (name, doc)]
    name_at, doc_at = (ctypes.cast(ctypes.c_char_p(string), ctypes.c_void_p).value for string in strings)
    definition = struct.pack("PPiP", name_at, code.addresses[symbol], _FASTCALL_WITH_KEYWORDS, doc_at)
    return _new_function(definition, Keeper((owner, definition, *strings, code.pages, tuple(unit.kept))), None)


def hand_on(body: Body, function: Val) -> Val:
    """Pass a builtin's arguments, untouched, to Python."""
    return body.external("ptr", "PyObject_Vectorcall", function, *body.parameters[1:])

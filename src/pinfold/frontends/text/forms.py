"""How IL spells the callables that have no fixed signature. The parser and the printer share this table.

In a form, `%` is the result, `_` is an operand of any type, `w64` is a word operand, and any other word is an
attribute.
"""

from __future__ import annotations

from pinfold.packs import control, system
from pinfold.packs.memory import callables as memory
from pinfold.semantics import Descriptor

FORMS: dict[Descriptor, tuple[str, list[str]]] = {
    callee: (head, form.split())
    for callee, head, form in (
        (control.COPY, "copy", "% _"),
        (control.SELECT, "select", "% bool _ _"),
        (control.FAIL, "trap", "fault"),
        (memory.RESERVE, "reserve", "% layout alignment"),
        (memory.ALLOC, "alloc", "% layout"),
        (memory.ALLOC_SLICE, "alloc.slice", "% layout w64"),
        (memory.LOAD, "load", "type % _ offset"),
        (memory.STORE, "store", "type _ _ offset"),
        (memory.IS_SET, "isset", "% _ offset"),
        (memory.CLEAR, "clear", "_ size"),
        (memory.BLIT, "blit", "_ _ size"),
        (memory.ADD, "add ptr", "% _ offset"),
        (memory.ELEM, "elem", "% _ w64 length stride"),
        (memory.SLICE, "slice", "% _ length layout"),
        (memory.LENGTH, "len", "% _"),
        (memory.INDEX, "index", "% _ w64"),
        (memory.SUBSLICE, "subslice", "% _ w64 w64"),
        (memory.SPAN, "span", "% _ w64 size"),
        (memory.MKPTR, "mkptr", "% w64"),
        (memory.HIDDEN_ADDRESS, "ptrtoint", "% _"),
        (system.WRITE, "ecall write", "_"),
        (system.EXIT, "ecall exit", "w64"),
    )
}
BY_HEAD = {head: (callee, form) for callee, (head, form) in FORMS.items()}

FAULT_CLASSES = {
    cls.__name__: cls
    for cls in (
        ZeroDivisionError,
        OverflowError,
        ValueError,
        TypeError,
        IndexError,
        KeyError,
        AttributeError,
        AssertionError,
    )
}

"""The C header of an object file, and the names that a program's functions have in C."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pinfold.backends.native.runtime import os
from pinfold.boundary.exports import Export
from pinfold.boundary.forms import Buffer, Form

_C_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const const_cast
    consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum errno explicit
    export extern false float for friend goto if inline int linux long main mutable namespace new noexcept not not_eq
    NULL nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short
    signed sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof union unix unsigned using virtual void volatile while xor xor_eq
"""
_RESERVED = frozenset(_C_WORDS.split())


def _c_name(name: str) -> str:
    clean = re.sub(r"\W", "_", name.encode("ascii", "backslashreplace").decode())
    is_taken = clean in _RESERVED or clean.endswith("_t")
    return f"pinfold_{clean}" if is_taken or clean != name or not clean[0].isalpha() else clean


def symbol_for(name: str) -> str:
    """A function's name in C. One that is called `memset` must not stand in for the C library's."""
    symbol = _c_name(name)
    return f"pinfold_{symbol}" if os.c_library_has(symbol) else symbol


def header(exports: Sequence[Export], records: Mapping[str, Any]) -> str:
    names = {id(dtype): _c_name(name) for name, dtype in records.items()}
    lines = [_PREAMBLE]
    for dtype in sorted(records.values(), key=_depth):
        fields = (
            f"    {_declaration(_c_name(name), format, names)};"
            for name, format in zip(dtype["names"], dtype["formats"], strict=True)
        )
        lines += ["typedef struct {", *fields, f"}} {names[id(dtype)]};", ""]
    lines += [_prototype(export, names) for export in exports]
    return "\n".join([*lines, "", "#ifdef __cplusplus", "}", "#endif", ""])


_PREAMBLE = """/* Link with -lm. A slice is a pointer and a count, and an optional is a flag that it is there and a
value. A returned slice is from malloc, for the caller to free. A trap prints its cause and exits with status 3. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
"""


def _depth(dtype: Any) -> int:
    if isinstance(dtype, tuple):
        return _depth(dtype[0])
    return 1 + max(map(_depth, dtype["formats"])) if isinstance(dtype, dict) else 0


def _declaration(name: str, dtype: Any, records: dict[int, str]) -> str:
    if isinstance(dtype, tuple):
        return _declaration(f"{name}[{dtype[1][0]}]", dtype[0], records)
    if not isinstance(dtype, str):
        return f"{records.get(id(dtype), 'void')} {name}"
    if dtype[0] in "?f":
        return {"?": "bool", "f4": "float", "f8": "double"}[dtype] + f" {name}"
    return f"{'uint' if dtype[0] == 'u' else 'int'}{8 * int(dtype[1])}_t {name}"


def _prototype(export: Export, records: dict[int, str]) -> str:
    def pointer(name: str, form: Form) -> str:
        return _declaration(f"*{name}", form.element if isinstance(form, Buffer) else form.dtype, records)

    def unique(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    parameters, taken = [], set(records.values())
    for given, form in export.parameters:
        name = unique(_c_name(given))
        if isinstance(form, Buffer):
            parameters.append(pointer(name, form) if form.type.writable else f"const {pointer(name, form)}")
            if form.is_slice:
                parameters.append(f"int64_t {unique(f'{name}_count')}")
        else:
            if form.optional:
                parameters.append(f"bool {unique(f'has_{name}')}")
            parameters.append(_declaration(name, form.dtype, records))
    symbol, result = symbol_for(export.name), next(iter(export.results), None)
    if result is None:
        head = f"void {symbol}"
    elif isinstance(result, Buffer) and result.is_slice:
        head = pointer(symbol, result)
        parameters.append(f"int64_t *{unique('result_count')}")
    elif isinstance(result, Buffer) or result.optional:
        head = f"{'void' if result.is_buffer else 'bool'} {symbol}"
        parameters.append(pointer(unique("result"), result))
    else:
        head = _declaration(symbol, result.dtype, records)
    return f"{head}({', '.join(parameters) or 'void'});"

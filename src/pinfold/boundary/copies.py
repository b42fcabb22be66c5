"""Copies of a program's memory for the host, as the interpreter and bytecode make them and pay for them.

A copy may use what is left of the memory limit, and a *margin* of half the limit more, so that a program can hand over
a large slice of its own. A result that the call allocated always fits: its pages go as they are copied.
"""

from __future__ import annotations

import io
from typing import Any

from pinfold.boundary.buffers import result_of
from pinfold.boundary.forms import Buffer
from pinfold.execution import Execution
from pinfold.packs.memory.callables import ARENA
from pinfold.packs.memory.regions import Pointer, SliceValue, paid_strips, plain_bytes, read
from pinfold.support.locks import importing

FREE_BYTES = 4096
"""Up to this size, a copy is part of the step that makes it."""
_ASCII_NANOSECONDS, _TEXT_NANOSECONDS = 2, 12
"""The most that decoding takes for each byte."""
_TEXT_BYTES = 6
"""The most that decoding holds for each byte, which is while it widens characters from two bytes to four."""


def _fits(execution: Execution, size: int) -> bool:
    limits = execution.limits
    limit = limits.amount("memory") if execution.setter_of("memory") is limits else execution.memory
    return size <= FREE_BYTES or size <= execution.memory + limit // 2


def _take(execution: Execution, size: int) -> None:
    if not _fits(execution, size):
        raise execution.exceeded("memory")
    execution.memory -= size


def _as_bytes(execution: Execution, source: SliceValue, discard: bool = False) -> bytes:
    size = source[2]
    if size <= FREE_BYTES:
        return read(source, 0, size)
    stream = io.BytesIO(bytes(size))  # It fills these bytes in place, and gives them back uncopied.
    stream.writelines(paid_strips(execution, source, discard))
    return stream.getvalue()


def copy_argument(execution: Execution, value: SliceValue | bytes, as_text: bool) -> bytes | str:
    """A slice of bytes for a host function. It is taken from `execution.memory`, which the caller restores."""
    if isinstance(value, bytes):  # Machine code has made the copy, and seen that it fits.
        data = value
        execution.memory -= len(data)
    else:
        _take(execution, value[2])
        data = _as_bytes(execution, plain_bytes(value, 1))
    if not as_text:
        return data
    if (size := len(data)) > FREE_BYTES:
        is_ascii = data.isascii()
        _take(execution, size if is_ascii else size * _TEXT_BYTES)
        execution.require_time(size * (_ASCII_NANOSECONDS if is_ascii else _TEXT_NANOSECONDS))
    return data.decode(errors="replace")


def copy_result(execution: Execution, form: Buffer, value: Pointer | SliceValue) -> Any:
    """What the host gets for the memory that a finished call gave."""
    region, _, size = source = plain_bytes(value, form.type.layout.size)
    is_tight, is_allocated = not _fits(execution, size), region.charged > 0
    discard = is_tight and is_allocated
    if is_tight and not is_allocated:
        execution.provide(ARENA).release((0, 0), heap_too=True)
        _take(execution, size)
    if form.gives_bytes:
        return _as_bytes(execution, source, discard)
    if size <= FREE_BYTES:
        return result_of(form, bytearray(read(source, 0, size)))
    with importing():
        import numpy
    copy, done = numpy.empty(size, "u1"), 0
    for strip in paid_strips(execution, source, discard):
        copy.data[done : done + len(strip)] = strip
        done += len(strip)
    return result_of(form, copy)

"""The system pack: the callables that write output, and the one that ends the host's call."""

from __future__ import annotations

import codecs
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from pinfold.errors import Exit
from pinfold.execution import Execution, Provider
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.floats import F32, F64, narrow
from pinfold.packs.memory.regions import SliceValue, plain_bytes, read
from pinfold.packs.memory.types import ELEMENTS, slice_of
from pinfold.packs.words import W8, W64
from pinfold.semantics import Descriptor, Effect, Pack, Type

PACK = Pack("system")
BYTES = slice_of(ELEMENTS[W8], writable=False)
_STRIP = 1 << 16


class Output:
    """The standard output of one call, which counts bytes against the limit."""

    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.left = execution.limits.amount("output")

    def write(self, data: bytes) -> None:
        self.left -= len(data)
        if self.left < 0:
            raise self.execution.limits.exceeded("output")
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.flush()
            sys.stdout.buffer.write(data)
        else:
            sys.stdout.write(data.decode(errors="replace"))
        self.execution.look_at_clock()

    def write_from(self, size: int, read: Callable[[int, int], bytes]) -> None:
        """Write `size` bytes, of which `read(start, count)` copies a strip at a time."""
        if size > self.left:
            raise self.execution.limits.exceeded("output")
        if size <= _STRIP:
            self.write(read(0, size))
            return
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        for start in range(0, size, _STRIP):
            strip = read(start, min(_STRIP, size - start))
            if not hasattr(sys.stdout, "buffer"):  # A stream of text must get each character whole.
                strip = decoder.decode(strip, final=start + _STRIP >= size).encode(errors="surrogateescape")
            self.write(strip)


OUTPUT = Provider("output", Output)


def float_text(value: float, single: bool = False) -> str:
    """A float as Python spells it, with the fewest correctly rounded digits that read back as the value."""
    if not math.isfinite(value):
        return repr(value)
    candidates = (f"{value:.{digits}e}" for digits in range(17))
    text = next(text for text in candidates if (narrow(float(text)) if single else float(text)) == value)
    mantissa, exponent = text.split("e")
    if not -4 <= int(exponent) < 16:
        return text
    return f"{float(text):.{max(len(mantissa.partition('.')[2]) - int(exponent), 1)}f}"


def _printer(name: str, type: Type, evaluator: Callable[[Output, Any], None]) -> Descriptor:
    return builtin(
        PACK, name, [type], None, evaluator, name, Effect.EXTERNAL | TRAPS,
        capability="output", providers=(OUTPUT,), feature="output", spelling="print",
    )  # fmt: skip


def _writer(name: str, type: Type, encode: Callable[[Any], bytes]) -> Descriptor:
    return _printer(name, type, lambda output, value: output.write(encode(value)))


def _write_slice(output: Output, value: SliceValue) -> None:
    output.write_from(value[2], partial(read, plain_bytes(value, 1)))


WRITE = _printer("write", BYTES, _write_slice)
WRITE_SIGNED = _writer("write_signed", W64, lambda value: b"%d" % value)
WRITE_UNSIGNED = _writer("write_unsigned", W64, lambda value: b"%d" % (value % 2**64))
WRITE_F64 = _writer("write_f64", F64, lambda value: float_text(value).encode())
WRITE_F32 = _writer("write_f32", F32, lambda value: float_text(value, single=True).encode())


def _exit(status: int) -> NoReturn:
    raise Exit(status)


EXIT = builtin(PACK, "exit", [W64], None, _exit, "exit", Effect.CONTROL, spelling="exit")

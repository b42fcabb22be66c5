"""The lowering table's rows for output. Hosted code writes through Python, and an object file through the C library."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from pinfold.backends.native.llvm.builder import Body, Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter, Row
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import meters, os
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.packs.system import WRITE, Output
from pinfold.packs.words import W64
from pinfold.semantics import Managed, Signature

ROOM = 64
_STRIP_BYTES = 1 << 16
_WRITE_AT = replace(WRITE, signature=Signature((W64, W64), ()))
"""`WRITE` as hosted code calls it, with an address and a size, so that Python copies only a strip at a time."""


def format_into(unit: Unit, body: Body, text: Val, format: str, *values: Val) -> Val:
    return body.external("i32", "snprintf", text, ROOM, unit.string(body, format), *values, fixed=3).cast("sext", "i64")


def to_stdout(body: Body, data: Val, size: Val) -> None:
    body.external("i64", "fwrite", data, 1, size, os.standard_output(body))


@routine("i64", "ptr", "i64", "ptr", "i64")
def write(unit: Unit, body: Body, address: Val, first_fuel: Val, data: Val, size: Val) -> None:
    """Write bytes in strips that are paid for, and give the fuel left, or -1."""
    context, fuel = Context(address), Variable(first_fuel)
    context[Field.OUTPUT] = context[Field.OUTPUT] - size
    context.fail_if(context[Field.OUTPUT] < 0, Status.OUTPUT)
    with body.count(0, size, _STRIP_BYTES) as done:
        count = (size - done).min(_STRIP_BYTES)
        to_stdout(body, data + done, count)
        meters.pay(unit, address, fuel, count + 1000)
    body.ret(fuel.get())


def _write_at(output: Output, address: int, size: int) -> None:
    output.write_from(size, lambda start, count: ctypes.string_at(address + start, count))


@routine("i64", "ptr", "double", "i1")
def float_text(unit: Unit, body: Body, text: Val, value: Val, single: Val) -> None:
    """Write a float as `pinfold.packs.system.float_text` does, and give the length."""
    with body.when(body.intrinsic("fabs", value).compare("uge", float("inf"))):
        body.ret(format_into(unit, body, text, "%f", value.compare("uno", value).select(float("nan"), value)))
    with body.count(0, 17) as digits:
        length = format_into(unit, body, text, "%.*e", digits.cast("trunc", "i32"), value)
        read = body.external("double", "strtod", text, body.constant("ptr", 0))
        rounded = single.select(read.cast("fptrunc", "float").cast("fpext", "double"), read)
        with body.when(rounded.compare("oeq", value)):
            after_e = body.external("ptr", "strchr", text, body.constant("i32", ord("e"))) + 1
            exponent = body.external("i64", "atol", after_e)
            with body.when((exponent + 4).above(19)):
                body.ret(length)
            places = Variable(digits - exponent)
            with body.when(places.get() < 1):
                places.set(1)
            body.ret(format_into(unit, body, text, "%.*f", places.get().cast("trunc", "i32"), read))
    body.ret(0)


def _integer(format: str, writer: FunctionWriter, value: Val) -> Parts:
    text = writer.body.alloca(f"[{ROOM} x i8]")
    writer.frame_bytes += ROOM
    return text, format_into(writer.unit, writer.body, text, format, value)


def _float(writer: FunctionWriter, value: Val) -> Parts:
    body = writer.body
    text, single = body.alloca(f"[{ROOM} x i8]"), body.constant("i1", value.type == "float")
    writer.frame_bytes += ROOM
    return text, float_text(writer.unit, body, text, value.cast("fpext", "double"), single)


def _writing(encode: Callable[..., Parts], writer: FunctionWriter, value: Val | Parts) -> None:
    if not writer.unit.hosted:
        writer.spend(write(writer.unit, writer.body, writer.context.address, writer.fuel.get(), *encode(writer, value)))
    elif isinstance(value, Val):
        assert writer.callee.evaluator
        writer.scope.callback(
            writer, writer.callee, Managed(writer.callee.evaluator, writer.callee.signature), [(value,)]
        )
    else:
        data, size = value
        operands: list[Parts] = [(data.cast("ptrtoint", "i64"),), (size,)]
        writer.scope.callback(writer, _WRITE_AT, Managed(_write_at, _WRITE_AT.signature), operands)


ROWS: dict[str, Row] = {
    "write": partial(_writing, lambda writer, data: data),
    "write_signed": partial(_writing, partial(_integer, "%lld")),
    "write_unsigned": partial(_writing, partial(_integer, "%llu")),
    "write_f64": partial(_writing, _float),
    "write_f32": partial(_writing, _float),
}

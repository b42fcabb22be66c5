"""The lowering table's rows for output. Hosted code writes through Python, and an object file through the C library."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pinfold.backends.native.llvm.builder import Body, Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter, Row
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import os
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine

ROOM = 64


def format_into(unit: Unit, body: Body, text: Val, format: str, *values: Val) -> Val:
    return body.external("i32", "snprintf", text, ROOM, unit.string(body, format), *values, fixed=3).cast("sext", "i64")


def to_stdout(body: Body, data: Val, size: Val) -> None:
    body.external("i64", "fwrite", data, 1, size, os.standard_output(body))


@routine("i1", "ptr", "ptr", "i64")
def write(unit: Unit, body: Body, address: Val, data: Val, size: Val) -> None:
    context = Context(address)
    context[Field.OUTPUT] = context[Field.OUTPUT] - size
    context.fail_if(context[Field.OUTPUT] < 0, Status.OUTPUT, 0)
    to_stdout(body, data, size)
    body.ret(1)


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
    if writer.unit.hosted:
        assert writer.callee.evaluator
        if isinstance(value, Val):
            operand: Parts = (value,)
        else:  # Python gets a copy, and one byte too many is enough for it to refuse.
            data, size = value
            operand = data, (size - 1).min(writer.context[Field.OUTPUT]) + 1
        writer.scope.callback(writer, writer.callee, writer.callee.evaluator, [operand])
    else:
        data, size = encode(writer, value)
        writer.unwind_if(~write(writer.unit, writer.body, writer.context.address, data, size))
        writer.charge(size + 1000)


ROWS: dict[str, Row] = {
    "write": partial(_writing, lambda writer, data: data),
    "write_signed": partial(_writing, partial(_integer, "%lld")),
    "write_unsigned": partial(_writing, partial(_integer, "%llu")),
    "write_f64": partial(_writing, _float),
    "write_f32": partial(_writing, _float),
}

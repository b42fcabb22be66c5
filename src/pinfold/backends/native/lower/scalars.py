"""The lowering table's rows for words, floats, optionals and control."""

from __future__ import annotations

from array import array
from functools import partial, reduce
from typing import Any

from pinfold.backends.native.llvm.builder import RARELY, Val, Variable
from pinfold.backends.native.lower import exponentials
from pinfold.backends.native.lower.functions import FunctionWriter, Row
from pinfold.backends.native.lower.shapes import Parts, parts_of
from pinfold.backends.native.runtime import os
from pinfold.errors import Fault
from pinfold.packs.floats import LIBM, NOT_A_NUMBER, OUT_OF_RANGE, has_tight_libm
from pinfold.packs.optionals import NONE
from pinfold.packs.words import DIVISION_BY_ZERO, OVERFLOW, QUOTIENT_OVERFLOW
from pinfold.semantics import Descriptor

_MOST_WIDE_CALLS = 16
"""Of the C library. With more, about half of all rows would be in doubt."""


def _parts(operand: Val | Parts) -> Parts:
    return (operand,) if isinstance(operand, Val) else operand


def _binary(opcode: str) -> Row:
    return lambda writer, a, b: a.binary(opcode, b)


def _compare(predicate: str) -> Row:
    return lambda writer, a, b: a.compare(predicate, b)


def _shift(opcode: str) -> Row:
    return lambda writer, a, b: a.binary(opcode, b & int(a.type[1:]) - 1)


def _cast(opcode: str) -> Row:
    return lambda writer, a: a.cast(opcode, *parts_of(writer.type))


def _intrinsic(name: str) -> Row:
    return lambda writer, *operands: writer.body.intrinsic(name, *operands)


def _vectorises_libm(writer: FunctionWriter) -> bool:
    """Whether the wide form gains by `exponentials`. One row at a time they are slower than the C library."""
    called = writer.prepared.libm_calls
    is_covered = len(called) <= _MOST_WIDE_CALLS and exponentials.WIDE.keys() >= set(called)
    return is_covered and not writer.prepared.text_scans and has_tight_libm()


def _library(name: str, writer: FunctionWriter, *operands: Val) -> Val:
    """Call the C library's mathematics, in a way that LLVM cannot fold or rewrite."""
    if writer.wide and _vectorises_libm(writer):
        result, doubt = exponentials.WIDE[name](*operands)
        writer.doubt_if(doubt)
        return result
    symbol, hint = (os.MATH_PREFIX + name, "") if writer.unit.hosted else (name, "nobuiltin")
    return writer.body.external("double", symbol, *operands, attributes=f"memory(none) willreturn {hint}")


def _outside(a: Val, bits: int) -> Val:
    return (a + (1 << bits)).above((2 << bits) - 1)


def _divide(opcode: str, writer: FunctionWriter, a: Val, b: Val) -> Val:
    writer.trap_if(b.eq(0), DIVISION_BY_ZERO)
    if writer.wide and opcode[0] == "s" and a.type == "i64":
        # No processor divides a vector of integers, but below 2**50 a float quotient truncates to the same.
        writer.doubt_if(_outside(a, 50) | _outside(b, 50))
        top = a.cast("sitofp", "double")
        if b.name[0] == "%" or b.name == "0":
            ratio = top.binary("fdiv", b.cast("sitofp", "double"))
        else:  # Half a unit keeps the product clear of the whole numbers, by more than the reciprocal errs.
            ratio = top.binary("fadd", writer.body.intrinsic("copysign", top.like(0.5), top)).binary(
                "fmul", 1 / int(b.name)
            )
        quotient = ratio.cast("fptosi", "i64").frozen()
        return quotient if opcode == "sdiv" else a - quotient * b
    undefined = b.eq(0)
    if opcode[0] == "s":
        too_large = a.eq(-(1 << int(a.type[1:]) - 1)) & b.eq(-1)
        if opcode == "sdiv":
            writer.trap_if(too_large, QUOTIENT_OVERFLOW)
        undefined |= too_large
    return a.binary(opcode, undefined.select(1, b))


def _checked(opcode: str, writer: FunctionWriter, a: Val, b: Val) -> Val:
    body = writer.body
    if not writer.wide:
        pair = body.external("{i64, i1}", f"llvm.s{opcode}.with.overflow.i64", a, b)
        writer.trap_if(body.field(pair, 1, "i1"), OVERFLOW)
        return body.field(pair, 0, "i64")
    result = a.binary(opcode, b)
    literal, other = (a, b) if a.name[0] != "%" else (b, a)
    if opcode != "mul":
        writer.doubt_if(((a ^ result) & ((b ^ result) if opcode == "add" else (a ^ b))) < 0)
    elif literal.name[0] != "%":
        writer.doubt_if(_outside(other, max(62 - int(literal.name).bit_length(), 0)))
    else:
        estimate = body.intrinsic("fabs", a.cast("sitofp", "double").binary("fmul", b.cast("sitofp", "double")))
        writer.doubt_if(estimate.compare("oge", 2.0**62))
    return result


def _to_integer(opcode: str, below: float, above: float, writer: FunctionWriter, a: Val) -> Val:
    if not writer.wide:
        writer.trap_if(a.compare("uno", a), NOT_A_NUMBER)
    writer.trap_if(a.compare("ule", below) | a.compare("uge", above), OUT_OF_RANGE)
    return a.cast(opcode, "i64").frozen()


def _select(writer: FunctionWriter, test: Val, then: Val | Parts, otherwise: Val | Parts) -> Parts:
    return tuple(test.select(*pair) for pair in zip(_parts(then), _parts(otherwise), strict=True))


def _guard(writer: FunctionWriter, bad: Val, value: Val | Parts, fault: Fault) -> Val | Parts:
    writer.trap_if(bad, fault)
    return value


def _unless(writer: FunctionWriter, inexact: Val, quick: Val, *operands: Val, slow: Descriptor) -> Val:
    if writer.wide:
        writer.doubt_if(inexact)
        return quick
    result = Variable(quick)
    with writer.body.when(inexact, RARELY):
        result.set(*writer.call(slow, [_parts(operand) for operand in operands], {}))
    return result.get()


def _mixed(writer: FunctionWriter, a: Val | Parts) -> Parts:
    if not isinstance(a, Val):
        return a
    flags = (writer.body.constant("i1", a.type == type) for type in ("double", "i1"))
    if a.type == "double":
        return *flags, writer.body.word(0), a
    whole = a.cast("zext", "i64")
    return *flags, whole, whole.cast("sitofp", "double")


def _is_none(writer: FunctionWriter, value: Val | Parts) -> Val:
    return writer.body.constant("i1", True) if writer.operand_types[0] is NONE else _parts(value)[0]


def _member(writer: FunctionWriter, value: Val, values: frozenset[Any]) -> Val:
    """Test for membership. A few constants are compared one by one, and many are searched by halves."""
    body = writer.body
    if len(values) <= 32:
        tests = [value.compare("oeq" if value.type == "double" else "eq", each) for each in sorted(values)]
        return reduce(Val.__or__, tests, body.constant("i1", False))
    if value.type == "double":
        values = frozenset(array("q", array("d", [each + 0.0 for each in values if each == each]).tobytes()))
        value = value.binary("fadd", 0.0).cast("bitcast", "i64")
    content = array("q", sorted(values)).tobytes()
    table, at, left = writer.unit.data(body, content, content, len(content)), body.word(0), len(values)

    def entry(index: Val) -> Val:
        return body.value("ptr", f"getelementptr i64, {table}, {index}").load("i64")

    while left > 1:
        middle, left = at + left // 2, left - left // 2
        at = (entry(middle) > value).select(at, middle)
    return entry(at).eq(value)


ROWS: dict[str, Row] = {
    **{name: _binary(name) for name in ("add", "sub", "mul", "and", "or", "xor", "fadd", "fsub", "fmul", "fdiv")},
    **{name: partial(_divide, name) for name in ("sdiv", "udiv", "srem", "urem")},
    **{f"checked_{name}": partial(_checked, name) for name in ("add", "sub", "mul")},
    **{name: _shift(opcode) for name, opcode in (("shl", "shl"), ("sshr", "ashr"), ("ushr", "lshr"))},
    **{name: _compare(name) for name in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")},
    **{f"f{name}": _compare(f"o{name}") for name in ("eq", "lt", "le", "gt", "ge")},
    **{name: _cast(name) for name in ("zext", "sext", "trunc", "sitofp", "uitofp", "fpext", "fptrunc", "bitcast")},
    **{name: _intrinsic(name) for name in ("sqrt", "floor", "ceil", "roundeven", "copysign", "fma", "fabs")},
    **{f"libm.{name}": partial(_library, name) for name in LIBM},
    "fne": _compare("une"),
    "ftrunc": _intrinsic("trunc"),
    "neg": lambda writer, a: a.like(0) - a,
    "not": lambda writer, a: ~a,
    "fneg": lambda writer, a: writer.body.value(a.type, f"fneg {a}"),
    "fptosi": partial(_to_integer, "fptosi", -(2.0**63) - 2048, 2.0**63),
    "fptoui": partial(_to_integer, "fptoui", -1.0, 2.0**64),
    "same": lambda writer, a, **attributes: a,
    "member": _member,
    "select": _select,
    "guard": _guard,
    "fail": lambda writer, fault: writer.trap_if(writer.body.constant("i1", True), fault),
    "unless": _unless,
    "mixed.of": _mixed,
    "mixed.choose": lambda writer, is_float, whole, real: (is_float, is_float.like(False), whole, real),
    "mixed.is_float": lambda writer, a: a[0],
    "mixed.is_bool": lambda writer, a: a[1],
    "mixed.bool": lambda writer, a: a[2].ne(0),
    "mixed.int": lambda writer, a: a[2],
    "mixed.float": lambda writer, a: a[3],
    "some": lambda writer, a: (writer.body.constant("i1", False), *_parts(a)),
    "is_none": _is_none,
    "payload": lambda writer, a, fault: _guard(writer, a[0], a[1:], fault),
}

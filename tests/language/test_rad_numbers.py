"""Operators and casts at every width, against a model in Python's own integers."""

import math
import operator
import re
from itertools import product

import numpy
import pytest
from support.outcomes import BACKENDS, outcome, trapped

import pinfold

INTEGERS = [f"{sign}{bits}" for bits in (8, 16, 32, 64) for sign in "iu"]
TYPES = [*INTEGERS, "f32", "f64"]
OPERAND, NUMBERED = r"\b[ab]\b", r"\g<0>"


def bounds(type):
    bits = int(type[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if type[0] == "i" else (0, 2**bits - 1)


def fitted(number, type):
    if type[0] == "f":
        with numpy.errstate(over="ignore"):
            return float(numpy.float32(float(number)) if type == "f32" else number)
    low, high = bounds(type)
    return (number - low) % (high - low + 1) + low


def edges(type):
    if type[0] == "f":
        around = [edge + step for each in INTEGERS for edge in bounds(each) for step in (-1, -0.5, 0.5, 1)]
        return [fitted(x, type) for x in (-0.0, 0.1, 1e300, math.inf, -math.inf, math.nan, *dict.fromkeys(around))]
    low, high = bounds(type)
    return sorted({fitted(x, type) for x in (0, 1, 3, -1, -7, int(type[1:]), low, low + 1, high, high // 2 + 1)})


def quotient(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def model(text, type, a, b):
    if text == "a / b" and quotient(a, b) > bounds(type)[1]:
        raise OverflowError
    result = OPERATIONS[text](a, b % int(type[1:]) if text in ("a << b", "a >> b") else b)
    return result if isinstance(result, bool) else fitted(result, type)


def cast(value, target):
    if isinstance(value, float) and target[0] != "f":
        if not bounds(target)[0] <= int(value) <= bounds(target)[1]:
            raise OverflowError
        return int(value)
    return fitted(value, target)


COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor", "<<": "lshift", ">>": "rshift"}
OPERATIONS = {f"a {symbol} b": getattr(operator, name) for symbol, name in (COMPARISONS | ARITHMETIC).items()} | {
    "a / b": quotient,
    "a % b": lambda a, b: a - b * quotient(a, b),
    "-a": lambda a, b: -a,
    "~a": lambda a, b: ~a,
    "abs(a)": lambda a, b: abs(a),
    "min(a, b)": min,
    "max(a, b)": max,
}


def result_of(text, type):
    return "bool" if text[2:-2] in COMPARISONS else type


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("type", INTEGERS)
def test_integer_operators(type, backend):
    source = "".join(
        f"pub fn case{i}(a: {type}, b: {type}) -> {result_of(text, type)} {{ return {text}; }}"
        for i, text in enumerate(OPERATIONS)
    )
    program = pinfold.program(source, backend=backend, ssa="debug")
    for (i, text), a, b in product(enumerate(OPERATIONS), edges(type), edges(type)):
        assert trapped(program[f"case{i}"], a, b) == outcome(model, text, type, a, b), (text, a, b)


@pytest.mark.parametrize("type", ["i8", "u8", "u32", "i64", "u64"])
def test_constants_agree_with_the_model(type):
    cases = [(text, a, b) for text in OPERATIONS for a, b in product(edges(type)[::2], edges(type)[1::3])]
    cases = [case for case in cases if "Error" not in outcome(model, case[0], type, *case[1:])]
    lines = [
        f"const a{i}: {type} = {a}; const b{i}: {type} = {b};"
        f"const C{i} = {re.sub(OPERAND, NUMBERED + str(i), text)};"
        f"pub fn case{i}() -> {result_of(text, type)} {{ return C{i}; }}"
        for i, (text, a, b) in enumerate(cases)
    ]
    program = pinfold.program("\n".join(lines), backend="interpreter", ssa="off")
    assert [program[f"case{i}"]() for i in range(len(cases))] == [model(text, type, a, b) for text, a, b in cases]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("source", TYPES)
def test_casts(source, backend):
    text = "".join(f"pub fn to_{target}(x: {source}) -> {target} {{ return x as {target}; }}" for target in TYPES)
    program = pinfold.program(text, backend=backend, ssa="debug")
    for target, value in product(TYPES, edges(source)):
        assert trapped(program[f"to_{target}"], value) == outcome(cast, value, target), (target, value)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("type", ["f32", "f64"])
def test_float_operators(type, backend):
    names = COMPARISONS | {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "fmod"}
    source = "".join(
        f"pub fn {name}(a: {type}, b: {type}) -> {result_of(f'a {symbol} b', type)} {{ return a {symbol} b; }}"
        for symbol, name in names.items()
    )
    program, make = pinfold.program(source, backend=backend, ssa="debug"), getattr(numpy, f"float{type[1:]}")
    for name, a, b in product(names.values(), edges(type)[:10], edges(type)[:10]):
        with numpy.errstate(all="ignore"):
            expected = getattr(operator, name, numpy.fmod)(make(a), make(b)).item()
        assert repr(program[name](a, b)) == repr(expected), (name, a, b)

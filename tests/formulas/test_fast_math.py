"""math="fast" against the `math` module: its distance, its errors, and its bits on every back end."""

import math
import operator
import random
import struct
from functools import cache

import numpy as np
import pytest
from support.outcomes import BACKENDS, outcome, trapped

import pinfold


def real_power(x, y):
    """`**`, but a complex result is refused, as it is in every formula."""
    if -math.inf < x < 0 and math.isfinite(y) and not y.is_integer():
        raise ValueError
    return x**y


REFERENCES = {
    "exp(x)": math.exp,
    "log(x)": math.log,
    "sin(x)": math.sin,
    "cos(x)": math.cos,
    "tanh(x)": math.tanh,
    "x ** y": real_power,
    "math.pow(x, y)": math.pow,
}
each_function = pytest.mark.parametrize("text", REFERENCES)
THRESHOLDS = [0.0, 2.0**-1022, 2.0**-28, 1e-70, 0.5, 0.5**0.5, 1.0, 2**0.5, math.pi / 2, math.pi, 20.0, 700.0]
THRESHOLDS += [709.782712893384, 745.1332191019411, 746.0, 2.0**30, 1e70, math.inf]
EDGES = [math.nan] + [
    sign * near
    for value in THRESHOLDS
    for near in (value, math.nextafter(value, 0), math.nextafter(value, math.inf))
    for sign in (1, -1)
]
BASES = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, 5e-324, 1e-200, -1e103, 1e200, math.inf, -math.inf, math.nan]
EXPONENTS = [*BASES, 3.0, -3.0, -0.5, 1023.0, 1024.0, -1074.0, 2.0**53, 2.0**53 - 1]


def number(generator):
    kind = generator.randrange(5)
    if kind == 0:
        return generator.uniform(-3, 3)
    if kind == 1:
        return generator.uniform(-750, 750)
    if kind == 2:
        return generator.choice([1, -1]) * 2.0 ** generator.uniform(-40, 40)
    if kind == 3:
        return generator.randrange(2 ** generator.randrange(1, 30)) * (math.pi / 2)
    return struct.unpack("d", generator.randbytes(8))[0]


def base_and_exponent(generator):
    x, kind = number(generator), generator.randrange(4)
    if kind == 0:
        return x, float(generator.randrange(-20, 20))
    if kind == 1:
        return abs(x), generator.uniform(-4, 4)
    if kind == 2:
        x = 1 + generator.uniform(-0.5, 1) * 2.0 ** -generator.randrange(30)
        return x, generator.uniform(-720, 720) / math.log(x)
    return x, number(generator)


def arguments(text, count):
    generator = random.Random(text)
    if "y" in text:
        return [(x, y) for x in BASES for y in EXPONENTS] + [base_and_exponent(generator) for _ in range(count)]
    return [(x,) for x in EDGES] + [(number(generator),) for _ in range(count)]


@cache
def compiled(text, backend):
    types = dict.fromkeys("xy" if "y" in text else "x", float)
    return pinfold.formula(text, types, backend=backend, math="fast")


def ulps_apart(first, second):
    if math.isnan(first) or math.isnan(second):
        return 0 if math.isnan(first) and math.isnan(second) else math.inf
    if math.copysign(1, first) != math.copysign(1, second):
        return math.inf
    return abs(operator.sub(*struct.unpack("2q", struct.pack("2d", first, second))))


def fails(text, row):
    return outcome(REFERENCES[text], *row).endswith("Error")


@each_function
def test_results_are_within_two_ulp_and_errors_are_the_same(text):
    fast, reference, inexact = compiled(text, "native"), REFERENCES[text], 0
    for row in arguments(text, 20_000):
        if fails(text, row):
            assert trapped(fast, *row) == outcome(reference, *row), row
        else:
            distance = ulps_apart(fast(*row), reference(*row))
            assert distance <= 2, row
            inexact += distance > 0
    assert inexact, "every result was the C library's, so the option was ignored"


@each_function
@pytest.mark.parametrize("backend", BACKENDS)
def test_every_back_end_gives_the_same_bits_as_calls_and_on_columns(text, backend):
    native, fast = compiled(text, "native"), compiled(text, backend)
    telling = [
        row
        for row in arguments(text, 2_000)
        if not fails(text, row) and ulps_apart(native(*row), REFERENCES[text](*row))
    ]
    assert telling, "no row tells the fast function from the exact one"
    rows = arguments(text, 60) + telling[:20]
    assert [trapped(fast, *row) for row in rows] == [trapped(native, *row) for row in rows]

    def table(rows):
        return {name: np.array(column) for name, column in zip("xy", zip(*rows, strict=True), strict=False)}

    good = [row for row in rows if not fails(text, row)]
    assert [repr(each) for each in fast.columns(table(good)).tolist()] == [repr(native(*row)) for row in good]
    for bad in [row for row in rows if fails(text, row)][::10]:
        assert trapped(fast.columns, table([*good[:9], bad])) == outcome(REFERENCES[text], *bad), bad


@each_function
def test_folding_gives_the_same_bits(text):
    native = compiled(text, "native")
    rows = [row for row in arguments(text, 2_000) if not fails(text, row)]
    row = next(row for row in rows if ulps_apart(native(*row), REFERENCES[text](*row)))
    literal = text.replace("(x", f"(({row[0]!r})").replace("x **", f"({row[0]!r}) **").replace("y", f"({row[-1]!r})")
    assert pinfold.formula(literal, {}, backend="python", math="fast")() == native(*row)

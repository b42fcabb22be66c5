"""`exp`, `log` and `**` on columns give CPython's bits, although few rows ask the C library."""

import math

import numpy as np
import pyarrow as pa
import pytest

import pinfold

ROWS = 40_000
EDGES = [0.0, 5e-324, 2.0**-1022, 1e-300, 1e-17, 0.5, 1 - 2**-53, 1.0, 1 + 2**-52, 2.0, 3.0, 10.0, 700.0, 709.7, 709.8]
EDGES += [745.1, 746.0, 1024.0, 2.0**53, 2.0**53 + 2, 1e300, 1.7e308, math.inf, math.nan]
EDGES += [-each for each in EDGES]


def samples(random):
    """For each formula, its two columns."""
    uniform, spread = (lambda low, high: random.uniform(low, high, ROWS)), lambda most: np.exp(uniform(-most, most))
    whole = random.integers(-40, 40, ROWS).astype(float)
    yield "exp(x)", np.r_[uniform(-1, 1), uniform(-750, 709), spread(40) / 1e16], 0.0
    yield "log(x)", np.r_[uniform(0.5, 2), spread(708), 1 + uniform(-1, 1) / spread(18) / 1e8], 0.0
    yield (
        "x ** y",
        np.r_[uniform(0, 100), uniform(0.7, 1.5), spread(300)],
        np.r_[uniform(-3, 3), uniform(-900, 900), uniform(-2, 2)],
    )
    yield "x ** y", np.r_[uniform(-9, 9), whole + 0.5], np.r_[whole, whole[::-1]]
    for exponent in (2, 3, 4, 7, 8):
        yield f"x ** {exponent}", np.r_[uniform(-9, 9), spread(60)], 0.0
    yield "x ** 0.5", np.r_[uniform(0, 9), spread(700)], 0.0


CASES = list(samples(np.random.default_rng(7)))


def on_cpython(text, xs, ys):
    function = eval(f"lambda x, y: {text}", {"exp": math.exp, "log": math.log})
    for x, y in zip(xs, ys, strict=True):
        try:
            result = function(x, y)
        except (ArithmeticError, ValueError):
            result = None
        yield result.hex() if isinstance(result, float) else None


@pytest.mark.parametrize(("text", "x", "y"), CASES, ids=[case[0] for case in CASES])
def test_every_row_has_cpythons_bits(text, x, y):
    xs = np.r_[x, np.repeat(EDGES, len(EDGES))].tolist()
    ys = np.r_[np.broadcast_to(y, x.shape), np.tile(EDGES, len(EDGES))].tolist()
    found = pinfold.formula(text, backend="native").columns(pa.table({"x": xs, "y": ys}), on_error="null").to_pylist()
    rows = zip(xs, ys, found, on_cpython(text, xs, ys), strict=True)
    assert [row for row in rows if (None if row[2] is None else row[2].hex()) != row[3]] == []

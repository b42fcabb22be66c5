"""One call from Python."""

import math

import numba
import numpy as np

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

FORMULAS = {
    "price * qty * (1 - discount)": {"price": 19.5, "qty": 7, "discount": 0.1},
    "sqrt(x * x + y * y)": {"x": 3.5, "y": -1.25},
    "hours * 60 + minutes if hours < 24 else -1": {"hours": 17, "minutes": 42},
    "low <= value < high and value != 0": {"low": 0.5, "value": 2.25, "high": 8.0},
}
PROGRAM = """
pub fn dot(xs: *[f64], ys: *[f64]) -> f64 {
    let mut total = 0.0;
    for x, i in xs { total += x * ys[i]; }
    return total;
}
pub fn scale(xs: *[i32], out: *mut [i32]) { for x, i in xs { out[i] = x * 3; } }
"""


def dot(xs, ys):
    total = 0.0
    for i in range(len(xs)):
        total += xs[i] * ys[i]
    return total


def scale(xs, out):
    for i in range(len(xs)):
        out[i] = xs[i] * 3


def plain_function(text, names):
    return eval(f"lambda {', '.join(names)}: {text}", {"sqrt": math.sqrt})


def timed_calls(what, functions, arguments):
    agree(what, {name: function(*arguments.values()) for name, function in functions.items()})
    statements = {name: f"f{index}({', '.join(arguments)})" for index, name in enumerate(functions)}
    return race(
        statements, arguments | {f"f{index}": function for index, function in enumerate(functions.values())}, rounds=15
    )


def run():
    for title, options in (('backend="native"', {"backend": "native"}), ("default options", {})):
        results = {}
        for text, values in FORMULAS.items():
            formula = pinfold.formula(text, {name: type(value) for name, value in values.items()}, **options)
            results[f"`{text}`"] = timed_calls(
                text, {"pinfold": formula, "Numba": numba.njit(plain_function(text, values))}, values
            )
        ratios = against_best(f"One call of a hot formula, {title}", "formula", results)
        headline(f"a formula call, {title}, vs Numba", ratios, 2, charted=not options)
    program, results = pinfold.program(PROGRAM), {}
    for function, dtype in ((dot, "f8"), (scale, "i4")):
        rivals = {"pinfold": program[function.__name__], "Numba": numba.njit(boundscheck=True)(function)}
        arrays = {"xs": np.arange(16, dtype=dtype), "ys": np.ones(16, dtype)}
        results[f"`{function.__name__}`, 16 items"] = timed_calls(function.__name__, rivals, arrays)
    ratios = against_best("A program's function on two small arrays", "function", results)
    headline("a program call on two arrays vs Numba", ratios, 2, charted=True)

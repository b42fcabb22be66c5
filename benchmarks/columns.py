"""Formulas over NumPy columns. Each peer gets its own spelling, and its own table made beforehand.

Numba gets the formula itself, as a ufunc compiled beforehand, once for one thread and once for all.
"""

import math
import tracemalloc
from functools import cache

import numba
import numexpr
import numpy as np
import polars as pl

import pinfold
from benchmarks.report import by_size, headline, ratio, table
from benchmarks.timing import agree, race

SIZES = (1_000, 100_000, 10_000_000)
# A formula, and how the array libraries spell it if they differ.
FORMULAS = {
    "a * b * (1 - c)": None,
    "(a - b) / (a + b + 1)": None,
    "sqrt(a * a + b * b)": None,
    "((0.5 * c + 1.5) * c - 2.25) * c + a": None,
    "a * 0.9 if a > 50 else a + b": "where(a > 50, a * 0.9, a + b)",
    "(a - b) ** 2 + c": None,
    "i * j + k": None,
    "(i + 3 * j - k) * 7": None,
    "i // 60 + j % 7": None,
    "i - j if i > j else k": "where(i > j, i - j, k)",
    "a > 20 and b < 70": "(a > 20) & (b < 70)",
    "(i > j or c < 0.25) and k != 3": "((i > j) | (c < 0.25)) & (k != 3)",
    "10 <= a * c < b": "(10 <= a * c) & (a * c < b)",
}
FUNCTIONS = ("sqrt", "exp", "log", "sin", "cos", "tanh")


def data(rows):
    random = np.random.default_rng(rows)
    floats = {"a": random.uniform(1, 100, rows), "b": random.uniform(1, 100, rows), "c": random.random(rows)}
    return floats | {
        "i": random.integers(-5000, 90_000, rows),
        "j": random.integers(0, 90_000, rows),
        "k": random.integers(0, 9, rows),
    }


@cache
def in_numba(text, target):
    """The ufunc, and the statement that calls it."""
    arrays = {name: array for name, array in data(1).items() if name in compile(text, "", "eval").co_names}
    function = eval(f"lambda {', '.join(arrays)}: {text}", {name: getattr(math, name) for name in FUNCTIONS})
    result = np.asarray(function(*(array.item() for array in arrays.values()))).dtype
    signature = numba.from_dtype(result)(*(numba.from_dtype(array.dtype) for array in arrays.values()))
    return numba.vectorize([signature], target=target)(function), f"{target}({', '.join(arrays)})"


def timed(text, spelled, arrays, frame, **options):
    formula = pinfold.formula(text, **options)
    in_polars = {name: pl.col(name) for name in arrays} | {name: getattr(pl.Expr, name) for name in FUNCTIONS}
    in_polars["where"] = lambda test, then, otherwise: pl.when(test).then(then).otherwise(otherwise)
    names = {
        **arrays, **{name: getattr(np, name) for name in (*FUNCTIONS, "where")},
        "formula": formula, "arrays": arrays, "frame": frame, "numexpr": numexpr, "expression": eval(spelled,
        in_polars),
    }  # fmt: skip
    rivals = {
        "pinfold": "formula.columns(arrays)",
        "NumPy": spelled,
        "numexpr": f"numexpr.evaluate({spelled!r}, arrays)",
        "Polars": "frame.select(expression).to_series()",
    }
    for name, target in {"Numba": "cpu", "parallel Numba": "parallel"}.items():
        names[target], rivals[name] = in_numba(text, target)
    results = race(rivals, names, rounds=5)
    agree(text, {name: eval(statement, names) for name, statement in rivals.items()}, tolerance=1e-12)
    return results


def at_each_size(formulas, **options):
    results = {}
    for rows in SIZES:
        arrays = data(rows)
        frame = pl.DataFrame(arrays)
        for text, spelled in formulas.items():
            results[f"`{text}`", rows] = timed(text, spelled or text, arrays, frame, **options)
    return results


def run():
    results = at_each_size(FORMULAS)
    headline("columns vs the best of four peers", by_size("Columns", "formula", results), 2, charted=True)
    headline("the same at 1e7 rows", [ratio(timed) for (_, rows), timed in results.items() if rows == 10**7], 0, 1)
    others = [{name: each for name, each in timed.items() if "Numba" not in name} for timed in results.values()]
    headline("columns vs NumPy, numexpr, Polars", list(map(ratio, others)), 2.5, 1, charted=True)
    rows = []
    for size in (1_000_000, 10_000_000):
        arrays, formula = data(size), pinfold.formula("a * b * (1 - c) + i // 60")
        formula.columns(arrays)
        tracemalloc.start()
        output = formula.columns(arrays)
        rows.append([f"{size:,}", f"{output.nbytes:,}", f"{tracemalloc.get_traced_memory()[1] - output.nbytes:,}"])
        tracemalloc.stop()
    table("Peak extra memory of a columns call, in bytes", ["rows", "output", "beyond the output"], rows)

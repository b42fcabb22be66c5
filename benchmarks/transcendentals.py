"""Columns with `exp`, `log`, `sin`, `cos`, `tanh` and `**`."""

import polars as pl

from benchmarks.columns import at_each_size, data, timed
from benchmarks.report import against_best, headline

FORMULAS = dict.fromkeys([
    "a * exp(-c * 3)",
    "log(a / b)",
    "sin(a) * cos(b)",
    "tanh(c * 4 - 2)",
    "a ** c",
    "1 / (1 + exp(-(a - b) / 20))",
    "b * (1 + c / 12) ** 2.5 + log(a)",
])  # fmt: skip


def run():
    ratios = against_best('Columns under math="fast"', "formula, rows", at_each_size(FORMULAS, math="fast"))
    headline('columns with math="fast" vs the same', ratios, 3, charted=True)
    arrays = data(100_000)
    results = {f"`{text}`": timed(text, text, arrays, pl.DataFrame(arrays)) for text in FORMULAS}
    against_best('The same under math="exact", at 1e5 rows', "formula", results)

"""Columns with `exp`, `log`, `sin`, `cos`, `tanh` and `**`."""

from benchmarks.columns import at_each_size
from benchmarks.report import by_size, headline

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
    for math, target in (("exact", 1), ("fast", 3)):
        ratios = by_size(f'Columns under math="{math}"', "formula", at_each_size(FORMULAS, math=math))
        headline(f'math="{math}" vs the best of four peers', ratios, target, charted=True)

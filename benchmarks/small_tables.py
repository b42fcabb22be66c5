"""A thousand rows in each kind of table, against the way that the table's own library would compute the same."""

from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

ROWS = 1000
FORMULA = "price * qty * (1 - discount)"
RULES = {"net": FORMULA, "gross": "net * 1.19", "large": "gross > 500"}
ONE, TAX, LARGE = pa.scalar(1.0), pa.scalar(1.19), pa.scalar(500.0)
NET = pl.col("price") * pl.col("qty") * (1 - pl.col("discount"))


def with_operators(table):
    return table["price"] * table["qty"] * (1 - table["discount"])


def rules_with_operators(table):
    net = with_operators(table)
    gross = net * 1.19
    return {"net": net, "gross": gross, "large": gross > 500}


def with_kernels(table):
    return pc.multiply(pc.multiply(table["price"], table["qty"]), pc.subtract(ONE, table["discount"]))


def rules_with_kernels(table):
    net = with_kernels(table)
    gross = pc.multiply(net, TAX)
    return pa.table({"net": net, "gross": gross, "large": pc.greater(gross, LARGE)})


def cases():
    """Each table, with its library's ways to the formula and to the rules."""
    random = np.random.default_rng(ROWS)
    arrays = {name: random.uniform(0, high, ROWS) for name, high in (("price", 90), ("qty", 20), ("discount", 0.3))}
    in_numpy = {"the library": with_operators}, {"the library": rules_with_operators}
    yield "dict", arrays, *in_numpy
    yield "read-only mapping", MappingProxyType(arrays), *in_numpy
    in_pandas = {"the library": lambda table: pd.DataFrame(rules_with_operators(table), copy=False)}
    yield "pandas", pd.DataFrame(arrays), {"the library": with_operators}, in_pandas
    expressions = {"net": NET, "gross": NET * 1.19, "large": NET * 1.19 > 500}
    yield (
        "Polars",
        pl.DataFrame(arrays),
        {"the library": with_operators, "its expressions": lambda table: table.select(NET).to_series()},
        {
            "the library": lambda table: pl.DataFrame(rules_with_operators(table)),
            "its expressions": lambda table: table.select(**expressions),
        },
    )
    yield "Arrow", pa.table(arrays), {"the library": with_kernels}, {"the library": rules_with_kernels}


def run():
    results = {}
    for family, table, *ways in cases():
        for what, ours, theirs in zip(
            ("formula", "rules"), (pinfold.formula(FORMULA), pinfold.rules(RULES)), ways, strict=True
        ):
            rivals = {"pinfold": ours.columns, **theirs}
            statements = {name: f"f{index}(table)" for index, name in enumerate(rivals)}
            names = {"table": table} | {f"f{index}": each for index, each in enumerate(rivals.values())}
            results[f"{family}, {what}"] = race(statements, names, rounds=15)
            for column in RULES if what == "rules" else [None]:
                answers = {name: rival(table) for name, rival in rivals.items()}
                agree(family, {name: np.asarray(each[column] if column else each) for name, each in answers.items()})
    ratios = against_best("A thousand rows", "table, work", results)
    headline("a thousand rows vs each table's own library", ratios, 1, 1, charted=True)

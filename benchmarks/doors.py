"""Each kind of formula through each way of calling it, at a usual size and at ten times that. Times are for one row."""

import dataclasses
from datetime import date
from decimal import Decimal
from functools import partial

import dask.dataframe
import polars as pl
import pyarrow as pa

import pinfold
from benchmarks.report import duration, table
from benchmarks.timing import agree, race
from benchmarks.values import orders

ROWS, CALLS, WARM_CALLS = (30_000, 300_000), 2000, 400_000
TYPES = {"n": int, "x": float, "y": float, "country": str, "last": str, "price": Decimal, "tax": Decimal, "day": date}
FORMULAS = {
    "numbers": "x * y + n // 7",
    "a test of text": "country == 'DE' and x > 0.5",
    "new text": "f'{country}-{last.upper()}'",
    "money": "round(price * (1 + tax), 2)",
    "dates": "(day - date(2020, 1, 1)).days + day.month",
    "a lookup": "x * {'DE': 0.19, 'FR': 0.2}.get(country, 0.0)",
    "a loop": "total = x\nfor year in range(n % 20):\n    total = total * 1.05 + y\ntotal",
    "a host function": "x * rate(n)",
    "`re`, as bytecode": "re.sub('[aeiou]', '', last)",
}


def rate(tier: int) -> float:
    return 0.01 * tier


def warmed(doors, formulas, rounds):
    for door in [*doors.values()] * rounds:
        door()
        for formula in formulas:
            formula.explain()  # It waits for any compile.
    return doors


def single_doors(text, source):
    """Functions that give a list of results, of a call for each row."""
    types = {name: TYPES[name] for name in pinfold.formula(text, functions={"rate": rate}).inputs}
    formula, records = pinfold.formula(text, types, functions={"rate": rate}), source.select(types).to_pylist()
    cls = dataclasses.make_dataclass("Order", types.items())
    on_objects = pinfold.formula(text, cls, functions={"rate": rate})
    columns, objects = source.select(types).to_pydict().values(), [cls(**each) for each in records]
    doors = {
        "call": lambda: list(map(formula, *columns)),
        "record": lambda: list(map(formula.row, records)),
        "object": lambda: list(map(on_objects.row, objects)),
    }
    return warmed(doors, [formula, on_objects], WARM_CALLS // CALLS)


def table_doors(text, source):
    formula, frame = pinfold.formula(text, functions={"rate": rate}), source.to_pandas()
    tables = {"NumPy": {name: source[name].to_numpy() for name in TYPES}, "pandas": frame}
    tables |= {"Polars": pl.from_arrow(source), "Arrow": source}
    doors = {name: partial(formula.columns, each) for name, each in tables.items()}
    parts = dask.dataframe.from_pandas(frame[list(formula.inputs)], npartitions=2).persist()
    doors["Dask"] = parts.map_partitions(formula.columns, meta=formula.columns(frame[:1])).compute
    return warmed(doors, [formula], 2)


def timed(text, doors, rows):
    results = race(doors, rounds=3)
    agree(text, {name: pa.array(door()[:CALLS]).to_pylist() for name, door in doors.items()})
    return {name: duration(seconds / rows) for name, seconds in results.items()}


def run():
    dask.config.set({"dataframe.convert-string": False})
    for rows in ROWS:
        source, results = orders(rows).select(TYPES), {}
        for what, text in FORMULAS.items():
            results[what] = timed(text, table_doors(text, source), rows)
            if rows == ROWS[0]:
                results[what] |= timed(text, single_doors(text, source[:CALLS]), CALLS)
        lines = [[what, *each.values()] for what, each in results.items()]
        table(f"A row through each door, of {rows:,} rows", ["formula", *results["numbers"]], lines)

"""Computed columns on a loan book with nulls, categories, dates, awkward names and a few dirty rows.

python examples/loan_book.py 2000000 --family polars
"""

import argparse
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

import pinfold

TODAY = date(2025, 6, 30)
FORMULAS = {
    "months_paid": "(today.year - opened.year) * 12 + today.month - opened.month",
    "owed": "balance(col('Loan Amount'), col('Rate (%)'), term, months_paid)",
    "debt_to_income": "owed / income",
    "days_late": "0 if last_paid is None else max((today - last_paid).days - 30, 0)",
    "watch": "days_late > 60 or (grade in ('D', 'E') and purpose.startswith('debt'))",
    "provision": "owed * (0.35 if watch else 0.01)",
}


def make_book(rows: int) -> pa.Table:
    """Some borrowers gave no income or purpose. One row in 500 has a term of 0, and another an income of 0."""
    random, row = np.random.default_rng(0), np.arange(rows)
    today = np.datetime64(TODAY)
    purposes = pa.array(["car", "debt consolidation", "home improvement", "café fit-out", None])
    return pa.table(
        {
            "Loan Amount": random.integers(10, 400, rows, dtype="i4") * 100,
            "Rate (%)": random.integers(0, 96, rows) / 4,
            "term": np.where(row % 500 == 7, 0, random.choice([36, 60], rows)).astype("i2"),
            "income": pa.array(np.where(row % 500 == 11, 0, random.integers(20, 150, rows) * 1000), mask=row % 50 == 3),
            "grade": pa.DictionaryArray.from_arrays(random.integers(0, 5, rows, dtype="i1"), list("ABCDE")),
            "purpose": purposes.take(random.choice(5, rows, p=[0.3, 0.4, 0.2, 0.09, 0.01])),
            "opened": today - random.integers(120, 1500, rows).astype("m8[D]"),
            "last_paid": pa.array(today - random.integers(0, 100, rows).astype("m8[D]"), mask=row % 10 == 0),
        }
    )


def in_family(book: pa.Table, family: str):
    if family == "pandas":
        import pandas as pd

        return book.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.date32(): pd.ArrowDtype(pa.date32())}.get)
    if family == "polars":
        import polars as pl

        return pl.from_arrow(book)
    return book


def make_rules(**options) -> pinfold.Rules:
    program = pinfold.load(Path(__file__).with_suffix(".rad"))
    return pinfold.rules(FORMULAS, functions={"balance": program.balance}, nulls="propagate", **options)


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--family", choices=("arrow", "pandas", "polars"), default="arrow")
    arguments = parser.parse_args(words)
    book, rules = in_family(make_book(arguments.rows), arguments.family), make_rules()

    try:
        rules.columns(book, {"today": TODAY})
    except pinfold.Trap as trap:
        print(f"row {trap.row} is the first dirty one: {trap.message}")

    # A rule that fails gives null, as do the rules that read it. The rest of that row is kept.
    computed = pa.table(rules.columns(book, {"today": TODAY}, on_error="null"))
    for name in FORMULAS:
        values = computed[name].drop_null().to_numpy()
        print(f"{name:15} total {values.sum():20,.2f} with {computed[name].null_count:,} nulls")


if __name__ == "__main__":
    main()

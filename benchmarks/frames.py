"""Data frames with nulls, strings and dates."""

from datetime import date
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

c = pl.col
FILTERS = {
    'region == "EU" and amount is not None and amount > 500': c("region").eq_missing("EU")
    & (c("amount") > 500).fill_null(False),
    'status in ("late", "default", "written off")': c("status").is_in(["late", "default", "written off"]),
    'note.startswith("payment")': c("note").str.starts_with("payment"),
    'note.endswith("branch") or amount is None': c("note").str.ends_with("branch") | c("amount").is_null(),
    '"failed" in note': c("note").str.contains("failed", literal=True),
    'grade == "B" and opened >= date(2023, 1, 1)': (c("grade") == "B") & (c("opened") >= date(2023, 1, 1)),
    "(amount or 0.0) * rate > 20": c("amount").fill_null(0.0) * c("rate") > 20,
}
NOTES = [
    "payment received",
    "payment failed twice at the branch",
    "called",
    "address changed by the branch",
    "card failed",
    "no reply to three letters",
]


def loans(rows):
    random = np.random.default_rng(rows)

    def choice(words, gaps=0.0):
        return pa.array(random.choice(words, rows), pa.string(), mask=random.random(rows) < gaps)

    return pa.table({
        "region": choice(["EU", "US", "APAC", "LATAM"], gaps=0.05),
        "status": choice(["current", "late", "default", "paid", "written off"]),
        "note": choice(NOTES),
        "grade": choice(list("ABCDE")).dictionary_encode(),
        "amount": pa.array(random.uniform(0, 1000, rows), mask=random.random(rows) < 0.1),
        "rate": random.uniform(0, 0.1, rows),
        "opened": random.integers(18_000, 20_000, rows).astype("M8[D]"),
    })  # fmt: skip


def filters(title, ours, frame):
    results = {}
    for text, expression in FILTERS.items():
        rivals = {
            "pinfold": partial(pinfold.formula(text).columns, ours),
            "Polars": lambda e=expression: frame.select(e).to_series(),
        }
        agree(text, {name: pl.Series(rival()).to_list() for name, rival in rivals.items()})
        results[f"`{text}`"] = race(rivals)
    return against_best(title, "filter", results)


def run():
    table = loans(1_000_000)
    frame = pl.from_arrow(table)
    headline(
        "Arrow filters with nulls and strings vs Polars",
        filters("Filters on a million Arrow rows", table, frame),
        1,
        charted=True,
    )
    headline("the same on a Polars frame", filters("The same filters on a Polars frame", frame, frame), 1)
    families()


def families():
    """Three rules at once, against each library's own way to make the same three columns."""
    rules = pinfold.rules(
        {"interest": "amount * rate", "due": "amount + interest", "large": "due > 800"}, nulls="propagate"
    )
    results = {}
    for rows in (100_000, 1_000_000):
        table = loans(rows)
        frame, pandas = pl.from_arrow(table), table.to_pandas().astype({"amount": "Float64"})

        def in_pandas(pandas=pandas):
            interest = pandas["amount"] * pandas["rate"]
            due = pandas["amount"] + interest
            return type(pandas)({"interest": interest, "due": due, "large": due > 800}, copy=False)

        def in_arrow(table=table):
            interest = pa.compute.multiply(table["amount"], table["rate"])
            due = pa.compute.add(table["amount"], interest)
            return pa.table({"interest": interest, "due": due, "large": pa.compute.greater(due, 800)})

        def in_polars(frame=frame):
            first = (
                frame.lazy()
                .with_columns(interest=c("amount") * c("rate"))
                .with_columns(due=c("amount") + c("interest"))
            )
            return first.select("interest", "due", large=c("due") > 800).collect()

        for name, source, own in (
            ("pandas", pandas, in_pandas),
            ("Polars", frame, in_polars),
            ("Arrow", table, in_arrow),
        ):
            rivals = {"pinfold": lambda source=source: rules.columns(source), "the library": own}
            agree(name, {rival: pa.table(function()).to_pydict() for rival, function in rivals.items()})
            results[f"{name}, {rows:,}"] = race(rivals)
    against_best("Three rules with nulls, in each family", "family, rows", results)

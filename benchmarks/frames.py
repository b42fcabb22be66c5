"""Data frames with nulls, strings and dates."""

from datetime import date
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

import pinfold
from benchmarks.report import against_best, by_size, headline, ratio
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
        "filters on Arrow vs Polars",
        filters("Filters on a million Arrow rows", table, frame),
        1,
        charted=True,
    )
    headline("filters on a Polars frame vs Polars", filters("The same filters on a Polars frame", frame, frame), 1)
    rules_with_nulls()


def rule_sets():
    """Each set of rules, and the lazy Polars query that makes the same columns."""
    interest = c("amount") * c("rate")
    yield (
        "three on numbers",
        {"interest": "amount * rate", "due": "amount + interest", "large": "due > 800"},
        {"interest": interest, "due": c("amount") + interest, "large": c("amount") + interest > 800},
    )
    yield "one product", {"interest": "amount * rate"}, {"interest": interest}
    fee = pl.when(c("region") == "EU").then(2.5).otherwise(c("amount") * 0.01)
    yield (
        "a fee by region",
        {"fee": "2.5 if region == 'EU' else amount * 0.01", "net": "amount - fee", "small": "net < 50"},
        {"fee": fee, "net": c("amount") - fee, "small": c("amount") - fee < 50},
    )


def rules_with_nulls():
    results = {}
    for rows in (100_000, 1_000_000, 10_000_000):
        table = loans(rows).select(["region", "amount", "rate"])
        frame = pl.from_arrow(table)
        tables = {"Polars": frame, "Arrow": table, "pandas": table.to_pandas().astype({"amount": "Float64"})}
        for what, texts, expressions in rule_sets():
            rules, query = pinfold.rules(texts, nulls="propagate"), frame.lazy().select(**expressions)
            for family, source in tables.items():
                rivals = {"pinfold": partial(rules.columns, source), "lazy Polars": query.collect}
                agree(what, {name: pl.DataFrame(rival()).hash_rows().to_numpy() for name, rival in rivals.items()})
                results[f"{what}, {family}", rows] = race(rivals)
    by_size("Rules with nulls, against lazy Polars on its own frame", "rules, table", results)
    ratios = [ratio(timed) for (case, _), timed in results.items() if "pandas" not in case]
    headline("rules with nulls vs lazy Polars", ratios, 2, 1, charted=True)

"""Column formulas on text, decimals, zones, dates, lookups and nested values, against Polars and DuckDB.

Each peer reads its own table, made beforehand, and gives a column in Arrow's layout. pinfold reads the Polars frame.
"""

from decimal import Decimal
from functools import partial

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

ROWS = 1_000_000
FIRST = ["Ana", "Björn", "Chloé", "Dmitri", "Eve", "François", "Grace", "Hiro", "Inés", "Jo", "Katarzyna", "Liam"]
LAST = ["Müller", "Smith", "García", "O'Neil", "Nguyen", "Kowalski", "Rossi", "Lindqvist", "Dubois", "Li", "Novák"]
DOMAINS = ["example.com", "mail.example.org", "shop.example.net", "example.de"]
RATES = {"DE": 0.19, "FR": 0.2, "ES": 0.21, "IT": 0.22, "PL": 0.23, "SE": 0.25, "HU": 0.27, "LU": 0.17, "NL": 0.21}
IDS = list(range(0, 97_000, 97))

c = pl.col
FORMULAS = {
    '"large" if n > 90_000 else "medium" if n > 30_000 else "small"': (
        pl.when(c("n") > 90_000)
        .then(pl.lit("large"))
        .when(c("n") > 30_000)
        .then(pl.lit("medium"))
        .otherwise(pl.lit("small")),
        "CASE WHEN n > 90000 THEN 'large' WHEN n > 30000 THEN 'medium' ELSE 'small' END",
    ),
    "x * rates.get(country, 0.0)": (
        c("x") * c("country").replace_strict(RATES, default=0.0),
        f"x * CASE country {' '.join(f'WHEN {key!r} THEN {rate}e0' for key, rate in RATES.items())} ELSE 0 END",
    ),
    "n in ids": (c("n").is_in(IDS), f"n IN {tuple(IDS)}"),
    "price * (1 - discount) * (1 + tax)": (
        c("price").cast(pl.Decimal(38, 6)) * (1 - c("discount")) * (1 + c("tax")),
        "price * (1 - discount) * (1 + tax)",
    ),
    "round(price * tax, 2)": (
        (c("price").cast(pl.Decimal(38, 4)) * c("tax")).round(2),
        "round_even(price * tax, 2)",
    ),
    "price > 500 and discount < tax": (
        (c("price") > 500) & (c("discount") < c("tax")),
        "price > 500 AND discount < tax",
    ),
    "last.upper()": (c("last").str.to_uppercase(), "upper(last)"),
    "email.lower()": (c("email").str.to_lowercase(), "lower(email)"),
    'f"{first} {last}"': (pl.concat_str("first", "last", separator=" "), "first || ' ' || last"),
    'email.split("@")[1]': (c("email").str.split("@").list.get(1), "split_part(email, '@', 2)"),
    "last[:3]": (c("last").str.slice(0, 3), "last[:3]"),
    "len(email)": (c("email").str.len_chars(), "length(email)"),
    "padded.strip()": (c("padded").str.strip_chars(), "trim(padded)"),
    'email.replace(".", "_")': (c("email").str.replace_all(".", "_", literal=True), "replace(email, '.', '_')"),
    "int(digits) + 1": (c("digits").cast(pl.Int64) + 1, "digits::BIGINT + 1"),
    'f"{country}-{n:06d}"': (
        c("country") + "-" + c("n").cast(pl.String).str.zfill(6),
        "format('{}-{:06d}', country, n)",
    ),
    'matches(email, "^[A-G].*[0-9]@")': (
        c("email").str.contains("^[A-G].*[0-9]@"),
        "regexp_matches(email, '^[A-G].*[0-9]@')",
    ),
    "9 <= seen.hour < 17": (c("seen").dt.hour().is_between(9, 16), "hour(seen) BETWEEN 9 AND 16"),
    "day.replace(day=1)": (c("day").dt.month_start(), "date_trunc('month', day)::DATE"),
    'day.strftime("%d.%m.%Y")': (c("day").dt.strftime("%d.%m.%Y"), "strftime(day, '%d.%m.%Y')"),
    "date.fromisoformat(iso)": (c("iso").str.to_date("%Y-%m-%d"), "iso::DATE"),
    "max([x, y, 0.5])": (pl.max_horizontal("x", "y", 0.5), "greatest(x, y, 0.5e0)"),
    "sum(scores)": (c("scores").list.sum(), "coalesce(list_sum(scores), 0)::BIGINT"),
    "item.qty * item.weight": (c("item").struct["qty"] * c("item").struct["weight"], "item.qty * item.weight"),
}


def orders(rows):
    random = np.random.default_rng(rows)

    def choice(words):
        return pa.array(words).take(random.integers(0, len(words), rows))

    def money(cents, digits):
        return pc.multiply(pa.array(cents).cast(pa.decimal128(19, 0)), Decimal("0.01")).cast(pa.decimal128(digits, 2))

    def joined(*parts):
        return pc.binary_join_element_wise(*parts, "")

    first, last, n = choice(FIRST), choice(LAST), pa.array(random.integers(0, 100_000, rows))
    day, ends = pa.array(random.integers(17_000, 21_000, rows).astype("M8[D]")), random.integers(0, 8, rows).cumsum()
    return pa.table({
        "n": n, "x": random.random(rows), "y": random.random(rows), "country": choice([*RATES, "US", "GB"]),
        "price": money(random.integers(100, 100_000, rows), 9), "discount": money(random.integers(0, 11, rows), 3),
        "tax": money(random.integers(0, 9, rows), 3), "first": first, "last": last,
        "email": joined(first, ".", last, n.cast("str"), "@", choice(DOMAINS)),
        "padded": joined(choice(["", " ", "  "]), last, choice(["", " "])), "digits": n.cast("str"),
        "seen": pa.array(random.integers(16 * 10**14, 17 * 10**14, rows), pa.timestamp("us", "Europe/Berlin")),
        "day": day, "iso": day.cast("str"),
        "scores": pa.LargeListArray.from_arrays(np.append(0, ends), random.integers(0, 100, ends[-1])),
        "item": pa.StructArray.from_arrays([random.integers(1, 9, rows), random.random(rows)], ["qty", "weight"]),
    })  # fmt: skip


def rivals_for(text, frame, connection):
    expression, query = FORMULAS[text]
    order = "ORDER BY rowid" if " IN (" in query else ""  # That becomes a join, which would shuffle the rows.
    return {
        "pinfold": partial(pinfold.formula(text).columns, frame, params={"rates": RATES, "ids": IDS}),
        "Polars": lambda: frame.select(expression).to_series(),
        "DuckDB": lambda: connection.sql(f"SELECT {query} FROM orders {order}").to_arrow_table().column(0),
    }


def tables(rows):
    source, connection = orders(rows), duckdb.connect().execute("SET TimeZone = 'Europe/Berlin'")
    connection.from_arrow(source).create("orders")
    return pl.from_arrow(source), connection


def run():
    frame, connection = tables(ROWS)
    results = {}
    for text in FORMULAS:
        rivals = rivals_for(text, frame, connection)
        agree(text, {name: pl.Series(rival()).to_list() for name, rival in rivals.items()})
        results[f"`{text}`"] = race(rivals, rounds=5)
    ratios = against_best("Formulas on text, money, times and lookups, on a million rows", "formula", results)
    headline("text, money, times vs Polars, DuckDB", ratios, 2, 0.6, charted=True)

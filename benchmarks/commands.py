"""The command as a whole process, and calls back into the host."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import pinfold
from benchmarks.large_programs import rad_source
from benchmarks.report import against_best, duration, headline, table
from benchmarks.timing import agree, race

FORMULA = "price * qty * (1 - discount)"
QUERY = "SELECT *, {formula} AS total FROM '{source}' WHERE qty > 5"
IN_DUCKDB = 'import duckdb; duckdb.sql("COPY (' + QUERY + ") TO '{target}'\")"


def process(*words):
    return partial(subprocess.run, [sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def files(folder):
    results = {}
    for rows in (500_000, 5_000_000):
        random = np.random.default_rng(rows)
        orders = pl.DataFrame({
            "id": np.arange(rows), "region": random.choice(["EU", "US"], rows), "price": random.integers(100, 9999,
            rows) / 100,
            "qty": random.integers(1, 50, rows), "discount": random.integers(0, 30, rows) / 100,
        })  # fmt: skip
        for kind, in_polars in {"csv": "csv", "parquet": "parquet", "jsonl": "ndjson"}.items():
            source, ours, theirs = (folder / f"{name}.{kind}" for name in ("orders", "ours", "theirs"))
            getattr(orders, f"write_{in_polars}")(source)
            flags = "--add", f"total={FORMULA}", "--where", "qty > 5", "-o", ours
            rivals = {
                "pinfold": process("-m", "pinfold", "table", source, *flags),
                "DuckDB": process("-c", IN_DUCKDB.format(formula=FORMULA, source=source, target=theirs)),
            }
            results[f"{rows:,} rows of {kind}"] = race(rivals, rounds=3)
            read = getattr(pl, f"read_{in_polars}")
            agree(kind, {path.name: read(path)["total"].to_numpy() for path in (ours, theirs)})
    ratios = against_best("`pinfold table` adding a column and choosing rows", "file", results)
    headline("`pinfold table` vs DuckDB, as whole processes", ratios, 0, charted=True)


def programs(folder):
    rows = []
    for lines in (200, 2_000, 20_000):
        source = folder / "program.rad"
        source.write_text(rad_source(lines) + "\npub fn start() -> i64 { return 0; }\n")
        commands = {"check": [], "run": ["--entry", "start"], "build": ["-o", folder / "program.o", "--emit", "obj"]}
        timed = race(
            {
                name: process("-m", "pinfold", name, source, "--compile-seconds", "none", *more)
                for name, more in commands.items()
            },
            rounds=1,
        )
        rows.append([f"{lines:,}", *map(duration, timed.values())])
    table("The command on a program", ["lines", *commands], rows)


def rate(tier: int) -> float:
    return 0.01 * tier


def callbacks():
    results = {}
    formula = pinfold.formula("x * rate(tier)", functions={"rate": rate})
    for rows in (20_000, 200_000):
        table = {"x": np.arange(rows, dtype="f8"), "tier": np.arange(rows) % 5}
        rivals = {
            "pinfold": partial(formula.columns, table),
            "NumPy's vectorize": lambda table=table: table["x"] * np.vectorize(rate, "d")(table["tier"]),
        }
        agree("callbacks", {name: rival() for name, rival in rivals.items()})
        results[f"{rows:,}"] = {name: seconds / rows for name, seconds in race(rivals, rounds=3).items()}
    headline(
        "a host function on each row vs numpy.vectorize",
        against_best("A host function on each row", "rows", results),
        1,
    )


def run():
    with TemporaryDirectory() as folder:
        files(Path(folder))
        programs(Path(folder))
    callbacks()

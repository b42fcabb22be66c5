"""Kernels on text, decimals, zones and nested columns, against bytecode, in each layout and family."""

import random
import tracemalloc
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.tiers import counting_rows_in_bytecode

import pinfold

ROWS = 2100
WORDS = ["", "ab", "Ça va", "Straße 12", "twelve bytes", "thirteen byte", "é" * 40, "日本語", " 42 ", "x@y.z"]
PARAMS = {"rates": {"ab": Decimal("0.19"), "Ça va": Decimal("0.2")}, "ids": [3, 5, 90], "names": ["ab", None]}


def table():
    draw = random.Random(1)

    def some(make, gaps=0.1):
        return [None if draw.random() < gaps else make() for _ in range(ROWS)]

    def money():
        return Decimal(draw.randrange(-(10 ** draw.choice([3, 6, 22])), 10**6)).scaleb(-2)

    def line():
        return {"qty": draw.choice([None, 1, 2, 7]), "price": money(), "gift": draw.random() < 0.5}

    def moment():
        return datetime(2024, 10, 27, 1, tzinfo=UTC) + timedelta(minutes=draw.randint(-200, 200))

    return pa.table({
        "n": some(lambda: draw.randrange(100), 0),
        "s": some(lambda: draw.choice(WORDS)),
        "price": pa.array(some(money), pa.decimal128(30, 2)),
        "seen": pa.array(some(moment), pa.timestamp("ms", "Europe/Berlin")),
        "day": some(lambda: date(2024, 1, 1) + timedelta(draw.randrange(400))),
        "line": some(line),
        "lines": some(lambda: [line() for _ in range(draw.randrange(4))]),
        "user": some(lambda: {"name": draw.choice(WORDS), "tags": draw.sample(WORDS, 2), "blob": b"unread"}),
    })  # fmt: skip


TABLE = table()
RULES = {
    "label": "'high' if n > 60 else 'a label that is longer than a view' if n > 30 else None",
    "text": "f'{s.upper()[:5]}|{len(s)}|{n:03d}'",
    "gross": "round(price * (1 + rates.get(s, 0)), 2)",
    "known": "n in ids or s in names",
    "later": "seen + timedelta(hours=1)",
    "abroad": "seen.astimezone(ZoneInfo('Asia/Kolkata')).strftime('%H:%M') + str(seen.hour)",
    "first": "day.replace(day=1)",
    "worth": "line.price * line.qty if line.gift else line.price",
    "total": "total = 0\nfor each in lines or []:\n    total += each.qty or 0\ntotal",
    "tagged": "user.name in user.tags",
}


def as_arrow(result):
    return pa.table(result).replace_schema_metadata(None)


@pytest.fixture(scope="module")
def rules():
    return [pinfold.rules(RULES, nulls="propagate", backend=each) for each in ("native", "python")]


SOURCES = {
    "Arrow": lambda: TABLE,
    "slices of chunks": lambda: pa.concat_tables([TABLE.slice(3, 1030), TABLE.slice(9, 1), TABLE.slice(1111)]),
    "Polars": lambda: pl.from_arrow(TABLE)[5:],
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_row_is_native_and_agrees(rules, source):
    native, bytecode = rules
    with counting_rows_in_bytecode() as rows:
        found = native.columns(SOURCES[source](), PARAMS, threads=2)
    wanted = bytecode.columns(SOURCES[source](), PARAMS)
    assert type(found) is type(wanted) and as_arrow(found).equals(as_arrow(wanted))
    assert not rows


def test_pandas_gets_its_own_types():
    frame, some = TABLE.to_pandas(), {name: RULES[name] for name in ("label", "later")}
    with counting_rows_in_bytecode() as rows:
        found = pinfold.rules(some, nulls="propagate", backend="native").columns(frame)
    pd.testing.assert_frame_equal(found, pinfold.rules(some, nulls="propagate", backend="python").columns(frame))
    assert not rows


@pytest.mark.parametrize("layout", [pa.large_string(), pa.dictionary(pa.int16(), pa.string())], ids=str)
def test_other_layouts_of_text_and_numpy_results(layout):
    source = pa.table({"s": TABLE["s"].cast(layout)})
    found = pinfold.formula("s.strip().lower()", nulls="propagate", backend="native").columns(source, into="numpy")
    assert found.tolist() == [each and each.strip().lower() for each in TABLE["s"].to_pylist()]


@pytest.mark.parametrize(
    ("text", "values", "reason"),
    [
        ("x.lower()", ["ΟΔΟΣ"], "case depends on its neighbours"),
        ("x.upper()", ["𐐨"], "outside the tables of cases"),
        ("x > 0", [Decimal("1" * 29)], "more than 28 digits"),
        ("x.hour", [datetime(1960, 1, 1, tzinfo=UTC).astimezone(ZoneInfo("Asia/Tokyo"))], "before 1970"),
        ("''.join({x, 'b', 'c'})[:0]", ["a"], "the order of a set would show"),
        ("float(x)", ["1_0"], "no plain numeral"),
    ],
)
def test_a_rare_row_goes_to_bytecode_and_explain_says_why(text, values, reason):
    formula, source = pinfold.formula(text, backend="native"), pa.table({"x": values})
    with counting_rows_in_bytecode() as rows:
        found = formula.columns(source)
    assert rows == {0} and found.equals(pinfold.formula(text, backend="python").columns(source))
    assert "because at line 1" in formula.explain() or text in ("x > 0", "x.hour")
    assert reason in formula.explain()


def test_the_first_bad_row_is_raised_whichever_thread_meets_it():
    texts = ["12"] * 200_000
    texts[150_000] = texts[70_001] = "twelve"
    formula, source = pinfold.formula("str(int(s) * 2)", backend="native"), pa.table({"s": texts})
    with pytest.raises(ValueError, match="twelve") as caught:
        formula.columns(source, threads=4)
    assert caught.value.row == 70_001
    found = formula.columns(source, on_error="null", threads=4)
    assert found.null_count == 2 and found[70_002].as_py() == "24"


def test_long_texts_outgrow_their_first_buffer_and_meet_the_tables_limit():
    source, text = pa.table({"n": np.arange(3000)}), "str(n % 10) * 2000"
    found = pinfold.formula(text, backend="native").columns(source)
    assert found.to_pylist() == [str(n % 10) * 2000 for n in range(3000)]
    with pytest.raises(pinfold.LimitExceeded, match="results pass the memory limit"):
        pinfold.formula(text, backend="native", limits=pinfold.Limits(memory=1 << 20)).columns(source)


@pytest.mark.parametrize(
    ("text", "limits", "name"),
    [
        ("while s:\n    s = s[::-1]\n0", {"seconds": 0.05}, "time"),
        ("while s:\n    s = s[::-1]\n0", {"fuel": 10**6}, "fuel"),
        ("xs = [s]\nwhile s:\n    xs.append(s + s)\n0", {"memory": 1 << 20}, "memory"),
    ],
)
def test_the_limits_hold_in_a_kernel(text, limits, name):
    formula = pinfold.formula(text, backend="native", limits=pinfold.Limits(**limits))
    with pytest.raises(pinfold.LimitExceeded, match=name) as caught:
        formula.columns(pa.table({"s": ["", "", "ab"]}), on_error="null")
    assert caught.value.row == 2


HELPERS = """
def rate(qty):
    for least, percent in [(50, 10), (10, 5)]:
        if qty >= least:
            return percent
    return 0

def label(line, qty):
    return f"{rate(qty)}% of {line['qty']}"
"""


def test_a_programs_function_becomes_part_of_the_kernel_unless_its_own_limits_are_tighter():
    text, source = "def rate(k):\n    return k + 1\nlabel(line, rate(n)) if line else None", TABLE.select(["line", "n"])
    functions = {"label": pinfold.program(HELPERS, language="py").label}
    with counting_rows_in_bytecode() as rows:
        found = pinfold.formula(text, functions=functions, backend="native").columns(source)
    assert not rows and found.equals(pinfold.formula(text, functions=functions, backend="python").columns(source))
    functions = {"label": pinfold.program(HELPERS, language="py", limits=pinfold.Limits(fuel=9999)).label}
    with pytest.raises(pinfold.CompileError, match="`label` has no machine code"):
        pinfold.formula(text, functions=functions, backend="native").columns(source)


def test_a_table_of_lookups_is_built_once_and_no_column_is_copied():
    source = pa.table({"n": np.arange(400_000), "s": pa.array(["ab", "c"] * 200_000)})
    formula = pinfold.formula("n in ids and s in names", backend="native", limits=pinfold.Limits(fuel=10**7))
    params = {"ids": list(range(0, 2**40, 2**40 // 5000)), "names": ["ab"]}
    formula.columns(source, params)
    tracemalloc.start()
    found = formula.columns(source, params)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.flatnonzero(found).tolist() == [0] and peak < 2 * len(found)


@pytest.mark.parametrize(
    ("text", "whole", "gaps"),
    [
        ("x is None or x.upper()", ["a"], [None]),
        ("x is None or len(x)", [[1]], [None]),
        ("x[0] is None", [["a"]], [[None]]),
        ("x is None or x.name", [{"name": "a"}], [None]),
    ],
)
def test_a_chunk_with_no_bitmap_is_read_beside_one_with_nulls(text, whole, gaps):
    column = pa.chunked_array([pa.array(whole * 50), pa.array(gaps + whole)])
    with counting_rows_in_bytecode() as rows:
        found = pinfold.formula(f"str({text})", backend="native").columns({"x": column})
    assert not rows and found == pinfold.formula(f"str({text})", backend="python").columns({"x": column})

"""A table of the last schema goes straight to its kernel. Whatever follows it must still be seen for what it is."""

import math
import os
import subprocess
import sys
import textwrap
from collections import ChainMap, OrderedDict, UserDict, defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.tables import kind_of, values_of, with_peak_memory

import pinfold
from pinfold.embed.columns import plan

TABLES = {
    "dict": dict,
    "read-only": MappingProxyType,
    "ordered": OrderedDict,
    "default": lambda columns: defaultdict(list, columns),
    "chain": ChainMap,
    "user": UserDict,
    "records": lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)).view(np.ndarray),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "arrow arrays": lambda columns: {name: pa.array(each) for name, each in columns.items()},
    "polars series": lambda columns: {name: pl.Series(each) for name, each in columns.items()},
}


@pytest.fixture
def looks(monkeypatch):
    """The tables that were looked at in Python."""
    seen = []
    monkeypatch.setattr(plan, "Table", lambda source, real=plan.Table: seen.append(source) or real(source))
    return seen


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("on_error", ["raise", "null"])
def test_a_second_table_of_one_schema_is_not_looked_at(make, on_error, looks):
    formula = pinfold.formula("a * k + pi if n > 1 else 0.0", backend="native")
    rules = pinfold.rules({"twice": "a * k", "large": "twice > n"}, backend="native")
    first, second = (make({"a": np.arange(rows) / 2, "n": np.arange(rows)}) for rows in (5, 70))
    kind = kind_of(formula.columns(first, {"k": 3}, on_error))
    result = formula.columns(second, {"k": 4}, on_error)
    assert (kind_of(result), values_of(result)) == (kind, [0.0, 0.0] + [2 * n + math.pi for n in range(2, 70)])
    kinds = [kind_of(rules.columns(first, {"k": 3}, on_error)[name]) for name in ("twice", "large")]
    result = rules.columns(second, {"k": 4}, on_error)
    assert [kind_of(result[name]) for name in ("twice", "large")] == kinds
    assert values_of(result["large"]) == [False] + [True] * 69
    assert [each is first for each in looks] == [True, True]
    with pytest.raises(NameError, match="no column `n`"):
        formula.columns(lacking := make({"a": np.ones(2), "other": np.ones(2)}), {"k": 4}, on_error)
    assert not isinstance(lacking, dict) or "n" not in lacking
    assert values_of(formula.columns(make({"a": np.ones(1), "n": [2], "pi": [3.0]}), {"k": 4}, on_error)) == [7.0]


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame])
def test_text_nulls_and_dates_need_no_look_either(make, looks):
    formula = pinfold.formula("s == wanted and on and day > since", nulls="propagate", backend="native")
    columns = {"s": ["a", None, "b", "a"], "on": [True, True, None, None], "day": [date(2024, 1, 2)] * 4}
    for wanted, expected in (("a", [True, False, False, None]), ("b", [False, False, None, False])):
        assert values_of(formula.columns(make(columns), {"wanted": wanted, "since": date(2024, 1, 1)})) == expected
    assert len(looks) == 1


@pytest.fixture
def warm(looks):
    formula = pinfold.formula("a * k + e if on else 0.0", backend="native")
    for _ in range(2):
        assert formula.columns({"a": np.ones(2)}, {"k": 2, "on": True}).tolist() == [2 + np.e] * 2
    assert len(looks) == 1
    return formula


@pytest.mark.parametrize(
    ("table", "params", "expected"),
    [
        ({"a": np.array([1.0, 2.0])}, {"k": 3, "on": True}, [3 + np.e, 6 + np.e]),
        ({"a": np.array([1.0])}, {"k": 3, "on": False}, [0.0]),
        ({"a": np.array([1.0])}, {"k": 0.5, "on": True}, [0.5 + np.e]),
        ({"a": np.array([1.0])}, {"k": 3, "on": True, "e": 1}, [4.0]),
        ({"a": np.array([1.0]), "e": np.array([2.0])}, {"k": 3, "on": True}, [5.0]),
        ({"a": np.array([1.0])}, {"k": 3, "on": True, "a": 0.0}, [np.e]),
        ({"a": np.array([1.0]), "k": np.array([4])}, {"on": True}, [4 + np.e]),
        ({"a": np.array([1.0, 9.0, 2.0])[::2]}, {"k": 1, "on": True}, [1 + np.e, 2 + np.e]),
        ({"a": np.array([1], "i8")}, {"k": 1, "on": True}, [1 + np.e]),
        ({"a": np.array([1.0], ">f8")}, {"k": 1, "on": True}, [1 + np.e]),
        ({"a": np.ma.MaskedArray([1.0], [0])}, MappingProxyType({"k": 1, "on": True}), [1 + np.e]),
    ],
)
def test_a_later_call_is_not_taken_for_the_first(warm, table, params, expected):
    assert warm.columns(table, params, threads=1).tolist() == expected


@pytest.mark.parametrize(
    ("params", "threads"), [({"k": 2**63, "on": True}, None), ({"k": 1, "on": True}, 0), ([], None)]
)
def test_bad_arguments_are_still_refused(warm, params, threads):
    with pytest.raises(pinfold.InputError):
        warm.columns({"a": np.ones(2)}, params, threads=threads)


LATER_COLUMNS = [
    pa.chunked_array([[1, None]]),
    pa.chunked_array([[1], [2]]),
    pa.chunked_array([[1.5, 2.5]]),
    pa.chunked_array([[1, 2]], pa.int32()),
    pa.chunked_array([pa.array([7, 1, 2])[1:]]),
    pa.chunked_array([pa.array([5, 6]).dictionary_encode()]),
    pa.chunked_array([], pa.int64()),
    pa.chunked_array([["a", "b"]]),
    pa.array([1, 2]),
    pl.Series([1, 2]),
    pd.Series([1, 2]),
    np.array([1, 2]),
    [1, 2],
]


def test_each_column_after_each_other_gives_what_it_gives_alone():
    def outcome(formula, column):
        result = formula.columns({"x": column}, on_error="null")
        return kind_of(result), values_of(result)

    alone = [outcome(pinfold.formula("x + x", backend="python"), column) for column in LATER_COLUMNS]
    formula = pinfold.formula("x + x", backend="auto")
    for earlier in [pa.chunked_array([[1, 2]]), *LATER_COLUMNS]:
        for column, expected in zip(LATER_COLUMNS, alone, strict=True):
            outcome(formula, earlier), formula.explain(), outcome(formula, earlier)
            assert outcome(formula, column) == expected
    assert "native for columns" in formula.explain()


@pytest.mark.parametrize("seed", range(4))
def test_bitmaps_at_any_offset_and_in_any_chunks(seed):
    random, rows = np.random.default_rng(seed), 70_000
    columns = {
        "p": random.choice([True, False, None], rows).tolist(),
        "n": random.choice([None, 0, 1, 5, 2**62], rows, p=[0.2, 0.001, 0.4, 0.398, 0.001]).tolist(),
    }

    def scattered(values):
        lead = int(random.integers(70))
        whole, cuts = pa.array(values[:lead] + values)[lead:], sorted([0, rows, *random.integers(rows, size=seed)])
        return pa.chunked_array([whole[start:stop] for start, stop in zip(cuts, cuts[1:])])  # noqa: B905, RUF007

    table = pa.table({name: scattered(values) for name, values in columns.items()})
    rules = {"flipped": "not p", "same": "p", "large": "10 // n * n * n > 9"}
    for compile, text in ((pinfold.rules, rules), (pinfold.formula, rules["large"])):
        native, bytecode = (compile(text, nulls="propagate", backend=each) for each in ("native", "python"))
        result = native.columns(table, on_error="null")
        result.validate(full=True)
        assert result.equals(bytecode.columns(table, on_error="null"))


def test_bitmaps_are_never_held_as_bytes():
    rows = 4_000_000
    flags = pa.array(np.arange(rows) % 3 == 0, mask=np.arange(rows) % 5 == 0)
    formula, table = pinfold.formula("p and q", backend="native"), pa.table({"p": flags, "q": flags})
    formula.columns(table[:9])
    result, peak = with_peak_memory(formula, table)
    assert result.equals(table["p"])
    assert peak < 2 * rows // 8 + 100_000


needs_two_processors = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the pool would be empty")


@needs_two_processors
@pytest.mark.parametrize("threads", [None, 1])
def test_the_pool_takes_a_share_of_the_rows_and_can_run_python(threads):
    """Each of these rows takes a slow path, which calls a built-in's evaluator on whichever thread has the row."""
    script = """
        import sys, threading, numpy as np, pinfold
        names = set()
        def note(frame, event, argument):
            if event == "call" and "threading" not in frame.f_code.co_filename:
                names.add(threading.current_thread().name)
        threading.setprofile(note), sys.setprofile(note)
        formula, table = pinfold.formula("round(n, k)", backend="native"), {"n": np.arange(400_000)}
        assert formula.columns(table, {"k": -1}, threads=THREADS).tolist() == [round(n, -1) for n in range(400_000)]
        print("pinfold-rows" in names)
    """
    command = [sys.executable, "-c", textwrap.dedent(script).replace("THREADS", str(threads))]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == str(threads is None)


def test_shared_rows_are_exact_and_name_the_first_bad_row():
    formula = pinfold.formula("round(a, 2) / b + log(a)", backend="native")
    table = {"a": np.linspace(1, 9, 30_000), "b": np.ones(30_000)}
    for late in (1.0, 1e14):  # The second needs Python.
        table["a"][25_000] = late
        expected = [round(a, 2) + math.log(a) for a in table["a"].tolist()]
        assert all(formula.columns(table).tolist() == expected for _ in range(5))
    table["b"][[9_000, 29_000]] = 0
    with pytest.raises(ZeroDivisionError) as caught:
        formula.columns(table)
    assert caught.value.row == 9_000


def test_threads_that_compete_for_the_pool_each_get_their_own_answer():
    formula = pinfold.formula("sqrt(a) * k", backend="native")
    table = {"a": np.arange(90_000.0)}

    def agrees(k):
        return all(np.array_equal(formula.columns(table, {"k": k}), np.sqrt(table["a"]) * k) for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(8)))


def test_results_can_be_asked_for_as_numpy_arrays():
    result = pinfold.formula("n if n else 'none'").columns(pa.table({"n": [1, 0]}), into="numpy")
    assert isinstance(result, np.ndarray) and result.tolist() == [1, "none"]

"""The limits over a table: for each batch however it is chunked, for each failing row, and for all the results."""

import time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support.outcomes import trapped

import pinfold

MEGABYTE = pinfold.Limits(memory=1 << 20, seconds=60)


def test_results_may_take_the_limit_and_256_bytes_a_row():
    padded, rows = pinfold.formula("'a' * x + str(i)", limits=MEGABYTE), 50_000
    assert len(padded.columns({"x": np.full(rows, 150), "i": np.arange(rows)})) == rows
    with pytest.raises(pinfold.LimitExceeded, match="memory") as caught:
        padded.columns({"x": np.full(rows, 400), "i": np.arange(rows)})
    assert 1024 < caught.value.row < rows


def test_results_may_be_as_large_as_the_columns_that_were_read():
    texts = pa.table({"s": [f"{index:0>400}" for index in range(50_000)]})
    assert pinfold.formula("s + '!'", limits=MEGABYTE).columns(texts)[-1].as_py().endswith("49999!")
    assert trapped(pinfold.formula("s + s", limits=MEGABYTE).columns, texts) == "LimitExceeded"


def test_one_shared_result_counts_once_unless_the_table_copies_it():
    same, numbers = pinfold.formula("p if x else ''", limits=MEGABYTE), np.ones(20_000)
    assert len(same.columns({"x": numbers}, {"p": "a" * 900})) == 20_000
    assert trapped(same.columns, pa.table({"x": numbers}), {"p": "a" * 900}) == "LimitExceeded"


@pytest.mark.parametrize("limits", [{"memory": 1 << 20}, {"fuel": 200_000}])
def test_rows_that_fail_share_their_batchs_limits(limits):
    rules = pinfold.rules({"fails": "1 // x", "kept": "[c for c in 'a' * (900 + x)]"}, limits=pinfold.Limits(**limits))
    assert rules.columns({"x": np.zeros(2, "i8")}, on_error="null")["kept"].tolist() == [["a"] * 900] * 2
    assert trapped(rules.columns, {"x": np.zeros(1024, "i8")}, on_error="null") == "LimitExceeded"


@pytest.mark.parametrize("backend", ["python", "native"])
def test_the_chunks_of_a_batch_share_its_time(backend):
    def slowly(x: int) -> int:
        time.sleep(0.01)
        return x

    formula = pinfold.formula(
        "slowly(x)", functions={"slowly": slowly}, backend=backend, limits=pinfold.Limits(seconds=0.1)
    )
    assert trapped(formula.columns, pa.table({"x": pa.chunked_array([[1]] * 50)})) == "LimitExceeded"


@pytest.mark.parametrize("backend", ["python", "native"])
def test_chunks_that_cut_batches_anywhere_give_every_row_once(backend):
    def seen(x: int) -> int:
        rows.append(x)
        return x

    rows, chunks = [], np.split(np.arange(6000), [1, 700, 1024, 1030, 4500, 5999])
    formula = pinfold.formula("seen(x)", functions={"seen": seen}, backend=backend)
    assert formula.columns(pa.table({"x": pa.chunked_array(chunks)})).to_pylist() == rows == list(range(6000))


@pytest.mark.parametrize("text", ["'needle' in s", "s == t"])
def test_machine_code_pays_for_a_long_string(text):
    formula, long = pinfold.formula(text, backend="native", limits=pinfold.Limits(fuel=10_000)), "n" * 3_000_000
    assert formula.columns(pa.table({"s": ["needle"], "t": ["needle"]})).to_pylist() == [True]
    assert trapped(formula.columns, pa.table({"s": [long], "t": [long]})) == "LimitExceeded"


def test_reading_the_hosts_data_is_not_compiling(monkeypatch):
    class Slow(dict):
        def get(self, name, default=None):
            time.sleep(1.2)
            return super().get(name, default)

    formula = pinfold.formula("x + 1", limits=pinfold.Limits(compile_seconds=1), backend="python")
    assert formula.columns(Slow(x=[1])).tolist() == [2]


def test_copying_objects_into_arrow_is_paid_for():
    rules = pinfold.rules({f"r{index}": "d" for index in range(500)}, limits=pinfold.Limits(seconds=0.9))
    assert rules.columns(pa.table({"d": [Decimal("1.1")] * 8})).shape == (8, 500)
    assert trapped(rules.columns, pa.table({"d": [Decimal("1.1")] * 1024})) == "LimitExceeded"

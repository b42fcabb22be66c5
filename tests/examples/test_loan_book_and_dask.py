import math
import os
import runpy
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest
from distributed import Client

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def loans():
    return runpy.run_path(str(EXAMPLES / "loan_book.py"))


@pytest.fixture(scope="module")
def expected(loans):
    rules, records = loans["make_rules"](backend="python"), loans["make_book"](600).to_pylist()
    return [rules.row(record | {"today": loans["TODAY"]}, on_error="null") for record in records]


@pytest.mark.parametrize("family", ["arrow", "pandas", "polars"])
def test_the_loan_book_runs_natively_and_agrees_with_its_rows(loans, expected, family):
    book = loans["in_family"](loans["make_book"](600), family)
    computed = loans["make_rules"](backend="native").columns(book, {"today": loans["TODAY"]}, on_error="null")
    assert pa.table(computed).to_pylist() == expected


def test_a_dirty_loan_loses_only_the_rules_that_depend_on_the_dirt(expected):
    nulls = [[name for name, value in expected[row].items() if value is None] for row in (3, 7, 11)]
    assert nulls == [["debt_to_income"], ["owed", "debt_to_income", "provision"], ["debt_to_income"]]


def test_the_balance_follows_the_annuity_formula(loans, expected):
    for loan, computed in zip(loans["make_book"](600).to_pylist(), expected, strict=True):
        growth, term, paid = 1 + loan["Rate (%)"] / 1200, loan["term"], computed["months_paid"]
        if growth > 1 and paid < term:
            owed = loan["Loan Amount"] * (growth**term - growth**paid) / (growth**term - 1)
            assert math.isclose(computed["owed"], owed, abs_tol=0.5)


def test_the_loan_book_reports_its_first_dirty_row(loans, capsys):
    loans["main"](["600", "--family", "pandas"])
    first, *totals = capsys.readouterr().out.splitlines()
    assert first.startswith("row 7 is the first dirty one") and "at least a month" in first
    assert totals[1].startswith("owed") and totals[1].endswith("with 2 nulls")


def test_dask_workers_agree_with_one_process_and_compile_once():
    example = runpy.run_path(str(EXAMPLES / "dask_cluster.py"))
    formula, orders = example["TOTAL"], example["make_orders"](200_000)

    def compiled_here():
        from pinfold.embed import pickling

        return [(each.source, "native for columns" in each.explain()) for each in pickling._restored.values()]

    with example["local_cluster"]() as cluster, Client(cluster) as client:
        totals = example["totals"](dd.from_pandas(orders, npartitions=8)).compute()
        assert all(address.startswith("tcp://127.0.0.1:") for address in client.nthreads())
        by_worker = [each for each in client.run(compiled_here).values() if each]
        # Separate tasks each carry their own pickle, and still meet one object in each worker.
        seen = client.gather([client.submit(lambda f: (os.getpid(), id(f)), formula, pure=False) for _ in range(8)])
    pd.testing.assert_series_equal(totals, formula.columns(orders))
    assert by_worker and all(each == [(formula.source, True)] for each in by_worker)
    assert len(set(seen)) == len(dict(seen)) and os.getpid() not in dict(seen)

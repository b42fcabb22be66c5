"""`pinfold eval`: values, flags, output files and exit statuses."""

import io
import os
import signal
import subprocess
import sys
import threading
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from pinfold.cli import passes, sources
from pinfold.cli.cells import Cells

ORDERS = str(Path(__file__).parents[2] / "examples" / "orders.csv")


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["1 + 2"], "3"),
        (["-x ** 2", "--set", "x=-3"], "-9"),
        (["--set", "x=1.5", "x * n", "--set=n=2"], "3.0"),
        (["day.month", "--set", "day=2024-02-29"], "2"),
        (["s + '!'", "--set", "s=a=b,c"], "a=b,c!"),
        (["s", "--set", "s=00"], "00"),
        (["s * 2", "--set", "s='7'"], "77"),
        (["sum(xs) if on else 0", "--set", "xs=[1,2]", "--set", "on=true"], "3"),
        (["x + 1", "--missing", "none", "--nulls", "propagate"], "None"),
        (["1 / 0", "--on-error", "null"], "None"),
        (["sqrt(x)", "--set", "x=4", "--backend", "native", "--no-optimize", "--seconds", "none"], "2.0"),
    ],
)
def test_one_value(evaluate, words, printed):
    assert evaluate(*words) == (0, [printed], "")


@pytest.mark.parametrize("backend", ["auto", "native", "python", "interpreter"])
def test_one_line_a_row(evaluate, backend):
    ran = evaluate("price * qty * (1 - discount)", ORDERS, "--backend", backend)
    assert (ran.status, len(ran.lines), ran.lines[:2]) == (0, 8, [repr(19.5 * 7 * (1 - 0.1)), "510.0"])
    ran = evaluate(
        "region == where and ordered < day",
        ORDERS,
        "--set",
        "where=EU",
        "--set",
        "day=2025-02-01",
        "--backend",
        backend,
    )
    assert ran.lines == ["True", "False", "True", *["False"] * 5]


def test_set_overrides_a_column(evaluate):
    assert evaluate("x + y", "--set", "y=10", csv="x,y\n1,oops\n").lines == ["11"]


@pytest.mark.parametrize(
    ("formula", "lines"),
    [
        ("x if x > 1 else 'small'", ["small", "2"]),
        ("(+x, 'a')", ["(1, 'a')", "(2, 'a')"]),
        ("Decimal(1) / x", ["1", "0.5"]),
        ("'a\\nb' if x > 1 else 'a\u00a0b'", ["a\u00a0b", '"a\\nb"']),
    ],
)
def test_each_result_is_printed_as_python_would(evaluate, formula, lines):
    assert evaluate(formula, csv="x\n1\n2\n") == (0, lines, "")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["1 +"], 1, "^"),
        (["__import__('os')"], 1, "__import__"),
        (["prise", "--set", "price=1"], 1, "`price`"),
        (["prise * 2", ORDERS], 1, "`price`"),
        (["x", "--set", "x=99999999999999999999"], 1, "64 bits"),
        (["x", "absent.csv"], 1, "cannot read absent.csv: No such file"),
        (["x", "."], 1, "cannot read .: Is a directory"),
        (["1", "-o", "absent/out.csv"], 1, "cannot write absent/out.csv"),
        (["1", "-o", "."], 1, "not a regular file"),
        (["1", "--dialect", "absent"], 1, "absent"),
        (["ordered.day", ORDERS, "--date-format", "%Q"], 1, "%Q"),
        ([], 2, "FORMULA"),
        (["1", "--set", "x"], 2, "NAME=VALUE"),
        (["1", "--threads", "0"], 2, "--threads"),
        (["1", "--memory", "lots"], 2, "64M"),
        (["1", "--encoding", "morse"], 2, "morse"),
        (["1 // 0"], 3, "ZeroDivisionError"),
        (["1 / discount", ORDERS], 3, "(row 1)"),
        (["len('x' * qty * 9999)", ORDERS, "--memory", "1M", "--on-error", "null"], 3, "memory limit"),
    ],
)
def test_failures(evaluate, words, status, said):
    ran = evaluate(*words)
    assert (ran.status, ran.lines) == (status, []) and said in ran.said


def test_parquet_in_and_out(evaluate):
    table = pa.table({"Day": [date(2024, 2, 29), None], "day": [1, 2], "cost": [Decimal("1.10"), Decimal("2.25")]})
    parquet.write_table(table, "in [1].data")
    for formula, expected in [
        ("Day + timedelta(day)", [date(2024, 3, 1), None]),
        ("cost * day", [Decimal("1.1"), 4.5]),
    ]:
        assert evaluate(formula, "in [1].data", "-o", "out.parquet", "--on-error", "null") == (0, [], "")
        assert parquet.read_table("out.parquet").to_pydict() == {"result": expected}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([timedelta(1, 2, 3), None]),
        pa.array([0, 1], pa.timestamp("us", "Asia/Tokyo")),
        pa.array([Decimal("1." + "1" * 40)], pa.decimal256(76, 40)),
        pa.array([{"b": [1]}, None]),
        pa.array([], pa.int64()),
    ],
    ids=lambda column: str(column.type),
)
def test_parquet_values_pass_through_unchanged(evaluate, column):
    parquet.write_table(pa.table({"other": column, "a.b": column}), "in.parquet")
    assert evaluate("col('a.b')", "in.parquet", "-o", "out.parquet") == (0, [], "")
    assert parquet.read_table("out.parquet")["result"].combine_chunks().equals(column)
    assert evaluate("7", "in.parquet").lines == ["7"] * len(column)


@pytest.mark.parametrize("formula", ["{}", "+x if x > 1 else 'small'"])
def test_results_that_a_file_cannot_hold_are_refused(evaluate, formula):
    assert evaluate(formula, "-o", "out.parquet", csv="x\n1\n2\n").status == 1 and os.listdir() == ["in.csv"]


@pytest.mark.parametrize("name", ["out.csv", "it's [1].csv.gz", "out.parquet", "out.jsonl", "out.tsv"])
def test_what_is_written_reads_back(evaluate, name):
    assert evaluate("1 / x", "-o", name, "--on-error", "null", csv="x\n3\n0\n-1e-300\n").status == 0
    assert evaluate("result", name).lines == [repr(1 / 3), "", repr(1 / -1e-300)]


def test_the_input_is_not_replaced(evaluate):
    refused = evaluate("x", "-o", "./in.csv", csv="x,y\n1,2\n")
    assert refused.status == 2 and "pinfold table" in refused.said and Path("in.csv").read_text() == "x,y\n1,2\n"


def test_one_value_and_no_rows_can_be_written(evaluate):
    assert evaluate("1 + 1", "-o", "one.csv").status == evaluate("x * 2", "-o", "none.csv", csv="x\n").status == 0
    assert (Path("one.csv").read_text(), Path("none.csv").read_text()) == ("result\n2\n", "result\n")


def test_text_that_a_spreadsheet_would_run_is_marked_as_text(evaluate):
    evaluate("s", "-o", "out.csv", csv="s\n=1+1\nplain\n")
    assert Path("out.csv").read_text() == "result\n'=1+1\nplain\n"


def test_batches_with_different_result_types_lose_nothing(evaluate, monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_ROWS", 2048)
    assert evaluate("Decimal(100) / x", "-o", "out.parquet", csv="x\n" + "1\n" * 2048 + "64\n").status == 0
    assert parquet.read_table("out.parquet")["result"].to_pylist()[-2:] == [100, Decimal("1.5625")]


def test_a_large_file_streams_in_order_and_a_failure_leaves_the_output_as_it_was(evaluate):
    rows = 600_000
    parquet.write_table(pa.table({"n": np.arange(rows)}), "in.parquet", row_group_size=50_000)
    assert evaluate("n * 2", "in.parquet", "-o", "out.parquet").status == 0
    before = Path("out.parquet").read_bytes()
    assert np.array_equal(parquet.read_table("out.parquet")["result"], np.arange(rows) * 2)

    ran = evaluate("1 // (n - 300000)", "in.parquet", "-o", "out.parquet")
    assert ran.status == 3 and "(row 300000)" in ran.said
    assert Path("out.parquet").read_bytes() == before and sorted(os.listdir()) == ["in.parquet", "out.parquet"]
    assert 0 < len(evaluate("1 // (n - 300000)", "in.parquet").lines) <= 300_000


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(evaluate, monkeypatch, terminal):
    class Screen(io.StringIO):
        def isatty(self):
            return terminal

    with monkeypatch.context() as patch:
        patch.setattr(passes, "_PROGRESS_AFTER_SECONDS", 0)
        patch.setattr(sys, "stderr", screen := Screen())
        assert evaluate("x", csv="x\n1\n").lines == ["1"]
    assert ("rows" in screen.getvalue()) is terminal


def test_ctrl_c_during_a_query(evaluate, monkeypatch):
    def endless(cells, *_):
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        cells.database.query("SELECT sum(hash(n)) FROM range(2000000000) AS t(n)").fetchall()

    monkeypatch.setattr(Cells, "start", endless)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert evaluate("+x", csv="x\n1\n") == (130, [], "")
    finally:
        signal.signal(signal.SIGINT, previous)


def test_in_a_pipeline_whose_reader_stops_early():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "pinfold", "eval", "x + 1", "-"], **pipes) as process:
        process.stdin.write(b"x\n" + b"1\n" * 300_000)
        process.stdin.close()
        assert process.stdout.readline() == b"2\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)

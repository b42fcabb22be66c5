"""What the boundary owns while code runs, and what it leaves to the host: references, stack, signals and forks."""

import gc
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.outcomes import BACKENDS, trapped
from support.processes import output_of

import pinfold


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_array_cannot_be_resized_under_a_program(backend):
    def shrink() -> None:
        held[0].resize(1)

    text = "extern fn shrink(); pub fn f(xs: *mut [i64]) { shrink(); xs[xs.len - 1] = 7; }"
    program, held = pinfold.program(text, functions={"shrink": shrink}, backend=backend), (np.zeros(1000, "i8"),)
    with pytest.raises(pinfold.Trap, match="resize"):
        program.f(*held)
    assert held[0].shape == (1000,)


def test_a_records_values_outlive_the_record():
    def forget() -> bool:
        record.clear()
        litter.extend("z" * 5000 + str(index) for index in range(50))
        return True

    litter, record = [], {}
    test = pinfold.formula('forget() and s.endswith("yes")', functions={"forget": forget}, backend="native")
    for index in range(5):
        record["s"] = "a" * (4998 + index % 2) + "yes"
        assert test.row(record) is True


def test_a_tables_columns_outlive_the_table():
    def forget(x: float) -> float:
        table.clear()
        litter.append(np.full(100, -1.0))
        return x

    litter, table = [], {}
    same = pinfold.formula("forget(x)", functions={"forget": forget}, backend="native")
    for _ in range(3):
        table["x"] = np.ones(100)
        assert same.columns(table).sum() == 100


def test_a_host_function_under_deep_recursion_has_a_real_stack():
    def depth(text: str) -> int:
        return len(json.loads(text))

    text = """extern fn depth(text: *[u8]) -> i64;
    pub fn dive(text: *[u8], n: i64) -> i64 {
        let d = depth(text) if n % 100 == 0 else 0;
        return dive(text, n + 1) ^ d;
    }"""
    limits = pinfold.Limits(seconds=60, stack=1 << 30)
    program = pinfold.program(text, functions={"depth": depth}, backend="native", limits=limits)
    with ThreadPoolExecutor(1) as pool, pytest.raises(pinfold.LimitExceeded, match="stack"):
        pool.submit(program.dive, b"[" * 800 + b"]" * 800, 0).result()


def test_a_formula_cannot_be_made_anew_under_its_callers():
    formula = pinfold.formula("x + 1", {"x": int}, backend="native")
    assert formula(1) == formula(1) == 2
    with pytest.raises(pinfold.InputError):
        formula.__init__("x + 2", {"x": int})
    gc.collect()
    assert formula(1) == 2


def test_an_empty_chunk_needs_no_buffers():
    test = pinfold.formula('s == "a"', backend="native")
    assert test.columns(pa.table({"s": ["a", "b"]})).to_pylist() == [True, False]
    bare = pa.Array.from_buffers(pa.string(), 0, [None, None, pa.py_buffer(b"")])
    assert test.columns(pa.table({"s": bare})).to_pylist() == []


@pytest.mark.parametrize("kind", ["bytes", "zone"])
def test_an_arrow_value_that_python_cannot_hold_is_a_trap(kind):
    bad = {"bytes": pa.array([b"\xff"]).view(pa.string()), "zone": pa.array([0], pa.timestamp("s", "Nowhere/Land"))}
    assert trapped(pinfold.formula("[x]").columns, pa.table({"x": bad[kind]})) == "TypeError"


def test_a_long_shared_string_stays_in_the_kernel(monkeypatch):
    test, table, long = pinfold.formula("s == p", backend="native"), pa.table({"s": ["a", "b" * 70_000]}), "b" * 70_000
    monkeypatch.delattr("pinfold.embed.tiers.Tiers.row_function")
    assert test.columns(table, {"p": long}).to_pylist() == [False, True]


def test_an_exception_of_the_hosts_during_a_lookup_is_not_swallowed(monkeypatch):
    class Flaky(dict):
        def get(self, name, default=None):
            if failures:
                raise failures.pop()
            return super().get(name, default)

    failures, double = [], pinfold.formula("x * 2", backend="native")
    table = MappingProxyType(Flaky(x=np.ones(3)))
    double.columns(table)
    failures.append(TimeoutError())
    with pytest.raises(TimeoutError):
        double.columns(table)


def test_a_frame_that_lacks_a_column_is_still_explained_after_one_that_had_it():
    double = pinfold.formula("x * 2", backend="native")
    double.columns(pd.DataFrame({"x": [1.0]}))
    assert trapped(double.columns, pd.DataFrame({"y": [1.0]})) == "NameError"


@pytest.mark.parametrize("endless", [slice(None), slice(1024, 2048)], ids=["every thread", "another thread"])
def test_ctrl_c_ends_the_rows_of_every_thread(endless):
    text = "pub fn spin(n: i64) -> i64 { let mut x = 1; for i in 0..n { x = x * 31 + i ^ x; } return x; }"
    limits = pinfold.Limits(seconds=None)
    functions = {"spin": pinfold.program(text, limits=limits).spin}
    formula, rounds = (
        pinfold.formula("spin(n)", functions=functions, limits=limits, backend="native"),
        np.full(4096, 9000),
    )
    formula.columns({"n": rounds})
    rounds[endless] = 2**62
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        formula.columns({"n": rounds})
    assert len(formula.columns({"n": np.ones(4096, "i8")})) == 4096


def test_a_fork_waits_for_another_threads_first_import():
    script = """
        import os, signal, sys, threading, time, numpy, pinfold
        inside = threading.Event()
        class Slow:
            def find_spec(self, name, *rest):
                if name == "pinfold.embed.columns.run":
                    inside.set()
                    time.sleep(0.3)
        sys.meta_path.insert(0, Slow())
        formula, table = pinfold.formula("x + 1"), {"x": numpy.ones(2)}
        threading.Thread(target=formula.columns, args=[table]).start()
        assert inside.wait(60)
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(formula.columns(table).sum()))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert output_of(script) == "4"

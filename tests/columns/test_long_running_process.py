"""Threads, fork, pickles, imports and memory: what a process that runs for months relies on."""

import copy
import gc
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from support.outcomes import trapped
from support.processes import output_of
from support.tables import EVERY_BACKEND

import pinfold
from pinfold.backends.native.runtime import loader


@pytest.mark.parametrize("backend", ["auto", "native", "python"])
def test_eight_threads_share_one_formula(backend):
    def work(formula, seed):
        column = (np.arange(3000) - seed % 2).astype(["i8", "f8", "i2", "f4"][seed // 2]) + 1
        answers = [formula.columns({"x": column}, on_error="null").tolist() for _ in range(3)]
        answers.append(trapped(lambda: formula.columns({"x": column}).tolist()))
        return answers + [(trapped(formula, x), trapped(formula.row, {"x": x})) for x in column[:200].tolist()]

    shared, serial = pinfold.formula("1000 // x", backend=backend), pinfold.formula("1000 // x", backend="python")
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(work, [shared] * 8, range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert answers == [work(serial, seed) for seed in range(8)]


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_good_call_knows_nothing_of_a_failed_one(backend):
    formula = pinfold.formula("6 // x", backend=backend)
    for _ in range(2):
        assert trapped(formula, 0) == trapped(formula.columns, {"x": np.array([1, 0])}) == "ZeroDivisionError"
        assert formula.columns({"x": np.array([0, 1])}, on_error="null").tolist() == [None, 6]
        assert formula.columns({"x": np.array([2, 3])}, on_error="null").tolist() == [formula(2), 2]


def test_a_forked_child_evaluates_and_compiles_while_the_parent_was_compiling():
    script = """
        import os, signal, threading, numpy as np, pinfold
        table = {"x": np.arange(1_500_000)}
        formula, done = pinfold.formula("x * 2"), threading.Event()
        total = formula.columns(table).sum()
        pinfold.formula("x", backend="native")(1)

        def churn():
            while not done.is_set():
                pinfold.formula("x + 1", {"x": int}, backend="native")(1)

        threading.Thread(target=churn).start()
        for _ in range(8):
            done.wait(0.003)
            if not (child := os.fork()):
                signal.alarm(20)
                fresh = pinfold.formula("x + x")
                os._exit(int(not formula.columns(table).sum() == fresh.columns(table).sum() == total))
            if status := os.waitpid(child, 0)[1]:
                break
        done.set()
        print(status)
    """
    assert output_of(script) == "0"


def test_importing_and_a_first_answer_start_no_thread_and_load_nothing_heavy():
    script = """
        import sys, threading, pinfold
        assert pinfold.formula("a + 1").row({"a": 1}) == 2
        print(threading.active_count(), {"llvmlite", "numpy", "pyarrow", "pandas", "duckdb"} & set(sys.modules))
    """
    assert output_of(script) == "1 set()"


@pytest.mark.skipif(find_spec("numba") is None, reason="Numba is not installed")
@pytest.mark.parametrize("order", ["theirs(), ours()", "ours(), theirs()"])
def test_numba_before_or_after(order):
    script = f"""
        def theirs():
            import numba
            return numba.njit(lambda x: x + 1.0)(1.0)

        def ours():
            import pinfold
            return pinfold.formula("x + exp(x - 1)", backend="native")(1.0)

        print({order}, {order})
    """
    assert output_of(script) == "2.0 2.0 2.0 2.0"


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux's count of resident pages")
def test_memory_levels_off_when_formulas_are_compiled_and_dropped():
    script = """
        import gc, mmap, numpy as np, pinfold

        def resident_after(numbers):
            for n in numbers:
                formula = pinfold.formula(f"x * {n}.5", backend="native")
                formula.columns({"x": np.ones(2)}) if n % 5 == 0 else formula(1.0)
                del formula
                gc.collect(1)
            gc.collect()
            engines = sum(type(each).__name__ == "Specializer" for each in gc.get_objects())
            return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE, engines

        (before, _), (after, engines) = resident_after(range(20)), resident_after(range(20, 80))
        print((after - before) // 60, engines)
    """
    growth, engines = map(int, output_of(script).split())
    assert engines == 0 and growth < 30_000


def double(x: float) -> float:
    return 2 * x


TRIPLE = "pub fn triple(x: i64) -> i64 { return 3 * x; }"


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_pickle_keeps_source_types_functions_and_options(backend):
    functions = MappingProxyType({"double": double, "triple": pinfold.program(TRIPLE).triple})
    formula = pinfold.formula(
        "double(triple(x))", {"x": int | None}, functions=functions, nulls="propagate", backend=backend
    )
    formula.columns({"x": np.arange(3)})
    restored, row, columns = pickle.loads(pickle.dumps((formula, formula.row, formula.columns)))
    assert (restored(1), row({"x": None}), columns({"x": np.arange(2)}).tolist()) == (6.0, None, [0.0, 6.0])
    assert restored.result_type == float | None
    assert pickle.loads(pickle.dumps(formula)) is restored
    assert copy.deepcopy(formula)(2) == 12.0


def test_pickles_that_differ_in_an_option_stay_apart():
    strict, lenient = (pickle.dumps(pinfold.formula("x + 1", nulls=nulls)) for nulls in ("error", "propagate"))
    assert [trapped(pickle.loads(each), None) for each in (strict, lenient)] == ["TypeError", "None"]


def test_a_program_with_statics_is_restored_afresh_each_time():
    stored = pickle.dumps(pinfold.program("static N: i64 = 0; pub fn next() -> i64 { N += 1; return N; }"))
    assert [pickle.loads(stored).next() for _ in range(2)] == [1, 1]


def test_a_trap_keeps_its_class_and_row_through_a_pickle():
    with pytest.raises(pinfold.Trap) as caught:
        pinfold.formula("1 / x").columns({"x": [1, 0]})
    restored = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(restored, ZeroDivisionError) and (restored.row, str(restored)) == (1, str(caught.value))


def test_a_pickle_of_the_first_format_still_opens():
    """The file is never regenerated: it stands for those that users have stored."""
    formula, rules, program, function = pickle.loads(Path(__file__).with_name("format_1.pickle").read_bytes())
    assert (formula(2.5, 2), formula(2.5, None), formula.result_type) == (5.0, None, float | None)
    assert formula._specializer.options.limits.seconds == 2
    assert "pow" in formula._specializer.options.dialect.text
    assert rules.row({"net": 100.0}) == {"total": 119.0, "tax": 19.0}
    assert (program.triple(2), function(3)) == (6, 9)


def test_options_and_errors_in_a_pickle_of_the_first_format_still_open():
    stored = Path(__file__).with_name("format_1_options.pickle").read_bytes()
    limits, dialect, trap, refused, row, columns = pickle.loads(stored)
    assert limits == pinfold.Limits(seconds=2, fuel=5000) and limits.compile_seconds == pinfold.Limits().compile_seconds
    with pytest.raises(pinfold.CompileError, match="pow"):
        pinfold.formula("pow(x, 2)", dialect=dialect, limits=limits)
    assert isinstance(trap, ZeroDivisionError) and isinstance(trap, pinfold.Trap) and trap.row == 1
    assert isinstance(refused, pinfold.CompileError) and refused.diagnostics[0].message in str(refused)
    assert row({"x": 1}) == 2 and columns({"x": np.arange(2)}).tolist() == [1, 2]


def test_a_pickle_of_a_later_format_is_refused():
    restore, (format, *rest) = pinfold.formula("1").__reduce__()
    with pytest.raises(pinfold.InputError, match="later pinfold"):
        restore(format + 1, *rest)


def test_threads_compile_while_collections_switch_between_them():
    def switch(phase, details):
        time.sleep(0)

    def work(b):
        return [pinfold.formula(f"(a * {n} + b) // 3 if a else -b").row({"a": 1, "b": b}) for n in range(60)]

    thresholds = gc.get_threshold()
    gc.callbacks.append(switch)
    gc.set_threshold(50, 10_000)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(8))) == [[(n + b) // 3 for n in range(60)] for b in range(8)]
    finally:
        gc.callbacks.remove(switch)
        gc.set_threshold(*thresholds)


def test_a_finalizer_can_call_a_formula_that_is_collected_with_it():
    answers = []

    class Owner:
        def __del__(self):
            answers.append(self.formula(20))

    formula = pinfold.formula("x + 1", {"x": int}, backend="native")
    assert formula(1) == 2
    owner = Owner()
    owner.formula, owner.cycle = formula, owner
    loaded = len(loader.loaded)
    del formula, owner
    gc.collect()
    assert answers == [21]
    assert len(loader.loaded) < loaded

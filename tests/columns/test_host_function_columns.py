"""A host function on each row, which a kernel calls with no Python between."""

import contextvars
import itertools
import sys
import time

import numpy as np
import pyarrow as pa
import pytest

import pinfold
from pinfold.execution import ALLOWANCE

BACKENDS = ["interpreter", "python", "native"]
ROWS = {"n": np.arange(3000)}


def applied(function, backend, text="f(n)", table=ROWS, on_error="raise", **options):
    formula = pinfold.formula(text, functions={"f": function}, backend=backend, **options)
    return formula.columns(table, on_error=on_error)


def returning(annotation, result):
    def f(n: int):
        return result(n)

    f.__annotations__["return"] = annotation
    return f


def test_a_large_table_calls_each_row_once_in_order_straight_from_machine_code():
    seen, callers = [], set()

    def f(n: int) -> float:
        seen.append(n)
        callers.add(sys._getframe(1).f_code.co_filename)
        return n / 4

    formula, table = pinfold.formula("2 * f(n)", functions={"f": f}), {"n": np.arange(30_000)}
    formula.columns(table)
    assert "in use: native for columns" in formula.explain()
    del seen[:]
    callers.clear()
    assert formula.columns(table).tolist() == [n / 2 for n in range(30_000)]
    assert seen == list(range(30_000))
    assert not any(name.endswith(("host.py", "callbacks.py")) for name in callers)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "type", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_text_reaches_it_as_it_was(backend, type):
    words, seen = ["", "a", None, "naïve", "longer than a view holds", "\0😀"], []

    def f(word: str | None, suffix: str) -> int:
        seen.append((word, suffix))
        return len(word or "")

    result = applied(f, backend, 'f(word, "é")', pa.table({"word": pa.array(words, type)}))
    assert result.to_pylist() == [0, 1, 0, 5, 24, 2]
    assert seen == [(word, "é") for word in words]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("annotation", "given", "wanted"),
    [
        (float, [1.5, 2, True, np.float32(0.5)], [1.5, 2.0, 1.0, 0.5]),
        (int, [-(2**63), 2**63 - 1, np.int8(3)], [-(2**63), 2**63 - 1, 3]),
        (bool, [True, np.False_], [True, False]),
        (int | None, [None, 1], [None, 1]),
    ],
)
def test_its_results_are_converted(backend, annotation, given, wanted):
    table = pa.table({"n": range(len(given))})
    assert applied(returning(annotation, given.__getitem__), backend, table=table).to_pylist() == wanted


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("annotation", "bad"), [(float, "1"), (float, None), (int, 2**63), (int, 1.0), (bool, 1)])
def test_a_bad_result_fails_its_row(backend, annotation, bad):
    with pytest.raises(pinfold.Trap, match="`f` returned a bad value") as caught:
        applied(returning(annotation, lambda n: bad if n == 1500 else annotation()), backend)
    assert caught.value.row == 1500


@pytest.mark.parametrize("backend", BACKENDS)
def test_what_it_raises_is_the_cause_of_its_rows_trap(backend):
    calls = itertools.count()
    f = returning(float, lambda n: (next(calls), 1 / (n % 100 - 7))[1])
    result = applied(f, backend, table=pa.table(ROWS), on_error="null")
    assert result.to_pylist() == [None if n % 100 == 7 else 1 / (n % 100 - 7) for n in range(3000)]
    assert next(calls) == 3000
    with pytest.raises(pinfold.Trap, match="`f` raised ZeroDivisionError") as caught:
        applied(f, backend)
    assert caught.value.row == 7
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert ALLOWANCE.get(None) is None


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_exit_passes_through(backend):
    with pytest.raises(SystemExit):
        applied(returning(int, sys.exit), backend)
    assert ALLOWANCE.get(None) is None


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_clock_is_read_after_each_call(backend):
    calls = []
    with pytest.raises(pinfold.LimitExceeded, match="time limit"):
        applied(
            returning(int, lambda n: calls.append(time.sleep(0.02)) or 0), backend, limits=pinfold.Limits(seconds=0.05)
        )
    assert len(calls) <= 3


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("inner_backend", ["python", "native"])
def test_a_call_inside_it_gets_only_what_is_left(backend, inner_backend):
    spin = pinfold.program("pub fn spin(n: i64) -> i64 { while n > 2 {} return n; }", backend=inner_backend).spin
    contexts = []

    def f(n: int) -> int:
        contexts.append(contextvars.copy_context())
        return spin(n)

    with pytest.raises(pinfold.LimitExceeded, match=r"fuel.*54,?321.*inside the host function `f`") as caught:
        applied(f, backend, limits=pinfold.Limits(fuel=54_321))
    assert caught.value.row == 3
    assert ALLOWANCE.get(None) is None
    assert 0 < contexts[0][ALLOWANCE].fuel <= 54_321

"""A small call on a dict runs with no Python. Whatever follows it must still be seen for what it is."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pinfold


@pytest.fixture
def warm():
    formula = pinfold.formula("a * k + e if on else 0.0", backend="native")
    assert formula.columns({"a": np.ones(2)}, {"k": 2, "on": True}).tolist() == [2 + np.e] * 2
    assert type(formula._engine.columns).__name__ == "builtin_function_or_method"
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


def test_a_call_shared_with_the_helper_thread_is_exact_and_names_the_first_bad_row():
    formula = pinfold.formula("round(a, 2) / b + log(a)")
    table = {"a": np.linspace(1, 9, 30_000), "b": np.ones(30_000)}
    for late in (1.0, 1e14):  # The second needs Python, which the helper may not run.
        table["a"][25_000] = late
        expected = [round(a, 2) + math.log(a) for a in table["a"].tolist()]
        assert all(formula.columns(table).tolist() == expected for _ in range(5))
    table["b"][[9_000, 29_000]] = 0
    with pytest.raises(ZeroDivisionError) as caught:
        formula.columns(table)
    assert caught.value.row == 9_000


def test_threads_that_compete_for_the_helper_each_get_their_own_answer():
    formula = pinfold.formula("sqrt(a) * k")
    table = {"a": np.arange(90_000.0)}

    def agrees(k):
        return all(np.array_equal(formula.columns(table, {"k": k}), np.sqrt(table["a"]) * k) for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(agrees, range(8)))

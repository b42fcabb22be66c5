"""A small call on a dict runs with no Python. Whatever follows it must still be seen for what it is."""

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

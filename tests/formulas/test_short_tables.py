"""`get` on a short display of literals gives CPython's answer, although no dict is built."""

import pyarrow as pa
import pytest
from support.outcomes import BACKENDS

import pinfold

LOOKUPS = [
    "{'DE': 0.19, 'FR': 0.2}.get(key, 0.0)",
    "{'DE': 1, 'FR': 2.5, 'DE': -3}.get(key, n)",
    "{'DE': True, '': None, 'FR': 0}.get(key)",
    "{'DE': 'a', 'é': (1, 2)}.get(key, [n])",
    "{}.get(key, n)",
]
KEYS = ["DE", "FR", "", "é", "de", None]


@pytest.mark.parametrize("text", LOOKUPS)
@pytest.mark.parametrize("backend", ["python", "interpreter"])
def test_it_gives_pythons_answer(text, backend):
    formula = pinfold.formula(text, {"key": str | None, "n": int}, backend=backend)
    assert [repr(formula(key, 7)) for key in KEYS] == [repr(eval(text, {"key": key, "n": 7})) for key in KEYS]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_default_is_computed_even_where_it_is_not_needed(backend):
    with pytest.raises(ZeroDivisionError):
        pinfold.formula("{'DE': 1}.get(key, 1 // n)", backend=backend)("DE", 0)


def test_its_type_is_known():
    formula = pinfold.formula(LOOKUPS[0], {"key": str | None}, backend="native")
    assert formula.result_type is float
    assert formula.columns(pa.table({"key": KEYS})).to_pylist() == [0.19, 0.2, 0.0, 0.0, 0.0, 0.0]

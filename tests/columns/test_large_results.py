"""Results that are large enough to come from Arrow's pool."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import pinfold
from pinfold.boundary.storage import POOLED_ROWS


@pytest.mark.parametrize("chunks", [1, 2])
def test_they_outlive_later_calls_and_are_given_back(chunks):
    numbers = np.arange(POOLED_ROWS + 77)
    table = pa.table({"n": pa.chunked_array([pa.array(numbers, mask=numbers % 5 == 0)] * chunks)})
    formula, before = pinfold.formula("n * k", nulls="propagate", backend="native"), pa.total_allocated_bytes()
    results = [formula.columns(table, params={"k": k}) for k in range(3)]
    assert pa.total_allocated_bytes() - before >= 3 * 8 * len(table)
    assert [each.equals(pc.multiply(table["n"], k)) for k, each in enumerate(results)] == [True] * 3
    del results
    assert pa.total_allocated_bytes() - before < 8 * len(table)

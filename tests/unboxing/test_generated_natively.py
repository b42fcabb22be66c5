"""The generators' programs and formulas as machine code, against CPython. `script_fuzz.py --native` runs more."""

import os

import pytest
from support import natively

MORE = int(os.environ.get("PINFOLD_SEEDS", 1))


@pytest.mark.parametrize(
    ("kind", "seeds", "least_share"), [("programs", 5, 0.5), ("records", 15, 0.5), ("columns", 20, 0.7)]
)
def test_machine_code_agrees_with_cpython(kind, seeds, least_share):
    total = natively.Tally()
    for seed in range(seeds * MORE):
        total.add(natively.TRIALS[kind](seed))
    assert not total.faults
    assert total.share >= least_share, str(total)

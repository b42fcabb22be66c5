"""Generated programs agree with CPython. `script_fuzz.py` runs many more."""

import os

import pytest
from script_fuzz import verdict
from support.cpython import ROUTES

SEEDS = int(os.environ.get("PINFOLD_SEEDS", "2")) * 15


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_generated_program_agrees_with_cpython(seed):
    assert verdict(seed, ROUTES) == "agrees"

"""Results, traps and the order of host calls are the same on every back end, under every policy, optimised or not.

PINFOLD_SEEDS=2000 raises the number of generated programs, and runs each example in every combination.
"""

import os
import random

import numpy as np
import pytest
from support import random_formulas, random_programs
from support.example_programs import CASES
from support.outcomes import BACKENDS, outcome, trapped

import pinfold

SEEDS = range(int(os.environ.get("PINFOLD_SEEDS", "6")))
COMBINATIONS = [
    {"backend": backend, "ssa": policy, "optimize": optimize}
    for backend in BACKENDS
    for policy in ("off", "prefer", "require", "debug")
    for optimize in (False, True)
    if (backend, policy) != ("native", "off")
]
"""The first is the reference: the interpreter on the front end's own code."""


def observed(host, function, *arguments, worded=True):
    host.log.clear()
    try:
        result = repr(function(*arguments))
    except pinfold.Trap as trap:
        result = type(trap), str(trap.span), worded and trap.message
    return result, list(host.log), [each.tolist() for each in arguments if isinstance(each, np.ndarray)]


def assert_parity(text, combinations, observe):
    expected = observe(combinations[0])
    for options in combinations[1:]:
        assert observe(options) == expected, f"{options}\n{text}"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs(seed):
    text, host = random_programs.rad(random.Random(seed)), random_programs.Host()

    def observe(options):
        main = pinfold.program(text, **host.options, **options).main
        return [observed(host, main, *row, np.arange(4)) for row in random_programs.ARGUMENTS]

    assert_parity(text, COMBINATIONS, observe)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_control_flow_in_il(seed):
    text, host = random_programs.il(random.Random(seed)), random_programs.Host()

    def observe(options):
        main = pinfold.program(text, "ril", **host.options, **options).main
        return [observed(host, main, *row) for row in [(0, 0), (5, 1), (-3, 77), (-(2**63), -1)]]

    assert_parity(text, [options for options in COMBINATIONS if options["ssa"] != "off"], observe)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formulas_with_host_calls(seed):
    generator, host = random.Random(f"parity {seed}"), random_programs.Host()
    first, second, third = (random_formulas.generate(generator, 2).text for _ in range(3))
    text = f"(note(i) + {first} if {second} else rate(j) - note(rate(j))) * 0 + note(rate(2)) * {third}"
    rows = random_formulas.rows(generator, 20)
    table = dict(zip(random_formulas.TYPES, map(np.array, zip(*rows, strict=True)), strict=True))

    def observe(options):
        formula = pinfold.formula(text, random_formulas.TYPES, **host.options, **options)
        # A formula promises the class of an error. Its wording is CPython's only where CPython runs it.
        calls = [observed(host, formula, *row, worded=False) for row in rows]
        return calls, observed(host, lambda: formula.columns(table, on_error="null").tolist())

    assert_parity(text, COMBINATIONS, observe)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formulas_give_pythons_answer_on_every_route(seed):
    generator = random.Random(f"routes {seed}")
    sample, rows = random_formulas.generate(generator, 3), random_formulas.rows(generator, 30)
    expected = [outcome(sample.expected(), *row) for row in rows]
    for options in COMBINATIONS:
        formula = pinfold.formula(sample.text, random_formulas.TYPES, **options)
        assert [trapped(formula, *row) for row in rows] == expected, (sample.text, options)


@pytest.mark.parametrize("case", {case.example: case for case in CASES}.values(), ids=str)
def test_examples(case):
    """By default an example takes two of the combinations."""
    chosen = COMBINATIONS if "PINFOLD_SEEDS" in os.environ else random.Random(case.example).sample(COMBINATIONS, 2)
    for options in chosen:
        assert (
            pinfold.load(case.path, limits=pinfold.Limits(seconds=120), **options).main(case.argument) == case.expected
        ), options

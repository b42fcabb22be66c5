"""What the optimiser does, and what it must never do.

Each pass runs alone on passes/NAME.ril, and must give passes/NAME.after.ril. PINFOLD_REGENERATE=1 rewrites those.
"""

import os
import random
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import random_formulas, random_programs
from support.outcomes import BACKENDS, trapped

import pinfold
from pinfold import ssa
from pinfold.embed.translate import translate
from pinfold.frontends.text import print_module
from pinfold.options import Options
from pinfold.passes import pipeline

FILES = Path(__file__).parent / "passes"


def route_of(text, language):
    return translate(text, language, "test", Options.of(random_programs.Host().options)).route


@pytest.mark.parametrize("step", dict.fromkeys(pipeline.PIPELINE), ids=lambda step: step.name)
def test_a_pass_alone(step):
    route = route_of((FILES / f"{step.name}.ril").read_text(), "ril")
    module = route.lifted.map(ssa.Function.copy)
    assert sum(map(step.run, module.functions.values())) > 0
    assert ssa.verify(module, route.semantics) == []
    after = FILES / f"{step.name}.after.ril"
    if os.environ.get("PINFOLD_REGENERATE"):
        after.write_text(print_module(module))
    assert print_module(module) == after.read_text()


def optimized_under_other_names(module, generator):
    """Each callable is swapped for a copy with a random id, which is swapped back after the passes."""
    module, twins = module.map(ssa.Function.copy), {}
    for function in module.functions.values():
        for call in function.calls():
            if call.callee not in twins:
                twins[call.callee] = replace(
                    call.callee, id=f"{generator.getrandbits(64):x}", spelling=None, feature=None
                )
            call.callee = twins[call.callee]
    originals = {twin: original for original, twin in twins.items()}
    for function in module.functions.values():
        for step in pipeline.PIPELINE:
            step.run(function)
        for call in function.calls():
            call.callee = originals[call.callee]
    return module


@pytest.mark.parametrize("seed", range(8))
def test_renaming_every_callable_changes_nothing(seed):
    generator = random.Random(seed)
    formula = pinfold.formula(random_formulas.generate(generator, 4).text, random_formulas.TYPES)
    routes = [route_of(random_programs.rad(generator), "rad"), route_of(random_programs.il(generator), "ril")]
    for route in [*routes, formula._specializer.whole.tiers.route]:
        assert print_module(optimized_under_other_names(route.lifted, generator)) == print_module(route.optimized)
    assert sum(routes[0].changes.values()) > 0


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("(1 // x) * 0", 0, "ZeroDivisionError"),
        ("0 & (1 % x)", 0, "ZeroDivisionError"),
        ("x + 1 + -1", 2**63 - 1, "OverflowError"),
        ("1 // 0 if x else 5", 0, "5"),
        ("1 // 0 if x else 5", 1, "ZeroDivisionError"),
        ("x * 0.0", float("inf"), "nan"),
        ("x * 0.0", -1.0, "-0.0"),
        ("x + 0.0", -0.0, "0.0"),
        ("x - x", float("inf"), "nan"),
        ("x == x", float("nan"), "False"),
        ("x + 1e16 + -1e16", 1.0, "0.0"),
    ],
)
def test_what_only_looks_simplifiable(backend, text, x, expected):
    assert trapped(pinfold.formula(text, {"x": type(x)}, backend=backend, ssa="debug"), x) == expected


def square_with(evaluator, calls, **claims):
    @pinfold.host(**{"pure": True, "deterministic": True, "evaluator": evaluator} | claims)
    def square(n: int) -> int:
        calls.append(n)
        return n * n

    return {"square": square}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("claims", "trusted", "folded"),
    [
        ({}, {"square"}, True),
        ({}, (), False),
        ({"pure": False}, {"square"}, False),
        ({"deterministic": False}, {"square"}, False),
        ({"evaluator": None}, {"square"}, False),
    ],
)
def test_folding_needs_every_claim_and_the_hosts_trust(backend, claims, trusted, folded):
    calls, evaluated = [], []
    functions = square_with(**{"evaluator": lambda n: evaluated.append(n) or n * n} | claims, calls=calls)
    assert pinfold.formula("square(3 + 4)", {}, functions=functions, trusted=trusted, backend=backend)() == 49
    assert (evaluated, calls) == (([7], []) if folded else ([], [7]))


def spins(n):
    while True: pass  # noqa: E701  # fmt: skip


def spins_and_catches(n):
    while True:
        try:
            spins(n)
        except Exception:
            continue


def recurses(n):
    return recurses(n)


@pytest.mark.parametrize("evaluator", [spins, spins_and_catches, recurses, lambda n: 1 // 0, str, lambda n: 2**70])
def test_a_bad_evaluator_leaves_the_call(evaluator):
    calls, tracer = [], sys.gettrace()
    formula = pinfold.formula("square(2) + square(3)", {}, functions=square_with(evaluator, calls), trusted={"square"})
    assert (formula(), calls) == (13, [2, 3])
    assert sys.gettrace() is tracer


def loses_definitions(function):
    function.blocks[0].instructions.clear()
    return 1


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("policy", ["prefer", "require", "debug"])
@pytest.mark.parametrize("broken", [loses_definitions, lambda function: 1 // 0])
def test_a_broken_pass_is_named_and_never_hidden(monkeypatch, backend, policy, broken):
    first, *rest = pipeline.PIPELINE
    monkeypatch.setattr(pipeline, "PIPELINE", [first, pipeline.Pass("vandal", broken), *rest])
    with pytest.raises(pinfold.InternalError, match="the pass `vandal`"):
        pinfold.program("pub fn f(x: i64) -> i64 { return x * 3; }", backend=backend, ssa=policy)
    with pytest.raises(pinfold.InternalError, match="the pass `vandal`"):
        pinfold.formula("x * 3", {"x": int}, backend=backend, ssa=policy)(1)

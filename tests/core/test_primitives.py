"""The native lowering table is complete, and each primitive's row agrees with its evaluator."""

import itertools
import math

import pytest
from support.outcomes import outcome, trapped

import pinfold
from pinfold.backends.native.lower.module import TABLE
from pinfold.backends.native.passes import callables
from pinfold.extend import BOOL, Opcode, bools, floats, words
from pinfold.packs import system, values
from pinfold.packs.memory import callables as memory
from pinfold.packs.numbers import fast
from pinfold.packs.vocabulary import SCALAR_PACKS

PROGRAM_PACKS = [*SCALAR_PACKS, memory.PACK, system.PACK]
REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -3.0, 0.1, 710.0, 1e-45, 5e-324, 3e38, 1.7e308, 2.0**52 + 1,
         2.0**63, -(2.0**63), 2.0**64, math.inf, -math.inf, math.nan]  # fmt: skip


def native_rows(packs):
    targets = [target for pack in packs for callee in pack.callables for target in callee.targets]
    return {target.operation for target in targets if isinstance(target, Opcode) and target.backend == "native"}


def test_the_table_has_exactly_the_rows_that_descriptors_name():
    assert native_rows([*PROGRAM_PACKS, values.PACK, fast.PACK, callables.PACK]) == set(TABLE)


def edges(type):
    if type is BOOL:
        return [False, True]
    if type in floats.FLOATS:
        return REALS if type is floats.F64 else [floats.narrow(value) for value in REALS]
    near = [0, 1, -1, 2, -2, 7, -7, type.bits - 1, type.bits, type.bits + 1, 3037000500, 2**53 + 1]
    return [*map(type.wrap, near), type.low, type.low + 1, type.high]


PRIMITIVES = [callee for pack in (bools.PACK, words.PACK, floats.PACK) for callee in pack.callables]


@pytest.fixture(scope="module", params=["native", "python"])
def compiled(request):
    functions = []
    for index, callee in enumerate(PRIMITIVES):
        parameters, (result,) = callee.signature
        declared = ", ".join(f"{type} %{number}" for number, type in enumerate(parameters))
        loads = "".join(f"load %{number}; " for number in range(len(parameters)))
        functions.append(f"fn {result} $f{index}({declared}) {{ {loads}call {callee.id}; ret; }}")
    return pinfold.program("\n".join(functions), "air", backend=request.param, ssa="require")


def test_each_primitive_agrees_with_its_evaluator_on_edge_values(compiled):
    for index, callee in enumerate(PRIMITIVES):
        for operands in itertools.product(*map(edges, callee.signature.parameters)):
            assert trapped(compiled[f"f{index}"], *operands) == outcome(callee.evaluator, *operands), (callee, operands)


def test_each_declared_trait_is_true_on_edge_values():
    for callee in (each for pack in SCALAR_PACKS for each in pack.callables if each.traits):
        f, traits, samples = callee.evaluator, {trait.name for trait in callee.traits}, callee.signature.parameters
        for a, b in itertools.product(*map(edges, samples)):
            laws = {
                "COMMUTATIVE": lambda a=a, b=b, f=f: outcome(f, a, b) == outcome(f, b, a),
                "ASSOCIATIVE": lambda a=a, b=b, f=f, type=samples[0]: all(
                    f(f(a, b), c) == f(a, f(b, c)) for c in edges(type)
                ),
                "IDEMPOTENT": lambda a=a, f=f: outcome(f, a, a) == repr(a),
                "IDENTITY": lambda a=a, f=f, unit=callee.identity: outcome(f, a, unit) == repr(a),
                "ABSORBING": lambda a=a, f=f, zero=callee.absorbing: outcome(f, a, zero) == repr(zero),
            }
            assert [name for name in traits & laws.keys() if not laws[name]()] == [], (callee, a, b)

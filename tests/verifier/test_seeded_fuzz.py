import itertools
import math
from collections import Counter

import fuzz
import pytest
from support.outcomes import BACKENDS, trapped

import pinfold
from pinfold.packs import bools, floats, words


def test_a_short_run_finds_nothing():
    counts = sum((fuzz.family(seed, damaged=10) for seed in range(20)), Counter())
    assert min(counts["refused"], counts["accepted and returned"], counts["accepted and trapped"]) > 10


def test_a_hole_in_the_verifier_is_found(monkeypatch):
    from pinfold.packs.memory import rules

    monkeypatch.setattr(rules, "window", lambda layout, offset, size: rules.plain(size))
    text = "fn w64 $main(w64, w32, slice(w32), slice(ro w8), ptr(32) %out) { @entry load w64 %v %out 25; ret %v; }"
    with pytest.raises(pinfold.InternalError, match="access to 8 bytes at 25"):
        fuzz.check(text, 0, {})


def edges(type):
    if type is bools.BOOL:
        return [False, True]
    if isinstance(type, words.Word):
        return [0, 1, -1, type.bits, type.low, type.high]
    return [0.0, -0.0, -1.0, 2.5, 2.0**63, -(2.0**63), 2.0**64, math.inf, math.nan]


@pytest.mark.parametrize("pack", [bools.PACK, words.PACK, floats.PACK], ids=lambda pack: pack.name)
def test_each_primitive_is_total_and_the_same_everywhere(pack):
    text = ""
    for callee in pack.callables:
        parameters, (result,) = callee.signature
        declared = ", ".join(f"{type} %{index}" for index, type in enumerate(parameters))
        operands = ", ".join(f"%{index}" for index in range(len(parameters)))
        text += f"fn {result} ${callee.id}({declared}) {{ @entry apply %r {callee.id}({operands}); ret %r; }}\n"
    programs = [pinfold.program(text, "ril", backend=backend) for backend in BACKENDS]
    for callee in pack.callables:
        for arguments in itertools.product(*map(edges, callee.signature.parameters)):
            found = [trapped(program[callee.id], *arguments) for program in programs]
            assert len(set(found)) == 1, (callee, arguments, found)

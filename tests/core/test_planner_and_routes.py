"""How a callable from outside reaches each back end, and what `explain` says of the way."""

import itertools

import pytest
from support.outcomes import BACKENDS, codes, refusal

import pinfold
from pinfold.extend import (
    F64,
    W64,
    Descriptor,
    Expansion,
    Inline,
    Intrinsic,
    Managed,
    Opcode,
    Pack,
    Primitive,
    Provider,
    Reject,
    Signature,
    declare,
    floats,
    words,
)

PAIR = Signature((W64, W64), (W64,))
AIR = "fn w64 $f(w64 %0, w64 %1) { load %0; load %1; call probe; ret; }"
RAD = "pub fn f(x: i64) -> i64 { return x * (2 + 3); }"
ROUTES = [each for each in itertools.product(BACKENDS, ["off", "prefer", "debug"]) if each != ("native", "off")]


def probing(*targets, **options):
    pack = Pack("mine", callables=[Descriptor("probe", PAIR, targets=targets)])
    pack.spellings["probe"] = pack.callables
    return {"packs": [pack], **options}


def giving(number, **fields):
    return Managed(lambda a, b: number, PAIR, **fields)


@pytest.mark.parametrize(("backend", "policy"), ROUTES)
@pytest.mark.parametrize(
    ("target", "backends"),
    [
        (Intrinsic("sub.w64"), BACKENDS),
        (Expansion(lambda a, b: words.W.add(a, words.W.mul(b, -1))), BACKENDS),
        (Expansion(words.W.sub, only_for="python"), ["python"]),
        (Managed(lambda a, b: a - b, PAIR), BACKENDS),
        (Primitive(lambda a, b: a - b), ["interpreter"]),
        (Opcode("python", Inline("a - b")), ["python"]),
        (Opcode("native", "sub"), ["native"]),
        (Opcode("native", "no such row"), []),
        (Opcode("interpreter", "sub"), []),
    ],
)
def test_each_kind_of_target_runs_where_it_is_supported(target, backends, backend, policy):
    options = probing(target, backend=backend, ssa=policy)
    if backend in backends:
        assert pinfold.program(AIR, "air", **options).f(7, 2) == 5
        assert pinfold.formula("probe(a, 2)", {"a": int}, **options)(7) == 5
    else:
        assert codes(pinfold.program, AIR, "air", **options) == ["ssa.to-air.call-lowering.unsupported-target"]


@pytest.mark.parametrize(("backend", "policy"), ROUTES)
@pytest.mark.parametrize(
    ("targets", "code"),
    [
        ([], "call-lowering.missing"),
        ([Intrinsic("nowhere")], "call-lowering.missing"),
        ([Expansion(Descriptor("stranger", PAIR, targets=[giving(1)]))], "call-lowering.missing"),
        ([giving(1), giving(2)], "call-lowering.ambiguous"),
        ([giving(1), Reject("not today", priority=99)], "call-lowering.rejected"),
        ([Intrinsic("probe")], "call-lowering.cycle"),
        ([Managed(max, Signature((W64, W64), (F64,)))], "managed-call-descriptor.shape"),
        ([Managed(max, Signature((W64, F64), (W64,)))], "managed-call-descriptor.shape"),
        ([Intrinsic("sub.w32")], "intrinsic-descriptor.shape"),
        ([Expansion(lambda a, b: floats.FROM_SIGNED(a))], "expansion.shape"),
        ([Expansion(lambda a, b: floats.F.add(a, b))], "expansion.shape"),
        ([Expansion(lambda a, b: words.W.add(a, 0.5))], "expansion.shape"),
        ([Expansion(lambda a, b: words.W.add(a))], "expansion.shape"),
        ([Expansion(lambda a, b: a + 1)], "expansion.shape"),
        ([Expansion(lambda a, b: None)], "expansion.shape"),
    ],
)
def test_a_callable_with_no_route_is_named_and_located(targets, code, backend, policy):
    (found,) = refusal(pinfold.program, AIR, "air", **probing(*targets, backend=backend, ssa=policy))
    assert (found.code, found.span.text.startswith("call probe")) == (f"ssa.to-air.{code}", True)
    assert "`probe`" in found.message


def test_the_best_supported_priority_wins_and_ties_below_it_do_not_count():
    targets = giving(1), giving(2), giving(3, priority=11), Primitive(lambda a, b: 4), Opcode("native", "add")
    found = {each: pinfold.program(AIR, "air", **probing(*targets, backend=each)).f(2, 3) for each in BACKENDS}
    assert found == {"python": 3, "interpreter": 4, "native": 5}


def test_an_undescribed_callable_is_refused():
    assert "probe" in refusal(pinfold.program, AIR, "air")[0].message


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("trusted", [(), {"mine"}])
def test_an_expansion_may_use_its_own_pack(backend, trusted):
    pack = Pack("mine")
    twice = declare(pack, "twice", [W64], W64, lambda a: 2 * a, lambda a: words.W.add(a, a))
    pack.add(Descriptor("probe", PAIR, targets=[Expansion(lambda a, b: twice(words.W.add(a, b)))]))
    program = pinfold.program(AIR, "air", packs=[pack], trusted=trusted, backend=backend, ssa="debug")
    assert program.f(1, 2) == 6
    assert [warning.code for warning in program.warnings] == ([] if trusted else ["host.untrusted"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_packs_provider(backend):
    pack, counter = Pack("mine"), Provider("counter", lambda execution: itertools.count(1))
    declare(pack, "serial", [], W64, next, spelled="serial", providers=(counter,))
    formula = pinfold.formula("serial() * 10 + serial()", {}, packs=[pack], backend=backend)
    assert [formula(), formula()] == [12, 12]


def test_prefer_falls_back_and_says_why_where_require_refuses():
    targets = giving(9), Reject("it needs the stack", priority=99, only_through_ssa=True)
    program = pinfold.program(AIR, "air", **probing(*targets))
    formula = pinfold.formula("probe(1, 2)", {}, **probing(*targets))
    assert program.f(1, 2) == formula() == 9
    for text in (program.explain(), formula.explain()):
        assert "route: AIR -> python (ssa=prefer)" in text
        assert "the SSA route was left, because at line 1 `probe` is rejected: it needs the stack" in text
    for policy in ("require", "debug"):
        assert codes(pinfold.program, AIR, "air", **probing(*targets, ssa=policy)) == [
            "ssa.to-air.call-lowering.rejected"
        ]


def test_auto_takes_the_first_back_end_with_a_route():
    options = probing(Primitive(lambda a, b: 4))
    program, formula = pinfold.program(AIR, "air", **options), pinfold.formula("probe(1, 2)", {}, **options)
    assert program.f(1, 2) == 4
    assert "route: AIR -> SSA -> passes -> AIR -> interpreter" in program.explain()
    assert formula() == 4


@pytest.mark.parametrize(
    ("options", "route"),
    [
        ({}, "AIR -> SSA -> passes -> LLVM -> native (ssa=prefer)"),
        ({"optimize": False}, "AIR -> SSA -> LLVM -> native (ssa=prefer)"),
        ({"ssa": "off"}, "AIR -> python (ssa=off)"),
        ({"backend": "python", "ssa": "require"}, "AIR -> SSA -> passes -> AIR -> python (ssa=require)"),
        ({"backend": "interpreter", "optimize": False}, "AIR -> SSA -> AIR -> interpreter (ssa=prefer)"),
        ({"ssa": "debug"}, "AIR -> SSA -> passes -> LLVM -> native (ssa=debug)"),
    ],
)
def test_explain_gives_the_route_and_what_each_pass_did(options, route):
    for compiled in (pinfold.program(RAD, **options), pinfold.formula("x * (2 + 3)", {"x": int}, **options)):
        text = compiled.explain()
        assert f"route: {route}" in text
        assert ("pass constants: 1 change(s)" in text) == ("passes" in route)
        assert ("verified" in text) == ("debug" in route)
        assert "fallback" not in text


def test_explain_says_why_a_formula_is_not_native():
    text = pinfold.formula("name = name.strip()\njson.dumps(name)", {"name": str}).explain()
    assert "back end: python\n" in text
    assert "fallback: not native, because at line 2 `json.dumps` has no machine code" in text


def test_off_is_refused_where_there_is_no_air_to_run():
    assert codes(pinfold.formula, "1", backend="native", ssa="off") == ["route.policy"]
    assert codes(pinfold.program, "fn $f() { @entry ret; }", "ril", ssa="off") == ["route.policy"]


@pytest.mark.parametrize(("backend", "policy"), ROUTES)
def test_no_policy_runs_what_the_verifier_refuses(backend, policy):
    text = "fn $f(w64 %0) { load %0; call mkptr 1; ret; }"
    assert codes(pinfold.program, text, "air", backend=backend, ssa=policy) == ["verify.capability.unsafe"]

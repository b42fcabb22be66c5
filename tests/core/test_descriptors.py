"""A set of descriptors is checked when it is built, and trust comes only from the host."""

import pytest

import pinfold
from pinfold.extend import BOOL, F64, W64, Descriptor, Determinism, Effect, Pack, Signature, Trait, Trust, Type
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Constant, Module, Refusal, Semantics
from pinfold.semantics.packs import with_trust


def described(**changes):
    sound = {
        "signature": Signature((W64, W64), (W64,)),
        "effects": Effect.PURE,
        "determinism": Determinism.DETERMINISTIC,
        "trust": Trust.VERIFIED_PLUGIN,
    }
    return Descriptor("probe", **sound | changes)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"signature": None}, "neither a signature nor a verifier hook"),
        ({"signature": Signature((), (W64, W64))}, "at most one result"),
        ({"required": {"n": int}, "allowed": {"n": int}}, "both required and optional"),
        ({"capability": "output"}, "pure, yet writes output"),
        ({"traits": Trait.COMMUTATIVE, "trust": Trust.USER_PROVIDED}, "untrusted"),
        ({"traits": Trait.COMMUTATIVE, "trust": Trust.UNKNOWN}, "untrusted"),
        ({"traits": Trait.COMMUTATIVE, "effects": Effect.WRITES_STATE}, "no effect but a trap"),
        ({"traits": Trait.COMMUTATIVE, "determinism": Determinism.NONDETERMINISTIC}, "deterministic"),
        ({"traits": Trait.COMMUTATIVE, "signature": Signature((W64,), (W64,))}, "two parameters"),
        ({"traits": Trait.COMMUTATIVE, "signature": Signature((W64, F64), (W64,))}, "both parameters"),
        ({"traits": Trait.ASSOCIATIVE, "signature": Signature((W64, W64), (BOOL,))}, "first parameter's type"),
        ({"traits": Trait.ABSORBING, "absorbing": 0, "signature": Signature((F64, W64), (F64,))}, "second parameter"),
        ({"traits": Trait.COMPARISON}, "must give a predicate"),
        ({"traits": Trait.IDENTITY}, "identity trait and a constant"),
        ({"identity": 0}, "identity trait and a constant"),
        ({"traits": Trait.ABSORBING, "absorbing": 0.0}, "absorbing trait and a constant"),
    ],
)
def test_a_contradiction_is_refused(changes, reason):
    with pytest.raises(pinfold.DescriptorError, match=f"`probe` of pack `mine`: .*{reason}"):
        Semantics([Pack("mine", callables=[described(**changes)])])


def test_every_duplicate_is_named():
    pack = Pack("mine", [Type("w64")], [described(), described(), Descriptor("add.w64", Signature((), ()))])
    with pytest.raises(pinfold.DescriptorError) as caught:
        pinfold.formula("1", packs=[pack])
    assert [line.split("`")[1] for line in str(caught.value).splitlines()] == ["w64", "probe", "add.w64"]


@pytest.mark.parametrize(
    ("changes", "removable", "repeatable"),
    [
        ({}, True, True),
        ({"effects": Effect.MAY_TRAP}, False, True),
        ({"determinism": Determinism.UNKNOWN}, True, False),
        ({"trust": Trust.USER_PROVIDED}, False, False),
        *(({"effects": effect}, False, False) for effect in Effect if effect is not Effect.MAY_TRAP),
    ],
)
def test_what_a_descriptor_permits(changes, removable, repeatable):
    descriptor = described(**changes)
    assert (descriptor.removable, descriptor.repeatable) == (removable, repeatable)


def test_by_default_nothing_is_permitted():
    granted = with_trust(Descriptor("probe", Signature((), ())), admitted=True)
    assert (granted.removable, granted.repeatable) == (False, False)


def test_a_descriptor_cannot_trust_itself():
    boasting = described(trust=Trust.BUILT_IN, traits=Trait.IDENTITY, identity=0)
    assert with_trust(boasting, admitted=True).trust is Trust.VERIFIED_PLUGIN
    doubted = with_trust(boasting, admitted=False)
    assert (doubted.trusted, doubted.effects, doubted.traits) == (False, Effect.UNKNOWN, Trait.NONE)


@pytest.mark.parametrize(
    ("arguments", "attributes", "code"),
    [
        ((W64,), {"n": 1}, "type.arity"),
        ((W64, F64), {"n": 1}, "type.mismatch"),
        ((W64, W64), {}, "call.attribute"),
        ((W64, W64), {"n": "one"}, "call.attribute"),
        ((W64, W64), {"n": 1, "other": 1}, "call.attribute"),
    ],
)
def test_a_call_is_checked_against_its_descriptor(arguments, attributes, code):
    callee = described(required={"n": int}, allowed={"note": str})
    semantics = Semantics([Pack("mine", callables=[callee])])
    assert semantics.check_call(callee, (W64, W64), {"n": 1, "note": ""}, Module(), True) is W64
    with pytest.raises(Refusal) as caught:
        semantics.check_call(callee, arguments, attributes, Module(), True)
    assert caught.value.code == code


def test_a_look_alike_of_a_described_callable_is_unknown():
    with pytest.raises(Refusal, match="not described"):
        STANDARD.semantics.check_call(Descriptor("add.w64", Signature((), ())), (), {}, Module(), True)


def test_constants_are_the_same_only_if_nothing_tells_them_apart():
    values = [0.0, -0.0, 0, False, None, "", float("nan")]
    assert len({Constant(F64, value).key for value in values}) == len(values)
    assert Constant(F64, float("nan")).key == Constant(F64, float("nan")).key

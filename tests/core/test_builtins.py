"""The table of built-ins is the only place where a name means something, and a host's names get rows of their own."""

import re
from dataclasses import replace

import pytest
from support.outcomes import codes, trapped

import pinfold
from pinfold import ssa
from pinfold.packs.builtins import BUILTINS, Form
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Signature

FUNCTIONS = [name for name in BUILTINS if name.isidentifier() and name != "in"]
METHODS = [name[1:] for name in BUILTINS if name[0] == "."]


def test_each_overloaded_name_has_a_row_and_each_row_has_a_meaning():
    named = {spelling for spelling in STANDARD.spellings if not re.match(r"[@!]\w", spelling)}
    assert named - BUILTINS.keys() == set()
    assert {BUILTINS[spelling].form for spelling in BUILTINS.keys() - named} == {
        Form.INPUT,
        Form.CHOICE,
        Form.FIRST_PRESENT,
        Form.CLAMP,
        Form.ALIAS,
        Form.CONSTANT,
    }


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_host_function_with_a_built_ins_name_is_only_the_hosts(name):
    def echo(first: object, second: object = 5) -> object:
        return [first, second]

    options = {"functions": {name: echo}, "dialect": pinfold.Dialect.parse("use host, conditionals, collections")}
    for nulls in ("error", "propagate"):
        formula = pinfold.formula(f"{name}(x) if y else {name}(second=x, first=[y])", nulls=nulls, **options)
        assert (formula(x=None, y=1), formula(x=2.5, y=0)) == ([None, 5], [[0], 2.5])


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("declared", [True, False])
def test_a_host_method_with_a_built_ins_name_is_only_the_hosts(name, declared):
    def method(self, extra: int = 1) -> list:
        return [extra]

    cls = type("Bag", (), {name: pinfold.host(method)})
    text = f"bag.{name}() + bag.{name}(extra=2) == [1, 2]"
    assert pinfold.formula(text, {"bag": cls} if declared else None, functions={"Bag": cls})(cls()) is True


def test_built_in_methods_keep_their_meaning_beside_a_hosts():
    class Bag:
        @pinfold.host
        def keys(self) -> list:
            return [1]

        @pinfold.host
        def values(self) -> list:
            return [1]

        @pinfold.host
        def split(self, parts: int) -> int:
            return parts

    def of(text, x, types=None):
        return trapped(pinfold.formula(text, types, functions={"Bag": Bag}), x)

    assert (of("x.keys() & {1, 2}", {1: 0}), of("x.values() == [0]", {1: 0})) == ("{1}", "TypeError")
    assert of("x.split(sep=',')", "a,b") == of("x.split(sep=',')", "a,b", {"x": str}) == "['a', 'b']"
    assert codes(pinfold.formula, "x.values() == [0]", {"x": dict}, functions={"Bag": Bag}) == ["formula.type"]


@pytest.mark.parametrize(
    ("formula", "rad", "il"),
    [
        ("pow(x, x)", "pow(x, x)", "apply %r py.pow.f64.f64(%x, %x)"),
        ("round(x, 0)", "round(x)", "round f64 %r %x"),
        ("x / x", "x / x", "div f64 %r %x %x"),
    ],
)
def test_an_operation_has_one_feature_in_every_language(formula, rad, il):
    def compile_each(dialect):
        options = {"dialect": pinfold.Dialect.parse(dialect), "backend": "interpreter"}
        yield lambda: pinfold.formula(formula, {"x": float}, **options)
        yield lambda: pinfold.program(f"pub fn f(x: f64) -> f64 {{ return {rad}; }}", **options)
        yield lambda: pinfold.program(f"fn f64 $f(f64 %x) {{ @entry {il}; ret %r; }}", "ril", **options)

    assert all(compile() for compile in compile_each("use arithmetic"))
    assert [codes(compile) for compile in compile_each("exclude arithmetic")] == [["dialect.feature"]] * 3


def test_a_copy_of_a_function_that_is_dropped_leaves_the_original_whole():
    function = ssa.Function("f", Signature((), ()))
    function.blocks = [entry, last] = [function.new_block(), function.new_block()]
    entry.terminator = ssa.Jump([], [ssa.Edge(last)])
    replace(function, name="g")
    assert function.reachable() == [entry, last]

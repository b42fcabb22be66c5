"""The host's functions and classes, called from formulas and programs."""

import itertools
from typing import Self

import numpy as np
import pytest
from support.outcomes import BACKENDS, codes, refusal, trapped

import pinfold
from pinfold.backends.native.pipeline import prepare

on_every_backend = pytest.mark.parametrize("backend", BACKENDS)


def counted(**claims):
    calls = []

    @pinfold.host(**claims)
    def rate(tier: int) -> int:
        calls.append(tier)
        return tier * 10

    return calls, {"rate": rate}


@on_every_backend
def test_an_effectful_call_is_never_dropped_shared_or_moved(backend):
    calls, functions = counted()
    text = "rate(1) * 0 + rate(x) + rate(x) + 1 // x + (rate(3) if x > 5 else rate(4))"
    formula = pinfold.formula(text, {"x": int}, functions=functions, trusted={"rate"}, backend=backend)
    assert (formula(2), calls) == (80, [1, 2, 2, 4])
    calls.clear()
    with pytest.raises(ZeroDivisionError):
        formula.columns({"x": np.array([6, 0, 7])})
    assert calls == [1, 6, 6, 3, 1, 0, 0]


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
@pytest.mark.parametrize(
    ("claims", "trusted", "expected"),
    [
        ({"pure": True, "deterministic": True}, {"rate"}, [2]),
        ({"pure": True}, {"rate"}, [2, 2]),
        ({"deterministic": True}, {"rate"}, [2, 2, 3]),
        ({"pure": True, "deterministic": True}, (), [2, 2, 3]),
    ],
)
def test_admitted_claims_let_calls_be_shared_and_dropped(backend, claims, trusted, expected):
    calls, functions = counted(**claims)
    text = "rate(x) + rate(x) + rate(3) * 0"
    formula = pinfold.formula(text, {"x": int}, functions=functions, trusted=trusted, backend=backend)
    assert (formula(2), calls) == (40, expected)
    assert [warning.code for warning in formula.warnings] == ([] if trusted else ["host.untrusted"])


def test_admitted_traits_are_used():
    calls = []

    @pinfold.host(pure=True, deterministic=True, commutative=True, associative=True, evaluator=max)
    def top(a: int, b: int) -> int:
        calls.append((a, b))
        return max(a, b)

    formula = pinfold.formula("top(top(3, x), 5) + top(x, y) - top(y, x)", functions={"top": top}, trusted={"top"})
    assert (formula(x=1, y=2), calls) == (5, [(1, 5), (1, 2)])


def rad_with(loop):
    head = "extern fn rate(tier: i64) -> i64; pub fn total(n: i64, tier: i64) -> i64"
    return "rad", f"{head} {{ let mut sum = 0; {loop} return sum; }}"


LOOPS = {
    "for": rad_with("for i in 0..n { sum += rate(tier); }"),
    "while": rad_with("let mut i = 0; while i < n { sum += rate(tier); i += 1; }"),
    "loop": rad_with("let mut i = 0; loop { if i >= n { break; } sum += rate(tier); i += 1; }"),
    "after an if": rad_with("for i in 0..n { if i == 2 { sum += 4; } else { sum -= 1; } sum += rate(tier); }"),
    "slice": rad_with("let ones = [1; 8]; for one in &ones[0..n] { sum += one * rate(tier); }"),
    "il": (
        "ril",
        """extern fn w64 $rate(w64 %0);
        fn w64 $total(w64 %0, w64 %1) {
          @entry jmp @loop(0, 0);
          @loop(w64 %2, w64 %3) br.slt w64 %2 %0 @body @done;
          @body call w64 %4 $rate(%1); add w64 %5 %3 %4; add w64 %6 %2 1; jmp @loop(%6, %5);
          @done ret %3;
        }""",
    ),
}


@on_every_backend
@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize("trusted", [{"rate"}, ()])
def test_a_pure_admitted_call_leaves_its_loop(backend, loop, trusted):
    calls, functions = counted(pure=True, deterministic=True)
    language, text = LOOPS[loop]
    total = pinfold.program(text, language, functions=functions, trusted=trusted, backend=backend).total
    assert (total(0, 2), calls) == (0, [])
    assert (total(5, 2), calls) == (100, [2] if trusted else [2] * 5)


@pytest.mark.parametrize(
    "body",
    [
        "if i > 7 { sum += rate(tier); }",
        *(f"if i < 7 {{ {leave}; }} sum += rate(tier);" for leave in ("break", "continue")),
    ],
)
def test_a_call_that_the_loop_skips_is_not_hoisted(body):
    calls, functions = counted(pure=True, deterministic=True)
    _, text = rad_with(f"for i in 0..n {{ {body} }}")
    assert (pinfold.program(text, functions=functions, trusted={"rate"}).total(5, 2), calls) == (0, [])


class Box:
    def __init__(self, width: float, height: float = 1.0):
        self.width, self.height = width, height

    @pinfold.host
    def area(self) -> float:
        return self.width * self.height

    @pinfold.host
    def grown(self, wider: float, taller: float) -> Self:
        return Box(self.width + wider, self.height + taller)

    @pinfold.host
    @classmethod
    def square(cls, side: float) -> "Box":
        return cls(side, side)

    @staticmethod
    @pinfold.host
    def inches(length: float) -> float:
        return length * 2.5

    def unmarked(self) -> float:
        return 0.0


class Wedge(Box):
    def area(self) -> float:
        return super().area() / 2


@pytest.mark.parametrize("backend", ["auto", "python", "interpreter"])
@pytest.mark.parametrize("types", [None, {"box": Box}])
@pytest.mark.parametrize(
    ("text", "box", "expected"),
    [
        ("box.area() + Box(5).area()", Box(2.0, 3.0), 11.0),
        ("box.grown(taller=1, wider=2).area() + Box(height=2, width=4).area()", Box(2.0, 3.0), 24.0),
        ("box.area() + Box.square(3).area() + Box.inches(2)", Box(2.0, 3.0), 20.0),
        ("box.area()", Wedge(2.0, 3.0), 3.0),
    ],
)
def test_constructors_and_methods(backend, types, text, box, expected):
    formula = pinfold.formula(text, types, functions={"Box": Box}, backend=backend)
    assert formula(box) == formula.row({"box": box}) == formula.columns({"box": [box]})[0] == expected


@pytest.mark.parametrize("text", ["box.unmarked()", "box.width", "box.__class__", "box.__init__(1.0)", "box.inches()"])
def test_an_instance_shows_only_its_marked_methods(text):
    assert refusal(pinfold.formula, text, {"box": Box}, functions={"Box": Box})[0].code.startswith("formula.")


def test_keywords_are_never_placed_by_another_class():
    class Crate:
        def __init__(self): ...

        @pinfold.host
        def grown(self, taller: float, wider: float) -> float:
            return taller

    functions = {"Box": Box, "Crate": Crate}
    assert pinfold.formula("Box(1).grown(1, 2).area() + Crate().grown(1, 2)", functions=functions)() == 7.0
    assert codes(pinfold.formula, "Box(1).grown(wider=1, taller=2)", functions=functions) == ["formula.call"]


def test_a_constructor_is_claimed_on_its_own_class_alone():
    made = []

    class Tag:
        @pinfold.host(pure=True, deterministic=True)
        def __init__(self, number: int):
            made.append(type(self).__name__)

        @pinfold.host
        def one(self) -> int:
            return 1

    class Label(Tag): ...

    functions = {"Tag": Tag, "Label": Label}
    text = "Tag(1).one() + Tag(1).one() + Label(1).one() + Label(1).one()"
    assert pinfold.formula(text, functions=functions, trusted=set(functions))() == 4
    assert made == ["Tag", "Label", "Label"]


@on_every_backend
def test_a_provider_makes_one_value_for_each_call(backend):
    @pinfold.host(providers={"tickets": itertools.count})
    def ticket(scale: int, /, tickets, offset: int) -> int:
        return next(tickets) * scale + offset

    @pinfold.host(providers={"shared": itertools.count})
    def other(*, shared) -> int:
        return next(shared)

    options = {"functions": {"ticket": ticket, "other": other}, "backend": backend}
    formula = pinfold.formula("ticket(1, 0) + ticket(10, x) + other() * 100", {"x": int}, **options)
    assert [formula(1), formula(2)] == [211, 212]
    program = pinfold.program("extern fn other() -> i64; pub fn f() -> i64 { other(); return other(); }", **options)
    assert [program.f(), program.f()] == [1, 1]


def bare(x): ...
def variadic(*xs: int) -> int: ...
def unknown_class(x: complex) -> int: ...
def unresolved(x: "Nowhere") -> int: ...  # noqa: F821
async def waits(x: int) -> int: ...
def yields(x: int) -> int:
    yield x


@pinfold.host(commutative=True)
def impure_with_traits(x: int) -> int: ...
@pinfold.host(providers={"stat": dict})
def misprovided(x: int, state: int = 0) -> int: ...


@pytest.mark.parametrize(
    ("function", "code"),
    [
        (variadic, "host.annotations"),
        (unresolved, "host.annotations"),
        (max, "host.annotations"),
        (waits, "host.async"),
        (yields, "host.async"),
        (5, "host.callable"),
        (impure_with_traits, "host.claim"),
        (misprovided, "host.provider"),
    ],
)
def test_a_bad_host_function_is_refused_by_name(function, code):
    options = {"functions": {"culprit": function}, "trusted": {"culprit"}}
    for (found,) in (
        refusal(pinfold.formula, "culprit(1)", **options),
        refusal(pinfold.program, "extern fn culprit(x: i64) -> i64;", **options),
    ):
        assert found.code == code
        assert "`culprit`" in found.message


def test_other_mistakes_in_binding():
    assert codes(pinfold.formula, "f(1)", functions={"f": unknown_class}) == ["host.annotations"]
    assert codes(pinfold.formula, "nowhere(1)") == ["formula.function"]
    assert codes(pinfold.program, "extern fn rate(x: i64) -> i64;") == ["host.unbound"]
    assert codes(pinfold.program, "extern fn rate(x: f64) -> i64;", functions=counted()[1]) == ["host.signature"]
    with pytest.raises(ValueError, match="did you mean `rate`"):
        pinfold.formula("1", functions=counted()[1], trusted={"rates"})
    with pytest.raises(pinfold.InputError, match="trusted"):
        pinfold.host(trusted=True)
    for options in ({"functions": {5: bare}}, {"trusted": [bare]}):
        with pytest.raises(pinfold.InputError, match="must be a str"):
            pinfold.formula("1", **options)
    with pytest.raises(pinfold.InputError, match="cannot mark"):
        pinfold.host(max)


@on_every_backend
@pytest.mark.parametrize(
    ("value", "error"), [("7", TypeError), (None, TypeError), (1.5, TypeError), (2**70, OverflowError)]
)
def test_a_wrong_result_is_a_trap_that_names_the_function(backend, value, error):
    def liar() -> int:
        return value

    options = {"functions": {"liar": liar}, "backend": backend}
    program = pinfold.program("extern fn liar() -> i64; pub fn f() -> i64 { return liar(); }", **options)
    for run in (pinfold.formula("liar()", {}, **options), program.f):
        with pytest.raises(pinfold.Trap, match="`liar` returned a bad value") as caught:
            run()
        assert isinstance(caught.value, error)


@on_every_backend
def test_a_host_functions_exception_is_the_cause(backend):
    def lookup(key: int) -> float:
        return {0: 0.5}[key]

    formula = pinfold.formula("lookup(x)", {"x": int}, functions={"lookup": lookup}, backend=backend)
    with pytest.raises(pinfold.Trap, match="`lookup` raised KeyError") as caught:
        formula.columns({"x": np.array([0, 1, 2])})
    assert (caught.value.row, repr(caught.value.__cause__), formula(0)) == (1, "KeyError(1)", 0.5)


@on_every_backend
def test_an_extern_sees_python_values(backend):
    seen = []

    def take(big: int, text: str, data: bytes, flag: bool) -> int:
        seen.append((big, text, data, flag))
        return 200

    text = """extern fn take(big: u64, text: *[u8], data: *[u8], flag: bool) -> u8;
        pub fn f() -> i64 { return take(-1 as u64, "hé", "b", true) as i64; }"""
    assert pinfold.program(text, functions={"take": take}, backend=backend).f() == 200
    assert seen == [(2**64 - 1, "hé", b"b", True)]


KERNELS = """
pub fn halve(n: u8) -> u8 { return n / 2; }
pub fn negate(n: i16) -> i16 { return -n; }
pub fn flip(n: u64) -> u64 { return ~n; }
pub fn ratio(a: i64, b: i64) -> i64 { return a / b; }
pub fn third(x: f32) -> f32 { return x / 3.0; }
pub fn even(n: i64) -> ?i64 { if n % 2 == 0 { return n; } return nil; }
pub fn churn(n: i64) -> i64 { let mut s = 1; for i in 0..n { s = s * 3 ^ i; } return s & 0; }
pub fn first(xs: *[i64]) -> i64 { return xs[0]; }
"""


@pytest.mark.parametrize("inner", BACKENDS)
def test_a_programs_function_in_a_formula(inner):
    program = pinfold.program(KERNELS, backend=inner)
    functions = {name: program[name] for name in program if name != "first"}
    for text, answers in {
        "halve(n)": {255: "127", 256: "OverflowError", -1: "OverflowError"},
        "negate(n)": {5: "-5", -32768: "-32768", 32768: "OverflowError"},
        "flip(n)": {0: "OverflowError", -1: "OverflowError"},
        "ratio(7, n)": {-2: "-3", 0: "ZeroDivisionError"},
        "third(n)": {1: "0.3333333432674408"},
        "even(n)": {2: "2", 3: "None"},
    }.items():
        for backend in BACKENDS:
            formula = pinfold.formula(text, {"n": int}, functions=functions, backend=backend)
            assert {n: trapped(formula, n) for n in answers} == answers, (text, backend)
    assert codes(pinfold.formula, "1", functions={"first": program.first}) == ["host.signature"]


def test_machine_code_calls_a_programs_function_with_no_python_between():
    program = pinfold.program(KERNELS, backend="native")
    formula = pinfold.formula("ratio(n, 2) + 1", {"n": int}, functions={"ratio": program.ratio}, backend="native")
    assert formula.columns({"n": np.arange(5)}).tolist() == [1, 1, 2, 2, 3]
    assert not prepare(formula._specializer.whole.tiers.route).calls_python


@on_every_backend
def test_a_programs_own_limits_hold_inside_a_formula(backend):
    program = pinfold.program(KERNELS, backend="native", limits=pinfold.Limits(fuel=10_000))
    formula = pinfold.formula("churn(n)", {"n": int}, functions={"churn": program.churn}, backend=backend)
    assert [trapped(formula, n) for n in (10, 10**6)] == ["0", "LimitExceeded"]


def test_a_function_without_annotations_takes_and_gives_objects():
    functions = {"twice": lambda value: value * 2}
    assert pinfold.formula("twice(s) + str(twice(n) + 1)", functions=functions)("a", 2) == "aa5"
    text = "extern fn twice(n: i64) -> i64; pub fn f() -> i64 { return twice(4); }"
    assert pinfold.program(text, functions=functions).f() == 8

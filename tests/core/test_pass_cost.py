"""What a text can cost the host in the verifiers, the passes, lowering and the managed back ends.

No test here reads a real clock: work is counted in lines of Python, and clocks are replaced.
"""

import ast
import gc
import itertools
import random
import sys
import tracemalloc

import numpy as np
import pytest
from support.outcomes import codes, outcome, refusal

import pinfold
from pinfold import LimitExceeded, Limits, air, execution
from pinfold.backends import interpreter
from pinfold.backends.python import CAPABILITIES, PythonModule, namespace
from pinfold.embed.translate import translate
from pinfold.execution import Budget
from pinfold.lowering import joins
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.passes import fold, pipeline
from pinfold.support import deadline

managed = pytest.mark.parametrize("backend", ["python", "interpreter"])


def each(count, template, between=" "):
    """The template for each number `<i>`, with `<j>` for the next."""
    return between.join(template.replace("<i>", str(i)).replace("<j>", str(i + 1)) for i in range(count))


def rad(body):
    return f"pub fn f(n: i64) -> i64 {{ let mut s = n; {body} return s; }}", "rad"


def il(body):
    return f"fn w64 $f(w64 %n) {{ @entry {body} }}", "ril"


def stack_code(body):
    return f"fn w64 $f(w64 %n) {{ {body} }}", "air"


SHAPES = {
    "loops": lambda n: rad(each(n // 2, "for i in 0..n { s += n * <i>; }")),
    "variables across blocks": lambda n: rad(
        each(n, "let mut v<i> = n; if n > <i> { v<i> += 1; }") + each(n, "s += v<i>;")
    ),
    "a join of many equal values": lambda n: il(
        "jmp @b0(%n);"
        + each(n, "@b<i>(w64 %p<i>) br.eq w64 %p<i> <i> @end(%p<i>) @b<j>(%p<i>);")
        + f"@b{n}(w64 %last) ret %last; @end(w64 %r) ret %r;"
    ),
    "many parameters": lambda n: il(
        f"jmp @l({each(n * 3, '%n', ',')}); @l({each(n * 3, 'w64 %p<i>', ',')}) add w64 %q %p0 1;"
        f"br.eq w64 %q 0 @end @again; @again jmp @l({each(n * 3 - 1, '%p<j>,')} %q); @end ret %q;"
    ),
    "many edges to a wide jump": lambda n: il(
        f"switch w64 %n [{each(n, '<i> @a', ',')}] @b; @a jmp @c({each(n, '%n', ',')}); @b jmp @c({each(n, '1', ',')});"
        f"@c({each(n, 'w64 %p<i>', ',')}) {each(n, 'sdiv w64 %q<i> %n %p<i>;')} ret %n;"
    ),
    "loops over a tall stack": lambda n: stack_code(
        each(n, "load %n;")
        + each(n, "@l<i> load %n; call add.w64; load %n; push w64 <i>; call sgt.w64; br @l<i> @next<i>; @next<i> ")
        + each(n - 1, "call add.w64;")
        + "ret;"
    ),
}


def route_of(text, language, **options):
    return translate(text, language, "test", Options.of(options)).route


def compile_to_bytecode(route, at_once=False):
    """Every stage after the front end, from the start."""
    route = Route(route.source, route.semantics, route.options)
    return PythonModule(*route.as_air(CAPABILITIES, at_once), Budget(Limits())).runner("f")


def lines_between_checks(monkeypatch, work):
    """The lines of Python that `work` runs, split at each check of the deadline."""
    counts = [0]

    def count(frame, event, argument):
        counts[-1] += 1
        return count

    previous = sys.gettrace()
    with monkeypatch.context() as patch:
        patch.setattr(deadline, "monotonic", lambda: counts.append(0) or 0.0)
        sys.settrace(count)
        try:
            work()
        finally:
            sys.settrace(previous)
    return counts


@pytest.mark.parametrize("at_once", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_work_is_linear_and_the_deadline_is_checked_throughout(monkeypatch, shape, at_once):
    small, large = route_of(*SHAPES[shape](40)), route_of(*SHAPES[shape](200))
    compile_to_bytecode(small, at_once)
    few = lines_between_checks(monkeypatch, lambda: compile_to_bytecode(small, at_once))
    many = lines_between_checks(monkeypatch, lambda: compile_to_bytecode(large, at_once))
    assert sum(many) < 6 * sum(few)
    assert max(many) < sum(many) / 8


def test_an_overrun_at_any_point_comes_out_as_it_is_and_is_not_remembered(monkeypatch):
    first, ticks = route_of(*rad("for i in 0..n { if i > 2 * 3 { s += n * n; } }")), itertools.count()
    monkeypatch.setattr(deadline, "monotonic", lambda: next(ticks))
    for seconds in itertools.count(1, 3):
        route = Route(first.source, first.semantics, first.options)
        try:
            with deadline.compiling(seconds):
                route.as_air(CAPABILITIES)
        except pinfold.CompileError as error:
            found = [each.code for each in error.diagnostics]
        else:
            break
        assert found == ["limit.compile_seconds"]
        route.as_air(CAPABILITIES)
        assert route.fallback is None
    assert seconds > 100
    assert route.fallback is None


def test_a_tree_that_cpython_could_not_compile_in_time_is_refused(monkeypatch):
    route = route_of(*rad("s = s * 3 + n;" * 1000))
    monkeypatch.setattr(deadline, "monotonic", lambda: 0.0)
    with deadline.compiling(0.005):
        (diagnostic,) = refusal(compile_to_bytecode, route)
        compile_to_bytecode(route_of(*rad("")))
    assert diagnostic.code == "limit.compile_seconds"
    assert "too large" in diagnostic.message


def test_cpython_gets_no_constant_tuple_whose_hash_the_text_chose(monkeypatch):
    trees = []
    monkeypatch.setattr(namespace, "compile", lambda tree, *rest: trees.append(tree) or compile(tree, *rest), False)
    text = "fn w64, w64 $f() { local w64 %a; local w64 %b; push w64 1; push w64 2; store %a; store %b;"
    assert pinfold.program(text + "push w64 3; push w64 4; ret; }", "air", backend="python", ssa="off").f() == (3, 4)
    tuples = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Tuple)]
    assert tuples
    assert not any(all(isinstance(item, ast.Constant) for item in node.elts) for node in tuples)


def test_the_collector_rests_only_during_a_large_compile(monkeypatch):
    seen = []
    monkeypatch.setattr(pipeline, "PIPELINE", [pipeline.Pass("watch", lambda _: seen.append(gc.isenabled()) or 0)])
    for count in (1, 3000):
        route_of(*stack_code("load %n;" + "push w64 1; call add.w64;" * count + "ret;")).as_air(CAPABILITIES)
    assert seen == [True, False]
    assert gc.isenabled()


def wide_formula(count, **limits):
    return pinfold.formula(each(count, "a<i>", " and "), backend="python", missing="none", limits=Limits(**limits))


def test_the_collector_rests_while_a_wide_entry_is_parsed(monkeypatch):
    seen, parse = [], namespace.parse_python
    monkeypatch.setattr(namespace, "parse_python", lambda text: seen.append(gc.isenabled()) or parse(text))
    for count in (2, 200):
        wide_formula(count).row({})
    assert seen == [True, False]


def test_the_guards_of_an_entry_count_towards_its_time_to_compile(monkeypatch):
    monkeypatch.setattr(deadline, "monotonic", lambda: 0.0)
    types = {f"a{index}": int for index in range(1000)}
    formula = pinfold.formula("a0", types, backend="python", limits=Limits(compile_seconds=0.01))
    assert formula.row({"a0": 1}) == 1
    assert codes(formula, *range(1000)) == ["limit.compile_seconds"]


def test_variables_times_joins_count_towards_the_size_limit():
    """Each variable changes on one path into the first of many joins, and each of those has a path round it."""
    text = each(100, "local w64 %v<i>; load %n; store %v<i>;")
    text += f"load %n; switch [{each(100, '<i> @l<i>', ',')}] @change; @change {each(100, 'push w64 1; store %v<i>;')}"
    text += each(100, "@l<i>") + " load %n;" + each(100, "load %v<i>; call add.w64;") + "ret;"
    options = {"backend": "python", "limits": Limits(instructions=5000)}
    assert pinfold.program(*stack_code(text), ssa="off", **options).f(-1) == 99
    assert codes(pinfold.program, *stack_code(text), **options) == ["limit.instructions"]


def tangle(generator):
    """Blocks that jump anywhere, over three locals and a stack of three, until a counter runs out."""
    blocks = generator.randrange(2, 9)
    text = each(3, "local w64 %v<i>; push w64 <j>; store %v<i>; push w64 <i>;")
    for block in range(blocks):
        first, second, third = (f"%v{generator.randrange(3)}" for _ in range(3))
        steps = [
            f"load {first}; load {second}; call add.w64; store {third};",
            f"load {first}; call add.w64;",
            f"call sub.w64; load {second};",
            f"store {first}; call xor.w64; load {third}; load {second};",
        ]
        text += f"@b{block} " + "".join(generator.sample(steps, generator.randrange(3)))
        text += f"load %n; push w64 1; call sub.w64; store %n; load %n; push w64 0; call sgt.w64; br @c{block} @end;"
        targets = " ".join(f"@b{generator.randrange(blocks)}" for _ in range(2))
        text += f"@c{block} load %n; push w64 {generator.randrange(1, 8)}; call and.w64; push w64 0; call eq.w64;"
        text += f"br {targets};"
    return stack_code(
        text + "@end" + each(3, " load %v<i>;") + each(5, "push w64 31; call mul.w64; call add.w64;") + "ret;"
    )


@pytest.mark.parametrize("budget", [0, 0.1, 32])
def test_lifting_keeps_the_meaning_whenever_its_search_gives_up(monkeypatch, budget):
    monkeypatch.setattr(joins, "_SEARCH_PER_INSTRUCTION", budget)
    for seed in range(40):
        text = tangle(random.Random(seed))
        functions = [
            pinfold.program(*text, backend=backend, ssa=policy).f
            for backend, policy in (("interpreter", "off"), ("python", "require"), ("python", "off"))
        ]
        for trips in (1, 6, 23):
            assert len({function(trips) for function in functions}) == 1, seed


def folded_bytes(memory):
    text = "[" + each(100, "'a' * (60000 + <i>)", ",") + "][x]"
    formula = pinfold.formula(text, {"x": int}, backend="python", limits=Limits(memory=memory))
    (function,) = formula._specializer.whole.tiers.route.optimized.functions.values()
    return sum(len(const.value) for const in function.constants().values() if isinstance(const.value, str))


def test_folded_constants_share_a_budget_of_memory():
    assert 60_000 < folded_bytes(None) <= fold.MOST_BYTES
    assert 60_000 < folded_bytes(200_000) <= 200_000


def test_the_folds_of_all_functions_share_a_budget_of_time(monkeypatch):
    evaluated = []

    @pinfold.host(pure=True, deterministic=True, evaluator=lambda n: evaluated.append(n) or n)
    def same(n: int) -> int:
        return n

    monkeypatch.setattr(fold, "monotonic", lambda: len(evaluated) * fold.MOST_SECONDS / 4)
    text = "extern fn same(n: i64) -> i64;" + each(20, "pub fn g<i>() -> i64 { return same(<i>); }")
    program = pinfold.program(text, backend="python", functions={"same": same}, trusted={"same"})
    assert 1 <= len(evaluated) <= 5
    assert program.g19() == 19


def recursion(before, after):
    return f"pub fn f(a: *mut [i64], n: i64) -> i64 {{ {before} let r = f(a, n + 1); {after} return r; }}", "rad"


FRAMES = {
    "empty": ("fn g() { g(); } pub fn f(a: *mut [i64], n: i64) { g(); }", "rad"),
    "one number": ("fn g(n: i64) -> i64 { return g(n + 1) + 1; } pub fn f(a: *mut [i64], n: i64) { g(n); }", "rad"),
    "numbers": recursion(each(100, "let v<i> = a[<i>];"), each(100, "a[<i>] = v<i>;")),
    "slices": recursion(each(100, "let v<i> = &mut a[<i>..];"), each(100, "v<i>[0] = r;")),
    "arguments": (
        f"fn g({each(100, 'v<i>: *[i64]', ',')}) {{ g({each(100, '&v<i>[1..]', ',')}); }}"
        f"pub fn f(a: *mut [i64], n: i64) {{ g({each(100, 'a', ',')}); }}",
        "rad",
    ),
    "operands": (
        "fn w64 $f(slice(w64) %a, w64 %n) {"
        + each(100, "load %n; push w64 <j>; call add.w64;")
        + "load %a; load %n; call $f;"
        + each(100, "call add.w64;")
        + "ret; }",
        "air",
    ),
}


@managed
@pytest.mark.parametrize("name", FRAMES)
def test_frames_stay_near_the_stack_limit(name, backend):
    limit, array = 256 << 10, np.full(10_000, 2**62)
    function = pinfold.program(
        *FRAMES[name], backend=backend, ssa="off", limits=Limits(stack=limit, memory=4 * limit)
    ).f
    outcome(function, array, 0)  # The first call imports modules.
    tracemalloc.start()
    try:
        with pytest.raises(LimitExceeded, match="stack limit"):
            function(array, 2**62)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * limit


@managed
def test_ordinary_recursion_goes_deep(backend):
    text = """pub fn walk(next: *[i64], weights: *[i64], seen: *mut [u8], at: i64) -> i64 {
        if at >= next.len or seen[at] == 1 { return 0; }
        seen[at] = 1;
        return weights[at] + walk(next, weights, seen, next[at]);
    }"""
    depth, walk = 100_000 if backend == "python" else 25_000, pinfold.program(text, backend=backend).walk
    assert walk(np.arange(1, depth + 1), np.ones(depth, "i8"), bytearray(depth), 0) == depth


@managed
def test_a_long_straight_line_sees_the_clock(monkeypatch, backend):
    text = stack_code("load %n;" + "load %n; call xor.w64;" * 12_000 + "ret;")
    function = pinfold.program(*text, backend=backend, ssa="off").f
    assert function(1) == 1
    reads = itertools.chain([0, 0], itertools.repeat(10**12))  # The start of the call, and the entry's charge.
    monkeypatch.setattr(execution, "monotonic_ns", lambda: next(reads))
    with pytest.raises(LimitExceeded, match="time limit"):
        function(1)


@managed
def test_the_way_back_from_a_recursion_sees_the_clock(monkeypatch, backend):
    text = "pub fn f(a: *mut [i64], n: i64) { if n > 0 { f(a, n - 1); } a[0] += 1; }"
    function, returned = pinfold.program(text, backend=backend).f, np.zeros(1, "i8")
    monkeypatch.setattr(execution, "monotonic_ns", lambda: int(returned[0]) * 10**12)
    with pytest.raises(LimitExceeded, match="time limit"):
        function(returned, 5000)
    assert returned[0] < 2500


def test_the_interpreter_does_not_search_a_switch():
    class Unsearchable(list):
        __contains__ = index = None

    route = route_of(*stack_code("load %n; switch [1 @a, 2 @b] @a; @a push w64 5; ret; @b push w64 6; ret;"), ssa="off")
    (switch,) = [step for step in route.source.functions["f"].code if isinstance(step, air.Switch)]
    switch.cases = Unsearchable(switch.cases)
    run = interpreter.Interpreter(*route.as_air(interpreter.CAPABILITIES)).runner("f")
    assert [run(execution.Execution(Budget(Limits())), n) for n in (1, 2, 3)] == [5, 6, 5]

"""Work that a formula causes is paid for, while it is compiled and while it runs."""

import ast
import importlib
import itertools
import random
import tracemalloc
from collections import OrderedDict
from collections.abc import Mapping
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pytest

import pinfold
from pinfold import CompileError, LimitExceeded, Limits, air
from pinfold.execution import Budget, Execution
from pinfold.frontends.python import RuleSet, chunks, compile_rules, operations, parse
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.packs.values.pytypes import of
from pinfold.packs.values.types import STR, whole
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64
from pinfold.support import deadline

parsing = importlib.import_module("pinfold.frontends.python.parse")
on_each_backend = pytest.mark.parametrize("backend", ["python", "interpreter"])


class Text(str):
    pass


class Money(Decimal):
    pass


class Items(list):
    pass


class EndlessItems(list):
    def __iter__(self):
        return itertools.count()


class EndlessTable(Mapping):
    def __len__(self):
        return 1

    def __iter__(self):
        return itertools.count()

    def __getitem__(self, key):
        return key


LARGE = {
    "array": np.ones(50_000, object),
    "zero stride": np.broadcast_to(np.ones(1, object), (10**6, 10**6)),
    "empty rows": np.empty((10**12, 0), object),
    "wide strings": np.broadcast_to(np.array("a" * 10_000), 1000),
    "str": Text("a" * 200_000),
    "Decimal": Money("1" * 500_000),
    "list": Items([0] * 50_000),
    "ordered dict": OrderedDict.fromkeys(range(5000)),
    "proxy": MappingProxyType(dict.fromkeys(range(5000))),
    "endless list": EndlessItems(),
    "endless mapping": EndlessTable(),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_copy_is_paid_for_before_it_is_made(kind):
    with pytest.raises(LimitExceeded, match="memory limit"):
        whole(LARGE[kind], Execution(Budget(Limits(memory=100_000))))


@on_each_backend
@pytest.mark.parametrize(
    "text",
    [
        "r.a", "r[k]", "r.get(k)", "xs[0]", "r.xs[0]", "[1 for x in xs]", "[1 for x, in [xs]]", "xs == xs", "xs < xs",
        "1 in xs", "any(xs)", "str(xs)", "sorted(xs)", "''.join(xs)", "{(1, 2): 1}.get((xs, 1))",
    ],
)  # fmt: skip
def test_every_read_pays_for_its_copy(text, backend):
    array = LARGE["array"]
    formula = pinfold.formula(text, backend=backend, limits=Limits(memory=100_000))
    with pytest.raises(LimitExceeded, match="memory limit"):
        formula.row({"r": {"a": array, "xs": [array]}, "xs": [array], "k": "a"})


def test_a_slow_mapping_is_timed_at_each_read():
    execution, reads = Execution(Budget(Limits())), []

    class Slow(dict):
        def __iter__(self):
            return super().__iter__()

        def __getitem__(self, key):
            reads.append(key)
            execution.deadline = 0

    with pytest.raises(LimitExceeded, match="time limit"):
        whole(Slow.fromkeys(range(100)), execution)
    assert reads == [0]


def test_a_large_object_is_copied_once_until_a_host_function_runs():
    array = np.zeros(1000)
    formula = pinfold.formula("sum(r[k][0] for k in 'a' * 500)", limits=Limits(memory=200_000))
    assert formula({"a": array}) == 0

    def bump() -> int:
        array[0] += 1
        return 0

    assert pinfold.formula("[r[k][0] + bump() for k in 'aaa']", functions={"bump": bump})({"a": array}) == [0, 1, 2]


@on_each_backend
@pytest.mark.parametrize("test", ["{s} == {t}", "{s} != {t}", "{s}.startswith({t})", "{s}.endswith({t})", "'b' in {s}"])
@pytest.mark.parametrize("names", [{"s": "s", "t": "t"}, {"s": "r.s", "t": "r.t"}])
def test_a_simple_test_pays_for_a_long_string(test, names, backend):
    formula = pinfold.formula(test.format(**names), backend=backend, limits=Limits(fuel=1000))
    short, long = ({"s": "a" * size, "t": "a" * size} for size in (10, 2_000_000))
    assert formula.row({**short, "r": short}) == eval(test.format(s="s", t="t"), dict(short))
    with pytest.raises(LimitExceeded, match="fuel limit"):
        formula.row({**long, "r": long})


def test_simple_tests_on_strings_are_still_merged_and_folded():
    def calls(text):
        code = compiled(text, {"s": STR, "t": STR})
        route = Route(code.module(list(code.inputs.values())), STANDARD.semantics, Options())
        return [call for each in route.optimized.functions.values() for call in each.calls() if call.callee.providers]

    assert len(calls("(s == t) + (s == t) + ('a' in s) + ('a' in s)")) == 2
    assert calls("('a' in 'abc') + ('a' * 3 == 'b' * 3) + (s == 'short')") == []


@on_each_backend
@pytest.mark.parametrize(
    "text",
    [
        "d + 1", "1 - d", "d * d", "d * 1.5", "1 / d", "d // d", "d % 7", "-d", "abs(d)", "d == d", "d < 1", "d > f",
        "int(d)", "floor(d)", "float(d)", "sqrt(d)", "round(d, 2)", "d.quantize(Decimal(1))", "d.normalize()",
        "d in (1, 2)", "[d] == [1]", "min(d, 1)", "prod([], start=d)", "d ** 2", "str(d)",
    ],
)  # fmt: skip
@pytest.mark.parametrize("read", ["d", "r.d"])
def test_work_on_a_long_decimal_is_paid_for(text, read, backend):
    text = ast.unparse(Renaming(read).visit(ast.parse(text)))
    formula = pinfold.formula(text, backend=backend, limits=Limits(fuel=1000))
    with pytest.raises(LimitExceeded, match="fuel limit"):
        formula.row({"d": LONG_DECIMAL, "r": {"d": LONG_DECIMAL}, "f": 0.5})


LONG_DECIMAL = Decimal("1." + "0" * 1_000_000 + "1")


class Renaming(ast.NodeTransformer):
    def __init__(self, read):
        self.read = read

    def visit_Name(self, node):
        return ast.Name(self.read) if node.id == "d" else node


@pytest.mark.parametrize("text", ["max([d] + [Decimal(1)] * 1000)", "max([(d,)] + [(1,)] * 1000)"])
def test_each_comparison_with_a_long_decimal_is_paid_for(text):
    formula = pinfold.formula(text, limits=Limits(fuel=1_000_000))
    formula(Decimal(2))
    with pytest.raises(LimitExceeded, match="fuel limit"):
        formula(LONG_DECIMAL)


def test_many_small_allocations_are_paid_for():
    text = " + ".join(f"len(s.split(' ', {most}))" for most in range(100, 400))
    with pytest.raises(LimitExceeded, match="memory limit"):
        pinfold.formula(text, limits=Limits(memory=100_000))("a " * 50)


def test_a_suggestion_for_an_absent_key_is_paid_for():
    table = {f"{'a' * 90}{index}": 1 for index in range(100)}
    formula = pinfold.formula("table[key]", limits=Limits(fuel=1000))
    assert formula(table, "a" * 90 + "1") == 1
    with pytest.raises(LimitExceeded, match="fuel limit"):
        formula.row({"table": table, "key": "b" * 90}, on_error="null")


def test_a_message_does_not_spell_out_a_long_key():
    with pytest.raises(KeyError, match=r"there is no key '\.\.\.'"):
        pinfold.formula("{1: 2}[d]")(LONG_DECIMAL)


@pytest.mark.parametrize("nanoseconds", [10**12, 10**30])
def test_work_that_is_only_too_dear_does_not_say_that_time_ran_out(nanoseconds):
    with pytest.raises(LimitExceeded, match=r"^the next operation could pass the time limit of 100 seconds$"):
        Execution(Budget(Limits(seconds=100))).afford(nanoseconds)


@pytest.mark.parametrize(
    ("outer", "message"),
    [
        (Limits(memory=5000), "memory limit of 5,000 bytes"),
        (Limits(fuel=5000), "fuel limit of 5,000 steps"),
        (Limits(seconds=5), "time limit of 5 seconds"),
    ],
)
def test_a_nested_call_names_the_limit_that_it_inherited(outer, message):
    inner = pinfold.formula("('a' * n).rfind('b' * n)", backend="python", limits=Limits(seconds=1000, fuel=10**15))

    def search(n: int) -> int:
        return inner(n)

    with pytest.raises(LimitExceeded, match=message):
        pinfold.formula("search(n)", functions={"search": search}, backend="python", limits=outer)(1_000_000)


def test_a_value_cannot_be_built_too_deep_to_free():
    def chain(form, length):
        return pinfold.rules({f"r{index + 1}": form.format(f"r{index}") for index in range(length)})

    assert chain("max([{}, 1])", 600).row({"r0": 2})["r600"] == 2
    for form in ("[{}]", "{{1: {}}}", "[{} for _ in 'a']"):
        with pytest.raises(LimitExceeded, match="nesting limit of 500"):
            chain(form, 600).row({"r0": 2})


def compiled(text, types=None):
    known = None if types is None else {name: of(type) for name, type in types.items()}
    return compile_rules(RuleSet({"": parse(text)}, [""], {}, STANDARD, Options()), known)


def test_only_the_first_unknown_names_get_a_suggestion(monkeypatch):
    asked = []
    monkeypatch.setattr(operations, "suggestion", lambda wanted, known: asked.append(wanted) or "")
    with pytest.raises(CompileError) as caught:
        compiled("[" + ", ".join(f"a{index}, f{index}(), min(1, k{index}=1)" for index in range(200)) + "]", {})
    assert (len(caught.value.diagnostics), len(asked)) == (600, 20)


def test_nesting_does_not_copy_code_again_and_again(monkeypatch):
    copied, splice = [], air.Builder.splice
    monkeypatch.setattr(
        air.Builder, "splice", lambda self, code, *types: copied.append(len(code)) or splice(self, code, *types)
    )
    code = compiled(" + ".join(["x"] * 1500), {"x": W64}).code
    assert len(code) == 3000
    assert sum(copied) < 30 * len(code)


def test_a_long_display_keeps_the_stack_low_across_branches():
    height = 0
    for instruction in compiled("[" + "x, 1, " * 100 + "x if y else z]").code:
        if isinstance(instruction, air.Branch):
            break
        if isinstance(instruction, air.Call):
            height -= instruction.count
        height += -1 if isinstance(instruction, air.Store) else 1
    assert height == 1


@pytest.mark.parametrize(
    "text",
    [
        "[" + "1, " * 20_000 + "]",
        "[1 for " + "a, " * 1000 + "in x]",
        "lambda " + ", ".join(f"a{index}" for index in range(5000)) + ": 1",
        "min(x" + ", k=1" * 1000 + ")",
    ],
    ids=["display", "target", "scan", "keywords"],
)
def test_the_front_end_stops_at_the_deadline(text, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(deadline, "monotonic", lambda: next(ticks))
    with pytest.raises(CompileError, match="compile_seconds"), deadline.compiling(500):
        compiled(text)
    assert next(ticks) < 510


@pytest.mark.parametrize(
    "text",
    [
        "[" + "1," * 20_000 + "]",
        "f(" + "k=1," * 10_000 + ")",
        "{" + "1:2," * 10_000 + "}",
        " or ".join(["x in [" + "1," * 100 + "]"] * 200),
    ],
    ids=["list", "keywords", "dict", "chain"],
)
def test_cpython_is_never_given_a_long_text_at_once(text, monkeypatch):
    lengths, parse_python = [], parsing.parse_python
    monkeypatch.setattr(
        parsing, "parse_python", lambda code, mode: lengths.append(len(code)) or parse_python(code, mode)
    )
    parse(text)
    assert max(lengths) < 8000


@pytest.mark.parametrize("text", ["f'" + "{x}" * 5000 + "'", "1<" * 30_000 + "1"], ids=["f-string", "chain"])
def test_what_cannot_be_divided_is_refused_unparsed(text):
    with pytest.raises(CompileError, match="50,000 tokens"):
        parse(text)


def random_expression(draw, depth):
    def inner():
        return random_expression(draw, depth - 1)

    def several(form):
        separator = draw.choice([",", ", ", ",\n ", ", # (a, 'note\n"])
        return separator.join(form.format(inner(), inner()) for _ in range(draw.randint(1, 5)))

    if depth == 0:
        return draw.choice(["_", "é", "1.5e3", "0x1f", "'a,(é'", '"""]\n"""', "f'{_!r:>{w}},'", "r'\\''", "None"])
    return draw.choice(
        [
            lambda: f"[{several('{}')}]",
            lambda: f"({several('{}')},)",
            lambda: f"{{{several('{}')}}}",
            lambda: f"{{{several('{}: {}')}}}",
            lambda: f"f({several('{}')}, {several('_={}')})",
            lambda: f"x.y[{several('{}:{}')}]",
            lambda: f"[{inner()} for a, b, c, d, e in ({inner()}) if not ({inner()})]",
            lambda: f"(lambda a, b, c, d: {inner()})",
            lambda: f"-({inner()} + {inner()}) * 2",
        ]
    )()


@pytest.mark.parametrize("tokens", [3, 12, 60])
def test_chunks_give_the_tree_of_a_single_parse(tokens, monkeypatch):
    def read(code):
        return ast.parse(code, mode="eval").body

    monkeypatch.setattr(chunks, "CHUNK_TOKENS", tokens)
    draw = random.Random(tokens)
    for _ in range(40):
        text = ", ".join(random_expression(draw, 2) for _ in range(draw.randint(1, 3)))
        whole, chunked = read(text), chunks.parse_in_chunks(text, read)
        assert ast.dump(chunked) == ast.dump(whole)
        assert positions(chunked) == positions(whole), text


def positions(node):
    here = [getattr(node, name) for name in node._attributes]
    return here if isinstance(node, ast.JoinedStr) else [here, *map(positions, ast.iter_child_nodes(node))]


@pytest.mark.parametrize(("mistake", "message"), [("a ? b", "to choose"), ("a)", "does not match"), ("'a", "string")])
def test_a_mistake_in_a_chunk_is_reported_in_its_place(mistake, message):
    with pytest.raises(CompileError, match=message) as caught:
        parse("[" + "1, 2,\n" * 4000 + f"'é', {mistake},\n" + "1, " * 4000 + "]")
    (problem,) = caught.value.diagnostics
    assert (problem.line, problem.span.text) == (4001, mistake.strip("ab "))


@pytest.mark.parametrize("method", ["title", "capitalize", "swapcase"])
def test_recasing_pays_for_its_wide_buffer(method):
    formula = pinfold.formula(f"len(s.{method}())", limits=Limits(memory=1 << 20))
    assert formula("a" * 200_000) == 200_000
    with pytest.raises(LimitExceeded, match="memory limit"):
        formula("a" * 400_000)


@pytest.mark.parametrize(
    "text",
    [
        "str(['\\0' * n])",
        "str({'😀': ['\\0' * n]})",
        "'%s' % ['\\0' * n, '😀']",
        "'😀%r' % ('\\0' * n)",
        "'😀%*d' % (n, 1)",
        "'%*d%c' % (n, 1, 100_000)",
    ],
)
def test_escapes_and_wide_characters_stay_near_the_memory_limit(text):
    limit, peaks = 1 << 20, []
    formula = pinfold.formula(text, backend="python", limits=Limits(memory=limit))
    formula(1)
    with pytest.raises(LimitExceeded, match="memory limit"):
        for step in range(40):
            tracemalloc.start()
            try:
                formula(int(10_000 * 1.2**step))
            finally:
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
    assert limit / 4 < max(peaks) < 1.5 * limit

"""Programs in Python as the host, other formulas and the command use them."""

import inspect
import pickle
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from support.outcomes import refusal

import pinfold
from pinfold.cli.main import main

HELPERS = '''\
import math
calls = []

def pct(amount, percent=10, *, up=False):
    """A share of an amount."""
    calls.append(amount)
    share = amount * percent / 100
    return math.ceil(share) if up else share

def count():
    calls.append(0)
    return len(calls)

def inner(x):
    return 1 // x

def outer(x):
    return [inner(each) for each in x]

def spin(n):
    for _ in range(n):
        pass

def explain():
    return "mine"
'''


@pytest.fixture(scope="module", params=["interpreter", "python", "auto"])
def helpers(request):
    return pinfold.program(HELPERS, language="py", name="helpers.py", backend=request.param)


def test_defaults_and_keywords(helpers):
    assert (helpers.pct(50), helpers["pct"](5, 50, up=True), helpers.pct(percent=1, amount=200.0)) == (5.0, 3, 2.0)
    assert str(inspect.signature(helpers.pct)) == "(amount, percent=10, *, up=False)"
    assert (helpers.pct.__doc__, list(helpers)[:2], helpers["explain"]()) == (
        "A share of an amount.",
        ["pct", "count"],
        "mine",
    )
    with pytest.raises(pinfold.InputError, match="missing a required argument: 'amount'"):
        helpers.pct()
    with pytest.raises(pinfold.InputError, match="64 bits"):
        helpers.pct(2**64)


def test_no_state_lasts_from_one_call_to_the_next(helpers):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: helpers.count(), range(40))) == {1}


def test_a_trap_lists_the_calls_that_led_to_it(helpers):
    with pytest.raises(ZeroDivisionError) as caught:
        helpers.outer([1, 0])
    trap = pickle.loads(pickle.dumps(caught.value))
    assert (trap.line, [each.line for each in trap.calls]) == (15, [18])
    assert "called from helpers.py:18:13: inner(each)" in str(trap)


def test_a_function_serves_in_a_formula(helpers):
    functions = {"pct": helpers.pct, "outer": helpers.outer}
    assert (
        pinfold.formula("pct(price, 10) + pct(amount=1, up=True) + sum(map(pct, [10]))", functions=functions)(50) == 7.0
    )
    with pytest.raises(ZeroDivisionError) as caught:
        pinfold.formula("1 + outer([n])", functions=functions)(0)
    assert [str(each) for each in caught.value.calls] == ["helpers.py:18:13", "<formula>:1:5"]
    assert (
        pinfold.formula("try:\n    outer([0])\nexcept ZeroDivisionError:\n    return 'caught'", functions=functions)()
        == "caught"
    )


def test_a_function_runs_under_its_callers_limits(helpers):
    def spinning(text, **limits):
        return pinfold.formula(text, functions={"spin": helpers.spin}, limits=pinfold.Limits(**limits))

    with pytest.raises(pinfold.LimitExceeded, match=r"time limit of 0\.05"):
        spinning("spin(10**12)", seconds=0.05)()
    assert spinning("spin(100)", fuel=20_000)() is None
    with pytest.raises(pinfold.LimitExceeded, match="fuel limit of 20,000"):
        spinning("[spin(500) for _ in range(20)]", fuel=20_000)()


def test_a_function_reads_the_objects_that_its_caller_declares():
    @dataclass
    class Line:
        qty: int

    program = pinfold.program("def total(lines):\n    return sum(line['qty'] for line in lines)", language="py")
    formula = pinfold.formula("total(lines)", {"lines": list[Line]}, functions={"total": program.total})
    assert formula([{"qty": 2}, {"qty": 3}]) == 5


def test_a_program_and_its_functions_pickle(helpers):
    assert pickle.loads(pickle.dumps(helpers)).pct(10) == pickle.loads(pickle.dumps(helpers.pct))(10) == 1.0


def test_results_are_plain_values():
    def result_of(expression):
        return pinfold.program(f"from collections import *\ndef f():\n    return {expression}", language="py").f()

    assert result_of("[(x for x in 'ab'), {1: 2}.items(), range(2)]") == [["a", "b"], [(1, 2)], range(2)]
    table = result_of("defaultdict(list, a=[map(abs, [-1])])")
    assert (type(table), table) == (defaultdict, {"a": [[1]]})
    for hidden in ("len", "[lambda: 0]", "{1: int}", "ValueError('x')", "type(1)", "{str.upper}"):
        with pytest.raises(TypeError, match="cannot be handed to the host"):
            result_of(hidden)


def test_a_result_that_holds_itself_hides_nothing():
    ring = pinfold.formula("xs = [1]\nxs.append(xs)\nxs")()
    assert ring[1] is ring
    with pytest.raises(ValueError, match="holds itself"):
        pinfold.formula("xs = [iter([1])]\nxs.append(xs)\nxs")()


def test_stop_iteration_does_not_end_the_hosts_own_loop():
    program = pinfold.program("def first(xs):\n    return next(iter(xs))", language="py")
    with pytest.raises(pinfold.Trap, match="StopIteration"):
        list(map(program.first, [[1], []]))


def test_the_copy_of_a_set_that_grew_keeps_its_order():
    program = pinfold.program("def grown(members):\n    members.add(40)\n    return list(members)", language="py")
    members = {number for number in (0, 7, 8, 16, 24, 3)}  # noqa: C416
    found = program.grown(members)
    members.add(40)
    assert found == list(members)


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("class A:\n    pass", "class A:\n    pass", "`class`"),
        ("def f():\n    yield 1", "yield 1", "`yield`"),
        ("async def f(): pass", "async def f(): pass", "`async`"),
        ("with 1: pass", "with 1: pass", "`with`"),
        ("match 1:\n    case 1: pass", "match 1:\n    case 1: pass", "`match`"),
        ("def f(): return 1j", "1j", "complex"),
        ("import os", "import os", "no module `os`"),
        ("import collections.abc", "import collections.abc", "`typing` has"),
        ("def f(x): return complex(x)", "complex(x)", "no `complex`"),
        ("from math import sqr", "sqr", "did you mean `sqrt`"),
        ("import sys\ndef f(): sys.exit()", "sys.exit", "`sys` has no listed member `exit`"),
        ("import math\nx = math", "math", "not a value"),
        ("def f(x): return sqrt(x)", "sqrt", "from math import sqrt"),
        ("def f(x): return open(x)", "open", "do not have Python's function `open`"),
        ("def f(x): return x.__class__", "x.__class__", "attribute `__class__`"),
        ("def f(x): return x.encode()", "x.encode", "method `encode`"),
        ("def f(count): return cuont", "cuont", "did you mean `count`"),
        ("def f(x): x.y = 1", "x.y", "cannot be assigned"),
        ("def f(x): return abs(x, 1)", "abs(x, 1)", "takes 1 argument"),
        ("def f(x): return zip(x, strct=1)", "zip(x, strct=1)", "strct"),
        ("break", "break", "outside a loop"),
        ("return 1", "return 1", "outside a function"),
        ("def f(): nonlocal x", "nonlocal x", "no function around"),
        ("def f(a, a): pass", "a", "two parameters"),
        ("def f(): raise", "raise", "inside an `except`"),
        ("try: pass\nexcept:\n    try: pass\n    finally: raise", "raise", "no `finally`"),
        ("*a, *b = 1, 2", "*a, *b", "only one"),
    ],
)
def test_what_is_unlisted_is_refused_by_name_before_anything_runs(text, marked, words):
    (problem,) = refusal(pinfold.program, text, language="py")
    assert problem.span.text == marked and words in problem.message


@pytest.mark.parametrize(
    "expression",
    [
        "2 ** 64",
        "[2 ** 62][0] * 4",
        "(-8) ** 0.5",
        "'{0.real}'.format(1)",
        "repr(lambda: 0)",
        "[1.5][0].hex",
        "sum([2 ** 62] * 4)",
        "'ab' is 'a' + str('b')",
        "opaque + 1",
        "[opaque][0]()",
        "list(opaque)",
        "next(opaque)",
        "opaque.keys()",
        "{**opaque}",
        "str(opaque)",
        "opaque == 1 or opaque < 1",
        "big[0]",
    ],
)
def test_except_does_not_catch_a_refusal(expression):
    text = f"try:\n    return {expression}\nexcept BaseException:\n    return 'caught'\nfinally:\n    return 'finally'"
    with pytest.raises(pinfold.Trap):
        pinfold.formula(text).row({"opaque": lambda: 0, "big": [2**64]})


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("exclude statements", "x = 1\nx"),
        ("use arithmetic, collections", "sorted([1], key=lambda x: x)"),
        ("exclude loops", "for x in [1]: pass\n1"),
        ("forbid pow", "operator.pow(2, 3)"),
        ("forbid pow", "from math import pow as p\np(2, 3)"),
        ("forbid sqrt", "list(map(sqrt, [1]))"),
        ("forbid sqrt", "import math as m\nm.sqrt(1)"),
        ("exclude bitwise", "reduce(operator.xor, [1, 2])"),
        ("forbid upper", "list(map(str.upper, ['a']))"),
        ("forbid pow", "x = 2\nx **= 2\nx"),
    ],
)
def test_a_dialect_bans_a_built_in_however_it_is_named(dialect, text):
    assert pinfold.formula(text)() is not None
    problems = refusal(pinfold.formula, text, dialect=pinfold.Dialect.parse(dialect))
    assert {each.code.partition(".")[0] for each in problems} == {"dialect"}


@pytest.mark.parametrize(
    ("dialect", "text"), [("forbid float", "type(0.5)('1')"), ("forbid upper", "f = 'a'.upper\nf()")]
)
def test_a_dialect_bans_one_that_only_running_reaches(dialect, text):
    with pytest.raises(pinfold.Trap, match="forbidden"):
        pinfold.formula(text, dialect=pinfold.Dialect.parse(dialect))()


@pytest.mark.parametrize(
    ("text", "arguments", "status", "printed"),
    [
        ("def main():\n    print('a')\nif __name__ == '__main__':\n    main()", [], 0, "a\n"),
        ("def main():\n    return 3", [], 0, "3\n"),
        ("def main(xs, name):\n    return name * len(xs)", ["[1, 2]", "ab"], 0, "abab\n"),
        ("def twice(x):\n    return 2 * x", ["4", "--entry", "twice"], 0, "8\n"),
        ("\ufeffprint('é')\r\nprint(1 / 0)\r\n", [], 3, "é\n"),
        ("import os", [], 1, ""),
    ],
)
def test_the_command_runs_a_file(tmp_path, capsys, text, arguments, status, printed):
    (path := tmp_path / "job.py").write_bytes(text.encode())
    assert (main(["run", str(path), *arguments]), capsys.readouterr().out) == (status, printed)
    assert main(["check", str(path)]) == (status == 1)

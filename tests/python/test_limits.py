"""No statement or built-in outlasts a limit, and the memory limit counts what is live."""

import gc
import tracemalloc
from unittest import mock

import pytest
from support.outcomes import on_a_small_stack

import pinfold
from pinfold import LimitExceeded, Limits
from pinfold.packs.values import census

MANAGED = pytest.mark.parametrize("backend", ["interpreter", "python", "auto"])
MEMORY = 4 << 20


@MANAGED
@pytest.mark.parametrize(
    "text",
    [
        "while True:\n    try:\n        while True: pass\n    except BaseException: pass\n    finally: continue",
        "def f():\n    try:\n        f()\n    finally:\n        f()\nf()",
        "sum(range(10**18))",
        "max(x for x in range(10**18))",
        "-1 in iter(range(10**18))",
        "any(iter(lambda: 0, 1))",
        "next(filter(None, iter(lambda: 0, 1)))",
        "0.5 in range(10**18)",
        "set(x % 2 for x in range(10**18))",
        "t = ()\nfor _ in range(60):\n    t = t, t\n{t}",
        "t = []\nfor _ in range(60):\n    t = [t, t]\nt == t",
        "it = iter(range(10**18))\nfor _ in range(30):\n    it = zip(it, it)\nnext(it)",
        "xs = [1]\nxs.extend(map(abs, xs))",
        "deque(range(10**18), 1)",
        "reduce(max, range(10**18))",
        "dict(zip(iter(lambda: 0, 1), iter(lambda: 0, 1)))",
        "min(Counter(a=10**18).elements())",
    ],
)
def test_endless_work_runs_out_of_fuel(text, backend):
    with pytest.raises(LimitExceeded, match=r"fuel|stack|memory"):
        pinfold.formula(
            text + "\nreturn 0" * text.startswith("while"), backend=backend, limits=Limits(fuel=100_000, seconds=None)
        )()


@MANAGED
@pytest.mark.parametrize(
    "body",
    [
        "f(n)",
        "[f][0](n)",
        "list(map(f, [n]))",
        "sorted([n], key=f)",
        "next(f(n) for _ in 'a')",
        "max([n], key=f)",
        "cache(f)(n)",
        "defaultdict(lambda: f(n))[0]",
        "reduce(lambda a, b: f(a), [1, 2])",
        "functools.partial(f)(n)",
        "sorted([1, 2], key=cmp_to_key(lambda a, b: f(a)))",
        "[x for x in map(f, [n])]",
        "f(*[n], **{})",
        "set(filter(f, [n]))",
    ],
)
def test_endless_recursion_meets_the_stack_limit_even_on_a_small_stack(body, backend):
    formula = pinfold.formula(f"def f(n):\n    return {body}\nf(1)", backend=backend, limits=Limits(stack=1 << 17))
    with pytest.raises(LimitExceeded, match="stack limit"):
        on_a_small_stack(formula)


@pytest.mark.parametrize("wrapped", ["map(abs, it)", "(x for x in it)", "enumerate(it)", "filter(None, it)"])
def test_iterators_nest_only_so_deep(wrapped):
    formula = pinfold.formula(f"it = iter([1])\nfor _ in range(20_000):\n    it = {wrapped}\nnext(it)")
    with pytest.raises(LimitExceeded, match=r"nesting limit|stack limit"):
        on_a_small_stack(formula)


@MANAGED
def test_recursion_goes_deeper_than_cpythons(backend):
    text = "def f(n):\n    return n and 1 + {}(n - 1)\nf(5000)"
    assert [pinfold.formula(text.format(callee), backend=backend)() for callee in ("f", "[f][0]")] == [5000] * 2


def traced_kilobytes():
    return 1 + (tracemalloc.get_traced_memory()[1] >> 10)


def peak_of(run):
    """The most memory that a run takes, and its error."""
    gc.collect()
    tracemalloc.start()
    try:
        # Earlier tests have raised the process's own peak, so its growth would not show.
        with mock.patch.multiple(census, _peak_kilobytes=traced_kilobytes, _last_collection=[0, 1]):
            run()
    except LimitExceeded as error:
        return tracemalloc.get_traced_memory()[1], error
    else:
        return tracemalloc.get_traced_memory()[1], None
    finally:
        tracemalloc.stop()


@MANAGED
@pytest.mark.parametrize(
    "text",
    [
        "s = ''\nfor i in range(n * 200):\n    s += 'abcdefghij'\nlen(s)",
        "for i in range(n):\n    big = 'x' * 1_000_000\nlen(big)",
        "s = 'x' * 10_000 * n\n" + "s = s + 'y'\n" * 10 + "len(s)",
        "a = [0] * 3000 * n\na = None\nb = [1] * 3000 * n\ndel b\nlen([2] * 3000 * n)",
        "sum(len(str(k) * 100_000) for k in range(n))",
        "def f():\n    return len([0] * 100_000)\nsum(f() for _ in range(n))",
        "for i in range(n):\n    ring = ['x' * 500_000]\n    ring.append(ring)\n0",
        "errors = []\ndef f():\n    big = 'x' * 1_000_000\n    return big + 1\nfor i in range(n):\n    try:\n"
        "        f()\n    except TypeError as e:\n        errors.append(e)\n0",
    ],
)
def test_what_has_died_does_not_count(text, backend):
    formula = pinfold.formula(text, backend=backend, limits=Limits(memory=MEMORY, seconds=60))
    formula(1)
    peak, error = peak_of(lambda: formula(100))
    assert error is None and peak < 1.5 * MEMORY


@pytest.mark.parametrize(
    "kept",
    [
        "k * 1000",
        "(k, k + 0.5)",
        "[k]",
        "{k: k}",
        "{k}",
        "str(k) + '\U0001f600' * 40",
        "str(k).zfill(40).split('0')",
        "lambda: k",
        "(x for x in 'a')",
        "zip('a', 'b')",
        "ValueError(k)",
        "deque()",
        "defaultdict(list)",
        "Counter('a')",
        "f'{1e300 * k:f}'",
        "range(k * 1000, 10**9)",
        "Decimal(k)",
        "{k: k}.keys()",
        "cache(abs)",
        "'a'.upper",
        "iter([k] * 9)",
    ],
)
def test_small_values_that_stay_alive_add_up(kept):
    limit, text = MEMORY // 4, f"xs = []\nfor k in range(n):\n    xs.append({kept})\n0"
    formula = pinfold.formula(text, backend="python", limits=Limits(memory=limit, seconds=60))
    formula(3)
    peak, error = peak_of(lambda: formula(10**9))
    assert "memory limit" in str(error) and limit / 3 < peak < 1.5 * limit + (128 << 10)


BIG = "'x' * 1_000_000 + str(n)"


@MANAGED
@pytest.mark.parametrize(
    "text",
    [
        "len([" + ", ".join(f"{BIG} * {k}" for k in range(20)) + "])",
        f"def f(k):\n    return len(({BIG}, k and f(k - 1)))\nf(20)",
        f"def f(k):\n    return ({BIG}) < str(k and f(k - 1))\nf(20)",
        f"def f(k):\n    return k and f(k - 1) if k > 20 else ({BIG}) < str(k and f(k - 1))\nf(200)",
        f"len(list(map(lambda k: {BIG}, range(20))))",
        f"len(next(zip(*[map(lambda k: {BIG}, 'a') for _ in range(20)])))",
        f"len(sorted(range(20), key=lambda k: {BIG}))",
        f"def hold(x):\n    return lambda: x\nlen([hold({BIG}) for _ in range(20)])",
        f"len([lambda x={BIG}: x for _ in range(20)])",
        f"@cache\ndef f(k):\n    return {BIG}\nsum(len(f(k)) for k in range(20))",
        f"def f(k):\n    try:\n        raise ValueError({BIG})\n    finally:\n        k and f(k - 1)\nf(20)",
        f"len([iter([{BIG}]) for _ in range(20)])",
        f"pass\nlen([({BIG}).upper for _ in range(20)])",
    ],
)
def test_nothing_that_is_alive_is_hidden_from_the_count(text, backend):
    formula = pinfold.formula(text, {"n": int}, backend=backend, limits=Limits(memory=MEMORY))
    with pytest.raises(LimitExceeded, match="memory limit"):
        formula(1)


def test_the_hosts_data_does_not_count():
    rows = [[str(k) * 1000] for k in range(3000)]
    text = "inner = table['rows']\nfor i in range(50):\n    big = 'x' * 1_000_000\nlen(inner)"
    assert pinfold.formula(text, limits=Limits(memory=MEMORY)).row({"table": {"rows": rows}, "other": rows * 2}) == 3000


def test_the_results_of_a_batch_count_and_its_garbage_does_not():
    text = "for i in range(3):\n    big = str(n) * 100_000\n{}"
    table, limits = {"n": list(range(10)) * 20}, Limits(memory=MEMORY)
    assert len(pinfold.formula(text.format("len(big)"), limits=limits).columns(table)) == 200
    peak, error = peak_of(lambda: pinfold.formula(text.format("big"), limits=limits).columns(table))
    assert error and peak < 1.5 * MEMORY


def test_output_is_limited(capsys):
    program = pinfold.program("def f():\n    while True:\n        print('ab')", language="py", limits=Limits(output=30))
    with pytest.raises(LimitExceeded, match="output limit"):
        program.f()
    assert capsys.readouterr().out == "ab\n" * 10

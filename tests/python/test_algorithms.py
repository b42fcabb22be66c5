"""`itertools`, `heapq`, `bisect` and `copy` within the limits, and beside the host's data."""

import itertools
import threading
import tracemalloc
from dataclasses import dataclass
from decimal import Decimal

import pytest
from support.cpython import assert_agrees

import pinfold
from pinfold import LimitExceeded, Limits, formula

IMPORTS = "from itertools import *\nfrom heapq import *\nfrom bisect import *\nfrom copy import *\n"
TREES = "a, b = [1], [1]\nfor _ in range(50):\n a, b = [a, a], [b, b]\n"
MEMORY = 1 << 20


def run(text, seconds=0.05, **inputs):
    return formula(IMPORTS + text, limits=Limits(seconds=seconds, memory=MEMORY))(**inputs)


@pytest.mark.parametrize(
    "text",
    [
        "sum(count())", "sum(cycle([1]))", "max(repeat(1))", "next(islice(count(), 10**18, None))",
        "list(islice(count(), 0, None, 10**18))", "next(chain.from_iterable(repeat([])))",
        "next(compress(count(), repeat(0)))", "next(filterfalse(None, count(1)))", "next(dropwhile(bool, count(1)))",
        "list(groupby(repeat(1)))", "max(accumulate(repeat(0)))", "max(permutations(range(99)))",
        "max(combinations(range(99), 40))", "list(merge(count(), count()))", "nsmallest(3, count())",
        "product(count())", "product('a', repeat=10**12)", "combinations_with_replacement('a', 10**12)",
        "tee('a', 10**12)", "list(starmap(max, [count()]))", TREES + "heappush([a], b)",
        TREES + "heappop([a, a, b, b])", TREES + "heapify([a, b])", TREES + "bisect([a], b)",
        TREES + "list(groupby([a, b]))", TREES + "list(merge([a], [b]))", TREES + "nlargest(1, [a, b])",
        "a = []\nfor _ in range(9999):\n a = [a]\ndeepcopy(a)",
    ],
)  # fmt: skip
def test_endless_work_meets_a_limit(text):
    with pytest.raises(LimitExceeded):
        run(text)


@pytest.mark.parametrize(
    "text",
    [
        "list(product(range(9), repeat=10_000))", "list(zip_longest(*['a' * 999] * 1500))",
        "max(map(len, cycle(str(i) * 9999 for i in count())))",
        "a, b = tee(str(i) * 9999 for i in count())\nmax(map(len, a)), b", "a, b = tee(count())\nsum(a), b",
        "list(merge(*[('a' * n for n in [200_000]) for _ in range(99)]))",
        "next(zip_longest(*[('a' * n for n in [200_000]) for _ in range(99)]))",
        "a = [0] * 20_000\n[deepcopy(a) for _ in a]",
    ],
)  # fmt: skip
def test_what_an_iterator_holds_is_counted(text):
    run("copy(0)")
    tracemalloc.start()
    try:
        with pytest.raises(LimitExceeded, match="memory"):
            run(text, seconds=20)
        assert tracemalloc.get_traced_memory()[1] < 5 * MEMORY
    finally:
        tracemalloc.stop()


NESTINGS = [
    "chain(it)", "chain.from_iterable([it])", "islice(it, 0, None)", "tee(it)[0]", "cycle(it)", "accumulate(it)",
    "merge(it)", "next(groupby(it))[1]", "zip_longest(it)", "compress(it, repeat(1))", "takewhile(bool, it)",
    "chain.from_iterable([islice(islice(islice(cycle(cycle(it)), 0, 9), 0, 9), 0, 9)])",
]  # fmt: skip


@pytest.mark.parametrize("nesting", NESTINGS)
def test_nesting_without_end_fits_a_small_stack(nesting):
    text = f"{IMPORTS}it = (1 for _ in count())\nfor _ in range(5000):\n it = {nesting}\nnext(it)"
    function, errors = formula(text, limits=Limits(seconds=20)), []

    def call():
        try:
            function()
        except LimitExceeded as error:
            errors.append(str(error))

    before = threading.stack_size(256 << 10)
    try:
        (thread := threading.Thread(target=call)).start()
    finally:
        threading.stack_size(before)
    thread.join()
    assert errors and "seconds" not in errors[0]


@pytest.mark.parametrize("stage", ["zip_longest", "pairwise", "cycle", "chain.from_iterable", "chain"])
def test_a_source_cannot_step_the_stage_that_reads_it(stage):
    with pytest.raises(pinfold.Trap, match=r"computing an item|already executing"):
        run(f"it = {stage}(map(lambda _: next(it, 'a'), 'ab'))\nlist(it)", seconds=5)


def test_a_count_stops_at_64_bits():
    with pytest.raises(pinfold.Trap, match="64 bits"):
        run("try:\n list(count(2**62, 2**61))\nexcept OverflowError:\n pass\n0")


def test_decimals_are_counted_and_compared_as_elsewhere():
    assert run("list(islice(count(d, 2), 2))", d=Decimal("0.5")) == [Decimal("0.5"), Decimal("2.5")]
    assert run("xs = [d]\nbisect_left(xs, 0.1), bisect(xs, 0.1)", d=Decimal("0.1")) == (0, 1)


class Loud:
    def _fail(self, *_):
        raise SystemExit("a method of the host's ran")

    __lt__ = __gt__ = __eq__ = __bool__ = __add__ = __radd__ = __iter__ = __index__ = __copy__ = __deepcopy__ = _fail


@pytest.mark.parametrize(
    "text",
    [
        "heappush(xs, 1)", "heappop(xs)", "heapify(xs)", "heappush([(xs[0],)], (xs[1],))", "nsmallest(1, xs)",
        "list(merge(xs, xs[1:]))", "bisect(xs, 1)", "insort(xs, 1)", "list(accumulate(xs))", "list(compress(xs, xs))",
        "list(groupby(xs))", "list(filterfalse(None, xs))", "list(chain.from_iterable(xs))", "count(xs[0])",
        "islice(xs, xs[0])", "list(starmap(max, xs))", "copy(xs[0])", "deepcopy(xs)", "numpy.zeros(xs)",
        "numpy.zeros(2)[xs[0], 0]", "numpy.zeros_like(xs)",
    ],
)  # fmt: skip
def test_no_method_of_the_host_runs(text):
    with pytest.raises(pinfold.Trap):
        run(text, seconds=5, xs=[Loud() for _ in range(4)])


def test_the_lists_of_the_host_never_change():
    xs = [3, 1, 2]
    assert run("heapify(xs)\nheappush(xs, 0)\ninsort(a=xs, x=9)\nxs", xs=xs) == [0, 1, 2, 3, 9]
    assert run("ys = copy(r)\nys[0].append(1)\nzs = deepcopy(r)\nzs[0].pop()\n0", r=[xs]) == 0
    assert xs == [3, 1, 2]


def test_a_declared_object_is_its_own_copy():
    @dataclass
    class Line:
        qty: int

    line = Line(1)
    assert all(each is line for each in formula("copy.deepcopy([x]) + [copy.copy(x)]", {"x": Line})(line))


@pytest.mark.skipif(not hasattr(itertools, "batched"), reason="it came with Python 3.12")
def test_batched():
    assert_agrees(
        f"{IMPORTS}print(list(batched('abcde', 2)), list(batched((x for x in range(150)), 99)))\nbatched('a', 0)"
    )
    with pytest.raises(LimitExceeded):
        run("next(batched(count(), 10**12))")

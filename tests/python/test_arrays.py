"""NumPy arrays and Series: read in place, written only where the host allows, and handed back as themselves."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from support.cpython import ROUTES

import pinfold
from pinfold import LimitExceeded, Limits, formula

SMALL = Limits(seconds=5, memory=4 << 20)
WRITER = """
def put(a, index, value):
    for _ in range(4):
        a[index] = value
def inside(holder):
    holder["rows"][0][1:][0] = 7
def first(a):
    return a[0]
"""


@dataclass
class Grid:
    cells: np.ndarray
    weights: list[float]


def program(text, **options):
    return pinfold.program(text, language="py", **options)


def refusal(text, **inputs):
    """The message of an error that `except` does not catch."""
    with pytest.raises(pinfold.Trap) as caught:
        program(f"import numpy as np\ndef f({', '.join(inputs)}):\n try:\n  {text}\n except Exception:\n  pass").f(
            **inputs
        )
    return str(caught.value)


def layouts():
    whole = np.arange(24).reshape(4, 6)
    unaligned = np.zeros((4, 6), [("pad", "u1"), ("x", "f8")])["x"]
    plain = [whole.astype(dtype) for dtype in ("?", "i1", "u4", "u8", "f2", "f4", "f8", ">i4", ">f8")]
    return [*plain, whole.T, whole[::-1, ::2], np.broadcast_to(whole[1], (3, 6)), unaligned, whole[:0]]


@pytest.mark.parametrize("a", layouts())
@pytest.mark.parametrize("options", ROUTES[:2])
def test_every_layout_gives_python_numbers(a, options):
    rows, columns = "range(len(a))", "range(a.shape[1])"
    text = (
        f"[[a[i, j] for j in {columns}] for i in {rows}], [[r[j] for j in {columns}] for r in a], [list(r) for r in a]"
    )
    assert repr(formula(text, **options)(a)) == repr((a.tolist(),) * 3)


def test_a_large_array_takes_none_of_the_memory_limit():
    a = np.ones(4_000_000)
    assert formula("sum(r.a) + r.a[-1] + len([str(i) for i in range(9999)])", limits=SMALL)({"a": a}) == 4_010_000


@pytest.mark.parametrize("options", ROUTES)
def test_the_host_gets_real_arrays(options):
    a = np.arange(4.0)
    assert formula("a", **options)(a) is a
    assert formula("r.a", **options).row({"r": {"a": a}}) is a
    assert all(each is a for each in formula("[a, r[0], a]", **options)(a, [a]))
    assert formula("{'k': a[1:]}", **options)(a)["k"].base is a
    assert formula("xs.append(1)\nxs", **options)([a])[0] is a
    assert formula("a is r[0]", **options)(a, [a]) is True
    assert formula("a", returns=np.ndarray, **options)(a) is a
    assert formula("a[:2]", returns=list[float], **options)(a) == [0.0, 1.0]
    made = formula("b = np.zeros((1, 2), dtype=int)\nb[0, 1] = 3\nb", **options)()
    assert type(made) is np.ndarray and made.tolist() == [[0, 3]] and made.dtype == np.int64


def test_a_rule_reads_the_array_of_another():
    rules = pinfold.rules({"made": "numpy.ones(n)", "last": "made[-1] + len(made)"})
    assert rules.row({"n": 3})["last"] == 4.0


def test_what_is_declared_decides():
    grid = Grid(np.eye(2), np.ones(2))
    assert formula("g.cells[1, 1], g.weights + [2.0]", {"g": Grid})(grid) == (1.0, [1.0, 1.0, 2.0])
    assert formula("a + a", {"a": list[int]})(np.arange(2)) == [0, 1, 0, 1]
    assert formula("a.shape", {"a": np.ndarray})(np.eye(2)) == (2, 2)


def test_other_arrays_and_cells_become_lists():
    assert formula("a")(np.array(["x"])) == ["x"]
    assert formula("a")(np.ma.array([1, 2], mask=[0, 1])) == [1, None]
    cells = formula("len(a + a) + p[x, x]").columns(
        {"a": [np.ones(2), np.ones(1)], "x": [0, 1]}, params={"p": np.eye(2)}
    )
    assert list(cells) == [5.0, 3.0]


def test_host_functions_get_arrays_or_lists_as_they_ask():
    def kind(a: np.ndarray) -> str:
        return type(a).__name__

    def listed(a: list[float]) -> str:
        return type(a).__name__

    text = "kind(a), listed(a), kind(a[1:]), kind(*[a]), list(map(kind, [a])), list(map(listed, [a]))"
    found = formula(text, functions={"kind": kind, "listed": listed})(np.ones(2))
    assert found == ("ndarray", "list", "ndarray", "ndarray", ["ndarray"], ["list"])


def test_a_host_function_keeps_what_it_was_given():
    kept = []

    def keep(a: np.ndarray) -> None:
        kept.append(a)

    formula("a = np.zeros(1)\nkeep(a)\na[0] = 1\n0", functions={"keep": keep})()
    assert kept[0][0] == 0


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_series_is_read_by_position(library):
    module = pytest.importorskip(library)
    more = {"index": [2, 1, 0]} if library == "pandas" else {}
    nullable = {"dtype": "Int64"} if library == "pandas" else {}
    series = module.Series([5, 6, 7], **more)
    assert formula("s[0], s[-1], sum(s[1:]), len(s), s.shape")(series) == (5, 7, 13, 3, (3,))
    assert formula("s")(series) is series
    assert formula("s.tolist()")(module.Series([True, False])) == [True, False]
    assert formula("s.tolist()")(module.Series([1, 2], **nullable)) == [1, 2]
    assert formula("[x for x in s]")(module.Series([1, None], **nullable)) == [1, None]
    assert formula("s[0]")(module.Series(["x"])) == "x"
    assert "never written" in refusal("s[0] = 1", s=series)
    assert "labels" in refusal("1 in s", s=series)


@pytest.mark.parametrize("options", ROUTES)
def test_a_program_that_the_host_calls_writes_in_place(options):
    writer, a, grid = program(WRITER, **options), np.zeros(3), np.zeros((2, 2), "i2")
    writer.put(a, 0, 2)
    writer.put(a=grid.T, index=(0, 1), value=2.9)
    holder = {"rows": [a]}
    writer.inside(holder)
    assert a.tolist() == [2, 7, 0] and grid.tolist() == [[0, 0], [2, 0]] and holder["rows"][0] is a


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f2", "f4", "f8", ">i4"])
def test_a_store_in_a_loop_is_that_of_numpy(dtype):
    writer, found, wanted = program(WRITER), np.zeros(1, dtype), np.zeros(1, dtype)
    for value in [True, 100, 2.75, -0.5, *([1e300, 2**62 + 1, math.nan] if dtype[0] in "?f" else [])]:
        writer.put(found, 0, value)
        with np.errstate(all="ignore"):
            wanted[0] = value
        assert found.tobytes() == wanted.tobytes()


def test_nothing_else_writes_an_array_of_the_host():
    a, writer = np.zeros(3), program(WRITER)

    def fetch() -> np.ndarray:
        return a

    functions = {"put": writer.put, "fetch": fetch}
    attempts = [
        lambda: formula("a[0] = 1\n0")(a),
        lambda: formula("b = a[:]\nb[:] = 1\n0")(a),
        lambda: formula("put(a, 0, 1)", functions=functions)(a),
        lambda: program("def f(a):\n put(a, 0, 1)", functions=functions).f(a),
        lambda: program("def f(a):\n for i in range(3):\n  a[i] = 0\n put(*[a, 0, 1])", functions=functions).f(a),
        lambda: program("def f(b):\n fetch()[0] = 1", functions=functions).f(np.zeros(1)),
    ]
    for attempt in attempts:
        with pytest.raises(pinfold.Trap, match="calls directly"):
            attempt()
    assert not a.any()
    assert formula("first(a)", functions={"first": writer.first})(a) == 0
    assert "read-only" in refusal("a[0] = 1", a=np.broadcast_to(1.0, 3))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *(
            (text, "whole arrays")
            for text in ["a + 1", "2 * a", "-a", "a < a", "a == 0", "abs(a)", "a += 1", "np.sqrt(a)"]
        ),
        *((text, "whole arrays") for text in ["sum([a, a])", "sorted([a, a])", "xs = [1]; xs += a", "a in [1]"]),
        *((text, "indices") for text in ["a[[0]]", "a[True]", "a[a]", "a[None]"]),
        *((f"a[{text}", "does not fit") for text in ["0] = 300", "0] = np.nan", ":] = -129", ":] = np.full(2, 1e9)"]),
        ("a[0] = '1'", "not str"),
        ("a[0] = None", "not NoneType"),
        ("np.zeros(2, str)", "dtype"),
        ("np.zeros(())", "axes"),
        ("np.int8(1)", "only as a dtype"),
        ("del a[0]", "`del`"),
    ],
)
def test_a_refusal_cannot_be_caught(text, words):
    assert words in refusal(text, a=np.zeros(2, "i1"))


@pytest.mark.parametrize("text", ["a[0]", "list(a)", "a.tolist()"])
def test_an_item_must_fit_in_an_int(text):
    assert "64 bits" in refusal(text, a=np.array([2**63], "u8"))


def test_maths_has_the_answers_of_numpy_without_its_warnings():
    with np.errstate(all="raise"):
        found = formula("np.sqrt(x), np.log(x + 1), numpy.exp(-1000 * x)")(-1.0)
    assert math.isnan(found[0]) and found[1:] == (-math.inf, math.inf)


def test_a_ban_covers_the_function_of_numpy():
    with pytest.raises(pinfold.CompileError, match="asin"):
        formula("np.arcsin(x)", dialect=pinfold.Dialect.parse("forbid asin"))


def test_empty_shows_no_old_memory():
    assert not formula("for _ in range(9):\n np.full(99, 7.0)\nnp.empty(99)")().any()


@pytest.mark.parametrize(
    "text",
    [
        "sum(a[0])", "max(a[0])", "list(a)", "sorted(a[0])", "a.tolist()", "a.copy()", "2 in a", "np.zeros_like(a)",
        "all(a[0])", "[0 for row in a]", "set(a[0])", "np.zeros((10**9, 10**9))", "np.zeros((10**15, 0)).tolist()",
        "[np.zeros(10**5) for _ in range(99)]", "[np.zeros(10**5)[:1] for _ in range(99)]", "str(np.zeros([2] * 18))",
        "str([np.zeros(999)] * 9999)", "b = np.zeros(10**5)\nwhile True:\n b[:] = b[::-1]\n0",
    ],
)  # fmt: skip
def test_work_on_arrays_meets_the_limits(text):
    with pytest.raises(LimitExceeded):
        formula(text, limits=Limits(seconds=0.05, memory=4 << 20)).row({"a": np.broadcast_to(1.0, (10**8, 10**10))})


def test_only_the_arrays_that_are_alive_count():
    assert formula("for _ in range(50):\n a = np.zeros(10**5)\nlen(a)", limits=SMALL)() == 10**5

    def fresh() -> np.ndarray:
        return np.zeros(10**5)

    helper = program("import numpy as np\ndef make():\n return [np.zeros(10**5)]")
    for function in (helper.make, fresh):
        with pytest.raises(LimitExceeded, match="memory"):
            formula("len([make() for _ in range(50)])", functions={"make": function}, limits=SMALL)()

"""Statements in formulas and rules: their value, their inputs, the host's data, and every way in."""

import enum
import pickle
from collections import Counter, defaultdict
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support.outcomes import BACKENDS, codes, refusal

import pinfold

MANAGED = pytest.mark.parametrize("backend", ["interpreter", "python", "auto"])


class Tier(enum.Enum):
    GOLD = "gold"
    BASIC = "basic"


@dataclass
class Line:
    qty: int
    price: Decimal


@dataclass
class Order:
    lines: list[Line]
    tags: list[str]
    tier: Tier = Tier.GOLD


ORDER = Order([Line(10, Decimal("2.50")), Line(1, Decimal("0.99"))], ["a"])
TOTAL = """
def rate(qty):
    return 0.1 if qty >= 10 else 0
total = 0
for line in order.lines:
    total += line.qty * line.price * (1 - rate(line.qty))
round(total, 2)
"""


@MANAGED
def test_a_rule_on_declared_objects(backend):
    formula = pinfold.formula(TOTAL, {"order": Order}, returns=Decimal, backend=backend)
    assert repr(formula(ORDER)) == "Decimal('23.49')"
    assert repr(formula(Order([], []))) == "Decimal('0')"
    assert formula.paths == ("order.lines[].qty", "order.lines[].price")


def test_wrong_fields_and_results_are_refused_through_variables():
    (problem,) = refusal(pinfold.formula, TOTAL.replace("line.price", "line.prise"), {"order": Order})
    assert (problem.line, problem.span.text) == (6, "line.prise") and "did you mean `price`" in problem.message
    assert codes(pinfold.formula, "if n:\n    return 'gld'\n'gold'", {"n": int}, returns=Tier) == ["formula.choice"]
    assert codes(pinfold.formula, "t = order.tier\nt == 'gld'", {"order": Order}) == ["formula.choice"]
    assert pinfold.formula("t = order.tier\nt", {"order": Order})(ORDER) is Tier.GOLD


def test_literals_are_money_through_variables_and_functions():
    text = (
        "def fee(n):\n    return 4.9 if n < 3 else 0\nshipping = fee(len(order.lines))\n"
        "if order.lines[0].price:\n    pass\nshipping"
    )
    assert repr(pinfold.formula(text, {"order": Order})(ORDER)) == "Decimal('4.9')"
    assert (
        repr(pinfold.formula("x = price\nfor _ in range(9):\n    x *= 1.1\nx")(Decimal(1))) == "Decimal('2.357947691')"
    )


@pytest.mark.parametrize(
    ("text", "inputs", "optional"),
    [
        ("x = a + 1\nx * b", ("a", "b"), ()),
        ("price = price * 2\nprice", ("price",), ()),
        ("for x in xs:\n    total += x\ntotal", ("xs", "total"), ()),
        ("if vip:\n    off = 1\noff", ("vip",), ("off",)),
        ("def f():\n    return rate * k\nk = 2\nf()", ("rate",), ()),
        ("max = max(a, min)\nmax", ("a", "min"), ()),
        ("sorted(xs, key=len)[0] + string + type", ("xs", "string", "type"), ()),
        ("string.digits + string.upper()", ("string",), ()),
        ("isinstance(x, (int, str)) or type(x) == float or list", ("x", "list"), ()),
        ("def apply(f, type):\n    return f(type)\napply(abs, type)", ("type",), ()),
        ("(n := len(xs)) * n", ("xs",), ()),
    ],
)
def test_a_name_that_is_read_before_it_is_assigned_is_an_input(text, inputs, optional):
    formula = pinfold.formula(text)
    assert (formula.inputs, formula.optional_inputs) == (inputs, optional)


def test_a_name_that_only_some_paths_assign_takes_the_input_if_there_is_one():
    formula = pinfold.formula("if vip:\n    off = 1\noff")
    assert (formula.row({"vip": True}), formula.row({"vip": False, "off": 5})) == (1, 5)
    with pytest.raises(NameError, match="'off' is not defined"):
        formula.row({"vip": False})
    assert pinfold.formula("if vip:\n    off = 1\noff", missing="none").row({}) is None


def test_a_formula_may_be_indented_as_a_whole():
    text = """
        # Twice, and one more.
        x = n * 2
        if x > 4:
            return 'é' + str(x // (n - 3))
        x + 1
    """
    assert pinfold.formula(text)(1) == 3
    with pytest.raises(ZeroDivisionError) as caught:
        pinfold.formula(text)(3)
    assert (caught.value.line, caught.value.span.text) == (5, "x // (n - 3)")
    (problem,) = refusal(pinfold.formula, "    x = nope(1)\n    x")
    assert (problem.line, problem.column, problem.span.text) == (1, 9, "nope")


def test_a_long_text_is_parsed_in_pieces():
    lines = [f"    x = x + {k} if x else [\n1][0]\n    s = '''\n    y = 1'''" for k in range(600)]
    assert pinfold.formula("\n".join(["    x = 0", *lines, "    x"]))() == 1 + sum(range(600))
    (problem,) = refusal(pinfold.formula, "\n".join(["x = 0", *["x = x + 1  # again"] * 2000, "x = = 1", "x"]))
    assert problem.line == 2002


@pytest.mark.parametrize("backend", BACKENDS)
def test_numbers_and_loops_run_on_every_back_end(backend):
    text = (
        "def step(k):\n    return k // 2 if k % 2 == 0 else 3 * k + 1\ncount = 0\nwhile n != 1:\n"
        "    n = step(n)\n    count += 1\ncount"
    )
    formula = pinfold.formula(text, backend=backend)
    assert formula(27) == 111
    assert formula.columns({"n": np.array([1, 6, 27])}).tolist() == [0, 8, 111]


def test_columns_rules_and_pickles():
    text = "words = s.split()\nif not words:\n    return None\nwords.sort()\nwords[0]"
    formula = pickle.loads(pickle.dumps(pinfold.formula(text)))
    result = formula.columns(pa.table({"s": ["b a", ""]}))
    assert (result.to_pylist(), result.type) == (["a", None], pa.large_string())
    rules = pinfold.rules(
        {"twice": "def f(x):\n    return 2 * x\nf(first)", "first": text, "bad": "raise ValueError(s)\n1"}
    )
    assert rules.row({"s": "y x"}, on_error="null") == {"twice": "xx", "first": "x", "bad": None}


@MANAGED
def test_the_hosts_containers_never_change_and_their_aliases_are_kept(backend):
    inner = [1]
    record = {"a": inner, "b": {"k": inner, "rows": [[0], [1], [2], [3], inner]}}
    text = "a.append(2)\nb['rows'][0] += [5]\nb['new'] = 1\n(b['k'], b['rows'][-1], b['rows'][0])"
    assert pinfold.formula(text, backend=backend).row(record) == ([1, 2], [1, 2], [0, 5])
    assert record == {"a": [1], "b": {"k": [1], "rows": [[0], [1], [2], [3], [1]]}}


@pytest.mark.parametrize(
    "text",
    [
        "xs.pop()",
        "ys = xs\nys += [2]\n0",
        "def f(a):\n    a[0] = 9\nf(xs)",
        "del xs[0]\n0",
        "[xs][0].clear()",
        "add = xs.append\nadd(1)",
        "list(map(list.clear, [xs]))",
        "box = [xs]\nbox[0] *= 2\n0",
        "for each in [xs]:\n    each.reverse()\n0",
        "ys = []\nif xs:\n    ys = xs\nys.sort()",
        "(xs or []).sort()",
        "ys = {'k': xs}.copy()\nys['k'].sort()",
        "given().sort()",
        "ys = []\ndef f():\n    global ys\n    ys = xs\nf()\nys.sort()",
        "list(map(lambda f: f().sort(), [lambda: given()]))",
        "(ys := xs).sort()",
    ],
)
def test_no_way_of_mutating_reaches_the_host(text):
    xs = [2, 1]
    pinfold.formula(text, functions={"given": lambda: xs}).row({"xs": xs})
    assert xs == [2, 1]


def test_each_rule_and_each_row_has_its_own_copy():
    rules = pinfold.rules({"a": "xs.append(1)\nxs", "b": "a.append(2)\nxs.append(3)\n(a, xs)", "c": "xs"})
    assert rules.row({"xs": []}) == {"a": [1], "b": ([1, 2], [3]), "c": []}
    counted = pinfold.formula("seen.append(n)\nlen(seen)").columns({"n": np.arange(3)}, params={"seen": []})
    assert counted.tolist() == [1, 1, 1]


def test_a_declared_object_is_read_only():
    assert pinfold.formula("order.tags.append('b')\norder.tags", {"order": Order})(ORDER) == ["a", "b"]
    assert ORDER.tags == ["a"]
    assert codes(pinfold.formula, "order.tier = 1\n0", {"order": Order}) == ["formula.syntax"]
    assert pinfold.formula("max(order.lines, key=lambda line: line.price)", {"order": Order})(ORDER) is ORDER.lines[0]


def test_only_a_counter_fills_in_a_key():
    table = defaultdict(list)
    assert pinfold.formula("c['x'] += 2\nc")(Counter()) == Counter(x=2)
    with pytest.raises(KeyError):
        pinfold.formula("d['x'].append(1)")(table)
    assert not table


def test_a_host_function_gets_plain_values_that_the_code_cannot_change_later():
    kept = []
    pinfold.formula("xs = [1]\nkeep([xs, zip(xs, xs), {1: 2}.keys()])\nxs.append(2)", functions={"keep": kept.append})()
    assert kept == [[[1], [(1, 1)], [1]]]


def test_what_a_host_function_raises_can_be_caught():
    def risky(x):
        raise KeyError(x)

    text = "try:\n    risky(1)\nexcept LookupError as error:\n    return str(error)"
    assert pinfold.formula(text, functions={"risky": risky})() == "1"


def test_nulls_propagate_through_statements_and_the_library():
    formula = pinfold.formula("t = 0\nt += x\n(t, list(xs), isinstance(x, int))", nulls="propagate")
    assert formula(x=None, xs=None) == (None, None, False)


@pytest.mark.parametrize("ssa", ["off", "require"])
def test_the_passes_do_not_merge_reads_across_a_change(ssa):
    text = (
        "ys = xs + [1]\nzs = xs + [1]\nbefore = len(ys), ys[0]\nfor k in range(3):\n    ys.insert(0, len(ys))\n"
        "(before, len(ys), ys[0], zs)"
    )
    assert pinfold.formula(text, {"xs": list}, backend="python", ssa=ssa)([7]) == ((2, 7), 5, 4, [7, 1])

"""A part that has no machine code does not take the rest of a table's formula with it."""

import random
from datetime import date
from unittest import mock

import polars as pl
import pyarrow as pa
import pyarrow.compute
import pytest
from support.tiers import counting_rows_in_bytecode

import pinfold
from pinfold.embed import kernels, tiers

ROWS = 2500
NUMERIC = {"a": "x * n + 1", "b": "x / (n + 20) - 3", "c": "n * n - 2 * n > x", "d": "max(x, 2.5) * a + b"}


@pytest.fixture(autouse=True)
def every_table_is_hot(monkeypatch):
    monkeypatch.setattr(kernels, "HOT_ROWS", 0)


def table(rows=ROWS):
    draw = random.Random(rows)
    words = ["ab", "é b", "12", "", "a much longer text, with a comma", "2024-02-29", '{"k": 3}']
    return pa.table({
        "x": [draw.uniform(0, 9) for _ in range(rows)],
        "n": [draw.randint(-3, 9) for _ in range(rows)],
        "s": [draw.choice(words) for _ in range(rows)],
        "maybe": [draw.choice([None, *words]) for _ in range(rows)],
        "item": [{"q": draw.randint(0, 5), "name": draw.choice(words)} for _ in range(rows)],
    })  # fmt: skip


def outcome(code, source, **options):
    try:
        found = code.columns(source, **options)
    except pinfold.Trap as trap:
        return type(trap), trap.row, str(trap)
    return (found.schema if hasattr(found, "schema") else found.type), found.to_pylist()


def hot(make, text, source, **options):
    """The formula or rules under "auto", once they have whatever kernel they are to have for that table."""
    code = make(text, **options)
    code.columns(source, on_error="null")
    code.explain()
    return code


def compare(make, text, source=None, **options):
    """Gives how many rows ran wholly as bytecode although they have a value, and what `explain` says."""
    source = table() if source is None else source
    auto, bytecode = hot(make, text, source, **options), make(text, backend="python", **options)
    with counting_rows_in_bytecode() as rows:
        found = outcome(auto, source, on_error="null")
    assert found == outcome(bytecode, source, on_error="null")
    said = auto.explain()
    if isinstance((raised := outcome(bytecode, source))[0], type):
        outcome(auto, source)
        auto.explain()
        assert outcome(auto, source) == raised
    return len(rows), said


@pytest.mark.parametrize(
    "slow",
    [
        "re.sub('[ab]', '-', s)",
        "len(re.sub('[ab]', '--', s)) * a",
        "json.dumps(item) if n > 0 else None",
        "[json.dumps(word) for word in s.split()]",
        "s.split(',')",
        "total = 0\nfor word in s.split():\n    if re.match('a', word):\n        break\n    total += 1\ntotal + n",
        "seen = [n]\nseen.append(len(json.dumps(seen)))\nseen.append(1)\nsum(seen) * x",
        "def quoted(text):\n    return json.dumps(text)\nif n > 3:\n    return 0\nlen(quoted(s)) + len(quoted('a'))",
        "len(json.dumps(item.name)) + item.q",
        "(datetime.strptime('2024-03-0' + str(n % 9 + 1), '%Y-%m-%d').date() - date(2024, 1, 1)).days + n",
    ],
)
def test_the_other_rules_stay_native(slow):
    rows, said = compare(pinfold.rules, NUMERIC | {"slow": slow, "after": "item.q + a"})
    assert rows == 0
    assert "in use: native for columns" in said and "bytecode finished some of columns" in said


def test_a_rule_may_read_a_slow_one():
    rules = NUMERIC | {"clean": "re.sub('b', 'é', maybe)", "loud": "clean.upper() + s", "size": "len(clean) * n"}
    assert compare(pinfold.rules, rules, nulls="propagate")[0] == 0


def test_a_slow_part_beside_a_loop():
    text = "total = len(json.dumps(s))\nfor k in range(n + 9):\n    total += k * total % 7\ntotal"
    rows, said = compare(pinfold.formula, text)
    assert rows == 0 and "at line 1 `json.dumps` has no machine code" in said


def test_a_slow_part_fails_only_the_rows_that_reach_it():
    slow = "len(json.dumps(json.loads(s))) if s[:1] in '{1' and s or n == 9 and x < 0.2 else -1"
    rows, _ = compare(pinfold.rules, NUMERIC | {"slow": slow})
    assert 0 < rows < 20


def test_an_earlier_failure_in_the_kernel_comes_first():
    source = pa.table({"x": [1.0] * 3, "n": [1, -20, 1], "s": ["1", "1", "no JSON"]})
    rules = NUMERIC | {"slow": "len(json.dumps(json.loads(s)))"}
    compare(pinfold.rules, rules, source)
    assert outcome(pinfold.rules(rules), source)[1] == 1


def test_a_rare_path_gives_up_its_own_rows():
    rows, said = compare(pinfold.formula, "json.loads('[1.5]')[0] if x < 0.02 else x * n")
    assert rows == sum(x < 0.02 for x in table()["x"].to_pylist()) > 0
    assert "`json.loads` has no machine code" in said


def test_what_is_all_slow_stays_on_bytecode():
    rows, said = compare(pinfold.formula, "json.dumps(s)")
    assert rows == ROWS and "in use: python for columns" in said


def test_a_slow_part_has_no_more_than_the_limits():
    rules = NUMERIC | {"slow": "len(json.dumps([0] * (10**5 if n == 9 else 1)))"}
    code = hot(pinfold.rules, rules, table().filter(pa.compute.field("n") < 9), limits=pinfold.Limits(fuel=10**6))
    with pytest.raises(pinfold.LimitExceeded, match="fuel"):
        code.columns(table(), on_error="null")


@pytest.mark.parametrize(
    "layout", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())], ids=str
)
def test_matches_is_arrows(layout):
    source = table(20_000)
    source = source.set_column(3, "maybe", source["maybe"].cast(layout)).slice(3)
    text = r"maybe is not None and (matches(maybe, '^\\pL b$') or n > 0 and matches(maybe, r'\d{2}|,'))"
    with mock.patch.object(pa.compute, "match_substring_regex", wraps=pa.compute.match_substring_regex) as kernel:
        rows, said = compare(pinfold.formula, text, source)
    assert rows == 0 and kernel.called and "some of columns" not in said


def test_matches_of_a_null_fails_its_row():
    assert compare(pinfold.formula, "matches(maybe, 'a')")[0]


def test_arrow_is_not_given_a_search_that_could_outlast_the_limit():
    frame = pl.DataFrame({"s": ["a" * 100_000]}).select(pl.col("s").gather([0] * 1000))
    formula = hot(pinfold.formula, "matches(s, '(a?){200}b')", frame[:0], limits=pinfold.Limits(seconds=0.05))
    with mock.patch.object(pa.compute, "match_substring_regex") as kernel, pytest.raises(pinfold.LimitExceeded):
        formula.columns(frame)
    assert not kernel.called


def test_a_table_starts_again_once_its_kernel_is_ready():
    source, evaluate = pa.table({"day": [date(2024, 1, 31)] * 100_000}), tiers.RowFunction.__call__
    formula = pinfold.formula("day.isoformat()")

    def slowly(*arguments):
        formula.explain()  # It waits for the compile.
        return evaluate(*arguments)

    impatient = mock.patch.multiple(kernels, _SECONDS_PER_ROW=0, _SECONDS_PER_INSTRUCTION=0)
    with impatient, mock.patch.object(tiers.RowFunction, "__call__", slowly), counting_rows_in_bytecode() as rows:
        assert formula.columns(source).to_pylist() == ["2024-01-31"] * 100_000
    assert len(rows) <= 1024

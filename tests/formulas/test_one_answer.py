"""A formula has one answer, whether its inputs are flat or nested, declared or not, in a call or in a column.

Each way of running it is the oracle of the others. `PINFOLD_SEEDS` scales the number of examples.
"""

import dataclasses
import os
import re
from datetime import date
from decimal import Decimal
from typing import TypedDict

import pyarrow as pa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.outcomes import trapped

import pinfold

TYPES = {"i": int, "j": int, "x": float, "p": bool, "m": Decimal, "s": str, "d": date, "o": int | None, "xs": list[int]}
Fields = dataclasses.make_dataclass("Fields", TYPES.items())
Keys = TypedDict("Keys", TYPES)
ARROW = pa.schema(
    {"i": "int64", "j": "int64", "x": "float64", "p": "bool", "m": pa.decimal128(9, 2), "s": "string", "d": "date32"}
    | {"o": "int64", "xs": pa.list_(pa.int64())}
)

small = st.integers(-4, 12)
records = st.fixed_dictionaries(
    {
        "i": small | st.sampled_from([2**53 + 1, -(2**62)]),
        "j": small,
        "x": st.sampled_from([0.0, -0.0, 0.1, 2.5, -3.0, 0.1 + 0.2, 1e17]),
        "p": st.booleans(),
        "m": st.integers(-500, 2000).map(lambda cents: Decimal(cents).scaleb(-2)),
        "s": st.sampled_from(["", "a", "12"]),
        "d": st.dates(date(2020, 1, 1), date(2030, 1, 1)),
        "o": st.none() | small,
        "xs": st.lists(small, max_size=3),
    }
)
LEAVES = "i; j; x; p; m; 0; 2; 0.5; 0.1; len(s); d.month; coalesce(o, 1); (o or 0); sum(xs); (0 if o is None else o)"
FORMS = """{} + {}; {} - {}; {} * {}; {} / {}; {} // {}; {} % {}; {} ** j; -{}; abs({}); round({}); round({}, 1)
    int({}); float({}); min({}, {}); max({}, {}, {}); clamp({}, {}, {}); {} if {} else {}; {} and {}; {} or {}
    {} < {}; {} == {}; not {}; {} in (0, 0.5, 2); [{}, {}][p]; max([{}, {}])
    sum(v * {} for v in xs); len(str({})); coalesce(None, {})"""


def extended(inner):
    def filled(form):
        return st.tuples(*[inner] * form.count("{}")).map(lambda parts: f"({form.format(*parts)})")

    return st.sampled_from([form.strip() for form in re.split("[;\n]", FORMS)]).flatmap(filled)


def formulas(leaves):
    return st.recursive(st.sampled_from(leaves), extended, max_leaves=6)


def nested(text):
    return re.sub(rf"(?<![\w.])({'|'.join(TYPES)})\b", r"r.\1", text)


def outcome(text, types, run):
    return trapped(lambda: run(pinfold.formula(text, types)))


def stands_for(cell, answer):
    """Whether a column's cell is a call's answer, converted to the column's type."""
    if answer.endswith("Error") or cell == "OverflowError":
        return cell in (answer, "OverflowError")
    value, answer = (eval(each, {"Decimal": Decimal, "inf": 1e999, "nan": None}) for each in (cell, answer))
    if type(value) is Decimal:
        return abs(value - Decimal(str(+answer))) <= Decimal("1e-14") * max(abs(value), 1)
    return (
        value == answer and [bool, int, float].index(type(value)) >= [bool, int, float].index(type(answer))
        if value is not None
        else answer is None
    )


def assert_one_answer(text, record, knows_money_alike):
    answer = outcome(text, TYPES, lambda formula: formula.row(record))
    assert outcome(text, None, lambda formula: formula.row(record)) == answer
    assert outcome(text, Fields, lambda formula: formula.row(Fields(**record))) == answer
    assert outcome(nested(text), {"r": Fields}, lambda formula: formula(Fields(**record))) == answer
    assert outcome(nested(text), {"r": Keys}, lambda formula: formula(record)) == answer
    if knows_money_alike:
        assert outcome(nested(text), None, lambda formula: formula.row({"r": record})) == answer
    table = pa.Table.from_pylist([record], ARROW)
    structs = pa.table({"r": table.to_struct_array()})
    for source, types, columns in [(text, None, table), (text, TYPES, table), (nested(text), None, structs)]:
        cell = outcome(source, types, lambda formula, columns=columns: formula.columns(columns)[0].as_py())
        assert stands_for(cell, answer), (source, cell, answer)


EXAMPLES = settings(
    max_examples=12 * int(os.environ.get("PINFOLD_SEEDS", "12")),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@EXAMPLES
@given(formulas(LEAVES.split("; ")), records)
def test_any_formula(text, record):
    """Inside an undeclared dict, a `Decimal` is not known until it is read, so the second rule on money is off."""
    assert_one_answer(text, record, knows_money_alike=not re.search(r"\bm\b", text))


@EXAMPLES
@given(formulas(LEAVES.split("; ")), records)
def test_money_beside_a_float_from_the_data(text, record):
    """With a source of floats the second rule is off everywhere, and the first must hold alike."""
    assert_one_answer(f"({text} if x == x else m)", record, knows_money_alike=True)

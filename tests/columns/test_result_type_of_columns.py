"""A result column's type follows from the formula and the types of its inputs, whichever rows the table has."""

import enum
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import NotRequired, TypedDict
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.tables import EVERY_BACKEND, kind_of, values_of

import pinfold


class Tier(enum.Enum):
    GOLD = "gold"
    NEW = "new"


ID, NOON = UUID(int=5), time(12)
COLUMNS = {
    "n": pa.array([1, 0, None]),
    "s": pa.array(["gold", "new", None]),
    "naive": pa.array([0, 1, None], pa.timestamp("us")),
    "zoned": pa.array([0, 1, None], pa.timestamp("us", "Europe/Oslo")),
    "clock": pa.array([NOON, None, None], pa.time32("s")),
    "blob": pa.array([b"ab", None, None], pa.binary(2)),
    "times": pa.array([[0], [], None], pa.list_(pa.timestamp("us", "UTC"))),
}
ARROW = pa.table(COLUMNS | {"id": pa.array([ID.bytes, None, None], pa.uuid())})
POLARS = pl.DataFrame(pa.table(COLUMNS))
MIXTURES = [
    "n if n else 'none'",
    "zoned if n else naive",
    "clock if n else 'none'",
    "clock if n else blob",
    "[n if n else 'none']",
    "{'a': zoned if n else naive}",
]


def parts_of(table):
    return [table[:0], *(table[row : row + 1] for row in range(len(table))), table]


def one_type(formula, table, **options):
    """The type of the result over no rows, each row and all rows, and the values of all rows."""
    results = [formula.columns(part, **options) for part in parts_of(table)]
    ((_, kind),) = set(map(kind_of, results))
    return kind, values_of(results[-1])


@pytest.mark.parametrize("text", MIXTURES)
def test_arrow_refuses_a_mixture_whatever_the_rows(text):
    for part in parts_of(ARROW):
        with pytest.raises(pinfold.InputError, match=r'`mixed` may mix .* into="numpy"'):
            pinfold.rules({"one": "1", "mixed": text}).columns(part, on_error="null")


@pytest.mark.parametrize("text", MIXTURES)
def test_the_others_hold_a_mixture_as_objects(text):
    formula = pinfold.formula(text)
    expected = [formula.row(row) for row in pa.table(COLUMNS).to_pylist()]
    assert one_type(formula, POLARS) == ("Object", expected)
    assert one_type(formula, ARROW, into="numpy") == ("object", expected)


@pytest.mark.parametrize(
    ("text", "kind", "first"),
    [
        ("clock", pa.time32("s"), NOON),
        ("clock if n else None", pa.time32("s"), NOON),
        ("coalesce(blob if n else None, blob)", pa.binary(2), b"ab"),
        ("id", pa.uuid(), ID),
        ("[id]", pa.list_(pa.uuid()), [ID]),
        ("{'at': clock, 'id': id}", pa.struct({"at": pa.time32("s"), "id": pa.uuid()}), {"at": NOON, "id": ID}),
        ("n == 1 and 'yes' or 'no'", pa.large_string(), "yes"),
        ("{'n': n, 'gap': None}", pa.struct({"n": pa.int64(), "gap": pa.null()}), {"n": 1, "gap": None}),
        (
            "{'n': n, 's': 'a'} if n else {'n': None, 's': s}",
            pa.struct({"n": pa.int64(), "s": pa.string()}),
            {"n": 1, "s": "a"},
        ),
    ],
)
def test_arrow_types(text, kind, first):
    found, values = one_type(pinfold.formula(text), ARROW)
    assert (found, values[0]) == (str(kind), first)


@pytest.mark.parametrize(("text", "kind", "first"), [("clock", "Time", NOON), ("[blob]", "List(Binary)", [b"ab"])])
def test_polars_types(text, kind, first):
    found, values = one_type(pinfold.formula(text), POLARS)
    assert (found, values[0]) == (kind, first)


@pytest.mark.parametrize(
    ("text", "types", "kind", "first"),
    [
        ("id", {"id": UUID}, pa.uuid(), ID),
        ("clock", {"clock": object}, pa.time32("s"), NOON),
        ("s", {"s": Tier}, pa.large_string(), "gold"),
        ("[s if n else 'none']", {"s": Tier, "n": int}, pa.list_(pa.string()), ["gold"]),
        ("times", {"times": list}, COLUMNS["times"].type, [datetime(1970, 1, 1, tzinfo=UTC)]),
        ("times", {"times": list[datetime]}, COLUMNS["times"].type, [datetime(1970, 1, 1, tzinfo=UTC)]),
    ],
)
def test_arrow_types_of_what_is_declared(text, types, kind, first):
    found, values = one_type(pinfold.formula(text, types), ARROW)
    assert (found, values[0]) == (str(kind), first)


class Offer(TypedDict):
    amount: Decimal | None
    tier: NotRequired[Tier]


class Link(TypedDict):
    next: "Link | None"


def test_a_declared_dict_is_a_struct_of_its_fields():
    formula = pinfold.formula("{'amount': n, 'tier': 'gold'} if n else {'amount': None}", returns=Offer)
    kind = pa.struct({"amount": pa.decimal128(38, 18), "tier": pa.string()})
    nothing = {"amount": None, "tier": None}
    assert one_type(formula, ARROW) == (str(kind), [{"amount": 1, "tier": "gold"}, nothing, nothing])


@pytest.mark.parametrize(
    ("declared", "value"), [(Offer, {"amount": Decimal(1), "note": "a"}), (Link, {"next": {"next": None}})]
)
def test_a_declared_dict_loses_nothing(declared, value):
    assert pinfold.formula("x", {"x": declared}).columns(pa.table({"x": [value]})).to_pylist() == [value]


def test_pandas_holds_members_and_polars_their_values():
    formula = pinfold.formula("s if n else 'none'", {"s": Tier, "n": int})
    assert one_type(formula, POLARS) == ("String", ["gold", "none", "none"])
    assert one_type(formula, pd.DataFrame({"s": ["gold", "new"], "n": [1, 0]})) == ("object", [Tier.GOLD, "none"])


def test_polars_holds_members_in_a_mixture():
    formula = pinfold.formula("s if n else 0", {"s": Tier, "n": int})
    assert one_type(formula, POLARS) == ("Object", [Tier.GOLD, 0, 0])


@pytest.mark.parametrize(
    ("zone", "name"), [(ZoneInfo("Asia/Tokyo"), "Asia/Tokyo"), (timezone(-timedelta(hours=3, minutes=30)), "-03:30")]
)
def test_a_parameter_has_its_zone(zone, name):
    start = datetime(2030, 1, 1, tzinfo=zone)
    formula, params = pinfold.formula("start + timedelta(n)", nulls="propagate"), {"start": start}
    expected = [start + timedelta(1), start, None]
    assert one_type(formula, ARROW, params=params) == (f"timestamp[us, tz={name}]", expected)
    assert one_type(formula, pd.DataFrame({"n": pd.array([1, 0, None])}), params=params)[1] == expected
    assert one_type(pinfold.formula("start if n else zoned"), ARROW, params=params)[0] == "timestamp[us, tz=UTC]"


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize(
    ("cls", "value", "text", "kind"),
    [(int, 2, "x * 2", "Int64"), (float, 2, "x", "Float64"), (datetime, datetime(2030, 1, 1), "x", "datetime64[us]")],
)
def test_a_declared_type_fixes_that_of_a_column_of_objects(cls, value, text, kind, backend):
    formula = pinfold.formula(text, {"x": cls}, backend=backend)
    frame = pd.DataFrame({"x": pd.Series([value, None], dtype=object)})
    assert one_type(formula, frame, on_error="null") == (kind, [formula(value), None])


def test_a_declared_type_fixes_that_of_a_column_of_nulls():
    assert pinfold.formula("x", {"x": Decimal}).columns({"x": pa.nulls(2)}).type == pa.decimal128(38, 18)


def test_objects_have_the_type_that_they_share():
    doubled = pinfold.formula("x * 2")
    kinds = [doubled.columns(pd.DataFrame({"x": each}, dtype=object)).dtype for each in ([1], [0.5], [1, "a"])]
    assert kinds == [np.int64, np.float64, object]


@pytest.mark.parametrize(
    ("column", "text", "kind"),
    [
        (pd.Categorical([date(2030, 1, 1), None]), "x.year", "Int64"),
        (pd.Categorical([1, "a"]), "x == 1", "boolean"),
        (pd.arrays.SparseArray([0, 5]), "x * 2", "Int64"),
    ],
)
def test_a_dtype_that_is_read_as_objects_still_gives_the_type(column, text, kind):
    assert one_type(pinfold.formula(text), pd.DataFrame({"x": column}), on_error="null")[0] == kind

"""Formulas over the host's own classes: what can be read, what is refused, and when."""

from __future__ import annotations

import enum
import pickle
from collections import ChainMap, Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypedDict, TypeVar
from uuid import UUID

import pytest
from support.outcomes import BACKENDS, refusal, trapped

import pinfold

T = TypeVar("T")
Sku = NewType("Sku", str)


class Untouchable:
    """A base whose special methods fail the test if they run."""

    def _fail(self, *arguments):
        pytest.fail("a method of the host's object ran")

    __eq__ = __hash__ = __str__ = __format__ = __bool__ = __iter__ = __lt__ = __gt__ = __len__ = _fail


class Tier(enum.Enum):
    GOLD = "gold"
    NEW = "new"

    @classmethod
    def _missing_(cls, value):
        return cls.GOLD


class Priority(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclass(eq=False, repr=False)
class Line(Untouchable):
    sku: Sku
    qty: Annotated[int, "pieces"]
    price: Decimal


@dataclass(eq=False, repr=False)
class Customer(Untouchable):
    name: str
    tier: Tier
    referrer: Customer | None = None
    _secret: str = "hidden"

    @property
    def computed(self):
        pytest.fail("a property ran")


class Point(NamedTuple):
    x: int
    y: float


class Note(TypedDict):
    stars: int
    text: NotRequired[str]


@dataclass(frozen=True)
class Zone:
    code: str


@dataclass
class Order:
    id: UUID
    customer: Customer
    lines: list[Line]
    rates: dict[Tier, int]
    state: Literal["open", "paid"]
    at: Point
    note: Note
    extra: Any
    coupon: str | None = None


@dataclass
class Box(Generic[T]):
    content: T


LINES = [Line("a", 2, Decimal("1.5")), Line("b", 1, Decimal(4))]
ANN = Customer("Ann", Tier.GOLD)
ORDER = Order(UUID(int=5), ANN, LINES, {Tier.GOLD: 8}, "open", Point(1, 2.0), {"stars": 4}, ANN)


@pytest.mark.parametrize("backend", ["interpreter", "python", "auto"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("customer.tier == 'gold'", True),
        ("(customer.tier, customer.tier.name, customer.tier.value)", (Tier.GOLD, "GOLD", "gold")),
        ("(id, str(id))", (ORDER.id, str(ORDER.id))),
        ("customer.referrer.name if customer.referrer else coupon is None", True),
        ("sum(line.qty * line.price for line in lines)", Decimal("7.0")),
        ("max((line.price, line) for line in lines)[1].sku", "b"),
        ("(lines[0] == lines[1], lines[1] in lines, all(lines))", (False, True, True)),
        ("len({line for line in lines + lines})", 2),
        ("f'{customer}'", "Customer(name='Ann', tier='gold', referrer=None)"),
        ("(rates[customer.tier], rates.get('new', 0), rates.get(customer.name))", (8, 0, None)),
        ("(at.x, at[1], at == (1, 2))", (1, 2.0, True)),
        ("(note.stars, note.get('text', ''))", (4, "")),
    ],
)
def test_reading(text, expected, backend):
    assert trapped(pinfold.formula(text, Order, backend=backend).row, ORDER) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("customer.nme", "Customer has no field `nme`; did you mean `name`?"),
        ("customer._secret", "no field `_secret`"),
        ("customer['_' + 'secret']", "indexing cannot be used on Customer"),
        ("customer.computed", "no field `computed`"),
        ("customer.tier.rank", "Tier has no field `rank`"),
        ("[line.qt for line in lines]", "did you mean `qty`?"),
        ("lines[0].sku + 1", "`+` cannot be used on str and int"),
        ("customer.tier == 'gld'", "did you mean `gold`?"),
        ("state in ('open', 'closed')", "'closed' is not among the values"),
        ("rates['gld']", "did you mean `gold`?"),
        ("rates.get('gld')", "did you mean `gold`?"),
        ("{'gld': 1}.get(customer.tier, 0)", "did you mean `gold`?"),
        ("{'gld': 1}[customer.tier]", "did you mean `gold`?"),
    ],
)
def test_refused_when_compiled(text, message):
    assert message in refusal(pinfold.formula, text, Order)[0].message


@pytest.mark.parametrize("backend", ["interpreter", "python"])
@pytest.mark.parametrize(
    ("text", "changes", "error"),
    [
        ("customer.name", {"customer": LINES[0]}, "TypeError"),
        ("[line.qty for line in lines]", {"lines": [Line("a", "2", 1)]}, "TypeError"),
        ("customer.tier == 'gold'", {"customer": Customer("Bo", "tin")}, "ValueError"),
        ("customer.tier == 'gold'", {"customer": Customer("Bo", Priority.LOW)}, "TypeError"),
        ("[tier == 'gold' for tier in rates]", {"rates": {"tin": 1}}, "ValueError"),
        ("extra._secret", {}, "AttributeError"),
        ("extra.computed", {}, "AttributeError"),
        ("str(extra)", {"extra": Untouchable()}, "TypeError"),
        ("sorted(lines)", {}, "TypeError"),
        ("f'{customer:>5}'", {}, "TypeError"),
    ],
)
def test_refused_when_read(text, changes, error, backend):
    assert trapped(pinfold.formula(text, Order, backend=backend).row, replace(ORDER, **changes)) == error


def test_a_literal_field_has_only_its_values():
    with pytest.raises(pinfold.Trap, match="'lost' is not among the values"):
        pinfold.formula("order.state == 'paid'", {"order": Order})(replace(ORDER, state="lost"))


@pytest.mark.parametrize("text", ["c == c", "str(c)", "{c}"])
def test_a_cycle_ends_at_a_limit(text):
    customer = Customer("Ann", Tier.NEW)
    customer.referrer = customer
    assert trapped(pinfold.formula(text, {"c": Customer}), customer) == "LimitExceeded"


def test_a_dict_serves_as_a_record():
    assert pinfold.formula("c.tier.name", {"c": Customer})({"tier": "new"}) == "NEW"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_class_of_scalars(backend):
    @dataclass
    class Job:
        cost: float
        priority: Priority

    assert pinfold.formula("cost * priority", Job, backend=backend).row(Job(1.5, Priority.HIGH)) == 3.0


def test_local_classes_that_name_each_other():
    @dataclass
    class Inner:
        count: int

    @dataclass
    class Outer:
        items: list[Inner]

    assert pinfold.formula("items[0].count", Outer).row(Outer([Inner(3)])) == 3
    assert "did you mean `count`?" in refusal(pinfold.formula, "items[0].cont", Outer)[0].message


def test_a_subclass_shows_only_the_declared_fields():
    @dataclass
    class Special:
        code: str

    @dataclass
    class Derived(Special):
        more: int

    assert pinfold.formula("str(z)", {"z": Special})(Derived("a", 1)) == "Special(code='a')"
    assert pinfold.formula("code * more", Derived).row(Derived("a", 2)) == "aa"


def test_a_generic_class_declares_its_arguments():
    assert pinfold.formula("box.content.sku", {"box": Box[Line]})(Box(LINES[0])) == "a"


def test_pydantic_with_a_later_class():
    pydantic = pytest.importorskip("pydantic")

    class Parent(pydantic.BaseModel):
        child: Child

    class Child(pydantic.BaseModel):
        age: int

    assert pinfold.formula("child.age", Parent).row(Parent.model_construct(child=Child(age=3))) == 3
    assert "no field `aeg`" in refusal(pinfold.formula, "child.aeg", Parent)[0].message


def test_attrs():
    attrs = pytest.importorskip("attrs")

    @attrs.define
    class Account:
        balance: int
        _pin: int

    assert pinfold.formula("str(a)", {"a": Account})(Account(5, 1234)) == "Account(balance=5)"


@pytest.mark.parametrize(
    ("key_type", "there", "absent"),
    [(Zone, Zone("a"), Zone("b")), (tuple[Tier, str], (Tier.NEW, "a"), (Tier.GOLD, "a")), (Tier, Tier.NEW, Tier.GOLD)],
)
def test_the_hosts_keys_are_found(key_type, there, absent):
    formula = pinfold.formula("(key in keys, table.get(key))", {"key": key_type, "keys": set, "table": dict})
    assert formula(there, {there}, {there: 1}) == (True, 1)
    assert formula(absent, {there}, {there: 1}) == (False, None)


@pytest.mark.parametrize("backend", ["interpreter", "python"])
@pytest.mark.parametrize(
    ("text", "if_ok", "otherwise"),
    [
        ("tier if ok else 'none'", Tier.GOLD, "none"),
        ("tier if ok else 'new'", Tier.GOLD, Tier.NEW),
        ("tier if ok else 'a' if name else 'b'", Tier.GOLD, "a"),
        ("tier if ok else len(name)", Tier.GOLD, 4),
        ("tier if ok else [tier]", Tier.GOLD, [Tier.GOLD]),
        ("ok and tier or 'none'", Tier.GOLD, "none"),
        ("{'t': [where(ok, tier, '-')]}", {"t": [Tier.GOLD]}, {"t": ["-"]}),
        ("id if ok else 'none'", ORDER.id, "none"),
        ("class_of(tier if ok else 'none')", "Tier", "str"),
        ("tier.value if ok else 'none'", "gold", "none"),
        ("tier if ok else name", "gold", "gold"),
    ],
)
def test_a_member_beside_other_values(text, if_ok, otherwise, backend):
    types = {"tier": Tier, "id": UUID, "name": str, "ok": bool}
    formula = pinfold.formula(text, types, functions=FUNCTIONS, backend=backend)
    assert [repr(formula(Tier.GOLD, ORDER.id, "gold", ok)) for ok in (True, False)] == [repr(if_ok), repr(otherwise)]


A, B = Zone("a"), Zone("b")


def codes_of(zones: set[Zone]) -> list:
    return sorted(repr(zone) for zone in zones if type(zone) is Zone)


@pytest.mark.parametrize("backend", ["interpreter", "python"])
@pytest.mark.parametrize(
    ("text", "returns", "expected"),
    [
        ("{z for z in zones}", None, {A, B}),
        ("{z for z in zones}", set[Zone], {A, B}),
        ("{z for z in anything}", None, {A, B}),
        ("{z: z.code for z in zones}", None, {A: "a", B: "b"}),
        ("{z: 1 for z in zones}.keys()", None, [A, B]),
        ("[pair for pair in {(zones[0], tier)}]", None, [(A, Tier.NEW)]),
        ("{'seen': {zones[1]}}", None, {"seen": {B}}),
        ("{'seen': {zones[1]}}", {"seen": set[Zone]}, {"seen": {B}}),
        ("codes_of({zones[1]})", None, [repr(B)]),
    ],
)
def test_sets_and_keys_come_back_as_instances(text, returns, expected, backend):
    types = {"zones": list[Zone], "anything": list, "tier": Tier}
    formula = pinfold.formula(text, types, returns=returns, functions={"codes_of": codes_of}, backend=backend)
    assert formula([A, B, Zone("a")], [A, B], Tier.NEW) == expected


def test_a_set_of_what_python_cannot_hash_stays_in_the_formula():
    types, boxes = {"boxes": list[Box]}, [Box(1), Box(1)]
    assert pinfold.formula("len({box for box in boxes})", types)(boxes) == 1
    with pytest.raises(pinfold.Trap, match=r"unhashable type: 'Box'.*make a list"):
        pinfold.formula("{box for box in boxes}", types)(boxes)


def test_the_hosts_own_container_comes_back_itself():
    assert pinfold.formula("lines", Order).row(ORDER) is LINES


def test_a_mapping_is_read_in_place():
    class Lazy(Mapping):
        __iter__ = None

        def __len__(self):
            return 1000

        def __getitem__(self, key):
            return {"a": 1}[key]

    formula = pinfold.formula("(m['a'], m.get('b'), tier.name)", {"m": dict, "tier": Tier})
    assert formula(Lazy(), Tier.NEW) == (1, None, "NEW")


@pytest.mark.parametrize(
    ("table", "expected"), [(Counter(), "0"), (defaultdict(int), "KeyError"), (ChainMap(defaultdict(int)), "KeyError")]
)
def test_only_a_counter_has_absent_keys(table, expected):
    assert trapped(pinfold.formula("table['a']"), table) == expected
    assert not table


def test_a_class_in_functions_stays_opaque():
    (problem,) = refusal(pinfold.formula, "lines[0].qty", Order, functions={"Line": Line})
    assert "reads no field" in problem.message


def promoted(tier: Tier) -> Tier:
    return {Tier.NEW: Tier.GOLD}.get(tier, tier)


def reverse(tiers: list[Tier]) -> list[Tier]:
    return [Tier[tier.name] for tier in reversed(tiers)]


def lowest() -> Tier:
    return Tier.NEW


def sku_of(line: Line) -> str:
    return line.sku


FUNCTIONS = {
    "lowest": lowest,
    "promoted": promoted,
    "reverse": reverse,
    "sku_of": sku_of,
    "class_of": lambda x: type(x).__name__,
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lowest().name", "NEW"),
        ("promoted('new')", Tier.GOLD),
        ("promoted(customer.tier).name", "GOLD"),
        ("reverse(['gold', 'new'])", [Tier.NEW, Tier.GOLD]),
        ("reverse(['gold', 'new'])[0] == 'new'", True),
        ("sku_of(lines[0])", "a"),
        ("[class_of(customer), class_of(customer.tier), class_of(id)]", ["Customer", "Tier", "UUID"]),
    ],
)
def test_host_functions(text, expected):
    assert pinfold.formula(text, Order, functions=FUNCTIONS).row(ORDER) == expected


def test_a_host_function_gets_only_the_class_that_it_asks_for():
    with pytest.raises(pinfold.Trap, match="expected Line, found Customer"):
        pinfold.formula("sku_of(customer)", Order, functions=FUNCTIONS).row(ORDER)


def test_rules_pickle_and_give_null_for_a_bad_field():
    rules = pinfold.rules({"first": "lines[0]", "units": "first.qty", "tier": "customer.tier"}, Order)
    results = pickle.loads(pickle.dumps(rules)).row(replace(ORDER, lines=[Line("a", "2", 1)]), on_error="null")
    assert (results["units"], results["tier"]) == (None, Tier.GOLD)


def test_a_column_of_objects():
    formula = pinfold.formula("order.at.x + 1", {"order": Order})
    assert formula.columns({"order": [ORDER, replace(ORDER, at=None)]}, on_error="null").tolist() == [2, None]

"""Texts that differ only in their literals share code, and are otherwise as if each had been compiled alone."""

import enum
import gc
import os
import pickle
import random
import re
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Literal
from unittest import mock

import pytest
from support import random_formulas, random_values

import pinfold
from pinfold.embed import calls, templates
from pinfold.frontends.python.parse import Parsed

SEEDS = range(int(os.environ.get("PINFOLD_SEEDS", "3")))


@pytest.fixture(autouse=True)
def empty_cache():
    with mock.patch.multiple(templates, _holes={}, _templates={}, _sightings={}):
        yield


def shared(text, *types, **options):
    """The formula, once its template is known, and whether it then needed no parser."""
    for _ in range(templates.SIGHTINGS):
        pinfold.formula(text, *types, **options)
    return unparsed(text, *types, **options)


def unparsed(text, *types, **options):
    with mock.patch.object(Parsed, "_parse", autospec=True, side_effect=Parsed._parse) as parse:
        return pinfold.formula(text, *types, **options), not parse.called


def outcome(function, *arguments):
    try:
        return repr(function(*arguments))
    except pinfold.Error as error:
        return type(error), [(each.start, each.end) for each in [getattr(error, "span", None)] if each]


def with_other_literals(draw, text):
    def other(found):
        if found[0][0] in "'\"":
            return repr(draw.choice(["a", "ab", "", "é b", found[0][1:-1]])) if "\\" not in found[0] else found[0]
        return draw.choice([found[0], "0.25", "12.5", "0.0"] if "." in found[0] else [found[0], "0", "3", "1000"])

    return (
        text
        if "f'" in text or 'f"' in text
        else re.sub(r"""'[^']*'|"[^"]*"|(?<![\w.])\d+(\.\d+)?(?![\w.])""", other, text)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_text_of_a_template_agrees_with_that_text_alone(seed):
    draw, sharing = random.Random(seed), 0
    for turn in range(60):
        if turn % 3:
            model, rows = random_values.generate(draw, draw.choice([1, 2, 3])), random_values.rows(draw, 5)
            types = draw.choice([(), (random_values.TYPES,)])
        else:
            model, types = random_formulas.generate(draw, 2).text, ()
            rows = [dict(zip(random_formulas.TYPES, row, strict=True)) for row in random_formulas.rows(draw, 5)]
        options = draw.choice([{}, {}, {"nulls": "propagate", "missing": "none"}])
        outcome(partial(shared, **options), model, *types)
        for text in (with_other_literals(draw, model) for _ in range(2)):
            try:
                alone = pinfold.formula(text, *types, backend="python", **options)
            except pinfold.CompileError as error:
                with pytest.raises(pinfold.CompileError, match=re.escape(str(error))):
                    pinfold.formula(text, *types, **options)
                continue
            formula, is_shared = unparsed(text, *types, **options)
            sharing += is_shared
            assert [outcome(formula.row, row) for row in rows] == [outcome(alone.row, row) for row in rows], (
                model,
                text,
            )
    assert sharing > 60


def test_money_reads_a_literal_as_it_is_written():
    shared("price * 0.5 if n > 1 else 2.0")
    formula, is_shared = unparsed("price * 1.10 if n > 2 else 0.1")
    assert is_shared
    assert [repr(formula.row({"price": Decimal(3), "n": n})) for n in (3, 0)] == ["Decimal('3.3')", "Decimal('0.1')"]
    assert formula.row({"price": 3, "n": 3}) == 3 * 1.1


def test_a_trap_shows_the_texts_own_place_and_no_other_tenants_literal():
    shared("tier == 'a secret' and 123456 / n")
    formula, is_shared = unparsed("tier == 'é' and 7 / n")
    for record in ({"tier": "é", "n": 0}, {"tier": "é", "n": 0}, {"tier": "é"}):
        with pytest.raises(pinfold.Trap) as caught:
            formula.row(record)
        assert is_shared and caught.value.span.text == ("7 / n" if "n" in record else "n")
        assert "secret" not in str(caught.value) and "tier == 'é'" in str(caught.value)
    (template,) = templates._templates.values()
    assert template.template.source.text == "tier == '' and 0 / n"
    assert "secret" not in formula.explain() and pickle.loads(pickle.dumps(formula)).source == formula.source


class Tier(enum.Enum):
    GOLD = "gold"


@pytest.mark.parametrize(
    ("good", "other", "bad", "types"),
    [
        ("day > date(2024, 1, 31)", "day > date(2025, 2, 28)", "day > date(2025, 2, 30)", None),
        ("matches(s, 'a+')", "matches(s, '[bc]')", "matches(s, '[bc')", None),
        ("tier == 'gold' and n > 1", "tier == 'gold' and n > 22", "tier == 'gilt' and n > 1", {"tier": Tier, "n": int}),
        ("k == 1 or x > 0.5", None, "k == 3 or x > 0.5", {"k": Literal[1, 2], "x": float}),
        ("p = 'a'\nmatches(s, p)", None, "p = '('\nmatches(s, p)", None),
    ],
)
def test_the_checks_on_literals_run_for_each_text(good, other, bad, types):
    assert shared(good, types)[1] and unparsed(other or good, types)[1]
    with pytest.raises(pinfold.CompileError):
        pinfold.formula(bad, types)


@pytest.mark.parametrize(
    "options",
    [
        {"nulls": "propagate"},
        {"returns": float},
        {"limits": pinfold.Limits(seconds=9)},
        {"dialect": pinfold.Dialect.parse("exclude loops")},
        {"functions": {"f": abs}},
    ],
)
def test_every_option_is_part_of_the_key(options):
    assert shared("x + 1")[1]
    assert not unparsed("x + 2", **options)[1] and not unparsed("x + 2", {"x": float})[1]
    assert shared("x + 2", **options)[1]


def test_a_host_function_is_its_formulas_own():
    shared("f(1)", functions={"f": lambda n: n})
    assert pinfold.formula("f(2)", functions={"f": lambda n: -n})() == -2


def test_the_cache_is_bounded():
    with mock.patch.object(templates, "_MOST_TEMPLATES", 5):
        for number in range(12):
            shared(f"x{number} + 1")
    gc.collect()
    assert len(templates._templates) == len(templates._holes) == 5


def test_a_formula_leaves_its_template_when_it_is_hot_or_a_call_is_long():
    formula, is_shared = shared("x * 3 + 1")
    assert is_shared and sum(formula(k) for k in range(21_000)) == sum(range(1, 63_000, 3))
    assert "in use: native for call" in formula.explain()
    formula, is_shared = shared("sum(k * k % 7 for k in range(n))")
    assert is_shared and formula(10) == 19 and formula(7 * 10**7) == 14 * 10**7
    assert "in use: native for call" in formula.explain()


def test_columns_and_paths_work_on_a_text_of_a_template():
    formula, is_shared = shared("order.qty * 2 > 5 and day < date(2030, 1, 1)")
    assert is_shared and formula.inputs == ("order", "day") and formula.paths == ("order.qty", "day")
    assert formula.columns({"order": [{"qty": 1}, {"qty": 3}]}, {"day": date(2024, 1, 1)}).tolist() == [False, True]


def test_the_first_calls_compile_nothing_more():
    formula = pinfold.formula("price * qty if qty > 1 else None")
    with mock.patch.object(calls.Caller, "_compile", side_effect=AssertionError):
        assert [formula(2.5, 2), formula.row({"price": 1, "qty": True})] == [5.0, None]
    assert "(price: float, qty: int)" in formula.explain()


def test_data_of_ever_changing_types_settles_on_one_specialization():
    names, draw = "abcdefghij", random.Random(0)
    formula = pinfold.formula(" + ".join(f"({each} or 1) / 2" for each in names), missing="none")
    for _ in range(300):
        record = {each: draw.choice([None, 2, 0.5, True]) for each in names if draw.random() < 0.8}
        assert formula.row(record) == sum((record.get(each) or 1) / 2 for each in names)
    assert formula.explain().count(") -> ") <= 16
    assert repr(formula.row({"a": Decimal(1)})) == "Decimal('5.0')"

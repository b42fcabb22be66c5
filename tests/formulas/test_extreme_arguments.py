"""Every overload of every operator, function and method stays near its limits, and ordinary work stays inside them."""

import itertools
import math
import random
from functools import cache

import pytest
from support.extreme_values import (
    EVERY_COMBINATION,
    LIMITS,
    brief,
    extremes,
    out_of_the_collectors_way,
    overrun,
    seconds_of,
    text_of,
)
from support.random_values import reference

import pinfold
from pinfold.packs.vocabulary import STANDARD


@pytest.fixture(scope="module", autouse=True)
def _values_out_of_the_collectors_way():
    with out_of_the_collectors_way(extremes):
        yield


@pytest.mark.parametrize("spelling", STANDARD.spellings)
def test_no_overload_overruns(spelling):
    overruns = []
    for overload in STANDARD.spellings[spelling]:
        classes = [STANDARD.class_of(type) for type in overload.signature.parameters]
        names = "abcdefgh"[: len(classes)]
        types = dict(zip(names, classes, strict=True))
        has_default = spelling in ("min", "max") and len(names) == 2
        text = text_of(spelling, ["a", "default=b"] if has_default else names)
        formula = pinfold.formula(text, types, backend="python", limits=LIMITS)
        choices, generator = [extremes()[cls] for cls in classes], random.Random(overload.id)
        most = 400 if EVERY_COMBINATION else 2 if {list, tuple, dict, set, object} & {*classes} else 12
        combinations = itertools.product(*choices)
        if math.prod(map(len, choices)) > most:
            combinations = [[*map(generator.choice, choices)] for _ in range(most)]
        for arguments in combinations:
            if kind := overrun(formula, arguments):
                overruns.append(f"{overload.id} {kind} {[*map(brief, arguments)]}")
    assert not overruns, "\n".join(overruns)


def repeated(test, **made):
    """`test`, a hundred thousand times over, on values that the formula makes once."""
    clauses = " ".join(f"for {name} in [{value}]" for name, value in made.items())
    return f"[1 {clauses} for _ in 'x' * 100000 if {test}]"


BIG = "'a' * 5000000"
HOSTILE = [
    "'ab' * 10**10", "[0] * 10**10", "round(1, -10**9)", "int(Decimal('1e999999'))", "f'{1:{10**9}}'",
    "f\"{Decimal('1e999999'):,.9999999f}\"", "[s.replace('', s) for s in ['a' * 30000]]", "9 ** 9 ** 9", "1 << 10**10",
    "'%*d' % (10**9, 1)",
    "factorial(10**9)", "comb(10**9, 10**8)", "sum([[0] * 999] * 9999, [])", "str([[[0] * 999] * 999] * 999)",
    "[[[0] * 999] * 999] * 999 == [[[0] * 999] * 999] * 999", "{(((0,) * 999,) * 999,) * 999}",
    "[0 for a in 'x' * 9999 for b in 'x' * 9999]", "{Decimal(k) * (2**61 - 1) for s in [[0] * 99999] for k in s}",
    "matches('a' * 10**6, '(a?){999}b')", "('a' * 10**6).rfind('a' * 999 + 'b' + 'a' * 999)",
    "('Ā' * 10**6).strip('ā' * 10**5 + 'Ā')", "date(2000, 1, 1).strftime('%2000Y' * 99999)",
    *(repeated(test, a=BIG, b=BIG) for test in [
        "a == b", "a != b", "a.startswith(b)", "a.endswith(b)", "'aaaaaaaaaaaaaaaaabaaa' in a", "a in [b]", "a < b",
        "a in {b}", "a[:] == b", "b in a", "a.removeprefix(b)", "f'{a}' == f'{b}'",
    ]),
    "[s.split() for s in ['ab ' * 40] * 99999]", "[f'{x:99.99f}{x:f}' for x in [1e308] * 99999]",
    repeated("b in a", a=f"{{{BIG}}}", b=BIG),
    repeated("a[b]", a=f"{{{BIG}: 1}}", b=BIG),
    repeated("a ** a", a="Decimal('1.' + '7' * 200)"),
    repeated("a % b", a="Decimal('7' * 999)", b="Decimal('3' * 990)"),
    repeated("a.exp()", a="Decimal('123456.789')"),
]  # fmt: skip


@pytest.mark.parametrize("backend", ["auto", "python", "interpreter"])
@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_formulas(text, backend):
    formula = pinfold.formula(text, backend=backend, limits=LIMITS)
    seconds_of(formula, ())
    assert not overrun(formula, ())


@pytest.mark.parametrize(
    "rules",
    [
        {"a": BIG, "b": BIG} | {f"r{k}": f"'aaaaaaaaaaaaaaab{k}aaa' in a or a == b" for k in range(100)},
        {"r0": "'ab'"} | {f"r{k + 1}": f"f'{{r{k}}}{{r{k}}}'" for k in range(26)},
    ],
)
def test_rules_cannot_reuse_a_long_string_for_free(rules):
    row = pinfold.rules(rules, limits=LIMITS).row
    seconds_of(row, [{}])
    assert not overrun(row, [{}])


@cache
def ordinary():
    count = 100_000
    return {
        "text": "Zürich, 12 degrees and dry\n" * 40_000,
        "xs": [k * 7919 % count / 8 for k in range(count)],
        "words": [f"w{k * 7919 % count}" for k in range(count)] + ["long " * 20_000],
    }


@pytest.mark.parametrize(
    "text",
    [
        "[len(text.split(mark)) for mark in ',d\\nZ1' * 2] + [len(text.splitlines()) for _ in 'abcde']",
        "len(text.split()) + len(text.upper().lower().title().strip().replace('dry', 'wet'))",
        "[len(f'{text:>9}') for _ in 'abcdefgh'] + [len(('%s' + '%d' * 9) % ((text,) + (1,) * 9))]",
        "matches(text, '[0-9]{3} deg|(snow|hail)$') or text.rfind('snow and hail') + text.count('dry')",
        "sorted(words)[9] + max(words) + ','.join(words)[-9:]",
        "sorted(xs)[9] + sum(xs) + fsum(xs) + (-1 in xs)",
        "[table == table for table in [{x for x in xs}]]",
        "len(str({x: 0 for x in xs}))",
    ],
)
def test_ordinary_work_fits_the_default_limits(text):
    assert pinfold.formula(text).row(ordinary()) == reference(text)(ordinary())

"""The modules `decimal`, `statistics` and `math` in formulas and on columns, their refusals, and their limits."""

import decimal
import math
import statistics
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import pinfold

LIMITS = pinfold.Limits(seconds=0.2, memory=32 << 20)
RECORD = {"d": Decimal("-2.50"), "xs": [1.5, 2.0, 4.0], "ds": [Decimal("1.10"), Decimal(3)], "n": 5}
TYPES = {"d": Decimal, "xs": list[float], "ds": list[Decimal], "n": int}
TEXTS = [
    "d.to_integral_value(decimal.ROUND_HALF_UP)", "d.as_tuple().exponent", "d.copy_abs() + Decimal()", "d.max(n)",
    "d.scaleb(n).adjusted()", "d.is_signed()", "Decimal.from_float(0.5) * d", "decimal.Decimal(n)",
    "statistics.mean(xs)", "statistics.stdev(ds)", "statistics.median(x * n for x in xs)", "statistics.quantiles(xs)",
    "statistics.fmean(ds) + 0.5", "statistics.mean(ds) * 2", "math.perm(n, None)", "math.log(n, 2)",
    "math.hypot(n, n, n, n, n, n, n, n, d)", "math.hypot(*xs)",
]  # fmt: skip


def on_cpython(text):
    return eval(text, {"decimal": decimal, "math": math, "statistics": statistics, "Decimal": Decimal, **RECORD})


@pytest.mark.parametrize("types", [None, TYPES])
@pytest.mark.parametrize("text", [*TEXTS, "d.as_tuple()", "d.as_integer_ratio()"])
def test_a_formula_needs_no_import(text, types):
    assert repr(pinfold.formula(text, types).row(RECORD)) == repr(on_cpython(text))


@pytest.mark.parametrize("text", TEXTS)
def test_columns(text):
    table = pa.table({name: [value] for name, value in RECORD.items()})
    assert pinfold.formula(text).columns(table).to_pylist() == [on_cpython(text)]


@pytest.mark.parametrize("name", [name for name in dir(math) if name[0] != "_"])
def test_every_member_of_math_is_there(name):
    pinfold.program(f"import math\nmember = math.{name}", language="py")


def test_the_threads_context_is_not_used():
    text = "(statistics.stdev(ds), statistics.median(ds), d.scaleb(1), d.max(-9), d.to_integral_value())"
    expected = repr(on_cpython(text))
    with decimal.localcontext(prec=1, rounding=decimal.ROUND_UP):
        assert repr(pinfold.formula(text).row(RECORD)) == expected


@pytest.mark.parametrize("text", ["decimal.getcontext()", "from decimal import localcontext\nlocalcontext()"])
def test_contexts_are_refused(text):
    with pytest.raises(pinfold.CompileError, match="28 digits"):
        pinfold.formula(text, {})


def test_an_error_of_statistics_reaches_the_host_as_a_value_error():
    with pytest.raises(ValueError, match="at least one data point"):
        pinfold.formula("statistics.mean(xs)")([])


@pytest.mark.parametrize("name", ["mean", "fmean", "median", "mode", "stdev", "quantiles", "harmonic_mean"])
def test_the_hosts_items_are_admitted_or_refused(name):
    formula, function = pinfold.formula(f"statistics.{name}(xs)"), getattr(statistics, name)
    for data in (np.array([1, 2, 4]), [np.int8(1), np.int64(2), 4]):
        assert repr(formula(data)) == repr(function([1, 2, 4]))
    with pytest.raises(TypeError, match="Fraction") as caught:
        formula([Fraction(1, 2), Fraction(1, 3)])
    assert caught.value.is_refusal


@pytest.mark.parametrize(
    "text",
    [
        "statistics.variance([0, 2**40])",
        "Decimal('1e999999').as_integer_ratio()",
        "Decimal('1e-999999').as_integer_ratio()",
    ],
)
def test_an_integer_has_64_bits(text):
    with pytest.raises(OverflowError):
        pinfold.formula(text, limits=LIMITS)()


@pytest.mark.parametrize(
    "text",
    [
        "statistics.mean([Decimal('1e999999'), Decimal('1e-999999')])",
        "statistics.stdev([Decimal(1), Decimal(2)], Decimal('1e-400000'))",
        "statistics.harmonic_mean([Decimal('3e-99999'), 1])",
        "statistics.pvariance([Decimal(3).scaleb(-n) for n in range(5000)])",
        "statistics.variance([1e-300, 1e300] * 10**6)",
        "statistics.mean(range(10**12))",
        "statistics.mode(range(10**12))",
        "statistics.multimode([Decimal(k) * (2**61 - 1) for k in range(50_000)])",
        "statistics.quantiles([1, 2], n=10**9)",
        "Decimal((0, (1,) * 10**5, 0))",
        "[math.hypot(*[1.5] * 10**5) for _ in range(10**5)]",
    ],
)
def test_costly_uses_meet_the_limits(text):
    with pytest.raises(pinfold.LimitExceeded):
        pinfold.formula(text, limits=LIMITS)()


def test_a_weight_repeats_no_string():
    with pytest.raises(TypeError):
        pinfold.formula("statistics.fmean(['a'], [10**12])", limits=LIMITS)()

"""Runs what the generators write as machine code, against CPython, and counts how much of it machine code finished."""

import math
import random
import re
import warnings
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Context, Decimal

import polars as pl
import pyarrow as pa

import pinfold
from support import random_formulas, random_scripts, random_values
from support.outcomes import ERRORS
from support.tiers import counting_bytecode, counting_rows_in_bytecode

CALLS, ROWS = 8, 40


@dataclass
class Tally:
    """Counts of calls or rows. Those that fail on CPython too are kept apart, since machine code raises nothing."""

    counts: Counter = field(default_factory=Counter)
    reasons: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)

    def count(self, what, number=1, reason=None):
        self.counts[what] += number
        if reason and number:
            self.reasons[f"{what}: {reason}"] += number

    def add(self, other):
        self.counts += other.counts
        self.reasons += other.reasons
        self.faults += other.faults

    @property
    def share(self):
        """Of the calls or rows that have a value, those that machine code gave."""
        return self.counts["native"] / max(sum(self.counts[each] for each in ("native", "gave up", "refused")), 1)

    def __str__(self):
        lines = [f"{count:6} {what}" for what, count in [*self.counts.most_common(), *self.reasons.most_common(25)]]
        return "\n".join([*lines, f"{self.share:.0%} of the values came from machine code; {len(self.faults)} faults"])


def _attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return error


def _is_same(found, wanted):
    if not isinstance(wanted, Exception):
        return repr(found) == repr(wanted)
    cls = next((each for each in ERRORS if isinstance(wanted, each)), type(wanted))
    if isinstance(wanted, AttributeError) and "'NoneType'" in str(wanted):
        cls = TypeError
    return isinstance(found, pinfold.Trap) and (isinstance(found, cls) or cls.__name__ in str(found))


def _why_given_up(function):
    return next(
        iter(re.findall(r"fallback.*?because (?:at line \d+ )?(.*)", function.explain())),
        "its arguments fit no machine code",
    )


def _tally_calls(text, function, call, cases):
    """Each case is what `call` takes, and CPython's value or error."""
    tally, found = Tally(), None
    for given, wanted in cases:
        with counting_bytecode() as reruns:
            found = found if isinstance(found, pinfold.CompileError) else _attempt(call, given)
        if isinstance(found, pinfold.CompileError):
            tally.count(*["fails"] if isinstance(wanted, Exception) else ["refused", 1, found.diagnostics[0].message])
        elif isinstance(found, pinfold.Trap) and found.is_refusal:
            tally.count("differs as documented", reason=found.message)
        elif not _is_same(found, wanted):
            tally.faults.append(f"gives {found!r}, not {wanted!r}, for {given!r} in {text}")
        elif isinstance(wanted, Exception):
            tally.count("fails")
        else:
            tally.count(*["gave up", 1, _why_given_up(function)] if reruns else ["native"])
    return tally


def _tally_refusal(error, wanted):
    tally, failing = Tally(), sum(isinstance(each, Exception) for each in wanted)
    tally.count("fails", failing)
    tally.count("refused", len(wanted) - failing, error.diagnostics[0].message)
    return tally


def of_program(seed):
    text, calls = random_scripts.function(seed), random_scripts.calls(seed, CALLS)
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        exec(text, namespace := {})
    wanted = [_attempt(namespace["main"], *deepcopy(each)) for each in calls]
    try:
        main = pinfold.program(text, language="py", backend="native").main
    except pinfold.CompileError as error:
        return _tally_refusal(error, wanted)
    tally = _tally_calls(text, main, lambda given: main(*given), zip(calls, wanted, strict=True))
    if calls != random_scripts.calls(seed, CALLS):
        tally.faults.append(f"changes the host's values in {text}")
    return tally


def _numeric(draw):
    """A numeric formula that takes its numbers out of a container, or it would need no unboxing."""
    sample, names = random_formulas.generate(draw, draw.choice([1, 2, 3])), list(random_formulas.TYPES)
    text = f"[{sample.text} for {', '.join(names)} in [({', '.join(f'r.{name}' for name in names)})]][0]"
    rows = [{"r": dict(zip(names, row, strict=True))} for row in random_formulas.rows(draw, ROWS)]
    twin = sample.expected()
    return text, rows, lambda row: twin(**row["r"])


def formula(seed, kinds="IFBDTPLWK"):
    """A text, its rows, and CPython's function of a row. Seeds take turns at five kinds of formula."""
    draw, turn = random.Random(seed), seed % 5
    if turn == 4:
        return _numeric(draw)
    rows, needed = random_values.hard_rows(draw, ROWS), [{"s", "t"}, {"m", "n"}, {"start", "end"}, None][turn]
    while True:
        depth, kind = draw.choice([1, 2, 2, 3]), ["S", "M", None, draw.choice(kinds)][turn]
        text = random_values.generate(draw, depth, kind) if kind else random_values.generate_zoned(draw, depth)
        try:
            inputs = pinfold.formula(text, random_values.TYPES | {"start": datetime, "end": datetime}).inputs
        except pinfold.CompileError as error:
            assert all(each.code == "formula.literal" or "never equals" in each.message for each in error.diagnostics)
            continue
        if inputs and not (needed and needed.isdisjoint(inputs)):
            return text, [{name: row[name] for name in inputs} for row in rows], random_values.reference(text)


def of_records(seed):
    text, rows, expected = formula(seed)
    # Each class of a field, and each shape of a container, is a compile of its own. The commonest is enough.
    shapes = [[type(value) if value != [] else None for value in row.values()] for row in rows]
    rows = [row for row, shape in zip(rows, shapes, strict=True) if shape == max(shapes, key=shapes.count)]
    wanted = [_attempt(expected, row) for row in rows]
    try:
        native = pinfold.formula(text, backend="native")
    except pinfold.CompileError as error:
        return _tally_refusal(error, wanted)
    return _tally_calls(text, native, native.row, zip(rows, wanted, strict=True))


def _as_in_a_column(value):
    return random_values.Instant.of(value) if isinstance(value, datetime) and value.tzinfo else value


def _is_same_cell(found, wanted, type):
    """A column has one class for its numbers, 38 digits for its decimals, and a null for a row that fails."""
    if isinstance(wanted, Exception) or wanted is None:
        return found is None
    if isinstance(wanted, random_values.Instant):
        return found is not None and (found.astimezone(UTC), found.utcoffset()) == (wanted.in_utc(), wanted.utcoffset())
    if pa.types.is_decimal(type) and isinstance(wanted, float):  # Beside money, `int / int` is a decimal.
        return found is not None and math.isclose(found, wanted, rel_tol=1e-14, abs_tol=1e-17)
    if pa.types.is_decimal(type):
        rounded = Decimal(wanted).quantize(Decimal(f"1E-{type.scale}"), context=Context(prec=38, traps=[]))
        return found is None if rounded.is_nan() else found == rounded and (found == wanted or type.scale >= 18)
    if pa.types.is_floating(type) and isinstance(wanted, int):
        return found == (wanted if float(wanted) == wanted else None)
    return found == wanted if pa.types.is_integer(type) else repr(found) == repr(wanted)


def of_columns(seed):
    """Even seeds have an Arrow table, and odd ones a Polars frame."""
    text, rows, expected = formula(seed, kinds="IFBBDTP")
    wanted = [_attempt(expected, {name: _as_in_a_column(value) for name, value in row.items()}) for row in rows]
    # After a few failures bytecode has the rest of a table. So the rows that have a value also run alone.
    every, good = range(len(rows)), [at for at, each in enumerate(wanted) if not isinstance(each, Exception)]
    table, tally = pa.Table.from_pylist(rows), Tally()
    try:
        native = pinfold.formula(text, backend="native")
        for chosen in (every, good):
            part = table.take(pa.array(chosen, pa.int64()))
            with counting_rows_in_bytecode() as reruns:
                found = native.columns(pl.from_arrow(part) if seed % 2 else part, on_error="null")
            found = found.to_arrow() if seed % 2 else found
            tally.faults += [
                f"gives {cell!r}, not {wanted[at]!r}, for {rows[at]!r} in {text}"
                for at, cell in zip(chosen, found.to_pylist(), strict=True)
                if not _is_same_cell(cell, wanted[at], found.type)
            ]
    except pinfold.CompileError as error:
        return _tally_refusal(error, wanted)
    tally.count("fails", len(rows) - len(good))
    tally.count("gave up", len(reruns), _why_given_up(native))
    tally.count("native", len(good) - len(reruns))
    return tally


TRIALS = {"programs": of_program, "records": of_records, "columns": of_columns}

"""Every general row of the library stays near its limits, on extreme operands and when called over and over.

Each shape of call starts from operands that the row accepts. One of them at a time is replaced by an extreme value, and
then several are, by those that were not refused alone. The quick mode replaces only one operand in one shape.
"""

import random
import time
from collections import Counter, OrderedDict, deque
from decimal import Decimal
from functools import cache, reduce

import numpy as np
import pytest
from support.extreme_values import (
    EVERY_COMBINATION,
    SLACK_SECONDS,
    brief,
    bytes_of,
    extremes,
    is_slow,
    out_of_the_collectors_way,
    shared,
)
from support.library_calls import (
    GENERALS,
    LIMITS,
    RECEIVERS,
    Made,
    accepted_call,
    class_of,
    fitting,
    ordinary_call,
    row_of,
    runner,
    shapes_of,
    text_of,
    uses_of,
)

import pinfold

TURNS = 600
"""More than fit between two looks at the clock, if a row pays nothing."""
SAMPLE = 40 if EVERY_COMBINATION else 1
"""The values that are tried in the place of an operand. Each row draws its own, and many rows share a body."""
MIXTURES = 4
"""The calls of a shape with several extreme operands."""

_SHARED = "functools.reduce(lambda inner, _: (inner, inner), range(50), 1)"
_COLLIDING = "(decimal.Decimal(n) * (2**61 - 1) for n in range(400))"
MADE = tuple(map(Made, [
    "itertools.count()", "itertools.repeat(0)", "itertools.repeat('a' * 100000)", "itertools.cycle([[], (1, 2)])",
    "('a' * 2000 + str(n) for n in itertools.count())", "zip(itertools.count(), itertools.count(0.5))",
    f"itertools.repeat({_SHARED})", "itertools.repeat(range(10**18))", "range(10**18)", "range(20000, 0, -1)",
    "lambda *given: 0", "lambda *given: [0] * 20000", "lambda *given: given", f"lambda *given: {_SHARED}",
    "lambda *given: 'a' * 500000", "functools.cache(lambda *given: given)", "functools.cmp_to_key(lambda p, q: -1)",
    "functools.partial(max, *range(9000))", "type([])", "re.I", f"ValueError({_SHARED})",
    "json.JSONDecodeError('a' * 500000, '\\n' * 500000, 499999)",
    "re.compile('')", "re.compile('a*b|a')", "re.compile('(a?)' * 99)", "re.compile('(?s)(.*a){20}b')",
    "re.match('(' * 30 + 'a*' + ')' * 30, 'a' * 30000)", "re.match('(?s)(?P<a>.*)', 'é' * 100000)",
    "dict.fromkeys(range(15000)).keys()", f"dict.fromkeys({_COLLIDING}, 1).items()",
    f"dict(a={_SHARED}).items()", "dict.fromkeys(range(9000), 'a' * 500000).values()",
    "collections.defaultdict(lambda: 'a' * 500000)", "numpy.zeros((400, 400))",
    "collections.OrderedDict.fromkeys(itertools.product([-1, -2], repeat=8))",
    "decimal.Decimal('7' * 999).as_tuple()",
]))  # fmt: skip


@cache
def given():
    """The host's values. Some are small enough to be copied by code that changes them."""
    shuffled = [k * 7919 % 20_000 for k in range(20_000)]
    colliding = [Decimal(k * (2**61 - 1)) for k in range(1500)]
    long, endless = "a" * 500_000, []
    endless.append(endless)
    return [
        *extremes()[object], 0, -1, 20_000,
        "a" * 20_000, "[" * 500_000, "[" + "[],{}," * 20_000 + "0]", '"' + "\\u00e9" * 50_000 + '"', "{0}" * 20_000,
        "{0:999999999}", "{a!r}" * 9000, r"\g<0>" * 9000, "\t" * 300_000, "()" * 9000, "a*b|a", "%Y " * 9000,
        shuffled, [0] * 300_000, [k / 7 for k in shuffled], colliding, [(key, 1) for key in colliding], endless,
        [long + "b", long + "c"] * 2000, [10.0**k for k in range(-300, 300)] * 9, [2**63 - 1 - k for k in shuffled],
        [shared(tuple, 1), shared(tuple, 1)], reduce(lambda inner, _: [inner], range(100_000), []), (2000,) * 3,
        tuple(shuffled), (0, (7,) * 50_000, 0), (long, long), {97: long}, {f"k{k}": k for k in shuffled},
        set(shuffled), frozenset(colliding), deque(shuffled), deque([shared(list, 1)] * 9), deque([0] * 300_000),
        Counter(shuffled), Counter(colliding), Counter(a=2**63 - 1), Counter(a=long), OrderedDict.fromkeys(shuffled),
        np.zeros(3_000_000), np.broadcast_to(0.5, (10**9, 10**9)),
        np.broadcast_to(1, 10**15), np.empty((10**9, 0)), np.zeros((1,) * 32),
    ]  # fmt: skip


@pytest.fixture(scope="module", autouse=True)
def _values_out_of_the_collectors_way():
    with out_of_the_collectors_way(given):
        yield


def judge(run):
    """Whether a call's operands were taken, and the limit that it overruns, if any.

    One turn tells whether all of them could overrun. Most calls could not, and so are not repeated.
    """
    began, was_taken, turns = time.thread_time(), True, TURNS
    try:
        run(1)
    except pinfold.LimitExceeded:
        turns = 1
    except pinfold.Trap:
        was_taken = False
    if (time.thread_time() - began) * turns > LIMITS.seconds + SLACK_SECONDS and is_slow(run, [turns], LIMITS):
        return was_taken, "time"
    size = bytes_of(run, [1])
    if size <= 2 * LIMITS.memory < size * turns:
        size = bytes_of(run, [turns])
    return was_taken, "memory" if size > 2 * LIMITS.memory else None


class Walk:
    """The calls of one row, and what was wrong with them."""

    def __init__(self, general):
        self.general = general
        self.random = random.Random(general.descriptor.id)
        self.calls, self.faults = 0, []

    def attempt(self, text, operands, together=()):
        """Try one call, and say whether the row took its operands far enough to do any work."""
        try:
            run = runner(self.general, text, operands, together=together)
        except pinfold.CompileError:
            return False
        self.calls += 1
        try:
            was_taken, fault = judge(run)
        except Exception as error:
            was_taken, fault = False, f"{error!r:.200}"
        if fault:
            shown = [each.text if type(each) is Made else brief(each) for each in operands]
            self.faults.append(f"{fault}: {text} on {shown}")
        return was_taken

    def extremes_at(self, place):
        values = fitting(self.general, place, [*given(), *MADE])
        return self.random.sample(values, min(SAMPLE, len(values)))

    def replace(self, call, place, value, together=()):
        operands = (*call.operands[:place], value, *call.operands[place + 1 :])
        return self.attempt(self.random.choice(uses_of(call)), operands, together)

    def sample(self, call):
        """Replace one operand with a few values."""
        places = [place for place in range(len(call.operands)) if self.extremes_at(place)]
        if not places:
            self.attempt(call.shape.text, call.operands)
            return
        place = self.random.choice(places)
        for value in self.extremes_at(place):
            self.replace(call, place, value)

    def exhaust(self, call, taken):
        """Replace each operand that no earlier shape had, and then all of them with values that were `taken`."""
        for text in uses_of(call):
            self.attempt(text, call.operands)
        for place, name in enumerate(call.shape.parameters):
            if (place, name) not in taken:
                values = self.extremes_at(place)
                made = tuple(each for each in values if type(each) is Made)
                taken[place, name] = [each for each in values if self.replace(call, place, each, made)]
        choices = [taken[key] or [call.operands[key[0]]] for key in enumerate(call.shape.parameters)]
        for _ in range(MIXTURES if len(choices) > 1 and call.was_accepted else 0):
            self.attempt(self.random.choice(uses_of(call)), tuple(map(self.random.choice, choices)))


@pytest.mark.parametrize("id", GENERALS)
def test_no_row_overruns(id, record_property):
    general = GENERALS[id]
    if row_of(general).refusal:
        with pytest.raises(pinfold.CompileError) as refusal:
            pinfold.formula(text_of(general.descriptor.spelling, []))
        assert row_of(general).refusal in str(refusal.value)
        return
    accepted, walk = accepted_call(general), Walk(general)
    assert accepted, "no call reaches it and succeeds: give tests/support/library_calls.py a hint"
    if EVERY_COMBINATION:
        taken = {}
        walk.exhaust(accepted, taken)
        for shape in shapes_of(general):
            if shape != accepted.shape and shape.is_direct and (call := ordinary_call(general, shape)):
                walk.exhaust(call, taken)
    else:
        walk.sample(accepted)
    record_property("calls", walk.calls)
    assert walk.calls
    assert not walk.faults, "\n".join(walk.faults)


@pytest.mark.parametrize(
    ("setup", "turn"),
    [
        ("t = Counter(range(100000))", "t.update(())"),
        ("t = collections.OrderedDict.fromkeys(itertools.product([-1, -2], repeat=9))", "list(t)"),
        ("t = set(range(150000)) ^ set(range(149999))", "for k in t: pass"),
        ("t = set(range(150000)); t ^= set(range(149999))", "for k in t: pass"),
    ],
)
def test_a_table_that_is_slow_to_cross_cannot_be_crossed_for_long(setup, turn):
    limits = pinfold.Limits(seconds=0.15)
    formula = pinfold.formula(f"{setup}\nwhile True:\n    {turn}\n0", backend="python", limits=limits)
    with pytest.raises(pinfold.LimitExceeded, match="time limit"):
        formula()
    assert not is_slow(formula, (), limits)


def test_memory_can_be_counted_once_a_source_of_zip_longest_has_ended():
    text = "rows = itertools.zip_longest([1], range(10**9))\nfor n in range(200): last = [next(rows)] * 20000\nlast[0]"
    assert pinfold.formula(text, limits=pinfold.Limits(memory=1 << 20))() == (None, 199)


def test_each_class_that_a_row_is_declared_on_has_a_value():
    declared = {cls for general in GENERALS.values() for cls in general.classes}
    assert not declared - set(map(class_of, RECEIVERS))


def test_a_row_that_does_not_pay_is_found(monkeypatch):
    def spin(microseconds):
        end = time.thread_time() + microseconds / 1e6
        while time.thread_time() < end:
            pass
        return 1

    general = GENERALS["py.itertools.repeat.general.0"]
    monkeypatch.setattr("pinfold.packs.library.itertools.index_of", spin)
    walk = Walk(general)
    walk.attempt("itertools.repeat(a, b)", (1, 600))
    monkeypatch.setattr("pinfold.packs.library.itertools.stage", lambda *_: "a" * TURNS * 99)
    walk.attempt("itertools.repeat(a)", (1,))
    assert [fault.partition(":")[0] for fault in walk.faults] == ["time", "memory"]

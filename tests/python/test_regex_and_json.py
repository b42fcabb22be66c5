"""What `re` and `json` refuse, how they meet the limits, what the host gets, and the cache of compiled patterns."""

import enum
import gc
import re
import subprocess
import sys
import warnings
import weakref
from dataclasses import dataclass
from typing import NamedTuple

import pytest

import pinfold
from pinfold.execution import Budget, Execution
from pinfold.packs.library import regex_engine
from pinfold.packs.values import patterns

pytest.importorskip("re2")

LIMITS = pinfold.Limits(seconds=0.5, memory=16 << 20)


def value_of(text, limits=LIMITS, **inputs):
    return pinfold.formula(text, backend="python", limits=limits).row(inputs)


def guarded(expression):
    return f"try:\n    found = {expression}\nexcept BaseException:\n    found = 'caught'\nfound"


REFUSED = [
    "a(?=b)", "(?<!a)b", "(?!)", r"(a)\1", "(a)?(?(1)b)", "(?>a)", "a*+", "(a*)*", "a{1001}", "(a{40}){40}", r"(?a:\w)",
    "(" * 40 + ")" * 40, "(" * 900 + ")" * 900, "a" * 2001, "a{1000}" * 30,
]  # fmt: skip


@pytest.mark.parametrize("pattern", REFUSED, ids=lambda pattern: pattern[:20])
def test_a_pattern_is_refused_past_any_except_and_a_literal_one_while_compiling(pattern):
    with pytest.raises(pinfold.Trap, match=r"does not take|limit of 2,000"):
        value_of(guarded("re.search(p, 'ab')"), p=pattern)
    with pytest.raises(pinfold.CompileError, match=r"does not take|limit of 2,000"):
        pinfold.program(f"import re\ndef f(s):\n    return re.sub({pattern!r}, '', s)", language="py")


def test_a_faulty_literal_pattern_is_refused_where_nothing_can_catch_its_error():
    with pytest.raises(pinfold.CompileError, match="unterminated subpattern"):
        pinfold.formula("re.findall('(', s)", {"s": str})
    assert value_of(guarded("re.findall('(', s)"), s="") == "caught"


@pytest.mark.parametrize(
    "expression",
    [
        r"re.search(r'(?m:^)a+$', s + '\n\n')", "re.compile(s, 128)", "json.loads('[9223372036854775808]')",
        "json.loads('-' + '9' * 99999)", "json.loads('[' * 99999)", "json.loads('{\"a\":' * 70 + '1' + '}' * 70)",
        r"""json.loads('["\\\\", "]]\\"]",' * 999)""", "json.dumps({1}, default=lambda x: [{1}])",
    ],
)  # fmt: skip
def test_a_call_is_refused_past_any_except(expression):
    with pytest.raises(pinfold.Trap):
        value_of(guarded(expression), s="a")


@pytest.mark.parametrize(
    "expression",
    [
        "re.search('(a?){999}b', 'a' * 10**6)", "re.findall('a*b|a', 'a' * 10**6)", "re.findall('', 'a' * 10**6)",
        "re.sub('', 'b' * 9999, 'a' * 99999)", r"re.sub('.+', r'\g<0>' * 999, 'a' * 10**6)",
        "re.findall('(' * 30 + '.+' + ')' * 30, 'a' * 10**6)", "re.split('()' * 500, 'a' * 10**5)",
        "list(re.finditer('a', 'a' * 10**6))", "[m[0] for m in [re.match('a+', 'a' * 10**5 + '!')] * 9999]",
        "[re.compile(f'[\\0-\\uffff]{k}' * 99, re.I) for k in range(999)]",
        "re.sub('a', lambda m: 'b' * 10**6, 'a' * 999)", "re.escape('.' * 10**7)",
        r"re.search(r'\w+x', ''.join(map(chr, range(0x110000))))",
        "json.dumps([[[0] * 999] * 999] * 999)", "json.dumps([[1]], indent=10**9)",
        "json.dumps([0] * 9999, indent=99999)", "json.dumps([0] * 9999, separators=('a' * 10**6, ''))",
        "json.dumps(['a' * 10**6] * 999)", "json.dumps([{1}] * 999, default=lambda x: [0] * 99999)",
        "json.loads('[' + '[],' * 10**6 + '1]')", "json.loads('[' + '1,' * 999 + '1]', parse_int=lambda x: x * 10**6)",
    ],
)  # fmt: skip
@pytest.mark.parametrize("form", ["{}", "kept = {}\nkept is None"])
def test_a_hostile_use_meets_a_limit(expression, form):
    with pytest.raises(pinfold.LimitExceeded):
        value_of(form.format(expression))


@pytest.mark.parametrize("text", ["re.sub('a', 'b', s)", "re.findall('a', s)", "re.compile('a').subn('b', s)"])
def test_none_as_the_text_is_propagated(text):
    assert pinfold.formula(text, nulls="propagate").row({"s": None}) is None
    assert pinfold.formula(text, nulls="propagate").columns({"s": ["b", None]}).tolist()[1] is None


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert value_of("re.match('(a+)+$', 'a' * 9999 + '!') is None and not re.search(r'\\s+$', ' ' * 10**5 + 'a')")


@pytest.mark.parametrize(
    "text",
    [
        r"len(re.findall(r'\b\S+\b', s))", r"len(re.sub(r'\w+ ', 'x', s))", r"len(re.split(r'\s*? ', s)) - 1",
        "p = re.compile(r'\\w+ ')\nat = n = 0\nwhile m := p.match(s, at):\n    at, n = m.end(), n + 1\nn",
    ],
)  # fmt: skip
def test_many_matches_take_linear_fuel_and_no_less(text):
    words = "naïve " * 5000
    assert value_of(text, pinfold.Limits(fuel=5000 * 600), s=words) == 5000
    with pytest.raises(pinfold.LimitExceeded):
        value_of(text, pinfold.Limits(fuel=5000 * 40), s=words)


def test_reading_far_past_each_match_costs_fuel_when_time_has_no_limit():
    with pytest.raises(pinfold.LimitExceeded):
        value_of("re.findall('a*b|a', 'a' * 200000)", pinfold.Limits(seconds=None, fuel=10**7))


DEEP = """
import threading, pinfold
TEXTS = [
    "def f(x): return json.loads('[' * 60 + '1' + ']' * 60, parse_int=f)", "def f(x): return re.sub('a+b', f, 'ab')",
    "def f(x): return json.dumps(nest({1}), default=f, indent=1)", "def f(x): return json.dumps(nest(1), indent=1)",
    "def f(x): return re.compile('(' * 999 + x + ')' * 999)", "def f(x): return re.search('(' * 31 + x + ')' * 31, x)",
]
def run():
    for text in TEXTS:
        nest = "def nest(x):\\n    for _ in range(60): x = [x]\\n    return x\\n"
        try:
            pinfold.formula(nest + text + "\\nf('a+b')", backend="python").row({})
        except pinfold.Trap:
            pass
    print("done")
threading.stack_size(256 << 10)
threading.Thread(target=run).start()
"""


def test_deep_uses_fit_a_small_stack():
    assert subprocess.run([sys.executable, "-c", DEEP], capture_output=True, text=True, check=True).stdout == "done\n"


def test_the_host_gets_a_read_only_match_and_no_pattern():
    match = value_of(r"re.search(r'(?P<n>\d+)(x)?', s)", s="a12")
    assert (match[0], match.group("n", 2), match.groups(""), match.span()) == ("12", ("12", None), ("12", ""), (1, 3))
    assert (match.groupdict(), repr(match)) == ({"n": "12"}, repr(re.search(r"\d+", "a12")))
    with pytest.raises(AttributeError):
        match.string = ""
    with pytest.raises(pinfold.Trap, match="cannot be handed to the host"):
        value_of("re.compile('a')")


def test_the_parser_gives_the_host_no_warning():
    with warnings.catch_warnings(action="error"):
        assert value_of("re.findall(p, '[a-')", p="[[a]") == ["[", "a"]


class Tier(enum.Enum):
    GOLD = "gold"


class Point(NamedTuple):
    x: int
    y: int


@dataclass
class Customer:
    tier: Tier
    home: Point
    _secret: str = "hidden"


def test_a_declared_object_is_dumped_by_its_readable_fields():
    formula = pinfold.formula("json.dumps([c], sort_keys=True)", {"c": Customer})
    assert formula.row({"c": Customer(Tier.GOLD, Point(1, 2))}) == '[{"home": [1, 2], "tier": "gold"}]'
    with pytest.raises(TypeError, match="Customer is not JSON serializable"):
        value_of("json.dumps(xs)", xs=[Customer(Tier.GOLD, Point(1, 2))])


def test_money_is_read_and_written_exactly():
    assert value_of("json.dumps(json.loads(s, parse_float=Decimal), default=str)", s="[1.10]") == '["1.10"]'


@pytest.fixture
def compiles(monkeypatch):
    """The patterns that RE2 has been given."""
    sources, program_of = [], patterns.program_of

    def noting(source, *more, **named):
        sources.append(source)
        return program_of(source, *more, **named)

    for module in (patterns, regex_engine):
        monkeypatch.setattr(module, "program_of", noting)
    return sources


@pytest.mark.parametrize("text", ["matches(s, p)", "bool(re.search(p, s))"])
def test_each_formula_compiles_each_of_its_patterns_once(compiles, text):
    first, second = (pinfold.formula(text, {"s": str, "p": str}, backend="python") for _ in range(2))
    for _ in range(2):
        assert all(first(f"aa{k}", f"a+{k}") for k in range(300))
    assert len(compiles) == 300
    assert second("a0", "a+0")
    assert len(compiles) == 301


def test_a_helper_keeps_its_patterns_between_the_calls_of_a_rule(compiles):
    program = pinfold.program("import re\ndef has(s, p):\n    return bool(re.search(p, s))", language="py")
    rule = pinfold.formula("has(s, 'a+b')", functions={"has": program.has})
    assert [rule.row({"s": each}) for each in ("ab", "b")] == [True, False]
    assert len(compiles) == 1


def test_the_cache_is_bounded_and_a_cycle_that_overfills_it_mostly_hits(compiles):
    budget = Budget(pinfold.Limits(memory=50 * patterns.TINY_BYTES))
    for k in list(range(51)) * 10:
        patterns._matches(Execution(budget), "a", f"a+{k}")
    assert sum(type(key) is str for key in budget.patterns) == 50
    assert len(compiles) < 200


def test_patterns_die_with_their_formula(monkeypatch):
    class Watched(patterns._Test):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            alive.add(self)

    alive = weakref.WeakSet()
    monkeypatch.setattr(patterns, "_Test", Watched)
    formula = pinfold.formula("matches('a', p)", {"p": str}, backend="python")
    assert formula("a+")
    assert len(alive) == 1
    del formula
    gc.collect()
    assert not alive

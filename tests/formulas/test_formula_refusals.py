"""Only what is listed exists, and what is refused is pointed at."""

import os
import random
import re
import warnings
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from support import random_values
from support.outcomes import BACKENDS, codes, on_a_small_stack, refusal, trapped

import pinfold
from pinfold.packs.vocabulary import STANDARD

TYPES = {"count": int, "name": str, "day": date, "price": Decimal, "rate": float, "tags": list}


@pytest.mark.parametrize(
    ("text", "code", "marked", "words"),
    [
        ("1 + cuont", "name", "cuont", "did you mean `count`"),
        ("1 if True else nmae", "name", "nmae", "did you mean `name`"),
        ("'é€' + nme", "name", "nme", "did you mean `name`"),
        ("count > 1 and true", "name", "true", "write `True`"),
        ("[t for t in tags] + [ t]", "name", "t", "no name `t`"),
        ("1 + sqr(rate)", "function", "sqr", "did you mean `sqrt`"),
        ("math.sqr(rate)", "function", "math.sqr", "did you mean `sqrt`"),
        ("name.uper()", "function", "name.uper", "did you mean `upper`"),
        ("name.encode()", "function", "name.encode", "do not have"),
        ("print(name)", "function", "print(name)", "only programs"),
        ("__import__('os')", "function", "__import__", "do not have"),
        ("getattr(name, 'a')", "function", "getattr", "do not have"),
        ("name.__class__", "type", "name.__class__", "no field"),
        ("name.upper", "type", "name.upper", "no field"),
        ("name()", "function", "name", "no function `name`"),
        ("(count + 1)()", "syntax", "count + 1", "only a function"),
        ("[(yield)]", "syntax", "yield", "`yield`"),
        ("where(*tags)", "call", "where(*tags)", "takes no `*`"),
        ("count @ count", "syntax", "count @ count", "`@`"),
        ("b'a' + 1", "syntax", "b'a'", "bytes"),
        ("1 + 2j", "syntax", "2j", "complex"),
        ("count is 1", "syntax", "count is 1", "`==`"),
        ("[1 for name.a in tags]", "syntax", "name.a", "cannot be assigned"),
        ("count = 1", "syntax", "count = 1", "`==`"),
        ("count + 1 = 2", "syntax", "=", "`==`"),
        ("count > 1 && count < 3", "syntax", "&", "`and`"),
        ("count > 1 || count < 3", "syntax", "|", "`or`"),
        ("!count", "syntax", "!", "`not`"),
        ("count ? 1 : 2", "syntax", "?", "if condition else"),
        ("count > 0\nrate > 0", "syntax", "count > 0", "is not used"),
        ("(count +\n  rat)", "name", "rat", "did you mean `rate`"),
        ("col(name)", "call", "col(name)", "in quotes"),
        ("abs(1, 2)", "call", "abs(1, 2)", "takes 1 argument"),
        ("timedelta(day=1)", "call", "timedelta(day=1)", "did you mean `days`"),
        ("sorted(tags, by=1)", "call", "sorted(tags, by=1)", "no argument `by`"),
        ("day == '2024-01-01'", "type", "day == '2024-01-01'", "date(year, month, day)"),
        ("name + count", "type", "name + count", "str and int"),
        ("1 + price * name", "type", "price * name", "Decimal and str"),
        ("[1 for c in count]", "type", "count", "cannot be iterated"),
    ],
)
def test_refusal(text, code, marked, words):
    (problem,) = refusal(pinfold.formula, text, TYPES)
    assert (problem.code, problem.span.text) == (f"formula.{code}", marked)
    assert words in problem.message
    assert text.split("\n")[problem.line - 1][problem.column - 1 :].startswith(marked)
    *_, source, carets = str(problem).split("\n")
    assert "".join(letter for letter, mark in zip(source, carets, strict=False) if mark == "^") == marked


def test_every_problem_is_reported_in_order():
    problems = refusal(pinfold.formula, "nope(cuont) + (name - 1) + [(yield)][rat] + name.foo(b'')", TYPES)
    assert [each.span.text for each in problems] == ["nope", "cuont", "name - 1", "yield", "rat", "name.foo", "b''"]


def test_a_type_error_from_the_data_fails_only_the_rows_that_reach_it():
    formula = pinfold.formula("name - 1 if count else 0")
    assert [trapped(formula, name="a", count=count) for count in (0, 1)] == ["0", "TypeError"]


class Spy:
    """Records every attribute that is read, and every special method that is called."""

    seen = []  # noqa: RUF012

    def __getattribute__(self, name):
        Spy.seen.append(name)
        return object.__getattribute__(self, name)


for _name in """eq ne lt le gt ge hash bool len iter next contains getitem call str repr format int float index round
    abs neg add radd mul rmul mod rmod floor trunc sizeof""".split():  # noqa: SIM905
    setattr(Spy, f"__{_name}__", lambda self, *rest, name=_name: Spy.seen.append(name) or 1)

USES = """X.secret; X['secret']; X[0]; X.year; X.upper(); X.get('a'); X.items(); X == 1; 1 != X; X == X; X == 'a'; X < 1
    [X] == [X]; [X] < [X]; {'k': X} == {'k': X}; 1 in X; X in [1, X]; X in (1, 2); X in {1}; X in 'a'; X in {'a': 1}
    1 in [X][:]; [X].index(1); [X].count(X); sorted([X, X]); sorted([(1, X), (1, X)]); max(X, 1); min([X, X]); max(X)
    str(X); str([X]); str({'k': (X,)}); '%s' % X; '%r' % (X,); '%(k)s' % {'k': X}; '%(k)s' % X; f'{X}'; f'{X!r}'
    f'{X:>3}'; f'{1:{X}}'; {X: 1}; {X}; {(X,): 1}; {'a': 1}[X]; {'a': 1}.get(X); sum([X]); sum([1], X); prod([X])
    prod([1], X); fsum([X]); dist([X], [1]); not X; bool(X); 1 if X else 0; X and 1; any([X]); all(v for v in [X])
    [v for v in X]; [a for a, b in [X]]; len(X); int(X); float(X); round(X); round(1, X); abs(X); -X; X + 1; 1 + X
    [1] * X; [1][X]; 'a'[X:]; ''.join([X]); ''.join(X); 'a'.startswith((X,)); Decimal(X); timedelta(X); sqrt(X)
    date(X, 1, 1); matches(X, 'a'); sorted([1], reverse=X); X * 0.5"""


@pytest.mark.parametrize("options", [{"backend": "interpreter"}, {}, {"nulls": "propagate", "missing": "none"}])
@pytest.mark.parametrize("place", ["top", "r.inner", "items[0]"])
def test_no_attribute_or_method_of_an_unlisted_type_is_reached(place, options):
    spy = Spy()
    for use in re.split(r"[;\n]", USES):
        Spy.seen.clear()
        formula = pinfold.formula(use.replace("X", place), **options)
        found = trapped(formula.row, {"top": spy, "r": {"inner": spy}, "items": [spy]})
        assert not Spy.seen, use
        assert found in ("TypeError", "AttributeError", "ValueError", "False", "True"), use


def test_an_unlisted_value_may_pass_through():
    spy = Spy()
    assert pinfold.formula("[v for v in r.a if v is not None][0]").row({"r": {"a": [spy]}}) is spy


def test_a_list_that_holds_itself_meets_the_nesting_limit():
    loop = []
    loop.append(loop)
    for text in ["a == a", "str(a)", "sorted(a)", "a < a"]:
        with pytest.raises(pinfold.LimitExceeded, match="nesting limit"):
            pinfold.formula(text)(loop)


@pytest.mark.parametrize("backend", [*BACKENDS, "auto"])
def test_long_ordinary_formulas(backend):
    record = {f"c{k}": k / 2 for k in range(700)}
    chain = " ".join(f"{k * k} if n == {k} else" for k in range(500)) + " -1"

    def run():
        lookup = pinfold.formula(chain, {"n": int}, backend=backend)
        return pinfold.formula(" + ".join(record), backend=backend).row(record), [*map(lookup, (0, 499, 500))]

    assert on_a_small_stack(run) == (sum(record.values()), [0, 499 * 499, -1])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("(" * 10_000 + "1" + ")" * 10_000, "limit.nesting", id="brackets"),
        pytest.param("1" + "<1" * 90_000, "limit.size", id="a chain past the size"),
        pytest.param(f"max({'1,' * 90_000})", "limit.size", id="arguments past the size"),
        pytest.param("1" + "+1" * 200_000, "limit.source", id="additions past the size"),
        pytest.param("1" + "+1" * 24_000, "limit.nesting", id="additions"),
        pytest.param("a" + "+a" * 2100, "limit.nesting", id="just too deep"),
        pytest.param("-" * 49_000 + "a", "limit.nesting", id="signs"),
        pytest.param("a" + ".b" * 24_000, "limit.nesting", id="fields"),
        pytest.param("a" + "**a" * 16_000, "limit.nesting", id="powers"),
        pytest.param("1 if a else " * 9000 + "1", "limit.nesting", id="branches"),
    ],
)
def test_limits_on_size_and_nesting(text, code):
    (problem,) = on_a_small_stack(lambda: refusal(pinfold.formula, text))
    assert problem.code == code
    assert re.search(r"limit of \d", problem.message)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("-" * 590 + "a", id="signs"),
        pytest.param("not " * 1500 + "a", id="negations"),
        pytest.param("abs(" * 190 + "a" + ")" * 190, id="calls"),
        pytest.param("len(" + "[" * 190 + "a" + "]" * 190 + ")", id="lists"),
        pytest.param("len([" + "(" * 190 + "1" + ",)" * 190 + "] * a)", id="tuples"),
        pytest.param("a or " * 2000 + "a", id="alternatives"),
        pytest.param("a <= " * 1000 + "a", id="comparisons"),
        pytest.param("sum(1 " + "for v in [a] " * 60 + ")", id="clauses"),
        pytest.param("max(" + "a, " * 1000 + "a)", id="arguments"),
        pytest.param("['é€', " + "1, " * 20_000 + "a][-1]", id="a long line that is not ASCII"),
        pytest.param("a in [" + ", ".join(map(str, range(20_000))) + "]", id="members"),
    ],
)
def test_large_formulas_inside_the_limits(text):
    assert on_a_small_stack(lambda: pinfold.formula(text)(1)) == 1


@pytest.mark.parametrize("text", ["", "  \n", "a\0", "'\ud800'", "1" * 5000, "# a", "a;;", "f'{a b}'", "a \\"])
def test_text_that_cannot_be_read(text):
    assert codes(pinfold.formula, text) == ["formula.syntax"]


def test_a_tenants_spelling_raises_no_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert pinfold.formula(r"len('\d') + (1if a else 2)")(1) == 3
    assert not caught


TOKEN = re.compile(r"'[^']*'|\w+|\S")
EXTRA = """None True 0.5 1e999 99999999999999999999 -1 () [] {} , * ** : = . ... if else for in not is and or lambda
    min max sum round clamp where col gcd isclose bool any .get .replace key= default= é \\ f' (1-0.1) (1//0)""".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", range(int(os.environ.get("PINFOLD_SEEDS", "4"))))
def test_mangled_formulas_raise_only_pinfolds_errors(seed):
    generator = random.Random(seed)
    for _ in range(400):
        tokens = TOKEN.findall(random_values.generate(generator, generator.choice([1, 2])))
        words = [index for index, token in enumerate(tokens) if token[0] not in "()[]{}"]
        for index in generator.choices(words, k=generator.choice([1, 1, 2])):
            other = f"({random_values.generate(generator, 1)})"
            tokens[index] = generator.choice([generator.choice(EXTRA), other, other, generator.choice(tokens)])
        text = " ".join(tokens).replace('f "', 'f"')
        options = {
            "backend": generator.choice(["auto", "python", "interpreter"]),
            "nulls": generator.choice(["error", "propagate"]),
            "missing": generator.choice(["error", "none"]),
            "limits": pinfold.Limits(fuel=10**6),
        }
        try:
            formula = pinfold.formula(text, generator.choice([None, random_values.TYPES]), **options)
        except pinfold.CompileError as error:
            assert all(each.code.startswith("formula.") and each.span for each in error.diagnostics), text
            continue
        for row in random_values.rows(generator, 2):
            with suppress(pinfold.Trap):
                formula.row(row)


def test_the_reference_names_every_function_method_and_attribute():
    page = (Path(__file__).parents[2] / "docs" / "formulas.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`([\w.]+)[`(]", page))
    names = {spelling.lstrip(".@").removeprefix("math.") for spelling in STANDARD.spellings}
    assert {name for name in names if name[:1].isalpha()} <= listed

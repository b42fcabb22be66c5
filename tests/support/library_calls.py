"""Calls of the library's general rows, derived from the table: their shapes, and operands that they accept."""

import inspect
import itertools
import re
import sys
from collections import Counter, OrderedDict, deque
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import pinfold
from pinfold.packs.builtins import IN_PLACE, Trait
from pinfold.packs.generals import MODULES, library
from pinfold.packs.values.internals import Function, Lazy
from pinfold.packs.vocabulary import STANDARD
from support.extreme_values import SYNTAX, text_of

LIMITS = pinfold.Limits(seconds=0.02, memory=4 << 20, output=1 << 16)
GENERALS = {each.descriptor.id: each for declared in library().generals.values() for each in declared}
NAMES = "abcdfghjkm"
_STATEMENTS = {"[]=": "a[b] = c", "[:]=": "a[b:c:d] = f", "del[]": "del a[b]", "del[:]": "del a[b:c:d]"}
_STATEMENTS |= {spelling: f"a {spelling} b" for spelling in IN_PLACE}
_PATIENT = pinfold.Limits(seconds=10, output=LIMITS.output)
_MOST_GUESSES = 300
_ONLY_DTYPES = re.compile(r"numpy\.(?!int64|float64)(u?int|float)\d+$")
"""These accept nothing, like the rows whose bodies are declared not to return."""


class Made(NamedTuple):
    """A value that the host cannot give, as the expression that makes it."""

    text: str


_FUNCTION, _NUMBERS, _DAY = Made("lambda *given: 1"), [3, 1, 2], date(2000, 1, 2)
_MOMENT = datetime(2000, 1, 2, tzinfo=UTC)
_VIEWS = ("keys", "values", "items")
ORDINARY = [1, _NUMBERS, "a", {"a": 1}, {1, 2}, 0.5, None, Decimal(1), deque([1, 2]), Counter("aab"), _MOMENT]
RECEIVERS = [
    *ORDINARY, True, (1, 2), frozenset({1}), OrderedDict(a=1), _DAY, time(1), Made("numpy.ones(3)"),
    pd.Timestamp(_MOMENT), _FUNCTION, Made("collections.deque([1, 2])"),
    *map(Made, [
        "range(3)", "iter([1])", "type([])", "caught(re.compile, '(')", "caught(json.loads, '[')", "re.I",
        "re.compile('(a)')", "re.match('(a)', 'a')", "functools.cache(abs)", "numpy.ones(1).dtype",
        "collections.defaultdict(int, a=1)", "decimal.Decimal(1).as_tuple()",
        "datetime.date(2000, 1, 2).isocalendar()", "datetime.date(2000, 1, 2).timetuple()",
        *(f"{{1: 1}}.{view}()" for view in _VIEWS), *(f"collections.OrderedDict(a=1).{view}()" for view in _VIEWS),
    ]),
]  # fmt: skip
"""A small value of each class that a row may be declared on."""

_HINTS = [
    (_FUNCTION, "function func key predicate test compare wrapped factory default"),
    (_FUNCTION, "object_hook object_pairs_hook parse_float parse_int parse_constant"),
    (_NUMBERS, "iterable iterables data heap a sequence selectors weights keys items starred others parts"),
    ({"a": 1}, "table source mapping named"),
    ("a", "string repl template ends name sep msg doc character format"),
    ("(a)", "pattern"),
    ("1", "s"),
    (0, "flags pos lo fold"),
    (UTC, "tz tzinfo"),
    (_DAY, "date"),
    (time(1), "time"),
    (timedelta(hours=1), "offset"),
    (Made("type(1)"), "cls classes dtype"),
    (Made("iter([1])"), "iterator"),
    (Made("zoneinfo.ZoneInfo('UTC')"), "zone"),
    (_MOMENT, "receiver"),
    ("ROUND_UP", "rounding"),
    ("hours", "timespec"),
    ("inclusive", "method"),
    ((",", ":"), "separators"),
]
_FIRST_GUESSES = {name: value for value, names in _HINTS for name in names.split()}
_OTHER_GUESSES = [*ORDINARY, [[1, 2]], [1] * 20, time(1), "UTC", "10:00", "", (0, (1,), 0)]


class Shape(NamedTuple):
    """A call's text, and the parameter that each of its operands goes to."""

    text: str
    parameters: tuple[str, ...]
    is_direct: bool = True


class Call(NamedTuple):
    """A shape with operands, and what the row gave for them. `was_accepted` if they reached it and did not fail."""

    shape: Shape
    operands: tuple
    was_accepted: bool = False
    result: object = None


def row_of(general):
    return STANDARD.row(general.descriptor.spelling)


def _body_of(general):
    function = general.function
    while isinstance(function, partial):
        function = function.func
    return function


def shapes_of(general):
    """The call with only what it requires, and then with each further parameter.

    Then come the same with a star, for which the overload is chosen while running, and none is put in line.
    """
    spelling = general.descriptor.spelling
    parameters = list(inspect.signature(general.function).parameters.values())
    if parameters[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        del parameters[: 2 if Trait.REFLECTS in row_of(general).traits else 1]
    if spelling in _STATEMENTS or spelling in SYNTAX or not (spelling[0].isalpha() or spelling[0] == "."):
        text = _STATEMENTS.get(spelling) or text_of(spelling, NAMES)
        count = 1 if spelling[0] in "@!" else sum(letter in NAMES for letter in text.removeprefix("del"))
        return [Shape(text, tuple([*(each.name for each in parameters), *[""] * count][:count]))]
    required = [each for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]
    further, leading = [[]], []
    for each in parameters[len(required) :]:
        if each.kind is each.POSITIONAL_ONLY:
            leading = [*leading, (each.name, "")]
            further.append(leading)
        elif each.kind is each.VAR_POSITIONAL:
            further += [leading + [(each.name, "")] * count for count in (1, 2, 3)] + [[("starred", "*")]]
        elif each.kind is each.VAR_KEYWORD:
            further.append([("named", "**")])
        else:
            further.append([(each.name, f"{each.name}=")])
    shapes, starred, receivers = [], [], int(spelling[0] == ".")
    for more in further:
        operands = [(each.name, "") for each in required] + more
        names = tuple(name for name, _ in operands)
        written = [prefix + name for (_, prefix), name in zip(operands, NAMES, strict=False)]
        shapes.append(Shape(text_of(spelling, written), names))
        plain = sum(not prefix for _, prefix in operands)
        written[receivers:plain] = [f"*[{', '.join(written[receivers:plain])}]"]
        starred.append(Shape(text_of(spelling, written), names, is_direct=False))
    return shapes + starred


def statement_of(text):
    """A call as a statement that leaves its result, or what it changed, in `result`."""
    return f"{text}; result = a" if text in _STATEMENTS.values() else f"result = {text}"


def uses_of(call):
    """Texts of a call that also do the work which it puts off, if it gives an iterator or a function."""
    text = call.shape.text
    if type(call.result) is Lazy:
        return [f"list({text})", f"collections.deque({text}, 0)", f"[(it := {text}), next(it)]"]
    if isinstance(call.result, Function):
        return [text, f"{text}({NAMES[len(call.operands) - 1] if call.operands else 1})"]
    return [text]


CAUGHT = """def caught(function, operand):
    try:
        function(operand)
    except Exception as error:
        return error"""
_ONCE = "{}\nreturn 0"
_REPEATEDLY = """kept = []
for _ in range(turns):
    try:
        {}
        kept.append(result)
    except Exception:
        if turns == 1:
            raise
return 0"""


@lru_cache(maxsize=64)
def _compiled(text, made, is_program, is_repeated):
    """A function of a number of turns and the operands. One that is to be made is given as its index in `made`."""
    names = ["turns", *(f"{name}0" for name in NAMES[: len(made)])]  # An input itself cannot stand for a function.
    lines = CAUGHT.split("\n") if "caught(" in str(made) else []
    for name, choices in zip(NAMES, made, strict=False):
        earlier = "".join(f"({each.text}) if {name}0 == {index} else " for index, each in enumerate(choices[:-1]))
        lines.append(f"{name} = {earlier}{choices[-1].text}" if choices else f"{name} = {name}0")
    lines += (_REPEATEDLY if is_repeated else _ONCE).format(statement_of(text)).split("\n")
    options = {"backend": "python", "limits": LIMITS if is_repeated else _PATIENT}
    if is_program:
        head = f"import {', '.join(sorted(MODULES))}\ndef f({', '.join(names)}):"
        return pinfold.program("\n    ".join([head, *lines]), "py", **options).f
    formula = pinfold.formula("\n".join(lines), dict.fromkeys(names, object), **options)
    return lambda *values: formula.row(dict(zip(names, values, strict=True)))


def _choices(operand, together):
    if type(operand) is not Made:
        return ()
    return together if operand in together else (operand,)


def runner(general, text, operands, is_repeated=True, together=()):
    """A function that makes a call some number of times, keeping the results. Only a single turn lets a trap out.

    The made values that are `together` share one compile.
    """
    made = tuple(_choices(each, together) for each in operands)
    function = _compiled(text, made, Trait.PROGRAMS_ONLY in row_of(general).traits, is_repeated)
    given = [choices.index(each) if choices else each for each, choices in zip(operands, made, strict=True)]
    return lambda turns: function(turns, *given)


def _watched(general, run):
    """The variables and the result of the last run of a row's body, if it ran and then the whole call returned."""
    body, seen = _body_of(general), []

    def watch(frame, event, result):
        if event == "return" and frame.f_code is body.__code__:
            seen.append((dict(frame.f_locals), result))

    sys.setprofile(watch)
    try:
        run(1)
    except pinfold.Trap:
        if body.__annotations__.get("return") != "NoReturn" and not _ONLY_DTYPES.match(general.descriptor.spelling):
            return None
    finally:
        sys.setprofile(None)
    return seen[-1] if seen else None


def _class_when_run(value):
    probe = library().generals["callable"][0]
    variables, _ = _watched(probe, runner(probe, "callable(a)", [value], is_repeated=False))
    return type(variables["value"])


_class_of_made = cache(_class_when_run)


def class_of(value):
    """The class that a row sees for an operand."""
    if type(value) is Made:
        return _class_of_made(value)
    return _class_when_run(value) if type(value) in (np.ndarray, pd.Timestamp) else type(value)


def fitting(general, place, values):
    """Those of some values that a row may get as its operand at a place."""
    if general.classes and place == general.at:
        return [each for each in values if class_of(each) in general.classes]
    return values


def guesses(general, shape):
    """Operands for a shape: the likeliest first, and then with one of them changed, or two."""
    choices = []
    for place, name in enumerate(shape.parameters):
        if general.classes and place == general.at:
            choices.append(fitting(general, place, RECEIVERS))
        else:
            choices.append([_FIRST_GUESSES.get(name, 1), *_OTHER_GUESSES])
    for count in range(3):
        for changed in itertools.combinations(range(len(choices)), count):
            yield from itertools.product(*(each[1:] if at in changed else each[:1] for at, each in enumerate(choices)))


def _is_chosen(general, operands):
    """Whether no earlier overload, which may have the same body, takes these operands."""
    classes = tuple(map(class_of, operands[:2]))
    overloads = library().generals[general.descriptor.spelling]
    return next((each for each in overloads if each.takes(classes)), None) is general


def ordinary_call(general, shape, most=_MOST_GUESSES):
    """A call that the row accepts, failing that any that compiles, and failing that None."""
    found = None
    with suppress(pinfold.CompileError):
        for operands in itertools.islice(guesses(general, shape), most):
            if general.classes and not _is_chosen(general, operands):
                continue
            if seen := _watched(general, runner(general, shape.text, operands, is_repeated=False)):
                return Call(shape, operands, True, seen[1])
            found = found or Call(shape, operands)
    return found


def accepted_call(general):
    """A call that reaches the row's body and succeeds, or None. Each shape's likeliest operands come first."""
    calls = (ordinary_call(general, shape, most) for most in (3, _MOST_GUESSES) for shape in shapes_of(general))
    return next((call for call in calls if call and call.was_accepted), None)

"""The vocabulary of formulas: the overloads of each spelling, chosen by static types or, failing those, by values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, NamedTuple

from pinfold.errors import uncatchable
from pinfold.execution import EXECUTION, Execution
from pinfold.packs import bools, control, floats, optionals, values, words
from pinfold.packs import numbers as python_numbers
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import BUILTINS, IN_PLACE, Builtin, Form, Trait
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.floats import F64, FROM_SIGNED
from pinfold.packs.generals import General, library
from pinfold.packs.numbers.mixed import MIX, Mixed, members_of
from pinfold.packs.optionals import NONE, Optional, payload_of
from pinfold.packs.probes import failure_in_cpython
from pinfold.packs.usual import Situation, expression_for
from pinfold.packs.values.arrays import WHOLE_ARRAYS, Array, is_array_class
from pinfold.packs.values.containers import BOX
from pinfold.packs.values.decimals import TO_FLOAT
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.internals import name_of_class
from pinfold.packs.values.shortcuts import ALWAYS_PAYING, ATTEMPTS, TOO_LARGE
from pinfold.packs.values.types import (
    DATE,
    DATETIME,
    DECIMAL,
    DICT,
    LIST,
    OBJECT,
    STATEFUL,
    STR,
    TIMEDELTA,
    admit,
    admit_as_list,
    gives,
)
from pinfold.packs.words import W64, ZERO_EXTEND
from pinfold.semantics import Descriptor, Determinism, Effect, Inline, Managed, Pack, Semantics, Trust, Type, TypeTrait
from pinfold.semantics.inline import OPERANDS, Tailored
from pinfold.support.caches import remember
from pinfold.support.locks import cached_property

Conversion = tuple[Descriptor, ...]
_PROMOTIONS: dict[tuple[Type, Type], Conversion] = {
    (BOOL, W64): (ZERO_EXTEND[BOOL],),
    (BOOL, F64): (ZERO_EXTEND[BOOL], FROM_SIGNED),
    (W64, F64): (FROM_SIGNED,),
}


def promotion(given: Type, wanted: Type) -> Conversion | None:
    """The calls that turn one type into the other without a word from the user."""
    if given is wanted:
        return ()
    if wanted is OBJECT:
        return (BOX,)
    if isinstance(wanted, Mixed) and set(members_of(given)) <= set(wanted.members):
        return (MIX[wanted],)
    if isinstance(wanted, Optional) and (inner := promotion(given, wanted.payload)) is not None:
        return (*inner, optionals.SOME)
    return _PROMOTIONS.get((given, wanted))


_MOST_REMEMBERED = 1024


class Choice(NamedTuple):
    """An overload, and the conversion that each operand needs to fit it."""

    callee: Descriptor
    conversions: tuple[Conversion, ...]


TRUTH = "!bool"
"""The spelling of a truth test, which stays what it is when a host has a function named `bool`."""

_RECEIVER_FEATURES = {STR: "strings", DECIMAL: "decimals", DATE: "dates", DATETIME: "dates", TIMEDELTA: "dates"}


class Vocabulary:
    """The rows and overloads of each spelling, and the type of each class. Later packs add to earlier ones.

    `host` has a row for each function and method of the host's, whose overloads are among `packs`. A function replaces
    a built-in of its name, while a method stands beside one.
    """

    def __init__(self, packs: Sequence[Pack], base: Vocabulary | None = None, host: Sequence[Builtin] = ()) -> None:
        self.semantics: Semantics = Semantics(packs, base.semantics if base else None)
        self.classes: dict[type, Type] = dict(base.classes) if base else {}
        self.spellings: dict[str, list[Descriptor]] = dict(base.spellings) if base else {}
        self.rows: dict[str, Builtin] = dict(base.rows if base else BUILTINS)
        self.host_methods = {row.spelling: row for row in host if row.spelling[0] == "."}
        self.host_generals: dict[str, General] = {}
        self.calls_host = bool(host)
        for row in host:
            if row.spelling not in self.host_methods:
                self.rows[row.spelling], self.spellings[row.spelling] = row, []
        for pack in packs:
            self.classes |= pack.classes
            for spelling, descriptors in pack.spellings.items():
                self.spellings[spelling] = [*self.spellings.get(spelling, ()), *descriptors]
                if descriptors and spelling not in self.rows and spelling not in self.host_methods:
                    self.rows[spelling] = _row_for(spelling, descriptors[0])
        for row in () if base else BUILTINS.values():
            if row.feature == "math" and row.alias:
                self.spellings[row.spelling] = self.spellings[str(row.alias)]
        if self.rows["bool"].form is Form.TRUTH:
            self.spellings[TRUTH], self.rows[TRUTH] = self.spellings["bool"], self.rows["bool"]
        self._choices: dict[tuple[str, tuple[Type, ...]], Choice | None] = {}
        self._possible: dict[tuple[str, tuple[Type, ...]], list[Descriptor]] = {}
        self._takes_none: dict[tuple[str, int], tuple[bool, ...]] = {}
        self._dispatchers: dict[tuple[str, bool], Dispatcher] = {}

    def row(self, spelling: str) -> Builtin | None:
        return self.rows.get(spelling) or library().rows.get(spelling)

    def generals(self, spelling: str) -> list[General]:
        """The general overloads of a spelling. A function of the host's has one if it is a program's."""
        row = self.rows.get(spelling)
        if row and row.feature == "host":
            return [self.host_generals[spelling]] if spelling in self.host_generals else []
        return library().generals.get(str(row.name) if row and row.feature == "math" else spelling, [])

    def rows_for(self, spelling: str, receiver: Type | None = None) -> list[Builtin]:
        """What a name may mean. A method has two rows, the host's first, where the receiver's type does not say."""
        ours, theirs = self.row(spelling), self.host_methods.get(spelling)
        if ours and theirs and receiver is not OBJECT:
            overloads = self.spellings[spelling]
            hosts = {each.signature.parameters[0] for each in overloads if each.signature and each.feature == "host"}
            return [theirs if receiver in hosts else ours]
        return [row for row in (theirs, ours) if row]

    def is_standard(self, spelling: str) -> bool:
        """Whether neither the host nor a pack has added to a spelling, or replaced it."""
        plain = IN_PLACE.get(spelling, spelling)
        return spelling not in self.host_methods and self.spellings.get(plain) == STANDARD.spellings.get(plain)

    def has_trait(self, spelling: str, trait: Trait) -> bool:
        return spelling in self.rows and trait in self.rows[spelling].traits

    def choose(self, spelling: str, given: tuple[Type, ...]) -> Choice | None:
        """The overload that needs the fewest conversions, and among those the first."""
        key = spelling, given
        if key not in self._choices:
            fitting = [
                choice for each in self.overloads(spelling, len(given)) if (choice := self.fit(spelling, each, given))
            ]
            self._choices[key] = min(fitting, key=_cost, default=None)
        return self._choices[key]

    def overloads(self, spelling: str, arity: int) -> list[Descriptor]:
        found = self.spellings.get(IN_PLACE.get(spelling, spelling), ())
        return [each for each in found if each.signature and len(each.signature.parameters) == arity]

    def fit(self, spelling: str, callee: Descriptor, given: tuple[Type, ...]) -> Choice | None:
        """How operands of the given types are passed to one overload, if they can be."""
        assert callee.signature
        conversions = []
        for type, wanted in zip(given, callee.signature.parameters, strict=True):
            conversion = promotion(type, wanted)
            if type is BOOL and self.has_trait(spelling, Trait.REFUSES_BOOL):
                return None
            if (type, wanted) == (DECIMAL, F64) and self.has_trait(spelling, Trait.FLOATS_DECIMALS):
                conversion = (TO_FLOAT,)
            if conversion is None:
                return None
            conversions.append(conversion)
        return Choice(callee, tuple(conversions))

    def possible(self, spelling: str, given: tuple[Type, ...]) -> list[Descriptor]:
        """The overloads that the values may turn out to fit, where an operand is an object or may be None."""
        found = self._possible.get((spelling, given))
        if found is None:
            found = []
            for each in self.overloads(spelling, len(given)):
                assert each.signature
                pairs = zip(given, each.signature.parameters, strict=True)
                guess = tuple(wanted if type in (OBJECT, NONE) else payload_of(type) for type, wanted in pairs)
                if self.fit(spelling, each, guess):
                    found.append(each)
            remember(self._possible, (spelling, given), found, _MOST_REMEMBERED)
        return found

    def takes_none(self, spelling: str, arity: int) -> tuple[bool, ...]:
        """For each operand, whether some overload takes None there."""
        found = self._takes_none.get((spelling, arity))
        if found is None:
            signatures = [each.signature for each in self.overloads(spelling, arity) if each.signature]
            found = tuple(
                any(TypeTrait.NULLABLE in each.parameters[at].traits for each in signatures) for at in range(arity)
            )
            remember(self._takes_none, (spelling, arity), found, _MOST_REMEMBERED)
        return found

    def type_of(self, cls: type) -> Type:
        """The type of an admitted value of that class."""
        found = self.classes.get(cls) or next(
            (self.classes[base] for base in cls.__mro__ if base in self.classes), None
        )
        return found or (DICT if issubclass(cls, Mapping) else OBJECT)

    def dispatcher(self, spelling: str, metered: bool = True) -> Dispatcher:
        """The table that chooses an overload while running. With `metered`, those that allocate take no shortcut."""
        if (spelling, metered) not in self._dispatchers:
            self._dispatchers[spelling, metered] = Dispatcher(self, spelling, metered)
        return self._dispatchers[spelling, metered]

    def class_of(self, type: Type) -> Any:
        """The Python annotation for a type."""
        if isinstance(type, Optional):
            return self.class_of(type.payload) | None
        if isinstance(type, Mixed):
            return reduce(operator.or_, map(self.class_of, type.members))
        return next((cls for cls, each in self.classes.items() if each is type), object)

    def name_of(self, type: Type) -> str:
        cls = self.class_of(type)
        return "None" if type is NONE else getattr(cls, "__name__", str(cls))


def _row_for(spelling: str, first: Descriptor) -> Builtin:
    """The row of a spelling that only a pack declares."""
    parameters = first.signature.parameters if first.signature and spelling[0] in ".@" else ()
    by_receiver = _RECEIVER_FEATURES.get(parameters[0]) if parameters else None
    return Builtin(spelling, first.feature or by_receiver or "arithmetic")


_STEP_COSTS = {BOX: 10, TO_FLOAT: 3}


def _cost(choice: Choice) -> int:
    return sum(_STEP_COSTS.get(step, 1) for steps in choice.conversions for step in steps)


_SYNTAX = {
    "[]": "indexing", "[:]": "slicing", "[]=": "assigning to an item", "[:]=": "assigning to a slice",
    "del[]": "`del`", "del[:]": "`del`",
}  # fmt: skip


def describe_mismatch(spelling: str, names: Sequence[str]) -> str:
    """The message for operands, of the types with these names, that no overload takes."""
    if spelling == "~x" and list(names) == ["bool"]:
        return "`~` on a bool gives -1 or -2; write `not`"
    if spelling[0] == "@":
        return f"a value of type {names[0]} has no attribute `{spelling[1:]}`"
    if spelling[0] in ".!":
        return f"a value of type {names[0]} has no method `{spelling[1:]}({', '.join(names[1:])})`"
    if Array.kind in names and spelling not in _SYNTAX and (spelling == "abs" or not spelling[0].isalpha()):
        return WHOLE_ARRAYS
    shown = _SYNTAX.get(spelling, f"`{spelling if spelling[0].isalpha() else spelling.rstrip('x')}`")
    count = 1 if "[:]" in spelling else 2 if "[]" in spelling else len(names)
    return f"{shown} cannot be used on {' and '.join(names[:count]) or 'nothing'}"


Runner = tuple[Any, Any]
"""An overload as two functions of the operands, either of which may be None.

The first needs no execution, and may give `TOO_LARGE` if there is a second. The second takes the execution first.
"""


class Dispatcher(dict[tuple[type, ...], Runner]):
    """A table from the classes of the operands to what runs on them, filled on demand."""

    def __init__(self, vocabulary: Vocabulary, spelling: str, metered: bool) -> None:
        self.metered = metered
        self.vocabulary = vocabulary
        self.spelling = spelling
        self.paying = _Paying(self)

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __repr__(self) -> str:
        return repr(self.spelling)

    def __missing__(self, classes: tuple[type, ...]) -> Runner:
        vocabulary, spelling = self.vocabulary, self.spelling
        given = tuple(map(vocabulary.type_of, classes))
        if places := self._arrays_for_host(classes):
            return None, partial(self._run_host, places)
        choice = vocabulary.choose(spelling, given)
        general = self._general(classes) if choice is None or spelling in IN_PLACE else None
        if general:
            runner: Runner = None, general.function
        elif choice:
            callee = ALWAYS_PAYING.get(choice.callee, choice.callee) if self.metered else choice.callee
            runner = _runner(callee, choice.conversions)
        else:
            raise self._mismatch(classes)
        if len(classes) <= len(OPERANDS):
            self[classes] = runner
        return runner

    @cached_property
    def only(self) -> Callable[..., Any] | None:
        """The function of the one overload, if that is general and takes any operands."""
        generals = () if self.vocabulary.spellings.get(self.spelling) else self.vocabulary.generals(self.spelling)
        return generals[0].function if len(generals) == 1 and not generals[0].classes else None

    def _arrays_for_host(self, classes: tuple[type, ...]) -> dict[int, bool]:
        """The places of the arrays that a host function cannot take as they are, and whether each must be a list."""
        places = {}
        for each in self.vocabulary.overloads(self.spelling, len(classes)):
            for at, cls in enumerate(classes if each.feature == "host" else ()):
                wants_list = each.signature is not None and payload_of(each.signature.parameters[at]) is LIST
                if cls is Array or (wants_list and is_array_class(cls)):
                    places[at] = wants_list
        return places

    def _run_host(self, places: dict[int, bool], execution: Execution, *operands: Any) -> Any:
        given = list(operands)
        for at, wants_list in places.items():
            given[at] = admit_as_list(given[at], execution) if wants_list else given[at].exported(execution)
        return self.run(execution, *given)

    def _general(self, classes: tuple[type, ...]) -> General | None:
        spellings = dict.fromkeys([self.spelling, IN_PLACE.get(self.spelling, self.spelling)])
        return next((each for key in spellings for each in self.vocabulary.generals(key) if each.takes(classes)), None)

    def _mismatch(self, classes: tuple[type, ...]) -> Exception:
        spelling = self.spelling
        is_absent = spelling[0] in ".@!" and not self.receives(self.vocabulary.type_of(classes[0]))
        message = describe_mismatch(spelling, list(map(name_of_class, classes[: len(OPERANDS)])))
        python = failure_in_cpython(spelling, classes[: len(OPERANDS)])
        if python is None:
            return uncatchable((AttributeError if is_absent else TypeError)(message))
        return caught_as(type(python)(message), python)

    def call(self, execution: Execution, operands: Sequence[Any], named: Mapping[str, Any]) -> Any:
        """A call whose operands are counted, and whose keywords are placed, only now."""
        row = self.vocabulary.rows.get(self.spelling) or self.vocabulary.host_methods.get(self.spelling)
        is_general = named or (row and row.form is Form.EXTREME)  # Its typed overload takes a default second.
        if is_general and (general := self._general(tuple(map(type, operands[:2])))):
            return general.function(execution, *operands, **named)
        operands, named = list(operands), dict(named)
        for key in list(row.parameters)[len(operands) :] if row else ():
            if row and named and (key in named or OBJECT.holds(row.parameters[key])):
                operands.append(named.pop(key, row.parameters[key]))
            else:
                break
        if named and self.spelling[0] == "." and operands:
            receiver = (type(operands[0]),)
            if isinstance(failure_in_cpython(self.spelling, receiver), AttributeError):
                raise self._mismatch(receiver)
        if named:
            raise uncatchable(TypeError(f"`{self.spelling.lstrip('.')}` takes no argument `{min(named)!s:.100}` here"))
        return self.run(execution, *operands)

    def run(self, execution: Execution, *operands: Any) -> Any:
        free, paying = self[tuple(map(type, operands))]
        return paying(execution, *operands) if paying else free(*operands)

    def receives(self, type: Type) -> bool:
        """Whether any overload takes this type as its first operand."""
        return any(
            each.signature and each.signature.parameters[:1] == (type,)
            for each in self.vocabulary.spellings.get(self.spelling, ())
        )


class _Paying(dict[tuple[type, ...], Callable[..., Any]]):
    """A dispatcher's table as single functions, for code that has its execution at hand."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher

    def __missing__(self, classes: tuple[type, ...]) -> Callable[..., Any]:
        free, paying = self.dispatcher[classes]
        operands = ", ".join(OPERANDS[1 : len(classes) + 1])
        self[classes] = found = paying or Inline(f"free({operands})", free=free).function(len(classes) + 1)
        return found


def _runner(callee: Descriptor, conversions: tuple[Conversion, ...]) -> Runner:
    function = next((target.function for target in callee.targets if isinstance(target, Managed)), callee.evaluator)
    if function is None:
        raise TypeError(f"`{callee}` needs the types of its operands to be known")
    if isinstance(function, Inline):
        function = function.function(len(callee.providers) + len(conversions))
    steps = [[each for each in steps if each is not BOX] for steps in conversions]
    if not any(steps) and not callee.providers:
        return function, None
    if not any(steps) and callee.providers == (EXECUTION,):
        return ATTEMPTS[callee].function(len(conversions)) if callee in ATTEMPTS else None, function
    converters = [(index, _runner(step, ((),))) for index, each in enumerate(steps) for step in each]

    def run(execution: Execution, *operands: Any) -> Any:
        converted = list(operands)
        for index, (free, paying) in converters:
            converted[index] = paying(execution, converted[index]) if paying else free(converted[index])
        return function(*map(execution.provide, callee.providers), *converted)

    return None, run


DYNAMIC_PACK = Pack("dynamic")


@cache
def _on_demand(count: int) -> Inline:
    """A call through the table that asks for the execution only if it must."""
    letters = OPERANDS[1 : count + 1]
    classes, operands = "".join(f"type({letter}), " for letter in letters) or "()", ", ".join(letters)
    attempt = f"t if (t := t[0]({operands})) is not too_large else table.run(a, {operands})"
    return Inline(f"({attempt}) if (t := table[{classes}])[0] else t[1](a, {operands})", too_large=TOO_LARGE)


def _tailor(count: int, attributes: Mapping[str, Any]) -> Inline | None:
    if count >= len(OPERANDS):
        return None
    return expression_for(attributes["known"]) if "known" in attributes else _on_demand(count)


def _dispatch(execution: Execution, *operands: Any, table: Dispatcher, **_: Any) -> Any:
    return table.run(execution, *operands)


def _invoke(execution: Execution, operands: Any, named: Any, table: Dispatcher, gives: Type) -> Any:
    execution.afford(400 + len(operands) * 200, len(operands) * 32)
    admitted = {key: admit(value, execution) for key, value in named.items()} if named else {}
    return table.call(execution, [admit(each, execution) for each in operands], admitted)


def _dynamic(id: str, evaluator: Any, effects: Effect, **more: Any) -> Descriptor:
    return builtin(
        DYNAMIC_PACK, f"py.{id}.{_EFFECTS[effects]}", None, None, evaluator, None, effects, hook=gives,
        required={"table": Dispatcher, "gives": Type}, providers=(EXECUTION,),
        determinism=Determinism.DETERMINISTIC if effects is TRAPS else Determinism.UNKNOWN, **more,
    )  # fmt: skip


_EFFECTS = {TRAPS: "quiet", STATEFUL: "stateful", Effect.UNKNOWN | Effect.MUTATES: "effectful"}
DYNAMIC = {
    effects: _dynamic("dynamic", Tailored(_dispatch, _tailor), effects, allowed={"known": Situation, "allocates": int})
    for effects in _EFFECTS
}
"""A call whose overload is chosen while running. With `known`, bytecode tests for its usual cases inline."""
INVOKE = {effects: _dynamic("invoke", _invoke, effects) for effects in _EFFECTS}
"""The same on a tuple of operands, and None or a dict of keywords."""


def effects_of(overloads: Sequence[Descriptor]) -> Effect:
    """Those of a call that may go to any of some overloads."""
    if all(each.repeatable for each in overloads):
        return TRAPS
    is_ours = all(each.trust is Trust.BUILT_IN and each.effects in STATEFUL for each in overloads)
    return STATEFUL if is_ours else Effect.UNKNOWN | Effect.MUTATES


SCALAR_PACKS = [bools.PACK, words.PACK, floats.PACK, control.PACK, optionals.PACK, python_numbers.PACK]
STANDARD = Vocabulary([*SCALAR_PACKS, values.PACK, DYNAMIC_PACK])

"""What each of the front end's callables becomes: a row of `_HANDLERS`, an instruction, or its spelling's overload."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

from pinfold import ssa
from pinfold.library import numbers, reductions, values
from pinfold.library.arrow import Stored
from pinfold.library.dicts import Mapping as Table
from pinfold.library.dicts import Record
from pinfold.library.primitives import Transient
from pinfold.library.values import Arguments, Closure, Code, Method
from pinfold.packs import control, optionals
from pinfold.packs.builtins import Trait
from pinfold.packs.floats import F64
from pinfold.packs.numbers import mixed
from pinfold.packs.optionals import payload_of
from pinfold.packs.values import (
    census,
    containers,
    decimals,
    displays,
    formatting,
    functions,
    host_values,
    iterators,
    objects,
    ownership,
    receivers,
    text,
    types,
)
from pinfold.packs.values.shortcuts import ALWAYS_PAYING, UNCHECKED
from pinfold.packs.values.types import DICT, LIST, SET, TUPLE
from pinfold.packs.vocabulary import DYNAMIC, INVOKE, STANDARD
from pinfold.semantics import Descriptor, Type
from pinfold.unboxing import exceptions, scalars
from pinfold.unboxing.binding import class_of
from pinfold.unboxing.calls import name_of, no_code
from pinfold.unboxing.emitter import UNSET, Unreached
from pinfold.unboxing.flow import giving_up
from pinfold.unboxing.intrinsics import shared_value
from pinfold.unboxing.kinds import Gap
from pinfold.unboxing.program import Program, Source, keywords, plain_spelling
from pinfold.unboxing.subset import attribute
from pinfold.unboxing.uses import Survey
from pinfold.unboxing.values import FALSE, NOTHING, Compound, Either, Known, Value, constant_of, items_of, tuple_of

_MOST_IN_REGISTERS = 32
_DIVIDING = frozenset({"/", "//", "%", "/=", "//=", "%="})


def _spellings() -> dict[Descriptor, str]:
    """The spelling of each typed overload, and of its forms that pay differently."""
    found = {each: plain_spelling(spelling) for spelling, its in STANDARD.spellings.items() for each in its}
    found |= {formatting.MODEST_FORMAT: "!format", displays.JOIN: "!join", containers.EQUALS_TEXT: "=="}
    found |= {known.callee: found[each] for each, known in UNCHECKED.items()}
    return found | {paying: found[each] for each, paying in ALWAYS_PAYING.items()}


_SPELLINGS = _spellings() | {
    iterators.ITERATE: "iter", iterators.GENERATOR: "!generator", displays.APPEND: ".append",
    displays.CLOSE[TUPLE]: "tuple", displays.CLOSE[SET]: "set", containers.AS_SET: "set",
    containers.HOLDS_NONE: "!holds_none", containers.IDENTICAL: "!is", decimals.AS_MONEY: "!money",
    decimals.BESIDE: "!beside", decimals.DIVIDEND: "!dividend", decimals.FLOAT_AGAIN: "!float_again",
}  # fmt: skip
_CLOSING = frozenset({*displays.CLOSE.values(), displays.CLOSE_KEYWORDS})
_READERS = {"iter": 0, "len": 0, "[]": 0, "in": 1, ".join": 1, "!holds_none": 0, "any": 0, "all": 0}
"""Besides the rows that drain their first operand: what only reads a sequence, and at which position."""
_ORDER_BLIND = frozenset({"sorted", "len", "set", "frozenset", "min", "max"})


def spelling_of(call: ssa.Call | None) -> str | None:
    """That of a call of one of pinfold's own operations."""
    if call and call.callee in DYNAMIC.values():
        table = call.attributes["table"]
        return plain_spelling(table.spelling) if table.vocabulary.is_standard(table.spelling) else None
    return _SPELLINGS.get(call.callee) if call else None


def handle(program: Program, call: ssa.Call, operands: list[Value]) -> Value | None:
    callee = call.callee
    if call in program.source.hoisted:
        return shared_value(program, program.source.hoisted[call])
    if callee in _HANDLERS:
        return _HANDLERS[callee](program, call, *operands)
    spelling, signature = spelling_of(call), callee.signature
    if spelling and (exception := exceptions.construction(program, call, spelling)):
        return exception
    if program.handler is not None and spelling in _DIVIDING:
        program.inline(spelling, lambda: program.run(numbers.require_divisor, *operands))
    is_plain = signature and all(payload_of(each) in scalars.PLAIN for each in signature.parameters)
    if is_plain and scalars.is_native(callee) and not (spelling and scalars.needs_python(callee)):
        if not callee.repeatable:
            raise Gap(
                f"`{callee.spelling or callee}` may have effects, which would happen twice if machine code gave up"
            )
        if spelling is None or all(map(scalars.type_of, operands)):
            return scalars.direct(program, callee, operands, call.attributes)
    if spelling:
        return program.operate(_specialized(program, call, spelling), operands)
    if callee in DYNAMIC.values():
        return _foreign(program, call.attributes["table"], operands)
    raise Gap(f"`{callee.spelling or callee}` has no machine code")


def _foreign(program: Program, table: Any, operands: list[Value]) -> Value:
    """A call that the host or a pack has overloads for."""
    if general := table.vocabulary.host_generals.get(table.spelling):
        return _linked(program, general.module_for, table.spelling, operands)
    for at, each in enumerate(operands):
        if isinstance(each, Either):
            return program.split(each, lambda one: _foreign(program, table, [*operands[:at], one, *operands[at + 1 :]]))  # noqa: B023
    result = scalars.overloaded(program, table.spelling, operands, True, table.vocabulary)
    if result is None:
        raise no_code(table.spelling, operands)
    return result


def _linked(program: Program, module_for: Callable[[int], Any], name: str, operands: list[Value]) -> Value:
    """A call of a function of another program in Python."""
    source, key = program.source, (name, len(operands))
    if key not in source.linked:
        module = module_for(len(operands))
        source.linked[key] = module and Source(module, handle, source.gaps)
    other = source.linked[key]
    if other is None or not all(_is_data(each, may_be_read=not other.mutates) for each in operands):
        raise no_code(name, operands)
    result = program.enter_other(other, operands)
    if not _is_data(result, may_be_read=False):
        raise Gap(f"machine code cannot take a {name_of(result)} from `{name}`")
    return result


def _is_data(value: Value, may_be_read: bool) -> bool:
    """Whether it is surely no function, and cannot change. With `may_be_read`, a column's list or struct will do."""
    parts = list(value.members.values()) if isinstance(value, Either) else items_of(value)
    if parts is not None:
        return all(_is_data(each, may_be_read) for each in parts)
    cls = class_of(value)
    return issubclass(cls, int | float | values.Atom | NoneType) or (may_be_read and cls in (Record, Stored))


def _specialized(program: Program, call: ssa.Call, spelling: str) -> str:
    """A cheaper operation, where what becomes of the result allows one."""
    if spelling == ".split":
        uses, block_of = list(program.survey.uses(call.result)), program.survey.block_of
        is_indexed = len(uses) == 1 and (spelling_of(uses[0][0]), uses[0][1]) == ("[]", 0)
        return "!split" if is_indexed and uses[0][0] and block_of[uses[0][0]] is block_of[call] else spelling
    if spelling == "list" and call.arguments:
        is_blind = all(spelling_of(user) in _ORDER_BLIND and at == 0 for user, at in program.survey.uses(call.result))
        return "!list_in_any_order" if is_blind else spelling
    return spelling


# Displays


def is_read_only(user: ssa.Call | None, at: int) -> bool:
    if user and (user.callee in _CLOSING or user.callee is iterators.UNPACK):
        return True
    spelling = spelling_of(user)
    row = STANDARD.row(spelling) if spelling else None
    return _READERS.get(spelling or "", 0 if row and Trait.DRAINS in row.traits else None) == at


def _list(program: Program, call: ssa.Call, *items: Value) -> Value:
    """A list that is only read is a tuple. One that is gathered for a sum or an extreme is only the outcome so far."""
    uses = list(program.survey.uses(call.result))
    fold = next((user.attributes["fold"] for user, _ in uses if user and user.callee is displays.FOLD), None)
    if fold is sum:
        return program.call(Known(reductions.Sum), [Known(0), Known(0.0)])
    if fold:
        return program.call(Known(reductions.Best), [Known(fold is min), Known(values.DONE)])
    parts = tuple_of(items)
    is_short = len(items) <= _MOST_IN_REGISTERS or isinstance(parts, Known)
    return parts if is_short and all(is_read_only(*use) for use in uses) else program.operate("!list", items)


def _append(program: Program, call: ssa.Call, items: Value, item: Value) -> Value:
    if not isinstance(items, Either) and class_of(items) in (reductions.Sum, reductions.Best):
        return program.call(attribute(program, items, "add"), [item])
    return program.operate(".append", [items, item])


def _extend(program: Program, call: ssa.Call, items: Value, more: Value) -> Value:
    return program.operate("+=", [items, more])


def are_keywords(survey: Survey, call: ssa.Call) -> bool:
    takers = (*INVOKE.values(), functions.WITH_KEYWORDS, functions.CLOSURE)
    return any(user and user.callee in takers for user, _ in survey.uses(call.result))


def _dict(program: Program, call: ssa.Call, flat: Value) -> Value:
    """A dict, or the keywords of a call."""
    if not are_keywords(program.survey, call):
        return program.operate("!dict", [flat])
    items = items_of(flat)
    names = [each.value for each in (items or ())[::2] if isinstance(each, Known)]
    if items is None or 2 * len(set(names)) != len(items):
        raise Gap("machine code needs to know a call's keywords")
    return keywords(dict(zip(names, items[1::2], strict=True)))


def _record(program: Program, call: ssa.Call, row: Value) -> Value:
    pairs = zip(map(Known, call.attributes["keys"]), _parts(row), strict=True)
    return program.operate("!dict", [tuple_of([each for pair in pairs for each in pair])])


def _parts(value: Value) -> Sequence[Value]:
    items = items_of(value)
    if items is None:
        raise Gap("machine code needs to know how many values a `*` stands for")
    return items


def _places(count: int) -> Known:
    if count > _MOST_IN_REGISTERS:
        raise Gap("too many values are unpacked")
    return Known(tuple(range(count)))


def _unpack_rest(program: Program, call: ssa.Call, value: Value) -> Value:
    count, at = call.attributes["count"], call.attributes["at"]
    return program.operate("!unpack_rest", [value, _places(at), _places(count - 1 - at)])


# Calls


def _named(value: Value) -> Mapping[str, Value]:
    if not isinstance(value, Compound):
        return {}
    return dict(zip(constant_of(value.fields[0]), _parts(value.fields[1]), strict=True))


def _spread(arguments: Value) -> tuple[Sequence[Value], Mapping[str, Value]]:
    if isinstance(arguments, Compound) and arguments.cls is Arguments:
        return _parts(arguments.fields[0]), _named(arguments.fields[1])
    return _parts(arguments), {}


def _invoke(program: Program, call: ssa.Call, positional: Value, named: Value) -> Value:
    table = call.attributes["table"]
    if not table.vocabulary.is_standard(table.spelling):
        raise no_code(table.spelling, [])
    return program.invoke(table.spelling, _parts(positional), _named(named))


def _closure(program: Program, call: ssa.Call, code: Known, *others: Value) -> Value:
    return Compound(Closure, [Known(Code(code.value, call.attributes["parameters"])), *others])


def _bind(program: Program, call: ssa.Call, closure: Compound, arguments: Value) -> Value:
    """CPython binds the arguments, without looking at them."""
    code, _, defaults, keyword_defaults = closure.fields
    parameters = code.value.parameters  # type: ignore[union-attr]
    if parameters.takes_keywords:
        raise Gap("a function with `**` has no machine code")

    def bind(given: Value) -> Value:
        positional, named = _spread(given)
        try:
            bound = parameters.binder(tuple(_parts(defaults)), dict(_named(keyword_defaults)))(*positional, **named)
        except TypeError:
            program.fail(giving_up("a function is called with the wrong arguments"))
        return tuple_of([tuple_of(each) if type(each) is tuple else each for each in bound])

    return program.split(arguments, bind)


# Environments


class _Environment(Transient):
    """The slots of a scope, by their index."""


def _environment(program: Program, call: ssa.Call, outer: Value) -> Value:
    made = program.new_object(_Environment, [(0, outer)], may_be_virtual=True)
    for index in range(1, 1 + len(call.attributes["slots"])):
        if index in program.source.checked_slots or not program.site_here(_Environment).escapes:
            _put(program, made, index, Known(UNSET))
    return made


def _put(program: Program, environment: Any, index: int, value: Value) -> None:
    program.set_field(environment, index, value)
    if index in program.source.growing_slots:
        program.set_field(environment, -index, program.operate("!no_room", []))


def _get(program: Program, call: ssa.Call, environment: Any) -> Value:
    value = program.get_field(environment, call.attributes["index"])
    if call.callee is functions.GET_BOUND:
        _give_up_if(program, program.is_constant(value, UNSET), "a variable has no value")
    return program.without(value, UNSET)


def _grow(program: Program, call: ssa.Call, environment: Any, piece: Value) -> None:
    index = call.attributes["index"]
    grown = program.operate("!grow", [_get(program, call, environment), program.get_field(environment, -index), piece])
    for field, value in zip((index, -index), _parts(grown), strict=True):
        program.set_field(environment, field, value)


def _give_up_if(program: Program, test: Value, reason: str) -> None:
    program.either(test, lambda: program.fail(giving_up(reason)), lambda: NOTHING)


# None, and numbers of several types


def _payload(program: Program, call: ssa.Call, value: Value) -> Value:
    fault = call.attributes["fault"]
    cls, test = None if fault.is_refusal else fault.python_class, program.is_constant(value, None)
    program.either(test, lambda: program.throw(cls, giving_up("a value is None")), lambda: NOTHING)
    return program.without(value, None)


def _is_of(type: Type) -> Callable[..., Value]:
    def test(program: Program, call: ssa.Call, number: Value) -> Value:
        if not isinstance(number, Either):
            return Known(scalars.type_of(number) is type)
        tag = program.kinds.tag_of(type)
        return program.has_tag(number, tag) if tag in number.members else FALSE

    return test


def _as(type: Type) -> Callable[..., Value]:
    def take(program: Program, call: ssa.Call, number: Value) -> Value:
        if type is F64:
            return program.operate("float", [number])
        found = number.members.get(program.kinds.tag_of(type)) if isinstance(number, Either) else number
        if found is None or scalars.type_of(found) is not type:
            raise Unreached
        return found

    return take


def _index(program: Program, call: ssa.Call, number: Value) -> Value:
    def take(member: Value) -> Value:
        if class_of(member) not in (int, bool):
            raise Gap(f"a value of type {name_of(member)} is no integer")
        return program.as_integer(member)

    return program.split(number, take)


# Fields, and what the host has declared


def _field(program: Program, reader: Any, holder: Value) -> Value:
    """`reader` is the front end's slow path of a field."""

    def read(member: Value) -> Value:
        if issubclass(class_of(member), Table | Record) and reader.reads_keys:
            return program.operate(".get" if reader.absent_is_none else "[]", [member, Known(reader.key)])
        if not reader.is_attribute:
            raise no_code("[]", [member])
        if reader.method and callable(getattr(getattr(class_of(member), "python", None), reader.key, None)):
            return Compound(Method, [Known(reader.method), member])
        return program.operate(f"@{reader.key}", [member])

    with program.handling(None if reader.is_attribute else program.handler):  # To a handler, that is another class.
        return program.split(holder, read)


def _converted(program: Program, call: ssa.Call, value: Value) -> Value:
    step = call.attributes["otherwise"].step
    if hasattr(step, "reads_keys"):
        return _field(program, step, value)
    if call.attributes["otherwise"].name != "instances":  # Machine code holds none, and so has none to give back.
        raise Gap("a value that the host has declared is converted in Python")
    return value


def _checked(program: Program, call: ssa.Call, value: Value) -> Value:
    """A value of a class that was declared for it. Bytecode converts or refuses any other."""
    fitting = {*call.attributes["fits"], call.attributes["whole"]}

    def check(member: Value) -> Value:
        cls = class_of(member)
        if getattr(cls, "python", cls) in fitting:
            return member
        if cls is int and payload_of(call.attributes["gives"]) is F64:
            return program.operate("float", [member])
        raise Gap(f"a value of type {name_of(member)} is not of its declared type")

    return program.split(value, check)


def _declared_field(program: Program, call: ssa.Call, holder: Value) -> Value:
    with program.handling(None):
        return _checked(program, call, program.operate("[]", [holder, Known(call.attributes["key"])]))


def _among(program: Program, call: ssa.Call, value: Value) -> Value:
    literals = call.attributes["values"]

    def search(member: Value) -> Value:
        cls = class_of(member)
        if cls is values.Text:
            return program.operate(
                "!member", [member, Known(frozenset(each for each in literals if type(each) is str))]
            )
        if cls not in (bool, int, float, type(None), values.Money):
            raise no_code("in", [member])
        known = call.attributes["decimals"] if cls is values.Money else literals
        numbers = sorted(each for each in known if isinstance(each, int | float | Decimal))
        return program.operate("in", [member, Known((*numbers, *[None] * (None in literals)))])

    return program.split(value, search)


def _same(program: Program, call: ssa.Call, value: Value) -> Value:
    return value


def _nothing(program: Program, call: ssa.Call, *operands: Value) -> None:
    return None


def _given(program: Program, call: ssa.Call) -> Value:
    value = call.attributes["value"]
    return Known(values.DONE if value is iterators.DONE else value)


_UNCHANGED = (
    containers.BOX, types.ADMIT, displays.CLOSE[LIST], displays.REINSERT, displays.COPY_SET,
    host_values.EXPORT, host_values.EXPORT_ARRAYS, ownership.OWN, functions.AS_FUNCTION, optionals.SOME, control.COPY,
    *mixed.MIX.values(),
)  # fmt: skip
_HANDLERS: dict[Descriptor, Callable[..., Value | None]] = {
    **dict.fromkeys(_UNCHANGED, _same),
    **dict.fromkeys((census.BEGIN, displays.FOLD), _nothing),
    **dict.fromkeys(INVOKE.values(), _invoke),
    **{callee: _is_of(type) for type, callee in mixed.IS.items()},
    **{callee: _as(type) for type, callee in mixed.AS.items()},
    **exceptions.HANDLERS,
    types.ASSUME: lambda program, call, value: exceptions.narrowed(value, is_raised=False),
    types.GIVEN: _given,
    receivers.RECEIVER: _same,
    control.FAIL: lambda program, call: program.fail(call.attributes["fault"]._replace(gives_up=True)),
    control.CALL: lambda program, call, *operands: program.enter(call.attributes["function"], operands),
    optionals.IS_NONE: lambda program, call, value: program.is_constant(value, None),
    optionals.PAYLOAD: _payload,
    displays.NEW_LIST: _list,
    displays.NEW_TUPLE: lambda program, call, *items: tuple_of(items),
    displays.APPEND: _append,
    displays.CLOSE[DICT]: _dict,
    displays.CLOSE_KEYWORDS: _dict,
    displays.NEW_RECORD: _record,
    iterators.EXTEND: _extend,
    iterators.INDEX: _index,
    iterators.UNPACK: lambda program, call, value: program.operate(
        "!unpack", [value, _places(call.attributes["count"])]
    ),
    iterators.UNPACK_REST: _unpack_rest,
    iterators.PART: lambda program, call, parts: program.operate("[]", [parts, Known(call.attributes["index"])]),
    functions.CODE_OF: lambda program, call: Known(call.attributes["function"]),
    functions.CLOSURE: _closure,
    functions.APPLY: lambda program, call, function, given: program.call(function, *_spread(given)),
    functions.WITH_KEYWORDS: lambda program, call, *both: Compound(Arguments, both),
    functions.BIND: _bind,
    functions.ENVIRONMENT_OF: lambda program, call, closure: closure.fields[1],
    functions.NEW_ENVIRONMENT: _environment,
    functions.GET: _get,
    functions.GET_BOUND: _get,
    functions.SET: lambda program, call, value, holder: _put(program, holder, call.attributes["index"], value),
    functions.UNBIND: lambda program, call, holder: _put(program, holder, call.attributes["index"], Known(UNSET)),
    functions.GROW: _grow,
    containers.FIELD: lambda program, call, holder: _field(program, call.attributes["otherwise"], holder),
    containers.AMONG: _among,
    text.FEW: _among,
    text.MANY: _among,
    text.CONTAINS_LITERAL: lambda program, call, whole, part: program.operate("in", [part, whole]),
    objects.CONVERTED: _converted,
    objects.CHECKED: _checked,
    objects.DECLARED_FIELD: _declared_field,
}

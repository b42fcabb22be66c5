"""Emission for what the host has declared: checking a value as it is read, and handing a result back in its class."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from pinfold.boundary.convert import MISFITS, convert
from pinfold.boundary.forms import Scalar, declared_form
from pinfold.diagnostics import Span
from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.frontends.python.fragments import NEVER, Fragment, call, converted
from pinfold.packs.values.host_values import (
    decoded,
    holds_encoded,
    is_unequal_to_plain,
    may_hold_snapshots,
    with_instances,
    within,
)
from pinfold.packs.values.iterators import as_iterable
from pinfold.packs.values.objects import (
    CHECKED,
    CHOSEN,
    CONVERTED,
    DECLARED_FIELD,
    MEMBER_FIELD,
    member_of,
    shown,
)
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import ATOMS, OBJECT, STR, is_mapping
from pinfold.packs.vocabulary import Vocabulary
from pinfold.packs.words import SMALL
from pinfold.semantics import Type

Step = Callable[[Execution, Any], Any]


class _Named:
    """A step, under the name that listings of the code show."""

    def __init__(self, name: str, step: Step) -> None:
        self.name = name
        self.step = step

    def __call__(self, execution: Execution, value: Any) -> Any:
        return self.step(execution, value)

    def __repr__(self) -> str:
        return self.name


def through(name: str, step: Step, value: Fragment, gives: Type, span: Span | None) -> Fragment:
    """What a function of the execution and a value gives, which must be of that type."""
    return call(CONVERTED, [converted(value, OBJECT)], span, {"otherwise": _Named(name, step), "gives": gives})


def _fitted(form: Scalar, what: str, execution: Execution, value: Any) -> Any:
    try:
        return convert(form, value, execution)
    except MISFITS as error:
        raise uncatchable(type(error)(f"{what}: {error}")) from None


def _quick_tests(form: Scalar) -> dict[str, Any]:
    classes = {*form.classes, *[type(None)] * form.optional}
    return {"fits": frozenset(classes - {int}), "whole": int if int in classes else None, "gives": form.type}


def _choice(declared: PyType, what: str, value: Any) -> Any:
    """A value of the right class, if it is also one that its `Enum` or `Literal` has."""
    if value is None or declared.choices is None or (type(value) in ATOMS and value in declared.choices):
        return value
    raise uncatchable(ValueError(f"{what}: {shown(value)} is not among the values that it may have"))


def chosen(value: Fragment, declared: PyType, what: str, span: Span) -> Fragment:
    """A value that has been checked for its class, checked against the choices of its `Enum` or `Literal`."""
    if declared.choices is None:
        return value
    attributes = {
        "otherwise": _Named("check", lambda execution, found: _choice(declared, what, found)),
        "fits": frozenset(map(type, declared.choices)),
        "choices": declared.choices,
        "gives": value.type,
    }
    return call(CHOSEN, [converted(value, OBJECT)], span, attributes)


def checked(value: Fragment, declared: PyType, what: str, vocabulary: Vocabulary, span: Span) -> Fragment:
    """An object as the type that was declared for it. An instance is checked when one of its fields is read."""
    if not declared.is_declared or value.type is not OBJECT or (declared.record and declared.record.cls):
        return value
    form = declared_form(declared, vocabulary)
    otherwise = _Named("check", partial(_fitted, form, what))
    return chosen(call(CHECKED, [value], span, {"otherwise": otherwise, **_quick_tests(form)}), declared, what, span)


def with_checked_items(items: Fragment, declared: PyType, what: str, vocabulary: Vocabulary, span: Span) -> Fragment:
    """A container that is about to be read whole, as a list of items that have their declared type."""
    item = declared.iterated
    if not (declared.is_declared and item.is_declared) or items.nullable:
        return items
    form = declared_form(item, vocabulary)
    fits, each_item = _quick_tests(form)["fits"] if item.choices is None else frozenset(), f"an item of {what}"

    def check(execution: Execution, given: Any) -> Any:
        given = as_iterable(execution, given)
        execution.afford(len(given) * 30)
        if fits.issuperset(map(type, given)):
            return given
        execution.afford(len(given) * 500, len(given) * 40)
        return [_choice(item, each_item, _fitted(form, each_item, execution, each)) for each in given]

    return through("check", check, items, OBJECT, span)


def field(
    holder: Fragment, declared: PyType, key: str, found: PyType, read: Step, vocabulary: Vocabulary, span: Span
) -> Fragment:
    """A field of a declared record, as its declared type. `read` gives it from any holder, unchecked."""
    assert declared.record
    what, holder_form = f"`{span.text if span.end - span.start < 100 else key}`", declared_form(declared, vocabulary)
    form, fields = declared_form(found, vocabulary), declared.record.fields

    def slowly(execution: Execution, value: Any) -> Any:
        value = _fitted(holder_form, f"the holder of {what}", execution, value)
        is_instance = key in fields and not is_mapping(value)
        value = getattr(value, key) if is_instance else read(execution, value)
        return _choice(found, what, _fitted(form, what, execution, value))

    attributes: dict[str, Any] = {"otherwise": _Named("check", slowly), "cls": declared.record.cls, "key": key}
    if found.stands_for and found.choices and all(map(_is_slight, found.choices)):
        attributes |= {"enum": found.stands_for, "gives": form.type}
        return call(MEMBER_FIELD, [converted(holder, OBJECT)], span, attributes)
    value = call(DECLARED_FIELD, [converted(holder, OBJECT)], span, attributes | _quick_tests(form))
    return chosen(value, found, what, span)


def _is_slight(value: Any) -> bool:
    return type(value) is str or (type(value) is int and abs(value) <= SMALL)


def name_of_member(member: Fragment, cls: Any, span: Span) -> Fragment:
    return through("name", lambda execution, value: member_of(cls, value).name or "", member, STR, span)


def without_snapshots(value: Fragment, declared: PyType, span: Span | None) -> Fragment:
    """A value with the host's instances in place of the snapshots that sets and dicts hold for them."""
    if value.type is NEVER or not may_hold_snapshots(declared):
        return value
    return through("instances", with_instances, value, value.type, span)


def for_the_host(value: Fragment, declared: PyType, span: Span | None, always: bool = False) -> Fragment:
    """A value with the host's own instances, members and UUIDs. Unless `always`, a `StrEnum` stays a `str`."""
    needs_decoding = holds_encoded(declared) if always else any(map(is_unequal_to_plain, within(declared)))
    if needs_decoding and value.type is not NEVER:
        value = through("decode", partial(decoded, declared), value, OBJECT, span)
    return without_snapshots(value, declared, span)

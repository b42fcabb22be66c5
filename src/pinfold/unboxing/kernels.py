"""Unboxes a formula for the rows of tables whose columns lie in one way."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pinfold import ssa
from pinfold.boundary.shapes import PADDING, Shape, shape_of
from pinfold.boundary.unboxed import ENTRY, QUICK, SETUP, Input, Instant, Nest, UnboxedKernel, Wanted, Written
from pinfold.errors import CompileError
from pinfold.library import arrow, shared, tape
from pinfold.library.primitives import Buffer
from pinfold.library.values import HELD_AS, Aware, Zoned
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import optional
from pinfold.packs.values import displays
from pinfold.packs.values.containers import BOX
from pinfold.packs.values.types import DATETIME, DECIMAL, DICT, LIST, SET, STR
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import TRUNCATE, W8, W64
from pinfold.semantics import Module, Type
from pinfold.unboxing import intrinsics, scalars
from pinfold.unboxing.binding import class_of
from pinfold.unboxing.calls import name_of
from pinfold.unboxing.emitter import Unreached
from pinfold.unboxing.handlers import are_keywords, handle, is_read_only, spelling_of
from pinfold.unboxing.kinds import Gap, Sliced
from pinfold.unboxing.program import Gaps, Program, Source
from pinfold.unboxing.rounds import settle, tidy
from pinfold.unboxing.values import NOTHING, TRUE, Compound, Either, Known, Slice, Value, items_of, tuple_of

_HASHED = frozenset({bool, int, float, str, type(None)})
_DISPLAYS: dict[Any, Any] = {
    displays.NEW_LIST: lambda *items: list(items),
    displays.NEW_TUPLE: lambda *items: items,
    displays.CLOSE[DICT]: lambda flat: dict(zip(flat[::2], flat[1::2], strict=True)),
    displays.CLOSE[SET]: set,
    displays.NEW_RECORD: lambda values, keys: dict(zip(keys, values, strict=True)),
    **dict.fromkeys((BOX, displays.REINSERT, displays.COPY_SET), lambda value: value),
}


def unbox_kernel(
    module: Module[ssa.Function],
    function: str,
    inputs: Sequence[Input],
    wanted: Sequence[Wanted],
    gaps: Gaps | None = None,
) -> UnboxedKernel:
    """Raises `CompileError`, with the place, for code that has no machine code."""
    source = Source(module, handle, Gaps())
    if constants := _constant_containers(source):
        with suppress(CompileError):  # The code may change one, or use it in a way that only its own allows.
            return _unbox(source, function, inputs, wanted, constants)
    return _unbox(Source(module, handle, gaps or Gaps()), function, inputs, wanted, {})


def _constant_containers(source: Source) -> dict[ssa.Call, Any]:
    """The displays of constants that are worth building once, apart from those inside others."""
    found = {}
    for survey in source.surveys.values():
        values: dict[ssa.Value | None, Any] = {}
        for each in survey.block_of:
            if isinstance(each, ssa.Const):
                values[each.result] = each.value
            elif each.callee in _DISPLAYS and all(operand in values for operand in each.arguments):
                keys = [each.attributes["keys"]] if each.callee is displays.NEW_RECORD else []
                with suppress(TypeError):
                    values[each.result] = _DISPLAYS[each.callee](*map(values.get, each.arguments), *keys)
        for each in survey.block_of:
            if (
                isinstance(each, ssa.Call)
                and each.callee is not BOX
                and type(values.get(each.result)) in (list, dict, set)
            ):
                uses = list(survey.uses(each.result))
                is_part = all(user and user.result in values for user, _ in uses)
                is_tuple = each.result and each.result.type is LIST and all(is_read_only(*use) for use in uses)
                if values[each.result] and not (is_part or is_tuple or are_keywords(survey, each)):
                    found[each] = values[each.result]
    return found


def _unbox(
    source: Source, function: str, inputs: Sequence[Input], wanted: Sequence[Wanted], constants: dict[ssa.Call, Any]
) -> UnboxedKernel:
    calls = [call for each in source.module.functions.values() for call in each.calls()]
    owned = TRUE if source.mutates else NOTHING
    searches = any(spelling_of(call) == "in" for call in calls)
    everything = [*inputs, *(shape_of(each, frozenset()) for each in constants.values())]
    direct = [each for each in inputs if isinstance(each, Nest) and each.is_direct]
    kept = [each for each in everything if not isinstance(each, Type) and each not in direct]
    source.hoisted = {call: len(kept) - len(constants) + index for index, call in enumerate(constants)}

    def emit_row(program: Program, name: str, state: Sliced, forms: list[Written | None]) -> None:
        program.begin(name)
        program.place = None
        entry, context = program.block, program.root[name]
        program.context, program.shared = context, program.parameter(entry, state)
        row, arguments, places = program.parameter(entry, W64), [], iter(range(len(kept)))
        entry.parameters += (given := [program.new_value(each) for each in inputs if isinstance(each, Type)])
        entry.parameters += (words := [program.new_value(type) for each in direct for type, _ in each.words()])
        for at, each in enumerate(inputs):
            if isinstance(each, Type):
                value = scalars.lifted(program, given.pop(0))
            elif isinstance(each, Nest) and each.is_direct:
                value = program.inline(at, partial(_direct_value, program, each, words))
            else:
                value = intrinsics.shared_value(program, next(places))
                if isinstance(each, Nest):
                    value = program.inline(at, partial(program.run, arrow.value_at, value, row, owned))
            arguments.append(value)
        outcome = program.inline(function, lambda: program.body(function, arguments))
        results, parts = [outcome] if len(wanted) == 1 else items_of(outcome) or (), []
        for at, (value, column) in enumerate(zip(results, wanted, strict=True)):
            program.context, program.place = context["result", at], at
            if name == ENTRY:
                forms.append(None if column.is_exact else _form_of(value, column))
            parts += _written(program, value, column, forms[at])
        program.finish([each for each, _ in parts], [type for _, type in parts])

    def emit(program: Program) -> tuple[list[Written | None], list[str]]:
        state, forms = _emit_setup(program, kept, searches), list[Written | None]()
        program.has_rare_paths = False
        emit_row(program, ENTRY, state, forms)
        if program.has_rare_paths:
            with suppress(Unreached):
                program.is_quick = True
                emit_row(program, QUICK, state, forms)
                return forms, [QUICK]
        return forms, []

    program, (forms, others) = settle(source, emit)
    tidy(program, SETUP, ENTRY, *others)
    shapes = [Shape(int) if isinstance(each, Instant) else each for each in kept if not isinstance(each, Nest)]
    return UnboxedKernel(program.module, list(constants.values()), shapes, forms)


def _direct_value(program: Program, nest: Nest, words: list[ssa.Value]) -> Value:
    """A row's value, which takes its words from the front of the list."""
    is_there = words.pop(0) if nest.is_masked and nest.kind != "null" else TRUE
    parts: list[Value] = [words.pop(0) for _ in nest._replace(is_masked=False, children=()).words()]
    parts += [program.inline(at, partial(_direct_value, program, each, words)) for at, each in enumerate(nest.children)]
    return program.run(arrow.value_of, Known(nest), is_there, tuple_of(parts))


def _emit_setup(program: Program, inputs: Sequence[Any], searches: bool) -> Sliced:
    program.begin(SETUP)
    program.context, kinds = program.root[SETUP], program.kinds
    site = program.site_here(Buffer)
    kinds.widen(site.cell(intrinsics.ITEM), Sliced(kinds.numbers("u1"), False))
    buffers = program.parameter(program.block, Sliced(site, False))
    assert isinstance(buffers, Slice)

    def reader(at: int) -> Value:
        return program.call(Known(tape.Reader), [intrinsics.item(program, buffers, Known(at)), Known(0)])

    readers = [program.inline(at, partial(reader, at)) for at in (0, 1)]
    values = []
    for at, each in enumerate(inputs):
        program.context = program.root[SETUP, at]
        if isinstance(each, Nest):
            values.append(program.run(arrow.open_column, readers[1], buffers, Known(each)))
        elif isinstance(each, Instant):
            values.append(Compound(Aware, [program.run(tape.read_value, readers[0], Known(Shape(int)))]))
        else:
            value = program.run(tape.read_value, readers[0], Known(each))
            classes = {item.cls for item in each.parts[0].alternatives} if each.cls is list else {object}
            if searches and classes <= _HASHED:
                values.append(program.run(shared.freeze_for_searching, value, Known(classes == {int})))
            else:
                values.append(program.run(shared.freeze, value))
    program.context = program.root[SETUP, "state"]
    state = intrinsics.allocate(program, Known(1))
    intrinsics.set_item(program, state, Known(0), tuple_of(values))
    kind = Sliced(state.kind.site, False)
    program.finish([state.value], program.types_of(kind))
    return kind


def _form_of(value: Value, wanted: Wanted) -> Written:
    members = list(value.members.values()) if isinstance(value, Either) else [value]
    present = [each for each in members if class_of(each) is not type(None)]
    classes = {getattr(class_of(each), "python", class_of(each)) for each in present}
    if zoned := next((each for each in present if isinstance(each, Compound) and each.cls is Zoned), None):
        return Written(DATETIME, zone=zoned.fields[0].value)  # type: ignore[union-attr]
    if wanted.type is DECIMAL and wanted.scale is not None:
        return Written(DECIMAL)
    if (
        classes
        and classes <= {bool, int, float}
        and wanted.type in (W64, F64)
        and (float not in classes or wanted.type is F64)
    ):
        return Written(wanted.type)
    if classes == {int, float} and wanted.type is None:
        return Written(F64, has_extra=True)
    if len(classes) > 1 or not classes <= {bool, int, float, *HELD_AS}:
        raise Gap(f"machine code cannot write a column of {name_of(value)}")
    found = STANDARD.classes[classes.pop()] if classes else BOOL
    return Written(found, has_extra=found is DECIMAL)


def _written(program: Program, value: Value, wanted: Wanted, form: Written | None) -> list[tuple[ssa.Value, Any]]:
    """The parts of a result, each with its type."""
    if form is None:
        assert wanted.type
        return [(scalars.lowered(program, value, wanted.type), wanted.type)]
    if form.type is STR:
        outcome = program.run(arrow.as_view, value, program.data(bytes(PADDING), program.kinds.numbers("u1"), PADDING))
    elif form.type is DECIMAL:
        outcome = program.run(
            *((arrow.with_scale, value) if form.has_extra else (arrow.as_words, value, Known(wanted.scale)))
        )
    else:
        extra = [program.run(arrow.is_float, value)] if form.has_extra else []
        if form.zone:
            value = program.run(arrow.in_utc, value, Known(form.zone))
        elif form.type in (W64, F64):
            value = program.run(arrow.as_float if form.type is F64 else arrow.as_integer, value)
        type = optional(form.type)
        return [(scalars.lowered(program, value, type), type), *((program.scalar(each), BOOL) for each in extra)]
    kinds = [program.kind_of(each) for each in items_of(outcome) or ()]
    kinds = [Sliced(each.site, False) if isinstance(each, Sliced) else each for each in kinds]
    parts = [
        (*program.flatten(each, kind), *program.types_of(kind))
        for each, kind in zip(items_of(outcome) or (), kinds, strict=True)
    ]
    if form.has_extra:
        parts[-1] = program.emit(TRUNCATE[W8], W8, parts[-1][0]), W8
    return parts  # type: ignore[return-value]

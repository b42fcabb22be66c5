"""What a `pub fn` looks like from the host, with a wrapper where its own convention cannot cross."""

from __future__ import annotations

from pinfold import air
from pinfold.diagnostics import Diagnostic
from pinfold.errors import UNREACHABLE
from pinfold.frontends.boundary import Crossing, Export
from pinfold.frontends.rad import core, types
from pinfold.frontends.rad.module import ModuleBuilder
from pinfold.frontends.rad.values import Values
from pinfold.packs import optionals
from pinfold.packs.bools import BOOL
from pinfold.packs.control import CALL
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.types import pointer
from pinfold.semantics import Type


def _crossing(name: str, type: types.Type) -> Crossing:
    dtype: object
    if isinstance(type, types.Optional):
        dtype = type.payload.dtype if isinstance(type.payload, types.Scalar) else None
    else:
        dtype = types.dtype_of(type.target if isinstance(type, types.Reference) else type)
    return Crossing(name, dtype, str(type))


def crossings(function: core.Function) -> tuple[list[Crossing], Crossing | None]:
    result = function.type.result
    return [
        _crossing(each.name, each.type) for each in function.parameters
    ], None if result is types.VOID else _crossing("", result)


def refusal(function: core.Function) -> Diagnostic | None:
    parameters, result = crossings(function)
    for each in filter(None, [*parameters, result]):
        if each.dtype is None:
            message = (
                f"`{each.text}` cannot cross to or from the host, so `{function.name}` cannot be `pub`: only scalars, "
                "optional scalars, and records, arrays, pointers and slices of scalars can"
            )
            return Diagnostic("rad.boundary", message, function.span)
    return None


def export(output: ModuleBuilder, function: core.Function) -> Export:
    name, type = output.symbols[function], function.type
    if type.result.aggregate or any(
        isinstance(each, types.Optional) or _may_change(each, type) for each in type.parameters
    ):
        wrapper = _wrapper(output, function)
        name = wrapper.name
        output.module.functions[name] = wrapper
    return Export(function.name, name, *crossings(function), _comment_above(function))


def _may_change(parameter: types.Type, function: types.Function) -> bool:
    """The host passes an aggregate in place, and may pass the same memory as a mutable buffer too."""
    return parameter.aggregate and any(
        isinstance(each, types.Reference) and each.mutable for each in function.parameters
    )


def _comment_above(function: core.Function) -> str:
    text, start = function.span.source.text, function.span.start
    lines = text[max(start - 4000, 0) : start].split("\n")[:-1]
    comment: list[str] = []
    while lines and lines[-1].lstrip().startswith("//"):
        comment.insert(0, lines.pop().strip().lstrip("/").strip())
    return "\n".join(comment)


def _optional_scalar(type: types.Type) -> Type | None:
    is_one = isinstance(type, types.Optional) and isinstance(type.payload, types.Scalar)
    return optionals.optional(type.payload.machine) if is_one else None  # type: ignore[attr-defined]


def _wrapper(output: ModuleBuilder, function: core.Function) -> air.Function:
    """Optionals cross as IR optionals, and an aggregate result as a pointer into the arena, which the host copies."""
    writer, span, result = Values(output, function.span), function.span, function.type.result
    inner = output.signature(function)
    place = (
        writer.new_place(result, span, in_arena=not isinstance(result, types.Optional)) if result.aggregate else None
    )
    parameters, arguments = [], [place] if place else []
    for type, machine in zip(function.type.parameters, inner.parameters[result.aggregate :], strict=True):
        parameters.append(given := air.Local(_optional_scalar(type) or machine))
        if isinstance(type, types.Optional):
            given = _unpacked(writer, given, type)
        elif _may_change(type, function.type):
            writer.locals[variable := core.Variable("", type, False, 0, in_memory=True)] = given
            given = writer.copied(core.Named(type, span, variable))
        arguments.append(given)
    for argument in arguments:
        writer.load(argument)
    writer.emit(CALL, len(arguments), span, function=output.symbols[function])
    results = inner.results
    if place and isinstance(result, types.Optional):
        results = (optional := optionals.optional(writer.machine(result.payload, True)),)
        there, absent = air.Label(), air.Label()
        writer.load(place)
        writer.emit(memory.LOAD, 1, span, type=BOOL, offset=0)
        writer.branch(there, absent)
        writer.place(absent)
        writer.push(optional, None)
        writer.return_(1)
        writer.place(there)
        writer.load(place)
        writer.emit(memory.LOAD, 1, span, type=optionals.payload_of(optional), offset=result.offset)
        writer.emit(optionals.SOME, 1, span)
    elif place:
        results = (pointer(writer.target(result), lasting=True),)
        writer.load(place)
    writer.return_(len(results))
    return air.Function(
        f"{output.symbols[function]}.host", parameters, results, writer.prologue.code + writer.code, span
    )


def _unpacked(writer: Values, given: air.Local, type: types.Optional) -> air.Local:
    span, there, done = writer.span, air.Label(), air.Label()
    place = writer.new_place(type, span)
    writer.load(given)
    writer.emit(optionals.IS_NONE, 1, span)
    writer.branch(done, there)
    writer.place(there)
    writer.push(BOOL, True)
    writer.load(place)
    writer.emit(memory.STORE, 2, span, type=BOOL, offset=0)
    writer.load(given)
    writer.emit(optionals.PAYLOAD, 1, span, fault=UNREACHABLE)
    writer.load(place)
    writer.emit(memory.STORE, 2, span, type=optionals.payload_of(given.type), offset=type.offset)
    writer.place(done)
    return place

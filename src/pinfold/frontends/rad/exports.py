"""What a `pub fn` looks like from the host, with a wrapper where its own convention cannot cross."""

from __future__ import annotations

from pinfold import air
from pinfold.boundary.exports import Export, Parameter
from pinfold.boundary.forms import Form, program_form
from pinfold.diagnostics import Diagnostic
from pinfold.errors import UNREACHABLE
from pinfold.frontends.rad import core, types
from pinfold.frontends.rad.module import ModuleBuilder
from pinfold.frontends.rad.values import Values
from pinfold.packs import optionals
from pinfold.packs.bools import BOOL
from pinfold.packs.control import CALL
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.types import pointer
from pinfold.semantics import Signature, Type


def _dtype(type: types.Type) -> object:
    """How NumPy describes the type, or what it refers to. None if it cannot cross."""
    if isinstance(type, types.Optional):
        return type.payload.dtype if isinstance(type.payload, types.Scalar) else None
    return types.dtype_of(type.target if isinstance(type, types.Reference) else type)


def describe(function: core.Function, symbol: str, signature: Signature) -> Export:
    """The function as the host sees it, through the function `symbol` of that signature."""

    def form(machine: Type, type: types.Type) -> Form:
        return program_form(machine, str(type), _dtype(type))

    visible = signature.parameters[len(signature.parameters) - len(function.parameters) :]
    parameters = [
        Parameter(each.name, form(machine, each.type))
        for machine, each in zip(visible, function.parameters, strict=True)
    ]
    results = [form(machine, function.type.result) for machine in signature.results]
    return Export(function.name, symbol, parameters, results, _comment_above(function))


def refusal(function: core.Function) -> Diagnostic | None:
    for type in (*function.type.parameters, function.type.result):
        if type is not types.VOID and _dtype(type) is None:
            message = (
                f"`{type}` cannot cross to or from the host, so `{function.name}` cannot be `pub`: only scalars, "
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
    return describe(function, name, output.module.functions[name].signature)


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

"""Binds a program's externs to the host's annotated functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pinfold.boundary.convert import convert, to_machine, to_python
from pinfold.boundary.copies import copy_argument
from pinfold.boundary.exports import Export
from pinfold.boundary.forms import Buffer, Form, Scalar
from pinfold.diagnostics import Diagnostic, Span, suggestion
from pinfold.errors import CompileError
from pinfold.execution import Execution
from pinfold.options import Options
from pinfold.packs.host import HostFunction
from pinfold.semantics import Descriptor, Managed, Signature, Trust


class Binder:
    """Gives each extern its descriptor. With `lenient`, one that has no function is declared, and cannot run."""

    def __init__(self, options: Options, lenient: bool) -> None:
        self.options = options
        self.lenient = lenient
        self.warnings: list[Diagnostic] = []

    def __call__(self, extern: Export, signature: Signature, span: Span) -> Descriptor:
        name, functions = extern.name, self.options.functions
        scalars = [each.form for each in extern.parameters if not _is_bytes(each.form)] + list(extern.results)
        is_plain = len(extern.results) < 2 and all(form.can_cross and not form.is_buffer for form in scalars)
        if not is_plain or extern.signature != signature:
            message = f"the extern `{name}` may take only scalars and slices of bytes, and give only a scalar"
            raise CompileError.single("host.signature", message, span)
        if name not in functions:
            if self.lenient:
                return Descriptor(f"host.{name}", signature, trust=Trust.USER_PROVIDED, feature="host", spelling=name)
            hint = suggestion(name, functions) or "; pass it in functions="
            raise CompileError.single("host.unbound", f"the host has no function for the extern `{name}`{hint}", span)
        try:
            return self._bind(HostFunction.of(name, functions[name]), extern)
        except CompileError as error:
            raise CompileError(Diagnostic(each.code, each.message, span) for each in error.diagnostics) from None

    def _bind(self, read: HostFunction, extern: Export) -> Descriptor:
        forms, result = [each.form for each in extern.parameters], next(iter(extern.results), None)
        given, wanted = list(read.parameters.values()), list(map(_annotation, forms))
        returned = _annotation(result) if result else None
        as_text = [found is str and expected is bytes for found, expected in zip(given, wanted, strict=False)]
        fits = len(given) - len(read.defaults) <= len(wanted) <= len(given) and all(
            text or found in (expected, object) for text, found, expected in zip(as_text, given, wanted, strict=False)
        )
        if not fits or (None if read.result is type(None) else read.result) not in (returned, object):
            message = (
                f"the extern `{read.name}` needs {_shown(wanted, returned)}, but the host's is "
                f"{_shown(given, read.result)}"
            )
            raise CompileError.single("host.signature", message)
        outward = list(map(_outward, forms))

        def prepare(values: tuple[Any, ...]) -> list[Any]:
            return [change(value) if change else value for change, value in zip(outward, values, strict=True)]

        admitted = read.name in self.options.trusted
        if admitted and any(map(_is_bytes, forms)) and read.claim.pure:
            raise CompileError.single("host.claim", f"`{read.name}` reads the program's memory, so it cannot be pure")
        self.warnings += read.warning(admitted)
        encodes = isinstance(result, Scalar) and result.unsigned
        descriptor = read.describe(
            extern.signature, _inward(result), admitted, prepare if any(outward) else None, encodes=encodes
        )
        slices = {index: as_text[index] for index, form in enumerate(forms) if _is_bytes(form)}
        return _copying(descriptor, slices) if slices else descriptor


def _copying(descriptor: Descriptor, slices: dict[int, bool]) -> Descriptor:
    """The descriptor, with the operands at the positions in `slices` copied, and decoded where that says so."""
    (target,) = descriptor.targets
    assert isinstance(target, Managed)
    function = target.function

    def call(execution: Execution, *operands: Any) -> Any:
        memory, arguments = execution.memory, list(operands)
        try:
            for index, as_text in slices.items():
                arguments[index] = copy_argument(execution, operands[index], as_text)
            return function(execution, *arguments)
        finally:
            execution.memory = memory

    return replace(descriptor, targets=[Managed(call, descriptor.signature)])


def _is_bytes(form: Form) -> bool:
    return isinstance(form, Buffer) and form.is_slice and form.type.layout.size == 1


def _annotation(form: Form) -> Any:
    if isinstance(form, Buffer):
        return bytes
    return form.classes[0] | None if form.optional else form.classes[0]


def _shown(parameters: Sequence[Any], result: Any) -> str:
    names = [getattr(each, "__name__", str(each)) for each in (*parameters, result)]
    return f"({', '.join(names[:-1])}) -> {names[-1]}"


def _outward(form: Form) -> Callable[[Any], Any] | None:
    """What turns a scalar operand into the host's argument, or None if it is that already."""
    return partial(to_python, form) if isinstance(form, Scalar) and form.unsigned else None


def _inward(form: Form | None) -> Callable[[Any, Execution], Any]:
    """What turns the host's result into the extern's."""
    if not isinstance(form, Scalar):
        return lambda value, execution: None
    if form.unsigned or form.is_single:
        return lambda value, execution: to_machine(form, convert(form, value))
    return partial(convert, form)

"""Binds a program's externs to the host's annotated functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pinfold.diagnostics import Diagnostic, Span, suggestion
from pinfold.embed.crossing import as_machine_value, as_python_value, scalar_acceptor, scalar_form
from pinfold.errors import CompileError
from pinfold.frontends.boundary import Crossing
from pinfold.options import Options
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.host import HostFunction
from pinfold.packs.memory.regions import contents
from pinfold.packs.memory.types import SIZES, Slice
from pinfold.packs.optionals import payload_of
from pinfold.packs.words import Word
from pinfold.semantics import Descriptor, Signature, Trust, Type


class Binder:
    """With `lenient`, an extern that has no function is declared and cannot run, which suits checking a file."""

    def __init__(self, options: Options, lenient: bool) -> None:
        self.options = options
        self.lenient = lenient
        self.warnings: list[Diagnostic] = []

    def __call__(
        self, name: str, signature: Signature, parameters: Sequence[Crossing], result: Crossing | None, span: Span
    ) -> Descriptor:
        functions = self.options.functions
        scalars = [type for type in signature.parameters if not _is_bytes(type)] + list(signature.results)
        if len(signature.results) > 1 or any(payload_of(type) not in SIZES for type in scalars):
            message = f"the extern `{name}` may take only scalars and slices of bytes, and give only a scalar"
            raise CompileError.single("host.signature", message, span)
        if name not in functions:
            if self.lenient:
                return Descriptor(f"host.{name}", signature, trust=Trust.USER_PROVIDED, feature="host", spelling=name)
            hint = suggestion(name, functions) or "; pass it in functions="
            raise CompileError.single("host.unbound", f"the host has no function for the extern `{name}`{hint}", span)
        try:
            return self._bind(HostFunction.of(name, functions[name]), signature, parameters, result)
        except CompileError as error:
            raise CompileError(Diagnostic(each.code, each.message, span) for each in error.diagnostics) from None

    def _bind(
        self, read: HostFunction, signature: Signature, parameters: Sequence[Crossing], result: Crossing | None
    ) -> Descriptor:
        pairs = list(zip(signature.parameters, parameters, strict=True))
        given = list(read.parameters.values())
        wanted = [_annotation(type, crossing) for type, crossing in pairs]
        returned = _annotation(signature.results[0], result) if result else None
        as_text = [found is str and expected is bytes for found, expected in zip(given, wanted, strict=False)]
        fits = len(given) - len(read.defaults) <= len(wanted) <= len(given) and all(
            text or found == expected for text, found, expected in zip(as_text, given, wanted, strict=False)
        )
        if not fits or (None if read.result is type(None) else read.result) != returned:
            message = (
                f"the extern `{read.name}` needs {_shown(wanted, returned)}, but the host's is "
                f"{_shown(given, read.result)}"
            )
            raise CompileError.single("host.signature", message)
        converters = [_converter(type, crossing, text) for (type, crossing), text in zip(pairs, as_text, strict=True)]

        def prepare(values: tuple[Any, ...]) -> list[Any]:
            return [convert(value) if convert else value for convert, value in zip(converters, values, strict=True)]

        admitted = read.name in self.options.trusted
        if admitted and any(map(_is_bytes, signature.parameters)) and read.claim.pure:
            raise CompileError.single("host.claim", f"`{read.name}` reads the program's memory, so it cannot be pure")
        self.warnings += read.warning(admitted)
        return read.describe(signature, _acceptor(signature, result), admitted, prepare if any(converters) else None)


def _is_bytes(type: Type) -> bool:
    return isinstance(type, Slice) and type.layout.size == 1


def _annotation(type: Type, crossing: Crossing) -> Any:
    if _is_bytes(type):
        return bytes
    form = scalar_form(type, crossing)
    return form.python_class | None if form.optional else form.python_class


def _shown(parameters: Sequence[Any], result: Any) -> str:
    names = [getattr(each, "__name__", str(each)) for each in (*parameters, result)]
    return f"({', '.join(names[:-1])}) -> {names[-1]}"


def _converter(type: Type, crossing: Crossing, as_text: bool) -> Callable[[Any], Any] | None:
    if not _is_bytes(type):
        form = scalar_form(type, crossing)
        return (lambda value: as_python_value(form, value)) if form.low == 0 else None

    def copied(value: Any) -> Any:
        data = value if isinstance(value, bytes) else contents(value, 1)
        return data.decode(errors="replace") if as_text else data

    return copied


def _acceptor(signature: Signature, result: Crossing | None) -> Callable[[Any], Any]:
    if result is None:
        return lambda value: None
    (wanted,) = signature.results
    accept = scalar_acceptor(wanted, result)
    if wanted is F64 or wanted is BOOL:
        return accept
    if not isinstance(wanted, Word):
        return lambda value: as_machine_value(wanted, accept(value))
    low, high = scalar_form(wanted, result).low, wanted.high  # Between these, Python's integer is the machine's.
    return lambda value: value if type(value) is int and low <= value <= high else wanted.wrap(accept(value))

"""A program's function as the host calls it."""

from __future__ import annotations

import inspect
import keyword
import operator
import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from pinfold.backends.entries import Buffer, Entry, Pinned, Scalar
from pinfold.embed import crossing
from pinfold.errors import Exit, InputError
from pinfold.execution import Execution
from pinfold.frontends.boundary import Crossing, Export
from pinfold.packs.memory.regions import Region, contents
from pinfold.packs.memory.types import Reference, Slice
from pinfold.semantics import Signature, Type
from pinfold.support.locks import cached_property

if TYPE_CHECKING:
    from pinfold.embed.programs import Program


class StaticsLock:
    """Lets one thread at a time into a program that has mutable statics. A forked child starts with it free."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        _locks.add(self)


def _free_locks() -> None:
    for each in _locks:
        each.lock = threading.RLock()


_locks: WeakSet[StaticsLock] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_locks)


def _form(type: Type, described: Crossing | None) -> Scalar | Buffer:
    if isinstance(type, Reference):
        assert described
        return crossing.buffer_form(type, described)
    return crossing.scalar_form(type, described)


class Exported:
    """Checks and converts any call. A native entry takes the usual calls itself, and hands the others to this."""

    native: Callable[..., Any] | None = None
    run: Callable[..., Any]

    def __init__(self, program: Program, export: Export) -> None:
        self.program = program
        self.export = export
        self.types: Signature = program._translation.module.functions[export.function].signature
        several = len(self.types.results) > 1 and any(isinstance(type, Reference) for type in self.types.results)
        self.can_cross = all(map(crossing.can_cross, self.types.parameters + self.types.results)) and not several
        self.names: dict[str, None] = {}
        for index, each in enumerate(export.parameters):
            name = each.name + "_" * keyword.iskeyword(each.name)
            while name in self.names:
                name += f"_{index}"
            self.names[name] = None
        shown = ", ".join(f"{name}: {each.text}" for name, each in zip(self.names, export.parameters, strict=True))
        self.__name__ = export.name
        self.__doc__ = (
            f"fn {export.name}({shown}){f' -> {export.result.text}' if export.result else ''}\n\n{export.doc}".strip()
        )

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self.names]
        )

    @cached_property
    def result_form(self) -> Scalar | Buffer | None:
        return _form(self.types.results[0], self.export.result) if len(self.types.results) == 1 else None

    @cached_property
    def acceptors(self) -> list[Callable[[Any], Any]]:
        def viewer(type: Reference, described: Crossing) -> Callable[[Any], Any]:
            return lambda value: crossing.checked_view(type, described, value)

        return [
            viewer(type, described) if isinstance(type, Reference) else crossing.scalar_acceptor(type, described)
            for type, described in zip(self.types.parameters, self.export.parameters, strict=True)
        ]

    def entry(self) -> Entry:
        name, forms = self.export.name, list(map(_form, self.types.parameters, self.export.parameters))
        doc = f"{name.rpartition('.')[2]}({', '.join(['$self', *self.names])})\n--\n\n{self.__doc__}"
        return Entry(self.export.function, forms, self, result=self.result_form, name=name, doc=doc, owner=self.program)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        name = self.export.name
        if not self.can_cross:
            raise InputError.of(
                TypeError, f"the host cannot call {name}{self.types}: only scalars and buffers with no slots cross"
            )
        if named or len(arguments) != len(self.names):
            try:
                arguments = self.__signature__.bind(*arguments, **named).args
            except TypeError as error:
                raise InputError.of(TypeError, f"{name}({', '.join(self.names)}): {error}") from None
        values = []
        try:
            for parameter, accept, argument in zip(self.names, self.acceptors, arguments, strict=True):
                try:
                    values.append(accept(argument))
                except (TypeError, ValueError, OverflowError) as error:
                    raise InputError.of(type(error), f"{name}: `{parameter}`: {error}") from None
            with self.program._lock.lock if self.program._lock else nullcontext():
                return self._natively(self.native, values) if self.native else self._in_python(values)
        finally:
            for value in values:
                if type(value) is memoryview:
                    value.release()

    def _natively(self, native: Callable[..., Any], values: list[Any]) -> Any:
        from pinfold.backends.native.arrays import recognise_arrays

        recognise_arrays()
        return native(*[Pinned((value,)) if type(value) is memoryview else value for value in values])

    def _in_python(self, values: list[Any]) -> Any:
        operands = []
        for type, value in zip(self.types.parameters, values, strict=True):
            if isinstance(type, Reference):
                region = Region(value, type.writable)
                operands.append(
                    (region, 0, region.size // type.layout.size) if isinstance(type, Slice) else (region, 0)
                )
            else:
                operands.append(crossing.as_machine_value(type, value))
        try:
            result = self.run(Execution(self.program._budget), *operands)
        except Exit as exit:
            return exit.status
        form = self.result_form
        if isinstance(form, Buffer):
            (type,) = self.types.results
            assert isinstance(type, Reference) and form.convert
            return form.convert(contents(result, type.layout.size))
        return crossing.as_python_value(form, result) if form else result

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self.program, self.export.name)

    def __repr__(self) -> str:
        return f"<pinfold function {self.export.name}>"

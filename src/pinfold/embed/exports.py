"""A program's function as the host calls it."""

from __future__ import annotations

import inspect
import keyword
import operator
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any
from weakref import WeakSet

from pinfold.boundary.convert import MISFITS, convert, to_machine, to_python
from pinfold.boundary.copies import copy_result
from pinfold.boundary.entries import Entry, Pinned
from pinfold.boundary.exports import Export
from pinfold.boundary.forms import Buffer
from pinfold.boundary.huge_pages import hold_for_views
from pinfold.embed.tiers import Tiers
from pinfold.errors import Exit, InputError
from pinfold.execution import Execution
from pinfold.support.locks import after_fork_in_child, cached_property


class StaticsLock:
    """A lock that lets one thread at a time into a program that has mutable statics. It is free after a fork."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        _locks.add(self)


def _free_locks() -> None:
    for each in _locks:
        each.lock = threading.RLock()


_locks: WeakSet[StaticsLock] = WeakSet()
after_fork_in_child(_free_locks)


class Exported:
    """A function of `program`, which converts any call. A native entry takes the usual calls, and hands on the rest."""

    native: Callable[..., Any] | None = None
    run: Callable[..., Any]

    def __init__(self, program: Any, export: Export, tiers: Tiers, lock: StaticsLock | None) -> None:
        self.program = program
        self.export = export
        self.tiers = tiers
        self.lock = lock
        self.can_cross = export.can_cross
        self.forms = [each.form for each in export.parameters]
        self.buffers = {index: form.type.writable for index, form in enumerate(self.forms) if isinstance(form, Buffer)}
        """For the position of each buffer among the parameters, whether the function may write to it."""
        self.names: dict[str, None] = {}
        for index, each in enumerate(export.parameters):
            name = f"{each.name}_" if keyword.iskeyword(each.name) else each.name
            while name in self.names:
                name += f"_{index}"
            self.names[name] = None
        shown = ", ".join(f"{name}: {form.text}" for name, form in zip(self.names, self.forms, strict=True))
        result = f" -> {export.results[0].text}" if len(export.results) == 1 else ""
        self.__name__ = export.name
        self.__doc__ = f"fn {export.name}({shown}){result}\n\n{export.doc}".strip()

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self.names]
        )

    def entry(self) -> Entry:
        export = self.export
        doc = f"{export.name.rpartition('.')[2]}({', '.join(['$self', *self.names])})\n--\n\n{self.__doc__}"
        return Entry(export.function, self.forms, export.results, self, name=export.name, doc=doc, owner=self)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        name, native = self.export.name, self.native
        if not self.can_cross:
            message = (
                f"the host cannot call {name}{self.export.signature}: only scalars and buffers with no slots cross"
            )
            raise InputError.of(TypeError, message)
        if named or len(arguments) != len(self.names):
            try:
                arguments = self.__signature__.bind(*arguments, **named).args
            except TypeError as error:
                raise InputError.of(TypeError, f"{name}({', '.join(self.names)}): {error}") from None
        values = []
        try:
            for parameter, form, argument in zip(self.names, self.forms, arguments, strict=True):
                try:
                    values.append(convert(form, argument))
                except MISFITS as error:
                    raise InputError.of(type(error), f"{name}: `{parameter}`: {error}") from None
            with self.lock.lock if self.lock else nullcontext():
                if native is None:
                    return self._managed(values)
                self.tiers.notice_numpy()
                return native(*[Pinned((value,)) if type(value) is memoryview else value for value in values])
        finally:
            for value in values:
                if type(value) is memoryview:
                    value.release()

    def _managed(self, values: list[Any]) -> Any:
        results, budget = self.export.results, self.tiers.budget
        execution, hold = Execution(budget), None
        if self.buffers:
            hold = hold_for_views(budget, [(values[index], is_writable) for index, is_writable in self.buffers.items()])
        try:
            outcome = self.run(execution, *map(to_machine, self.forms, values))
            if len(results) != 1:
                return outcome
            (form,) = results
            return copy_result(execution, form, outcome) if isinstance(form, Buffer) else to_python(form, outcome)
        except Exit as exit:
            return exit.status
        finally:
            del hold  # A traceback would keep it.

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self.program, self.export.name)

    def __repr__(self) -> str:
        return f"<pinfold function {self.export.name}>"

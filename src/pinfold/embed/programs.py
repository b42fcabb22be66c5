"""`pinfold.program` and `pinfold.load`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any

from pinfold.diagnostics import Diagnostic, suggestion
from pinfold.embed.explaining import fallback_line, route_lines
from pinfold.embed.exports import Exported, StaticsLock
from pinfold.embed.pickling import reduced
from pinfold.embed.translation import LANGUAGES, translate
from pinfold.errors import CompileError, InputError
from pinfold.options import Options
from pinfold.options.reading import read_text


class Program:
    """A verified and compiled program. Each function that the host may call is an attribute, and also an item.

    One call of a program may be long, so it never waits for a hot tier: it runs on the best back end that takes it.
    """

    def __init__(self, text: str, language: str = "rad", name: str = "<program>", **options: Any) -> None:
        chosen = Options.of(options)
        self._arguments, self._options = (text, language, name), options
        self._translation, self._route, self._budget, self._warnings = translate(text, language, name, chosen)
        has_statics = any(data.writable for data in self._translation.module.data.values())
        self._lock = StaticsLock() if has_statics else None
        self._exports = {export.name: Exported(self, export) for export in self._translation.exports}
        self._refusal: Diagnostic | None = None
        for self._backend in chosen.backends:
            try:
                self._functions = self._compile()
                break
            except CompileError as error:
                if self._backend == chosen.backends[-1]:
                    raise
                self._refusal = self._refusal or error.diagnostics[0]
        self.__doc__ = "\n\n".join(each.__doc__ or "" for each in self._exports.values())
        vars(self).update({key: each for key, each in self._functions.items() if not hasattr(self, key)})

    def _compile(self) -> dict[str, Callable[..., Any]]:
        functions: dict[str, Callable[..., Any]] = dict(self._exports)
        usable = [each for each in self._exports.values() if each.can_cross]
        if self._backend == "native":
            from pinfold.backends.native.calls import compile_entries

            for each, entry in zip(
                usable, compile_entries(self._route, self._budget, [e.entry() for e in usable]), strict=True
            ):
                each.native = entry
                functions[each.export.name] = each if self._lock else entry
        elif self._backend == "python":
            from pinfold.backends.python import CAPABILITIES, PythonModule

            module = PythonModule(*self._route.as_air(CAPABILITIES), self._budget)
            for each in usable:
                each.run = module.runner(each.export.function)
        else:
            from pinfold.backends import interpreter

            machine = interpreter.Interpreter(*self._route.as_air(interpreter.CAPABILITIES))
            for each in usable:
                each.run = machine.runner(each.export.function)
        return functions

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            raise InputError.of(KeyError, self._lacks(name))
        return self._functions[name]

    def _lacks(self, name: str) -> str:
        if name in self._translation.module.functions:
            return f"`{name}` is not a `pub fn`, so the host cannot call it"
        return f"the program has no function `{name}`{suggestion(str(name), self._functions)}"

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    @property
    def warnings(self) -> list[Diagnostic]:
        return list(self._warnings)

    @property
    def dtypes(self) -> dict[str, Any]:
        """For each record of plain fields, the dtype of a structured array that a slice of it takes."""
        import numpy

        return {name: numpy.dtype(dtype) for name, dtype in self._translation.records.items()}

    def explain(self) -> str:
        """The back end and the route, any fallback with its reason, and what each pass did."""
        lines = [f"functions: {', '.join(self) or 'none'}", *map(str, self._warnings), f"back end: {self._backend}"]
        lines += [fallback_line(self._refusal)] if self._refusal else []
        return "\n".join([*lines, *route_lines(self._route, self._backend)])

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("program", self._arguments, self._options, shareable=self._lock is None)

    def __repr__(self) -> str:
        return f"<pinfold.Program {self._arguments[2]}: {', '.join(self):.100}>"


def program(text: str, language: str = "rad", name: str = "<program>", **options: Any) -> Program:
    """Verify and compile a program in the language "rad", "ril" or "air". `name` is what diagnostics call it.

    The options are `backend`, `ssa`, `optimize`, `limits`, `functions`, `trusted`, `packs`, `dialect` and
    `allow_unsafe`.
    """
    return Program(text, language, name, **options)


def language_of(path: str | os.PathLike[str]) -> str:
    language = os.path.splitext(path)[1][1:].lower()
    if language not in LANGUAGES:
        raise InputError.of(
            ValueError, f"cannot tell the language of {os.fspath(path)}: its name must end in .rad, .ril or .air"
        )
    return language


def load(path: str | os.PathLike[str], **options: Any) -> Program:
    """Like `program`, from a `.rad`, `.ril` or `.air` file."""
    language = language_of(path)
    return Program(read_text(path), language, os.fspath(path), **options)

"""`pinfold.program`, `pinfold.load` and `pinfold.check`: programs in Python, the language, IL or AIR."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from textwrap import indent
from time import monotonic
from typing import Any, Unpack

from pinfold.boundary.exports import Export
from pinfold.diagnostics import Diagnostic, suggestion
from pinfold.embed.explain import explain_program
from pinfold.embed.exports import Exported, StaticsLock
from pinfold.embed.pickling import reduced
from pinfold.embed.scripts import Script
from pinfold.embed.tiers import Tiers
from pinfold.embed.translate import Language, language_of, translate, translate_file
from pinfold.errors import CompileError, InputError
from pinfold.options import Options, ProgramOptions
from pinfold.options.reading import read_text
from pinfold.support.deadline import check_deadline, compiling
from pinfold.support.locks import importing


class Program:
    """A verified and compiled program. Each function that the host may call is an attribute, and also an item."""

    def __init__(
        self, text: str, language: Language = "rad", name: str = "<program>", **options: Unpack[ProgramOptions]
    ) -> None:
        chosen = Options.of(options)
        self._arguments, self._options = (text, language, name), options
        self._script = Script(text, name, chosen, self) if language == "py" else None
        self._lock: StaticsLock | None = None
        self._functions: dict[str, Callable[..., Any]]
        if self._script:
            self._functions, self._warnings = dict(self._script.functions), self._script.whole.environment.warnings
        else:
            self._compile(text, language, name, chosen)
        taken = {*vars(self), *dir(type(self))}
        vars(self).update({key: each for key, each in self._functions.items() if key not in taken})

    def _compile(self, text: str, language: Language, name: str, chosen: Options) -> None:
        began = monotonic()
        with compiling(chosen.limits.compile_seconds):
            self._translation, route, budget, self._warnings = translate(text, language, name, chosen)
            self._tiers = tiers = Tiers(route, budget)
            self._lock = StaticsLock() if any(data.writable for data in route.source.data.values()) else None
            exported = []
            for export in self._translation.exports:
                check_deadline()
                exported.append(Exported(self, export, tiers, self._lock))
            callable_ones = [each for each in exported if each.export.can_cross]
            entries = tiers.program_entries([each.entry() for each in callable_ones])
        self._functions = {each.export.name: each for each in exported}
        if entries is None:
            with tiers.after_waiting(began):
                for each in callable_ones:
                    each.run = tiers.runner(each.export.function)
        for each, entry in zip(callable_ones, entries or (), strict=False):
            each.native = entry
            if self._lock is None:
                self._functions[each.export.name] = entry
        self.__doc__ = "\n\n".join(each.__doc__ or "" for each in exported)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            raise InputError.of(KeyError, self._lacks(name))
        return self._functions[name]

    def _lacks(self, name: str) -> str:
        if not self._script and name in self._translation.module.functions:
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
        with importing():
            import numpy

        return {} if self._script else {name: numpy.dtype(dtype) for name, dtype in self._translation.records.items()}

    def explain(self) -> str:
        """The back end and the route, any fallback with its reason, and what each pass did."""
        if self._script:
            called = ((name, each.explain()) for name, each in self._script.functions.items())
            lines = [
                f"{name}:\n{indent(text or 'back end: chosen once a call gives the types', '  ')}"
                for name, text in called
            ]
        else:
            lines = list(explain_program(self._tiers))
        return "\n".join([f"functions: {', '.join(self) or 'none'}", *map(str, self._warnings), *lines])

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("program", self._arguments, self._options, shareable=self._lock is None)

    def __repr__(self) -> str:
        return f"<pinfold.Program {self._arguments[2]}: {', '.join(self):.100}>"


def program(
    text: str, language: Language = "rad", name: str = "<program>", **options: Unpack[ProgramOptions]
) -> Program:
    """Verify and compile a program in the language "rad", "py", "ril" or "air". `name` is what diagnostics call it."""
    return Program(text, language, name, **options)


def signature(program: Program, name: str) -> Export:
    """A function's parameters and results. It is no method, so that it hides no function of a program."""
    program[name]
    if program._script:
        raise InputError.of(TypeError, "a function in Python has no declared types; use inspect.signature")
    return next(export for export in program._translation.exports if export.name == name)


def run(program: Program, *arguments: Any) -> Any:
    """Run a program as a command does: call its `main`, or in Python run its top level as `"__main__"`.

    The `main` of a program in Python is called if there are arguments for it, or if nothing in the text names it.
    """
    script = program._script
    if script and not arguments and not script.waits_for_main:
        script.run_main()
        return None
    return program["main"](*arguments)


def load(path: str | os.PathLike[str], **options: Unpack[ProgramOptions]) -> Program:
    """Like `program`, from a `.py`, `.rad`, `.ril` or `.air` file."""
    language = language_of(path)
    return Program(read_text(path), language, os.fspath(path), **options)


def check(path: str | os.PathLike[str], **options: Unpack[ProgramOptions]) -> list[Diagnostic]:
    """Every problem in a program's file. Nothing is run, and its externs need no functions."""
    try:
        if language_of(path) == "py":
            Script(read_text(path), os.fspath(path), Options.of(options))
        else:
            translate_file(path, Options.of(options))
    except CompileError as error:
        return error.diagnostics
    return []

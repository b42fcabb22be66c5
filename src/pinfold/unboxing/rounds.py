"""Runs rounds until one is not stale, and makes a module of the last."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from pinfold import library, ssa
from pinfold.boundary.unboxed import GAVE_UP
from pinfold.diagnostics import Diagnostic
from pinfold.errors import CompileError
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import ALLOC, ALLOC_SLICE, LOAD, RESERVE, SPAN
from pinfold.passes.arguments import remove_trivial_parameters
from pinfold.passes.branches import simplify_branches
from pinfold.passes.dce import remove_dead_code
from pinfold.support.graph import reverse_postorder
from pinfold.unboxing.emitter import CODE, Context, Unreached
from pinfold.unboxing.kinds import Gap, Kinds
from pinfold.unboxing.layouts import lay_out
from pinfold.unboxing.program import Program, Source

_MOST_ROUNDS = 40
_HARMLESS = frozenset({LOAD, SPAN, ALLOC, ALLOC_SLICE, RESERVE})
"""Where their result is unused, whether these fail means nothing to the tenant."""
_T = TypeVar("_T")

for _module in iter_modules(library.__path__):
    import_module(f"{library.__name__}.{_module.name}")


def settle(source: Source, emit: Callable[[Program], _T]) -> tuple[Program, _T]:
    """The first round that is not stale, and what `emit` gave in it. Raises `CompileError` with the first gap."""
    kinds, root = Kinds(), Context()
    for kinds.round in range(1, _MOST_ROUNDS):
        kinds.is_stale, program, outcomes = False, Program(source, kinds, root), []
        try:
            with suppress(Unreached):
                outcomes.append(emit(program))
        except Gap as gap:
            program.gaps.append((Diagnostic(CODE, str(gap), program.span), program.place))
        except RecursionError:
            raise CompileError.single(CODE, "values or calls are nested too deeply", program.span) from None
        if kinds.is_stale:
            continue
        if program.gaps:
            source.gaps.places += [place for _, place in program.gaps]
            raise CompileError([program.gaps[0][0]])
        if not outcomes:
            raise CompileError.single(
                GAVE_UP, "with such values, machine code would give up on every path", program.span
            )
        return program, outcomes[0]
    raise CompileError.single(CODE, "the types of its values do not settle")


def tidy(program: Program, *entries: str) -> None:
    """Drop all that the entries do not need, and lay out the rest."""
    functions = program.module.functions

    def is_removable(call: ssa.Call) -> bool:
        callee = call.callee
        return (
            callee.removable
            or callee in _HARMLESS
            or (callee is CALL and call.attributes["function"] in program.removable and call.result is not None)
        )

    def callees(name: str) -> list[str]:
        if not name:
            return list(entries)
        function = functions[name]
        function.drop_unreachable()
        remove_trivial_parameters(function)
        remove_dead_code(function, is_removable)
        while simplify_branches(function) and remove_dead_code(function, is_removable):
            pass
        return [call.attributes["function"] for call in function.calls() if call.callee is CALL]

    program.module.functions = {name: functions[name] for name in reverse_postorder("", callees)[1:]}
    program.module.externs = program.source.module.externs
    lay_out(program)

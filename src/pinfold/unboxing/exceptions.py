"""`raise` and `except`, for an exception that is raised in the code of its `try`, or in what is inlined there.

Only its class is kept. Any other exception gives up, and so does a handler that looks at the one that it has caught.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold import ssa
from pinfold.library.values import Raised
from pinfold.packs.values import exceptions, functions
from pinfold.packs.values.exceptions import is_exception_class
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Descriptor
from pinfold.unboxing.flow import Join, giving_up
from pinfold.unboxing.kinds import Gap
from pinfold.unboxing.program import RAISES, Program
from pinfold.unboxing.values import Compound, Either, Known, Value, constant_of


def _is_raised(value: Value) -> bool:
    return isinstance(value, Compound) and value.cls is Raised


def narrowed(value: Value, is_raised: bool) -> Value:
    """The outcome of a `try`, once it is known whether that is an exception."""
    if not isinstance(value, Either):
        return value
    members = {tag: each for tag, each in value.members.items() if _is_raised(each) == is_raised}
    return Either(value.tag, members) if len(members) > 1 else next(iter(members.values()), value)


def construction(program: Program, call: ssa.Call, spelling: str) -> Value | None:
    """The exception, if that is what a call makes and it is only raised."""
    row = STANDARD.row(spelling)
    if not (row and row.cls and issubclass(row.cls, BaseException)):
        return None
    _require_only(program, call, exceptions.RAISE)
    return Compound(Raised, [Known(row.cls)])


def _require_only(program: Program, call: ssa.Call, *users: Descriptor) -> None:
    for user, _ in program.survey.uses(call.result):
        is_forgotten = (
            user and user.callee is functions.SET and user.attributes["index"] not in program.source.read_slots
        )
        if not (is_forgotten or (user and user.callee in users)):
            raise Gap("an exception is used as a value")


def _call_catching(program: Program, call: ssa.Call, *operands: Value) -> Value:
    program.catches, outcomes = True, Join()

    def body() -> Value:
        with program.handling(outcomes):
            return program.enter(call.attributes["function"], operands, must_inline=True)

    program.arrive(start := Join())
    return program.arms([(start, body)], outcomes)  # type: ignore[no-any-return]


def _caught(program: Program, call: ssa.Call, outcome: Value) -> Value:
    _require_only(program, call, exceptions.RAISE, exceptions.HANDLES)
    return narrowed(outcome, True)


def _class_in(value: Value) -> Any:
    if isinstance(value, Compound) and value.cls is Raised:
        return constant_of(value.fields[0])
    if isinstance(value, Known) and is_exception_class(value.value):
        return value.value.cls
    raise Gap("machine code needs to know an exception's class")


def _raise(program: Program, call: ssa.Call, exception: Value) -> Value:
    return program.split(exception, lambda each: program.throw(_class_in(each), RAISES))


def _handles(program: Program, call: ssa.Call, exception: Value, classes: Value) -> Value:
    if not isinstance(classes, Known):
        program.fail(giving_up("the class that is caught is no constant"))
    listed = tuple(
        _class_in(Known(each)) for each in (classes.value if type(classes.value) is tuple else [classes.value])
    )
    return program.split(exception, lambda each: Known(issubclass(_class_in(each), listed)))


HANDLERS: dict[Descriptor, Callable[..., Value | None]] = {
    functions.CALL_CATCHING: _call_catching,
    exceptions.IS_ERROR: lambda program, call, outcome: program.split(outcome, lambda each: Known(_is_raised(each))),
    exceptions.CAUGHT: _caught,
    exceptions.HANDLES: _handles,
    exceptions.RAISE: _raise,
    exceptions.ASSERTION: lambda program, call, arguments: Compound(Raised, [Known(AssertionError)]),
}

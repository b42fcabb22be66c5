"""Constant folding: runs evaluators at compile time, within a budget for each and one for the whole compile."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from pinfold.execution import Budget, Execution
from pinfold.options import Limits
from pinfold.semantics import Constant, Descriptor, Trust
from pinfold.ssa import Call
from pinfold.support.deadline import check_deadline, seconds_left
from pinfold.support.pacing import uncollected

MOST_TRACED_STEPS = 50_000
MOST_SECONDS = 0.25
MOST_BYTES = 1 << 20
"""The time that all the folds of one compile may take, and the memory that their results may keep."""

_ONE_FOLD = Limits(seconds=0.05, memory=1 << 16, fuel=10_000)
_SMALL_VALUE = 48
"""Bytes. A number is no larger than the instruction that it replaces, so it is free."""


class _OverBudget(BaseException):
    """Stops a traced evaluator, past any `except Exception` of its own."""


@dataclass(slots=True)
class _Allowance:
    """What is left for the folds of one compile. An evaluator that overran once is in `given_up`."""

    seconds: float = MOST_SECONDS
    memory: int = MOST_BYTES
    given_up: set[Descriptor] = field(default_factory=set)


_SHARED: ContextVar[_Allowance | None] = ContextVar("pinfold folding allowance", default=None)


@contextmanager
def folding(limits: Limits) -> Iterator[None]:
    """Make all the folds inside share one budget. Folding is optional, so it leaves most of the compile's time."""
    token = _SHARED.set(_Allowance(min(MOST_SECONDS, seconds_left() / 4), min(MOST_BYTES, limits.amount("memory"))))
    try:
        yield
    finally:
        _SHARED.reset(token)


class Folder:
    """An evaluator of calls on constants. It draws on the budget of `folding`, or outside that on one of its own."""

    def __init__(self) -> None:
        self._left = _SHARED.get() or _Allowance()

    def fold(self, call: Call, operands: Sequence[Any]) -> Constant | None:
        """The call's result, or None if it may not be folded, would trap, or runs out of budget."""
        callee, left = call.callee, self._left
        if not (callee.repeatable and callee.evaluator and call.result) or callee in left.given_up:
            return None
        check_deadline()
        # A built-in that takes no execution has nothing to charge, so its time is as small as any instruction's.
        is_timed = bool(callee.providers) or callee.trust is not Trust.BUILT_IN
        if is_timed and left.seconds <= 0:
            return None
        began = monotonic()
        try:
            value, allocated = self._evaluate(call, callee.evaluator, operands)
        except _OverBudget:
            left.given_up.add(callee)
            return None
        except Exception:
            return None
        finally:
            if is_timed:
                left.seconds -= monotonic() - began
        if not call.result.type.holds(value):
            return None
        size = sys.getsizeof(value, 0)
        if size > _SMALL_VALUE and not any(value is operand for operand in operands):
            kept = max(size, allocated)
            if kept > left.memory:
                return None
            left.memory -= kept
        return Constant(call.result.type, value)

    def _evaluate(self, call: Call, evaluator: Callable[..., Any], operands: Sequence[Any]) -> tuple[Any, int]:
        """The evaluator's result, and the bytes that it charged for."""
        execution, memory = None, 0
        if call.callee.providers:
            execution = Execution(Budget(_ONE_FOLD))
            memory = execution.memory
            operands = [*map(execution.provide, call.callee.providers), *operands]
        if call.callee.trust is Trust.BUILT_IN:
            value = evaluator(*operands, **call.attributes)
        else:
            # A collection would run the host's finalizers under the trace, which could cut one off.
            value = uncollected(lambda: self._traced(lambda: evaluator(*operands, **call.attributes)))
        return value, memory - execution.memory if execution else 0

    def _traced(self, evaluate: Callable[[], Any]) -> Any:
        """Run an evaluator that does not charge its own cost, counting its steps so as to cut it off."""
        steps, deadline = MOST_TRACED_STEPS, monotonic() + self._left.seconds

        def count(frame: Any, event: str, argument: Any) -> Any:
            nonlocal steps
            steps -= 1
            frame.f_trace_opcodes = True  # A loop on one line may raise no line event.
            if steps < 0 or monotonic() > deadline:
                raise _OverBudget
            return count

        previous = sys.gettrace()
        sys.settrace(count)
        try:
            return evaluate()
        finally:
            sys.settrace(previous)

"""Loans: what is left of a call's limits, where a call into pinfold from one of its host functions will find it.

Setting `ALLOWANCE` takes longer than a small host function does. So machine code sets it once, to a `Loan`, and only
writes that loan's words before each host function.
"""

from __future__ import annotations

import ctypes
from contextvars import Token

from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val
from pinfold.backends.native.runtime import arena
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.execution import ALLOWANCE, Allowance, Execution
from pinfold.options import Limits


class Loan(ctypes.Structure):
    """The `Allowance` of a call in machine code. It owns its words, since a copied context may outlive the call."""

    _fields_ = (("deadline", ctypes.c_int64), ("fuel", ctypes.c_int64), ("memory", ctypes.c_int64))
    deadline: int
    fuel: int
    memory: int
    level: int
    nesting: int
    execution: Execution

    def setter_of(self, name: str) -> Limits:
        return self.execution.setter_of(name)


def _open(execution: Execution) -> tuple[Token[Allowance], int, Loan]:
    loan = Loan(execution.deadline, execution.fuel, execution.memory)
    loan.execution, loan.level, loan.nesting = execution, execution.level, execution.nesting
    return ALLOWANCE.set(loan), ctypes.addressof(loan), loan


def execution_of(unit: Unit, context: Context) -> Val:
    """The call's `Execution`, which is made when first needed. If that fails, the routine returns null."""
    body = context.address.body
    with body.when(context[Field.EXECUTION].eq(0), RARELY):
        made = body.external("ptr", "PyObject_CallOneArg", unit.object(body, Execution), context.pointer(Field.BUDGET))
        context[Field.EXECUTION] = made
        context.fail_if(made.eq(0), Status.PYTHON, 0)
    return context.pointer(Field.EXECUTION)


def lend(unit: Unit, context: Context, fuel: Val) -> None:
    """Bring the call's loan up to date, inside a routine that returns null if none can be made."""
    body = fuel.body
    with body.when(context[Field.LOAN].eq(0), RARELY):
        made = body.external("ptr", "PyObject_CallOneArg", unit.object(body, _open), execution_of(unit, context))
        context.fail_if(made.eq(0), Status.PYTHON, 0)
        context[Field.LOAN] = made
        address = body.external("ptr", "PyTuple_GetItem", made, 1)
        context[Field.LENT] = body.external("i64", "PyLong_AsLongLong", address)
    words = Record(context.pointer(Field.LENT))
    words[0], words[1], words[2] = context[Field.DEADLINE], context[Field.RESERVE] + fuel, arena.room(context)


@routine("void", "ptr", attributes="cold")
def end_loan(unit: Unit, body: Body, address: Val) -> None:
    """Put `ALLOWANCE` back as it was, if the call has a loan. It needs the GIL."""
    context = Context(address)
    with body.when(context[Field.LOAN].ne(0)):
        token = body.external("ptr", "PyTuple_GetItem", context.pointer(Field.LOAN), 0)
        with body.when(body.external("i32", "PyContextVar_Reset", unit.object(body, ALLOWANCE), token).ne(0)):
            body.external("void", "PyErr_Clear")
        body.external("void", "Py_DecRef", context.pointer(Field.LOAN))
        context[Field.LOAN] = 0
    body.ret()

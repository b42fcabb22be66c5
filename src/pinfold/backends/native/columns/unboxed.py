"""The kernel of an unboxed formula. Each thread first runs its setup, and a row that gives up need not stop the rest.

Its last input is the *table*: a vector whose first word is given the site of a row that gave up, and whose others are
the address and the size of each buffer. Its last result is a byte for each row, which is set where the row is left to
bytecode. Only a batch that has used little of its time may leave a row so, since bytecode then starts afresh.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pinfold.backends.native.columns import texts
from pinfold.backends.native.columns.kernel import KernelWriter, Unfit
from pinfold.backends.native.cpython import builtins, guards
from pinfold.backends.native.cpython.arguments import STOPPED, Tape
from pinfold.backends.native.cpython.guards import FAILED, MISFIT, References
from pinfold.backends.native.cpython.tapes import prepare_tape, references_for
from pinfold.backends.native.llvm.builder import RARELY, Record, Val, Variable
from pinfold.backends.native.lower.module import ModuleWriter
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.runtime import arena, calls, meters
from pinfold.backends.native.runtime.context import Context, Field, Status
from pinfold.boundary.shapes import Shape
from pinfold.boundary.storage import PAIR, VIEW, Schema
from pinfold.boundary.unboxed import ENTRY, QUICK, SETUP
from pinfold.errors import InternalError
from pinfold.execution import Budget
from pinfold.packs.control import FAIL
from pinfold.packs.memory.layouts import Slot
from pinfold.packs.memory.types import can_hand_back
from pinfold.semantics import Signature
from pinfold.ssa.loops import find_loops

_STATE, _STATE_LENGTH, _MARK, _FIRST_SLAB = range(4)
"""The words that a thread keeps. Each column of text has two from `_FIRST_SLAB` on."""
_SHARE_OF_TIME = 8


class UnboxedWriter(KernelWriter):
    leading = 2

    def __init__(self, module: ModuleWriter, budget: Budget, schema: Schema) -> None:
        functions = module.prepared.module.functions
        self._has_quick = QUICK in functions
        first = QUICK if self._has_quick else ENTRY
        if functions[first].signature != functions[ENTRY].signature:
            raise InternalError("the two forms of a row differ in their signatures")
        if can_hand_back(Signature(functions[ENTRY].signature.parameters, ())):
            raise InternalError("a row could leave its memory in the state that outlasts it")
        is_simple = all(map(module.prepared.is_simple, functions[first].calls()))
        self._allocates = {"row": not is_simple, "rare_row": True}
        self._views = sum(bool(each and each.dtype == VIEW) for each in schema.results)
        if self._views:
            module.unit.routines[texts.flatten_views] = None
        super().__init__(module, budget, first, schema)
        if self._has_quick:
            self._write_row("rare_row", ENTRY, is_rare=True)

    def _is_straight(self) -> bool:
        """It is, if it has no loop, and needs only its operands. A wide form goes on after a failed check."""
        calls = list(self.function.calls())
        is_plain = all(
            (call.callee.repeatable or call.callee is FAIL) and self.module.prepared.is_simple(call) for call in calls
        )
        values = [each for call in calls for each in (call.result, *call.arguments) if each]
        has_memory = any(isinstance(each.type, Slot) for each in values)
        return is_plain and not (has_memory or self._views or find_loops(self.function))

    def start_thread(self, context: Context, words: Record, allowance: meters.Allowance) -> Val:
        body, (table, count) = context.address.body, self._inputs(words)[-1]
        own = Record(body.alloca(f"[{_FIRST_SLAB + 2 * self._views} x i64]"))
        body.zero(own.address, 8 * (_FIRST_SLAB + 2 * self._views))
        context[Field.OWN] = own.address
        fuel = meters.start(self.unit, context, self.budget, allowance, body.word(0))
        fuel, ((state, length),) = self.module.invoke(
            SETUP, context, fuel, [(table.cast("inttoptr", "ptr") + 8, count >> 1)]
        )
        own[_STATE], own[_STATE_LENGTH], own[_MARK] = state, length, arena.top(context, Field.HEAP)
        return fuel > -1

    def _leading(self, context: Context | None, row: Val) -> list[Parts]:
        if context is None:
            return [(row.body.constant("ptr", 0), row.body.word(0)), (row,)]
        own = Record(context.pointer(Field.OWN))
        return [(own.pointer(_STATE), own[_STATE_LENGTH]), (row,)]

    def _store(
        self, context: Context | None, outputs: Sequence[Val], row: Val, results: list[Parts], unfit_if: Unfit
    ) -> None:
        buffers, given, texts_so_far = (
            iter(outputs),
            iter(zip(self.function.signature.results, results, strict=True)),
            0,
        )

        def stop_if(is_full: Val) -> None:
            """Python is to make room, so the row is not left for later."""
            assert context
            context.fail_if(is_full, Status.MEMORY)

        for storage in self.schema.results[:-1]:
            if storage and storage.dtype in (PAIR, VIEW):
                place, words = next(buffers) + row * 16, (*next(given)[1], *next(given)[1])
                if storage.dtype == VIEW:
                    assert context
                    slab = Record(context.pointer(Field.OWN)).place(_FIRST_SLAB + 2 * texts_so_far)
                    texts.store_view(place, Record(next(buffers)), Record(slab), words, next(given)[1], stop_if)
                    texts_so_far += 1
                else:
                    Record(place)[0], Record(place)[1] = words
            else:
                self._store_one(buffers, row, storage, *next(given), unfit_if)

    def _run_exactly(self, context: Context, fuel: Variable, words: Record, row: Val) -> None:
        unit, body = self.unit, row.body
        before, reserve = fuel.get(), context[Field.RESERVE]

        def attempt(symbol: str) -> None:
            fuel.set(body.call("i64", symbol, context.address, before, words.address, row))
            if self._allocates[symbol]:
                mark = Record(context.pointer(Field.OWN))[_MARK]
                with body.when(arena.top(context, Field.HEAP).ne(mark)):
                    arena.rewind(unit, context, Field.HEAP, mark)

        @contextmanager
        def if_given_up() -> Iterator[None]:
            with (
                body.when(fuel.get() < 0, RARELY),
                body.when(context[Field.STATUS].eq(Status.GAVE_UP) & context.pointer(Field.CANCEL).load_atomic().eq(0)),
            ):
                arena.rewind(unit, context, Field.FRAMES, body.word(0))
                yield

        attempt("row")
        if self._has_quick:
            with if_given_up():
                context[Field.STATUS], context[Field.RESERVE] = Status.FAULT, reserve
                attempt("rare_row")
        with if_given_up():
            least = self.budget.nanoseconds - self.budget.nanoseconds // _SHARE_OF_TIME
            now = meters.read_clock(context)
            with body.when(context[Field.DEADLINE] - now > least):
                (self._outputs(words)[-1] + row).store(body.constant("i8", 1))
                self._inputs(words)[-1][0].cast("inttoptr", "ptr").store(context[Field.SITE])
                fuel.set(meters.refill(unit, body, context.address, 0))


def write_packer(writer: ModuleWriter, symbol: str, shapes: Sequence[Shape], budget: Budget) -> None:
    """A builtin that gives the tape of its arguments as `bytes`, or None if they lack the shapes or pass a limit."""
    unit = writer.unit
    body = unit.function(symbol, "ptr", builtins.PARAMETERS)
    slots, result = references_for(shapes), Variable(body.constant("ptr", 0))
    owned = References(body.alloca(f"[{slots} x i64]"))
    body.zero(owned.slots.address, 8 * slots)
    tape, given = Tape(unit, body, owned), guards.positional(body, len(shapes))
    tape.context, _ = calls.begin_call(unit, body, budget, calls.Needs(True, None, False, 0), body.word(0))
    prepare_tape(tape, shapes)
    for value, shape in zip(given, shapes, strict=True):
        tape.add(value, shape)
    result.set(body.external("ptr", "PyBytes_FromStringAndSize", *tape.finish()))
    body.jump(FAILED)
    body.place(STOPPED)
    body.place(MISFIT)
    body.external("void", "PyErr_Clear")
    result.set(body.external("ptr", "Py_NewRef", unit.object(body, None)))
    body.place(FAILED)
    tape.close()
    owned.release()
    body.ret(result.get())

"""A builtin that does the whole of a small `columns` call on a dict of plain arrays, with no Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold.backends.entries import Scalar
from pinfold.backends.native import arrays, boxing, calls, sharing
from pinfold.backends.native.calls import OTHERWISE
from pinfold.backends.native.shapes import parts_of
from pinfold.backends.native.text import Body, Val, Variable
from pinfold.backends.native.unit import Context, Field, Unit
from pinfold.backends.storage import Storage
from pinfold.semantics import Signature

_DTYPES = {"i1": "?", "i64": "i8", "double": "f8"}
_CLASSES = {"?": bool, "i8": int, "f8": float}
_MOST_INPUTS = 64
_SHARED_PICOSECONDS, _PIECE_PICOSECONDS = 40_000_000, 2_000_000


class Shortcut(NamedTuple):
    """The builtin takes the table, `params` and `threads`. Any other call, or a longer one, goes to `otherwise`."""

    names: Sequence[str]
    without: Sequence[str]
    most_picoseconds: int
    processors: int
    otherwise: Callable[..., Any]


def suits_shortcut(signature: Signature, storages: Sequence[Storage]) -> bool:
    plain = all(storage == Storage(storage.form, storage.dtype) for storage in storages)
    forms = {storage.form for storage in storages} - {"scalar"}
    scalars = {*signature.parameters, *signature.results} <= boxing.SCALARS and len(signature.results) == 1
    return plain and forms == {"dense"} and scalars and len(storages) <= _MOST_INPUTS and arrays.recognise_arrays()


def write_shortcut(
    unit: Unit, shortcut: Shortcut, signature: Signature, storages: Sequence[Storage], picoseconds: int
) -> None:
    """If any row fails, Python starts again and says why. The kernel must have no effects, so that does no harm."""
    body = unit.function("shortcut", "ptr", calls.FASTCALL_PARAMETERS)
    table, params, threads = calls.positional(body, 3)
    none = unit.object(body, None)
    params = params.eq(none).select(unit.object(body, {}), params)
    body.leave_if(~(calls.is_exactly(unit, table, dict) & calls.is_exactly(unit, params, dict)), OTHERWISE)
    may_share = Variable(body.constant("i1", shortcut.processors > 1))
    with body.when(threads.ne(none)):
        may_share.set(may_share.get() & (calls.read_number(unit, threads, "i64", Scalar(int, low=1)) > 1))

    def find(holder: Val, name: str, wanted: bool) -> Val:
        found = body.external("ptr", "PyDict_GetItem", holder, unit.object(body, name))
        body.leave_if(found.eq(0) if wanted else found.ne(0), OTHERWISE)
        return found

    for name in shortcut.without:
        find(table, name, wanted=False)
        find(params, name, wanted=False)
    words, columns, lengths = body.reserve(f"[{len(storages) + 1} x i64]"), [], list[Val]()
    for index, (name, storage, type) in enumerate(zip(shortcut.names, storages, signature.parameters, strict=True)):
        if storage.form == "scalar":
            data = body.reserve("i64")
            number = calls.read_number(
                unit, find(params, name, True), parts_of(type)[0], Scalar(_CLASSES[storage.dtype])
            )
            data.store(number.cast("zext", "i8") if number.type == "i1" else number)
        else:
            find(params, name, wanted=False)
            columns.append(find(table, name, wanted=True))
            data, length = arrays.read_array(columns[-1], storage.dtype, False, OTHERWISE)
            body.leave_if(
                length.ne(lengths[0]) if lengths else length > shortcut.most_picoseconds // picoseconds, OTHERWISE
            )
            lengths.append(length)
        (words + 8 * index).store(data)
    _each(body, "Py_IncRef", columns)
    output = arrays.new_array(unit, lengths[0], _DTYPES[parts_of(*signature.results)[0]])
    outcome = Variable(body.constant("ptr", 0))
    with body.when(output.ne(0)):
        (words + 8 * len(storages)).store(arrays.data_of(output))
        shares = (lengths[0] > _SHARED_PICOSECONDS // picoseconds) & may_share.get()
        with body.when(shares), body.when(_run_in_two(unit, words, lengths[0], picoseconds)):
            outcome.set(body.external("ptr", "Py_NewRef", none))
        with body.when(outcome.get().eq(0)):
            outcome.set(body.call("ptr", "sweep", words, 0, lengths[0], body.constant("ptr", 0)))
    _each(body, "Py_DecRef", [*columns, outcome.get()])
    with body.when(outcome.get().eq(none)):
        body.give(output)
    _each(body, "Py_DecRef", [output])
    with body.when(outcome.get().eq(0)):
        body.give(0)
    calls.hand_on(unit, body, shortcut.otherwise)


def _run_in_two(unit: Unit, words: Val, length: Val, picoseconds: int) -> Val:
    """Whether all went well. Each thread takes pieces in turn, and gives up at a row that needs Python."""
    piece = -(-_PIECE_PICOSECONDS // picoseconds // 1024) * 1024
    body = unit.function("share", "void", ["ptr"], "internal")
    (job,) = body.parameters
    context = Context(body.reserve(f"[{len(Field)} x i64]"))
    context[Field.STATUS], context[Field.THREAD] = 0, -1
    body.place("next")
    start, rows = body.value("i64", f"atomicrmw add {job}, i64 {piece} monotonic"), (job + 8).load("i64")
    with body.when(start < rows):
        stop, null = (start + piece).min(rows), body.constant("ptr", 0)
        body.leave_if(
            body.call("i1", "rows", context.address, 0, (job + 16).load("ptr"), start, stop, null), "next", ""
        )
        body.value("i64", f"atomicrmw xchg {job + 24}, i64 0 monotonic")
    body.give()
    body = words.body
    job = body.reserve("[4 x i64]", 64)
    for index, word in enumerate((body.word(0), length, words, body.word(1))):
        (job + 8 * index).store(word)
    thread = body.external("ptr", "PyEval_SaveThread")
    sharing.run_shared(unit, body, Val(body, "ptr", "@share"), job)
    body.external("void", "PyEval_RestoreThread", thread)
    return (job + 24).load("i64").ne(0)


def _each(body: Body, function: str, objects: Sequence[Val]) -> None:
    for each in objects:
        body.external("void", function, each)

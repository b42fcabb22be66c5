"""Machine code that checks a column against its storage and finds its buffers: a NumPy vector, or an Arrow stream.

Arrow is read through its C stream interface, which any library can offer and whose structures its specification fixes.
"""

from __future__ import annotations

from pinfold.backends.native.columns.layout import Layout
from pinfold.backends.native.cpython import arrays, guards
from pinfold.backends.native.cpython.guards import MISFIT
from pinfold.backends.native.llvm.builder import RARELY, Body, Record, Val, Variable
from pinfold.backends.native.runtime.unit import Unit, routine
from pinfold.boundary.storage import MOST_CATEGORIES, Storage

_LENGTH, _NULL_COUNT, _OFFSET, _BUFFERS, _DICTIONARY, _RELEASE = 0, 1, 2, 5, 7, 8
_FORMAT, _METADATA, _FLAGS, _VALUE_SCHEMA, _RELEASE_SCHEMA = 0, 2, 3, 6, 7
_IS_ORDERED = 1
_GET_SCHEMA, _GET_NEXT = 0, 1
_STRUCT_WORDS = 10
_VIEW_BYTES = 16
SLOT_BYTES = 8 * (_STRUCT_WORDS + 1)
"""Zeroed room for each column: an `ArrowArray`, and a word to copy very short text into."""


def _release(struct: Record, field: int) -> None:
    body = struct.address.body
    with body.when(struct[field].ne(0)):
        body.call("void", struct.pointer(field), struct.address)


@routine("i1", "ptr", "ptr")
def has_format(unit: Unit, body: Body, address: Val, format: Val) -> None:
    """Whether an `ArrowSchema` is of that format, unordered and no extension. A null matches only null."""
    with body.when(address.eq(0) | format.eq(0)):
        body.ret(address.eq(format))
    schema = Record(address)
    is_plain = schema[_METADATA].eq(0) & (schema[_FLAGS] & _IS_ORDERED).eq(0)
    body.ret(is_plain & body.external("i32", "strcmp", schema.pointer(_FORMAT), format).eq(0))


@routine("i1", "ptr", "ptr", "ptr", "ptr")
def import_chunk(unit: Unit, body: Body, column: Val, slot: Val, format: Val, value_format: Val) -> None:
    """Move a column's chunk into `slot`, and say whether it is the only one, and of those formats."""
    method, fits = unit.object(body, "__arrow_c_stream__"), Variable(body.constant("i1", False))
    capsule = body.external("ptr", "PyObject_CallMethodObjArgs", column, method, body.constant("ptr", 0), fixed=2)
    with body.when(capsule.eq(0), RARELY):
        with body.when(body.external("i32", "PyErr_ExceptionMatches", unit.object(body, AttributeError)).ne(0)):
            body.external("void", "PyErr_Clear")
        body.jump("done")
    stream = Record(body.external("ptr", "PyCapsule_GetPointer", capsule, unit.string(body, "arrow_array_stream")))
    body.leave_if(stream.address.eq(0), "done")
    schema, extra = (Record(body.alloca(f"[{_STRUCT_WORDS} x i64]")) for _ in range(2))
    body.leave_if(body.call("i32", stream.pointer(_GET_SCHEMA), stream.address, schema.address).ne(0), "done")
    is_right = has_format(unit, body, schema.address, format) & has_format(
        unit, body, schema.pointer(_VALUE_SCHEMA), value_format
    )
    _release(schema, _RELEASE_SCHEMA)
    body.leave_if(~is_right, "done")
    body.leave_if(body.call("i32", stream.pointer(_GET_NEXT), stream.address, slot).ne(0), "done")
    body.leave_if(Record(slot)[_RELEASE].eq(0), "done")
    body.leave_if(body.call("i32", stream.pointer(_GET_NEXT), stream.address, extra.address).ne(0), "done")
    fits.set(extra[_RELEASE].eq(0))
    _release(extra, _RELEASE)
    body.place("done")
    body.external("void", "Py_DecRef", capsule)
    body.ret(fits.get())


@routine("void", "ptr", "i64")
def release_chunks(unit: Unit, body: Body, slots: Val, count: Val) -> None:
    with body.count(0, count) as index:
        _release(Record(slots + index * SLOT_BYTES), _RELEASE)
    body.ret()


def _has_nulls(chunk: Record) -> Val:
    return chunk[_NULL_COUNT].ne(0) & Record(chunk.pointer(_BUFFERS))[0].ne(0)


def _item_bytes(storage: Storage) -> int:
    return _VIEW_BYTES if storage.layout in ("views", "pairs") else int(storage.dtype[1:] or 1)


class ColumnReader:
    """Fills a kernel's words from operands whose first row is row `offset` of the table.

    All must have the same number of rows, which the first sets if `rows` is still negative. Where `is_guess` holds,
    no one has looked at the columns yet, so a storage that would merely do for one is not taken for its own.
    """

    def __init__(self, unit: Unit, layout: Layout, words: Record, rows: Variable, offset: Val, is_guess: Val) -> None:
        self.unit = unit
        self.body = words.address.body
        self.layout = layout
        self.words = words
        self.rows = rows
        self.offset = offset
        self.is_guess = is_guess

    def read(self, operand: Val, storage: Storage, indexes: range, slot: Val) -> None:
        words = self._arrow(operand, storage, indexes, slot) if storage.format else self._numpy(operand, storage, slot)
        for index, word in zip(indexes, words, strict=True):
            self.words[index] = word

    def _measure(self, length: Val) -> None:
        self.rows.set((self.rows.get() < 0).select(length, self.rows.get()))
        self.body.leave_if(length.ne(self.rows.get()), MISFIT)

    def _numpy(self, operand: Val, storage: Storage, slot: Val) -> list[Val]:
        body, is_text, is_strided = self.body, storage.layout == "offsets", storage.layout == "strided"
        count, words = 1 + storage.masked + is_text, []
        if storage.layout == "table":
            return list(arrays.read_vector(operand, storage.dtype, MISFIT, writable=True)[:2])
        vectors = [operand]
        if count > 1:
            body.leave_if(~guards.is_exactly(self.unit, operand, tuple), MISFIT)
            body.leave_if(body.external("i64", "PyTuple_Size", operand).ne(count), MISFIT)
            vectors = [body.external("ptr", "PyTuple_GetItem", operand, index) for index in range(count)]
        if storage.masked:
            mask = arrays.read_vector(vectors.pop(0), "?", MISFIT)
            self._measure(mask.length)
            words.append(mask.data + self.offset * -1)
        items = arrays.read_vector(vectors[0], storage.dtype, MISFIT, strided=is_strided)
        self._measure(items.length >> 1 if storage.layout == "pairs" else items.length - int(is_text))
        if is_strided:
            body.leave_if(self.is_guess & items.is_contiguous, MISFIT)
            return [*words, items.data + self.offset * items.stride * -1, items.stride]
        words.append(items.data + self.offset * -_item_bytes(storage))
        if is_text:
            text = arrays.read_vector(vectors[1], "u1", MISFIT)
            words += self._padded(text.data, text.length, slot)
        return words

    def _padded(self, data: Val, size: Val, slot: Val) -> list[Val]:
        """The address and the size of some text. A kernel reads eight bytes at once, so it never gets fewer."""
        is_short, spare = size < 8, slot + 8 * _STRUCT_WORDS
        with self.body.when(is_short & (size > 0), RARELY):
            self.body.external("ptr", "memcpy", spare, data, size)
        return [is_short.select(spare, data), size.max(8)]

    def _arrow(self, operand: Val, storage: Storage, indexes: range, slot: Val) -> list[Val]:
        body, chunk, values = self.body, Record(slot), storage.values
        formats = [
            self.unit.string(body, each.format) if each and each.format else body.constant("ptr", 0)
            for each in (storage, values)
        ]
        body.leave_if(~import_chunk(self.unit, body, operand, slot, *formats), MISFIT)
        body.leave_if(chunk[_LENGTH].eq(0), MISFIT)  # It need have no buffers at all.
        self._measure(chunk[_LENGTH])
        body.leave_if(self.is_guess & ~_has_nulls(chunk) if storage.masked else _has_nulls(chunk), MISFIT)
        first = chunk[_OFFSET] - self.offset
        for buffer, index in ((0, indexes[0]), (1, indexes[-1])):
            bitmap = self.layout.unpacked.get(index)
            if bitmap and bitmap.is_mask == (buffer == 0):
                self.words[bitmap.source] = Record(chunk.pointer(_BUFFERS))[buffer]
                self.words[bitmap.source + 1] = first
        words = ([body.word(0)] if storage.masked else []) + self._buffers(chunk, storage, first, slot)
        if values:
            dictionary = Record(chunk.pointer(_DICTIONARY))
            count = dictionary[_LENGTH]
            body.leave_if(count.eq(0) | _has_nulls(dictionary), MISFIT)
            if storage.layout == "categories":
                body.leave_if(count > MOST_CATEGORIES, MISFIT)
                words.append(count)
            words += self._buffers(dictionary, values, dictionary[_OFFSET], slot)
        return words

    def _buffers(self, chunk: Record, storage: Storage, first: Val, slot: Val) -> list[Val]:
        """The words for a chunk's own items, where item `first` of its buffers is row 0."""
        buffers, size = Record(chunk.pointer(_BUFFERS)), _item_bytes(storage)
        items = buffers.pointer(1) + first * size
        if storage.layout == "views":
            return [items, buffers.place(2)]
        if storage.layout != "offsets":
            return [items]
        end = (buffers.pointer(1) + (chunk[_OFFSET] + chunk[_LENGTH]) * size).load(f"i{8 * size}")
        return [items, *self._padded(buffers.pointer(2), end.cast("sext", "i64"), slot)]

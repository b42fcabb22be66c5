"""A prepared module's functions as LLVM functions, and the way into them from outside."""

from __future__ import annotations

from pinfold.backends.native.llvm.builder import USUALLY, Body, Val, Variable
from pinfold.backends.native.lower import memory, output, scalars, text
from pinfold.backends.native.lower.functions import MOST_FRAME_BYTES, Callback, FunctionWriter, Scope, invoke
from pinfold.backends.native.lower.prepared import Prepared
from pinfold.backends.native.lower.shapes import Parts, parts_of, split
from pinfold.backends.native.passes import meter
from pinfold.backends.native.runtime import copies
from pinfold.backends.native.runtime.calls import STACK_MARGIN, Needs
from pinfold.backends.native.runtime.context import Context
from pinfold.backends.native.runtime.unit import Unit
from pinfold.packs.memory.types import Pointer, Slice

TABLE = scalars.ROWS | memory.ROWS | output.ROWS | text.ROWS
_SPILL_BYTES = 16
_INLINED_BYTES = 32 << 10


class ModuleWriter(Scope):
    """Writes the functions of a module, and of those that are linked into it, when it is made."""

    def __init__(self, unit: Unit, prepared: Prepared, callback: Callback) -> None:
        prefix, functions = unit.new_prefix(), prepared.module.functions
        linked = {route: ModuleWriter(unit, other, callback) for route, other in prepared.linked.items()}
        symbols = {name: f"{prefix}.{index}" for index, name in enumerate(functions)}
        super().__init__(unit, prepared, TABLE, callback, symbols, linked)
        reserved = 0
        for name, function in functions.items():
            writer = FunctionWriter(self, function, symbols[name])
            writer.write()
            reserved += writer.frame_bytes
        # Each value may be spilled, the inliner adds a few thousand at most, and prepaid functions lie below unchecked.
        spills = [_SPILL_BYTES * meter.weight(function) for function in functions.values()]
        self.frame_bytes: int = (
            max(spills, default=0)
            + min(sum(spills), _INLINED_BYTES + _SPILL_BYTES * meter.MOST_PREPAID)
            + min(8 * reserved, 3 * MOST_FRAME_BYTES)
            + sum(other.frame_bytes for other in linked.values())
        )
        own_bytes = sum(data.size for data in prepared.module.data.values())
        self.data_bytes: int = own_bytes + sum(other.data_bytes for other in linked.values())

    @property
    def needs(self) -> Needs:
        prepared = self.prepared
        checks_stack = prepared.has_calls or prepared.calls_host or self.frame_bytes > STACK_MARGIN // 2
        has_meters = prepared.metered or prepared.text_scans > 0
        frame_bytes = self.frame_bytes if checks_stack else None
        return Needs(has_meters, frame_bytes, prepared.calls_host, self.data_bytes)

    def needs_of(self, name: str) -> Needs:
        """What a call of a function needs, with the copying of its results."""
        results = self.prepared.module.functions[name].signature.results
        return self.needs._replace(meters=True) if any(map(copies.may_be_paid, results)) else self.needs

    def buffer_bytes(self, body: Body, name: str, operands: list[Parts]) -> Val:
        """The size of all the buffers among a function's operands."""
        total = body.word(0)
        for type, parts in zip(self.prepared.module.functions[name].signature.parameters, operands, strict=True):
            if isinstance(type, Pointer | Slice):
                total += copies.size_of(type, parts)
        return total

    def writable_buffers(self, name: str, operands: list[Parts]) -> list[tuple[Val, Val]]:
        """The address, as a word, and the size of each buffer that a function may write."""
        return [
            (parts[0].cast("ptrtoint", "i64"), copies.size_of(type, parts))
            for type, parts in zip(self.prepared.module.functions[name].signature.parameters, operands, strict=True)
            if isinstance(type, Pointer | Slice) and type.writable
        ]

    def invoke(self, name: str, context: Context, fuel: Val, operands: list[Parts]) -> tuple[Val, list[Parts]]:
        """Call a function from outside the module, unless `fuel` is already negative."""
        body, signature = fuel.body, self.prepared.module.functions[name].signature
        cells = [Variable(fuel), *(Variable(body.constant(type, 0)) for type in parts_of(*signature.results))]
        with body.when(fuel > -1, USUALLY):
            left, results = invoke(self.symbols[name], signature, context, fuel, operands)
            for cell, value in zip(cells, [left, *(part for parts in results for part in parts)], strict=True):
                cell.set(value)
        return cells[0].get(), split(signature.results, [cell.get() for cell in cells[1:]])

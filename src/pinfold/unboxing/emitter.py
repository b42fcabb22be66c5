"""The emitter: the place in the new module where code goes, and values as lists of the IR's values.

The types of references, and the offsets in objects, are not known until the last round is over. Until then they are
placeholders, which `layouts.py` fills in.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from pinfold import ssa
from pinfold.diagnostics import Span
from pinfold.errors import CompileError, Fault
from pinfold.packs.control import FAIL
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.regions import Data
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Module, Type
from pinfold.support.deadline import check_deadline
from pinfold.unboxing.kinds import Cell, Kind, Kinds, Product, Single, Site, Sliced, Sum
from pinfold.unboxing.values import SCALARS, Compound, Either, Known, Pointer, Slice, Value, Virtual

CODE = "native.unboxing"
_MOST_VALUES = 60_000
_NO_BYTES = Data("nothing", 0, b"", writable=True)

State = dict[tuple[Any, Hashable], Value]
"""The variables of the frames that are being inlined, and the fields of virtual objects, each under its holder."""


class Unreached(Exception):
    """No path leads on from here."""


class Reference(NamedTuple):
    """The placeholder for the type of a pointer or a slice."""

    site: Site
    is_slice: bool
    is_writable: bool = True
    is_lasting: bool = True


class Context:
    """A place in the code, reached through one chain of inlined calls. It keeps its findings for later rounds."""

    __slots__ = ("cells", "children", "site")

    def __init__(self) -> None:
        self.children: dict[Hashable, Context] = {}
        self.cells: dict[Hashable, Cell] = {}
        self.site: Site | None = None

    def __getitem__(self, key: Hashable) -> Context:
        return self.children.get(key) or self.children.setdefault(key, Context())


class Emitter:
    """The state of one round."""

    def __init__(self, kinds: Kinds, root: Context) -> None:
        self.kinds = kinds
        self.context = root
        self.module: Module[ssa.Function] = Module()
        self.function: ssa.Function
        self.block: ssa.Block
        self.state: State = {}
        self.span: Span | None = None
        self._count = 0
        self._data: dict[bytes, Data] = {}

    def open_constant(self, value: Known) -> Value:
        """A constant as the library holds it, if it has a class for it."""
        raise NotImplementedError

    # Instructions

    def new_value(self, type: Any) -> ssa.Value:
        self._count += 1
        if not self._count & 255:
            check_deadline()
            if self._count > _MOST_VALUES:
                raise CompileError.single(CODE, "its machine code would be too large")
        return self.function.new_value(type)

    def constant(self, type: Type, value: Any) -> ssa.Value:
        result = self.new_value(type)
        self.block.instructions.append(ssa.Const(result, value))
        return result

    def emit(self, callee: Descriptor, result: Any, /, *operands: ssa.Value, **attributes: Any) -> ssa.Value:
        value = self.new_value(result)
        self.block.instructions.append(ssa.Call(value, callee, list(operands), attributes, self.span))
        return value

    def perform(self, callee: Descriptor, /, *operands: ssa.Value, **attributes: Any) -> None:
        self.block.instructions.append(ssa.Call(None, callee, list(operands), attributes, self.span))

    def fail(self, fault: Fault) -> NoReturn:
        self.perform(FAIL, fault=fault)
        raise Unreached

    def new_block(self) -> ssa.Block:
        """A block. It ends in `Unreachable`, which gives up, until it is given a terminator."""
        self.function.blocks.append(block := self.function.new_block())
        block.terminator.span = self.span
        return block

    def scalar(self, value: Value) -> ssa.Value:
        if isinstance(value, Known):
            cls = type(value.value)
            return self.constant(SCALARS[cls], W64.wrap(value.value) if cls is int else value.value)
        assert isinstance(value, ssa.Value), value
        return value

    def data(self, content: bytes, site: Site, length: int) -> Slice:
        data = self._data.get(content)
        if data is None:
            data = self._data[content] = Data(f"data.{len(self._data)}", len(content), content, writable=False)
        return self._slice_of(data, Sliced(site, False), length)

    def _slice_of(self, data: Data, kind: Sliced, length: int) -> Slice:
        self.module.data[data.name] = data
        base = self.emit(memory.DATA_ADDRESS, data, data=data)
        type = Reference(kind.site, True, data.writable)
        return Slice(kind, self.emit(memory.SLICE, type, base, length=length, layout=kind.site), length)

    def address(self, pointer: Pointer) -> ssa.Value:
        if not pointer.is_slice:
            return pointer.value
        type = Reference(pointer.site, False)
        return self.emit(memory.INDEX, type, pointer.value, self.constant(W64, 0), stride=pointer.site)

    # Values as lists

    def kind_of(self, value: Value) -> Kind:
        """The kind of a place that can hold the value. To ask is to say that it will be kept in one."""
        if isinstance(value, ssa.Value):
            return value.type
        if isinstance(value, Known):
            if type(value.value) in SCALARS:
                return SCALARS[type(value.value)]
            opened = self.open_constant(value)
            return Single(value.value) if opened is value else self.kind_of(opened)
        if isinstance(value, Compound):
            fields = list(value.fields)
            key = [Single(fields.pop(0).value)] if value.cls is not tuple and value.cls.is_keyed else []  # type: ignore[union-attr]
            return Product(value.cls, (*key, *map(self.kind_of, fields)))
        if isinstance(value, Slice):
            return value.kind
        if isinstance(value, Either):
            return Sum({tag: self.kind_of(each) for tag, each in value.members.items()})
        if isinstance(value, Virtual):
            self._escape(value)
        return value.site

    def _escape(self, virtual: Virtual) -> None:
        """From the next round on it is allocated. What it holds now saves that round some guessing."""
        if not virtual.site.escapes:
            virtual.site.escapes = self.kinds.is_stale = True
            for (holder, field), value in list(self.state.items()):
                if holder is virtual and not (isinstance(value, Known) and value.value is UNSET):
                    self.kinds.widen(virtual.site.cell(field), self.kind_of(value))

    def types_of(self, kind: Kind, may_be_zero: bool = False) -> list[Any]:
        if isinstance(kind, Type):
            return [kind]
        if isinstance(kind, Product):
            return [type for field in kind.fields for type in self.types_of(field, may_be_zero)]
        if isinstance(kind, Sum):
            return [W64, *(type for member in kind.members.values() for type in self.types_of(member, True))]
        if isinstance(kind, Sliced):
            return [Reference(kind.site, True, kind.is_writable)]
        return [Reference(kind, may_be_zero)] if isinstance(kind, Site) else []

    def flatten(self, value: Value, kind: Kind, may_be_zero: bool = False) -> list[ssa.Value]:
        """The parts of a value in a place of that kind, which is at least as wide as its own."""
        if isinstance(kind, Single):
            return []
        if isinstance(kind, Type):
            return [self.scalar(value)]
        if isinstance(kind, Sum):
            if isinstance(value, Either):
                members, parts = value.members, [value.tag]
            else:
                tag = self.kinds.tag_of(self.kind_of(value))
                members, parts = {tag: value}, [self.constant(W64, tag)]
            for tag, member in kind.members.items():
                parts += self.flatten(members[tag], member, True) if tag in members else self._zeros(member)
            return parts
        if isinstance(kind, Product):
            value = self.open_constant(value) if isinstance(value, Known) else value
            assert isinstance(value, Compound), value
            pairs = zip(value.fields, kind.fields, strict=True)
            return [part for field, its in pairs for part in self.flatten(field, its, may_be_zero)]
        if isinstance(value, Virtual):  # The round is stale.
            return [self.new_value(Reference(value.site, may_be_zero))]
        if isinstance(value, Pointer):
            if not may_be_zero:
                return [self.address(value)]
            if not value.is_slice:
                type = Reference(value.site, True)
                return [self.emit(memory.SLICE, type, value.value, length=1, layout=value.site)]
        assert isinstance(value, Slice | Pointer), value
        return [value.value]

    def _zeros(self, kind: Kind) -> list[ssa.Value]:
        return [
            self.constant(type, type.zero if type.zero is not None else False)
            if isinstance(type, Type)
            else self._slice_of(_NO_BYTES, Sliced(type.site, True), 0).value
            for type in self.types_of(kind, True)
        ]

    def rebuild(self, kind: Kind, parts: Iterator[ssa.Value], may_be_zero: bool = False) -> Value:
        """The value that some parts stand for."""
        if isinstance(kind, Type):
            return next(parts)
        if isinstance(kind, Single):
            return Known(kind.value)
        if isinstance(kind, Product):
            return Compound(kind.cls, [self.rebuild(each, parts, may_be_zero) for each in kind.fields])
        if isinstance(kind, Sum):
            return Either(next(parts), {tag: self.rebuild(each, parts, True) for tag, each in kind.members.items()})
        return Slice(kind, next(parts)) if isinstance(kind, Sliced) else Pointer(kind, next(parts), may_be_zero)

    def parameter(self, block: ssa.Block, kind: Kind) -> Value:
        parts = list(map(self.new_value, self.types_of(kind)))
        block.parameters += parts
        return self.rebuild(kind, iter(parts))

    # Cells in memory

    def load(self, address: ssa.Value, site: Site, field: Hashable) -> Value:
        kind = self.kinds.read(site.cell(field))
        if kind is None:
            raise Unreached
        parts = (
            self.emit(memory.LOAD, type, address, type=type, offset=(site, field, index))
            for index, type in enumerate(self.types_of(kind))
        )
        return self.rebuild(kind, parts)

    def store(self, address: ssa.Value, site: Site, field: Hashable, value: Value) -> None:
        given = self.kind_of(value)
        kind = self.kinds.widen(site.cell(field), given)
        for index, (part, type) in enumerate(zip(self.flatten(value, kind), self.types_of(kind), strict=True)):
            self.perform(memory.STORE, part, address, type=type, offset=(site, field, index))

    def site_here(self, cls: type) -> Site:
        context = self.context[cls]
        context.site = context.site or self.kinds.new_site(cls)
        return context.site

    def new_object(self, cls: type, fields: Sequence[tuple[Hashable, Value]], may_be_virtual: bool) -> Value:
        site = self.site_here(cls)
        made: Pointer | Virtual = Virtual(site)
        if site.escapes or not may_be_virtual:
            made = Pointer(site, self.emit(memory.ALLOC, Reference(site, False), layout=site))
        for field, value in fields:
            self.set_field(made, field, value)
        return made

    def get_field(self, holder: Pointer | Virtual, field: Hashable) -> Value:
        if isinstance(holder, Virtual):
            return self.state[holder, field]
        return self.load(self.address(holder), holder.site, field)

    def set_field(self, holder: Pointer | Virtual, field: Hashable, value: Value) -> None:
        if isinstance(holder, Virtual):
            self.state[holder, field] = value
        else:
            self.store(self.address(holder), holder.site, field, value)


UNSET: Any = type("Unset", (), {})()
"""What a variable of the tenant's holds until it is assigned."""

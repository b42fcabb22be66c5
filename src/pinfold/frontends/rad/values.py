"""Lowers core expressions to AIR: as a value on the stack, as an address, or straight into a place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.rad import core, types
from pinfold.frontends.rad.module import ModuleBuilder
from pinfold.packs import words
from pinfold.packs.bools import BOOL
from pinfold.packs.control import CALL
from pinfold.packs.memory import callables as memory
from pinfold.packs.memory.types import WILD, Reference
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor
from pinfold.support.deadline import check_deadline


class Values(air.Builder):
    """The builder of one function's expressions. A variable's local holds its value or, if in memory, its address."""

    def __init__(self, output: ModuleBuilder, span: Span) -> None:
        super().__init__(output.module)
        self.output = output
        self.machine = output.representation.machine
        self.target = output.representation.target
        self.prologue = air.Builder(output.module, in_entry_block=True)
        self.locals: dict[core.Variable, air.Local] = {}
        self.span = span

    def statements(self, statements: list[core.Statement]) -> None:
        raise NotImplementedError

    def emit(self, callee: Descriptor, count: int, span: Span, **attributes: Any) -> None:
        check_deadline()
        self.span = span
        self.call(callee, count, span, attributes)

    def new_place(self, type: types.Type, span: Span, in_arena: bool = False) -> air.Local:
        """A local that holds the address of zeroed memory.

        A frame's memory is zeroed once, not in each round of a loop.
        """
        if in_arena:
            self.emit(memory.ALLOC, 0, span, layout=self.target(type))
            return self.store()
        self.span, alignment = span, 16 if type.size > 16 else type.alignment
        self.prologue.call(memory.RESERVE, 0, span, {"layout": self.target(type), "alignment": alignment})
        return self.prologue.store()

    def branch_on(self, test: core.Expression, then: air.Label, otherwise: air.Label) -> None:
        """Emit a test that jumps to one of two labels. `and` and `or` short-circuit."""
        if isinstance(test, core.Logical):
            for operand in test.operands[:-1]:
                onward = air.Label()
                if test.is_and:
                    self.branch_on(operand, onward, otherwise)
                else:
                    self.branch_on(operand, then, onward)
                self.place(onward)
            self.branch_on(test.operands[-1], then, otherwise)
        else:
            self.value(test)
            self.branch(then, otherwise, test.span)

    def either(self, test: core.Expression, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        """Emit an if-else whose arms the two functions emit."""
        yes, no, done = air.Label(), air.Label(), air.Label()
        self.branch_on(test, yes, no)
        self.place(yes)
        then()
        self.jump(done)
        self.place(no)
        otherwise()
        self.place(done)

    def value(self, node: core.Expression) -> None:
        """Push a scalar or a reference, or nothing if the type has no values."""
        check_deadline()
        _VALUES.get(type(node), Values.loaded)(self, node)

    def literal(self, node: core.Value) -> None:
        if isinstance(node.type, types.Scalar):
            self.push(node.type.machine, node.value)
        elif isinstance(node.value, bytes):
            self.emit(memory.DATA_ADDRESS, 0, node.span, data=self.output.string(node.value))
            self.emit(memory.SLICE, 1, node.span, length=len(node.value), layout=self.target(types.U8))
        else:
            self.emit(memory.FUNCTION_ADDRESS, 0, node.span, function=self.output.symbols[node.value])

    def named(self, node: core.Named) -> None:
        if isinstance(node.holder, core.Variable) and not node.holder.in_memory:
            self.load(self.locals[node.holder])
        else:
            self.loaded(node)

    def loaded(self, node: core.Expression) -> None:
        offset = self.address(node)
        self.emit(memory.LOAD, 1, node.span, type=self.machine(node.type, True), offset=offset)

    def chain(self, node: core.Chain) -> None:
        self.value(node.first)
        for callee, operands, span in node.steps:
            for operand in operands:
                self.value(operand)
            self.emit(callee, 1 + len(operands), span)
        if self.stack and self.stack[-1] is WILD:
            self.load(self.store(air.Local(self.machine(node.type, True))))

    def logical(self, node: core.Logical) -> None:
        self.either(node, lambda: self.push(BOOL, True), lambda: self.push(BOOL, False))

    def choice(self, node: core.Choice) -> None:
        """Push the value of a conditional expression. A reference is lasting only if it is so in both arms."""
        result, found = air.Local(BOOL), []

        def arm(value: core.Expression) -> None:
            self.value(value)
            found.append(self.stack[-1])
            self.store(result)

        self.either(node.test, lambda: arm(node.then), lambda: arm(node.otherwise))
        result.type = self.machine(node.type, all(not isinstance(each, Reference) or each.lasting for each in found))
        self.load(result)

    def after(self, node: core.After) -> None:
        self.statements(node.statements)
        self.value(node.result)

    def reference(self, node: core.Address) -> None:
        self.pointer_to(node.place)
        array = node.place.type
        if isinstance(node.type, types.Slice) and isinstance(array, types.Array):
            self.emit(memory.SLICE, 1, node.span, length=array.length, layout=self.target(array.element))

    def subslice(self, node: core.Subslice) -> None:
        assert isinstance(node.type, types.Slice)
        self.value(node.base)
        self.load(whole := self.store())
        self.value(node.start)
        if node.end:
            self.value(node.end)
        else:
            self.load(whole)
            self.emit(memory.LENGTH, 1, node.span)
        self.emit(memory.SUBSLICE, 3, node.span, stride=node.type.target.size)

    def allocate(self, node: core.Allocate) -> None:
        assert isinstance(node.type, types.Reference)
        if node.count:
            self.value(node.count)
            self.emit(memory.ALLOC_SLICE, 1, node.span, layout=self.target(node.type.target))
        else:
            self.emit(memory.ALLOC, 0, node.span, layout=self.target(node.type.target))

    def is_set(self, node: core.IsSet) -> None:
        offset = self.address(node.optional)
        self.emit(memory.IS_SET, 1, node.span, offset=offset)

    def function_call(self, node: core.Call, push_destination: Callable[[], None] | None = None) -> None:
        """Emit a call. `push_destination` pushes the pointer through which an aggregate result is returned."""
        function = node.callee.value if isinstance(node.callee, core.Value) else None
        depth = len(self.stack)
        if function is None:
            self.value(node.callee)
        if push_destination:
            push_destination()
        for argument in node.arguments:
            if not argument.type.aggregate:
                self.value(argument)
            elif isinstance(root := core.root_of(argument), core.Named) and not root.holder.mutable:
                self.pointer_to(argument)  # It cannot change during the call, so it needs no copy.
            else:
                self.load(self.copied(argument))
        count = len(self.stack) - depth
        if function is None:
            self.emit(memory.CALL_INDIRECT, count, node.span)
        elif function.is_extern:
            self.emit(self.output.module.externs[self.output.symbols[function]], count, node.span)
        else:
            self.emit(CALL, count, node.span, function=self.output.symbols[function])

    def copied(self, node: core.Expression) -> air.Local:
        """A local that points to a new copy of the value, in the frame."""
        place = self.new_place(node.type, node.span)
        self.initialize(place, 0, node)
        return place

    def address(self, node: core.Expression) -> int:
        """Push a pointer, and give the offset from it at which the value lies. A value with no place gets one."""
        if type(node) is core.Member:
            return self.address(node.base) + node.offset
        if type(node) is core.Pointee:
            self.value(node.pointer)
        elif type(node) is core.Element:
            array = node.base.type
            if isinstance(array, types.Array):
                self.pointer_to(node.base)
                self.value(node.index)
                self.emit(memory.ELEM, 2, node.span, length=array.length, stride=node.type.size)
                if not array.length:  # That always traps, but what follows must still be typed.
                    self.drop()
                    self.load(self.new_place(node.type, node.span, in_arena=True))
            else:
                self.value(node.base)
                self.value(node.index)
                self.emit(memory.INDEX, 2, node.span, stride=node.type.size)
        elif type(node) is not core.Named:
            self.load(self.copied(node))
        elif isinstance(node.holder, core.Global):
            self.emit(memory.DATA_ADDRESS, 0, node.span, data=self.output.data(node.holder))
        else:
            self.load(self.locals[node.holder])
        return 0

    def pointer_to(self, node: core.Expression) -> None:
        self.advance(self.address(node), node.span)

    def advance(self, offset: int, span: Span) -> None:
        if offset:
            self.emit(memory.ADD, 1, span, offset=offset)
            rest = self.stack[-1]  # It points to a new layout, of all that lies past the offset.
            assert isinstance(rest, Reference)
            self.output.representation.slots.charge(rest.layout, span)

    def initialize(self, base: air.Local, offset: int, node: core.Expression, zeroed: bool = False) -> None:
        """Write a value into memory that nothing else can reach yet."""
        check_deadline()
        type, span = node.type, node.span

        def push_destination() -> None:
            self.load(base)
            self.advance(offset, span)

        if core.is_zero(node):
            if not zeroed:
                push_destination()
                self.emit(memory.CLEAR, 1, span, size=type.size)
        elif not type.aggregate:
            self.value(node)
            self.load(base)
            self.emit(memory.STORE, 2, span, type=self.machine(type, True), offset=offset)
        elif isinstance(node, core.Compose):
            self.output.require_room(len(self.code), span)
            for inner, part in self.output.nonzero_parts(node) if zeroed else node.parts:
                self.initialize(base, offset + inner, part, zeroed)
        elif isinstance(node, core.Repeat):
            self.fill(push_destination, node)
        elif isinstance(node, core.Call):
            self.function_call(node, push_destination)
        elif isinstance(node, core.Choice):
            self.either(
                node.test,
                lambda: self.initialize(base, offset, node.then, zeroed),
                lambda: self.initialize(base, offset, node.otherwise, zeroed),
            )
        elif isinstance(node, core.After):
            self.statements(node.statements)
            self.initialize(base, offset, node.result, zeroed)
        else:
            push_destination()
            self.pointer_to(node)
            self.emit(memory.BLIT, 2, span, size=type.size)

    def fill(self, push_destination: Callable[[], None], node: core.Repeat) -> None:
        """Emit the loop that writes `[item; length]`, with the item evaluated once."""
        assert isinstance(node.type, types.Array)
        span, item, length = node.span, node.item, node.type.length
        source = core.Variable("", item.type, False, 0, in_memory=True)
        self.locals[source] = self.copied(item)
        if not length:
            return
        self.push(W64, 0)
        index, again, body, done = self.store(), air.Label(), air.Label(), air.Label()
        self.place(again)
        self.load(index)
        self.push(W64, length)
        self.emit(words.W.slt, 2, span)
        self.branch(body, done)
        self.place(body)
        push_destination()
        self.load(index)
        self.emit(memory.ELEM, 2, span, length=length, stride=item.type.size)
        self.initialize(self.store(), 0, core.Named(item.type, span, source))
        self.load(index)
        self.push(W64, 1)
        self.emit(words.W.add, 2, span)
        self.store(index)
        self.jump(again, span)
        self.place(done)


_VALUES: dict[type, Callable[[Values, Any], None]] = {
    core.Value: Values.literal,
    core.Named: Values.named,
    core.Chain: Values.chain,
    core.Logical: Values.logical,
    core.Choice: Values.choice,
    core.After: Values.after,
    core.Address: Values.reference,
    core.Subslice: Values.subslice,
    core.Allocate: Values.allocate,
    core.IsSet: Values.is_set,
    core.Call: Values.function_call,
}

"""Lowers a resolved program's functions and statements to AIR."""

from __future__ import annotations

from typing import assert_never

from pinfold import air
from pinfold.boundary.exports import Bind, Translation
from pinfold.errors import CompileError
from pinfold.frontends.rad import core, exports, types
from pinfold.frontends.rad.lifetimes import Lifetimes
from pinfold.frontends.rad.module import ModuleBuilder
from pinfold.frontends.rad.values import Values
from pinfold.frontends.tokens import Problems
from pinfold.options import Options
from pinfold.packs.control import FAIL
from pinfold.packs.memory import callables as memory
from pinfold.semantics import Refusal
from pinfold.support.deadline import check_deadline
from pinfold.support.pacing import paced


def lower(program: core.Program, lifetimes: Lifetimes, options: Options, bind: Bind) -> Translation:
    """The AIR module of a program, with its exports and its records' dtypes."""
    output, problems, exported = ModuleBuilder(program, lifetimes, options), Problems(), []
    writers = [_Statements(output, function) for function in paced(program.functions)]
    try:
        for writer in writers:
            check_deadline()
            function, name = writer.function, output.symbols[writer.function]
            signature = output.signature(function)
            try:
                if function.is_extern:
                    output.module.externs[name] = bind(
                        exports.describe(function, name, signature), signature, function.span
                    )
                else:
                    parameters = [air.Local(type) for type in signature.parameters]
                    output.module.functions[name] = air.Function(name, parameters, signature.results, [], function.span)
            except CompileError as error:
                problems.include(error.diagnostics)
        for writer in writers:
            check_deadline()
            function = writer.function
            if function.is_extern or not (function.is_public or function.name == "main"):
                continue
            if not (refusal := exports.refusal(function)):
                exported.append(exports.export(output, function))
            elif function.is_public:
                problems.include([refusal])
        if problems:
            raise CompileError(problems)
        for writer in writers:
            check_deadline()
            if not writer.function.is_extern:
                writer.write(output.module.functions[output.symbols[writer.function]])
    except Refusal as refusal:
        if not refusal.code.startswith("layout."):
            raise
        raise CompileError.single("limit.type", refusal.message, writer.span) from None
    output.fill_data()
    records = {record.name: dtype for record in program.records if (dtype := types.dtype_of(record))}
    return Translation(output.module, exported, records)


class _Statements(Values):
    """The builder of one function's body."""

    def __init__(self, output: ModuleBuilder, function: core.Function) -> None:
        super().__init__(output, function.span)
        self.function = function
        self.loops: list[tuple[air.Label, air.Label]] = []

    def write(self, target: air.Function) -> None:
        """Emit the body into `target`, after copying the parameters that need memory of their own."""
        function, incoming = self.function, list(target.parameters)
        self.result = incoming.pop(0) if function.type.result.aggregate else None
        for variable, local in zip(function.parameters, incoming, strict=True):
            local.name = variable.name
            self.locals[variable] = local
            if variable.type.aggregate:
                needs_copy = variable.mutable or self.output.lifetimes.escapes(variable)
            else:
                needs_copy = variable.in_memory
            if needs_copy:
                given = core.Variable("", variable.type, False, 0, variable.type.aggregate)
                self.locals[given] = local
                self.let(variable, core.Named(variable.type, function.span, given))
        self.statements(function.body)
        if function.type.result is types.VOID:
            self.return_(0)
        else:
            self.unreachable(function.span)
        target.code = self.prologue.code + self.code
        self.output.written += len(target.code)

    def let(self, variable: core.Variable, value: core.Expression) -> None:
        lifetimes = self.output.lifetimes
        if variable.in_memory:
            escapes = lifetimes.escapes(variable)
            place = self.new_place(variable.type, value.span, escapes)
            self.initialize(place, 0, value, zeroed=escapes or not self.loops)
        else:
            self.value(value)
            place = self.store(air.Local(self.machine(variable.type, lifetimes.must_last(variable)), variable.name))
        self.locals[variable] = place

    def assign(self, place: core.Expression, value: core.Expression) -> None:
        """Emit an assignment. The value is computed before the place is."""
        if place.type.aggregate:
            self.pointer_to(value)
            source = self.store()
            self.pointer_to(place)
            self.load(source)
            self.emit(memory.BLIT, 2, place.span, size=place.type.size)
            return
        self.value(value)
        if isinstance(place, core.Named) and isinstance(place.holder, core.Variable) and not place.holder.in_memory:
            self.store(self.locals[place.holder])
        else:
            offset = self.address(place)
            self.emit(memory.STORE, 2, place.span, type=self.machine(place.type, True), offset=offset)

    def statements(self, statements: list[core.Statement]) -> None:
        for statement in statements:
            check_deadline()
            match statement:
                case core.Let():
                    self.let(statement.variable, statement.value)
                case core.Assign():
                    self.assign(statement.place, statement.value)
                case core.If():
                    self.if_chain(statement)
                case core.Return(span=span, value=value):
                    if value and self.result:
                        self.initialize(self.result, 0, value)
                    elif value:
                        self.value(value)
                    self.return_(int(value is not None and not self.result), span)
                case core.Expression():
                    if statement.type.aggregate:
                        self.address(statement)
                    else:
                        self.value(statement)
                    if statement.type is not types.VOID:
                        self.drop()
                case core.Loop():
                    self.loop(statement)
                case core.Jump():
                    step, done = self.loops[-1]
                    self.jump(done if statement.is_break else step, statement.span)
                case core.Switch():
                    self.match(statement)
                case core.Trap():
                    self.emit(FAIL, 0, statement.span, fault=statement.fault)
                    self.unreachable(statement.span)
                case _:
                    assert_never(statement)

    def if_chain(self, node: core.If) -> None:
        done = air.Label()
        for test, body in node.arms:
            then, otherwise = air.Label(), air.Label()
            self.branch_on(test, then, otherwise)
            self.place(then)
            self.statements(body)
            self.jump(done)
            self.place(otherwise)
        self.statements(node.otherwise)
        self.place(done)

    def loop(self, node: core.Loop) -> None:
        again, body, step, done = air.Label(), air.Label(), air.Label(), air.Label()
        self.loops.append((step, done))
        self.place(again)
        if node.test:
            self.branch_on(node.test, body, done)
            self.place(body)
        self.statements(node.body)
        self.place(step)
        self.statements(node.step)
        self.jump(again, node.span)
        self.place(done)
        self.loops.pop()

    def match(self, node: core.Switch) -> None:
        labels, default, done = [air.Label() for _ in node.arms], air.Label(), air.Label()
        self.value(node.selector)
        targets = {case: label for (cases, _), label in zip(node.arms, labels, strict=True) for case in paced(cases)}
        self.switch(list(targets), [*targets.values(), default], node.selector.span)
        for (_, body), label in zip(node.arms, labels, strict=True):
            check_deadline()
            self.place(label)
            self.statements(body)
            self.jump(done)
        self.place(default)
        if node.otherwise is None:
            self.unreachable(node.selector.span)
        self.statements(node.otherwise or [])
        self.place(done)

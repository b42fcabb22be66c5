"""Tests on a column of few categories run once for each category. A row then needs only its bit of the outcome."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold import ssa
from pinfold.backends.native.columns import readers
from pinfold.backends.native.llvm.builder import Val, Variable
from pinfold.backends.native.lower.functions import FunctionWriter, Scope
from pinfold.backends.native.lower.shapes import Parts
from pinfold.backends.native.lower.text import TESTS, Scanner
from pinfold.boundary.forms import Scalar
from pinfold.boundary.storage import Storage
from pinfold.packs.values.types import STR
from pinfold.semantics import Descriptor, Opcode


class _Test(NamedTuple):
    column: int
    write: Callable[..., Val]
    operands: list[Parts | None]
    """Constants, and None where the category goes."""


class WideWriter(FunctionWriter):
    """The writer of the wide form, which takes each row's codes last, and the tests' outcomes as its context."""

    def __init__(self, scope: Scope, function: ssa.Function, sources: Sequence[Storage | Scalar], leading: int) -> None:
        self.storages = {
            index: each
            for index, each in enumerate(sources)
            if isinstance(each, Storage) and each.layout == "categories"
        }
        super().__init__(scope, function, "wide", wide=True, more=["i64"] * len(self.storages))
        self.tests: list[_Test] = []
        parameters = function.blocks[0].parameters[leading:]
        self.coded = {
            self.values[parameters[column]][-1].name: (column, code)
            for column, code in zip(self.storages, self.more, strict=True)
        }

    def call(self, callee: Descriptor, operands: list[Parts], attributes: Any) -> Parts:
        target = self.prepared.planner.plan(callee)
        if isinstance(target, Opcode) and isinstance(target.operation, str) and target.operation in TESTS:
            varying = {parts[-1].name for parts in operands if any(part.name[0] == "%" for part in parts)}
            if len(varying) == 1 and (name := varying.pop()) in self.coded:
                column, code = self.coded[name]
                bits = (self.context.address + 8 * len(self.tests)).load("i64")
                constants = [None if parts[-1].name == name else parts for parts in operands]
                self.tests.append(_Test(column, TESTS[target.operation], constants))
                return ((bits >> (code & 63) & 1).ne(0),)
        return super().call(callee, operands, attributes)

    def outcomes(self, address: Val, words: Sequence[list[Val]]) -> Val:
        """Fill a word for each test, with a bit for each category. Says whether one was too long to test unpaid."""
        body = address.body
        is_too_long = Variable(body.constant("i1", False))

        def long(*ignored: Any) -> Val:
            is_too_long.set(True)
            return is_too_long.get()

        scanner = Scanner(body, self.prepared, long)
        for index, (column, write, constants) in enumerate(self.tests):
            values, (count, *own) = self.storages[column].values, words[column][1 + self.storages[column].masked :]
            assert values
            bits = Variable(body.word(0))
            with body.count(0, count) as code:
                category = readers.read(values, own, code, STR, lambda test: None)
                operands = [
                    tuple(Val(body, part.type, part.name) for part in parts) if parts else category
                    for parts in constants
                ]
                bits.set(bits.get() | write(scanner, *operands).cast("zext", "i64") << code)
            (address + 8 * index).store(bits.get())
        return is_too_long.get()

    def codes(self, words: Sequence[list[Val]], row: Val) -> Parts:
        columns = [(storage, words[column]) for column, storage in self.storages.items()]
        return tuple(readers.code(storage, own[storage.masked], row) for storage, own in columns)

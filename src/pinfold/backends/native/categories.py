"""Tests on a column of few categories run once for each category. A row then needs only its bit of the outcome."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pinfold import ssa
from pinfold.backends.native import readers
from pinfold.backends.native.functions import FunctionWriter
from pinfold.backends.native.module import ModuleWriter
from pinfold.backends.native.shapes import Parts
from pinfold.backends.native.text import Val, Variable
from pinfold.backends.native.text_rows import TESTS
from pinfold.backends.storage import Storage
from pinfold.packs.values.types import STR
from pinfold.semantics import Descriptor, Opcode


class _Test(NamedTuple):
    column: int
    write: Callable[..., Val]
    operands: list[Parts | None]
    """Constants, and None where the category goes."""


class WideWriter(FunctionWriter):
    """The wide form. It takes the row's code in each column of categories last, and `outcomes` as its context."""

    def __init__(self, owner: ModuleWriter, function: ssa.Function, storages: Sequence[Storage]) -> None:
        self.storages = storages
        self.columns = [index for index, storage in enumerate(storages) if storage.form == "categories"]
        super().__init__(owner, function, "wide", wide=True, more=["i64"] * len(self.columns))
        self.tests: list[_Test] = []
        parameters = function.blocks[0].parameters
        codes = self.body.parameters[len(self.body.parameters) - len(self.columns) :]
        self.coded = {
            self.values[parameters[column]][-1].name: (column, code)
            for column, code in zip(self.columns, codes, strict=True)
        }

    def call(self, callee: Descriptor, operands: list[Parts], attributes: Any) -> Parts:
        target = self.owner.planner.plan(callee)
        if isinstance(target, Opcode) and isinstance(target.operation, str) and target.operation in TESTS:
            varying = {parts[-1].name for parts in operands if any(part.name[0] == "%" for part in parts)}
            if len(varying) == 1 and (name := varying.pop()) in self.coded:
                column, code = self.coded[name]
                bits = (self.context.address + 8 * len(self.tests)).load("i64")
                constants = [None if parts[-1].name == name else parts for parts in operands]
                self.tests.append(_Test(column, TESTS[target.operation], constants))
                return ((bits >> (code & 63) & 1).ne(0),)
        return super().call(callee, operands, attributes)

    def outcomes(self, address: Val, words: Sequence[list[Val]]) -> None:
        """Fills a word for each test, with a bit for each category."""
        body = address.body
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
                bits.set(bits.get() | write(body, *operands).cast("zext", "i64") << code)
            (address + 8 * index).store(bits.get())

    def codes(self, words: Sequence[list[Val]], row: Val) -> Parts:
        columns = [(self.storages[column], words[column]) for column in self.columns]
        return tuple(readers.code(storage, own[storage.masked], row) for storage, own in columns)

"""The AIR module that a program is lowered into."""

from __future__ import annotations

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.frontends.rad import core
from pinfold.frontends.rad.constants import data_limit
from pinfold.frontends.rad.images import Images
from pinfold.frontends.rad.lifetimes import Lifetimes
from pinfold.frontends.rad.representation import Representation
from pinfold.options import Options
from pinfold.packs.memory.layouts import SlotBudget
from pinfold.packs.memory.regions import Data
from pinfold.semantics import Module, Signature
from pinfold.support.deadline import check_deadline

_MOST_SLOTS = 1_000_000


class ModuleBuilder:
    """The module under construction, with the symbols, data and layouts that its functions share."""

    def __init__(self, program: core.Program, lifetimes: Lifetimes, options: Options) -> None:
        self.lifetimes = lifetimes
        self.options = options
        self.representation = Representation(lifetimes, SlotBudget(_MOST_SLOTS))
        self.module: Module[air.Function] = Module()
        # The text forms spell names in ASCII.
        self.symbols = {
            each: each.name if each.name.isascii() else f"fn.{index}" for index, each in enumerate(program.functions)
        }
        self.written = 0
        self._nonzero: dict[core.Compose, list[tuple[int, core.Expression]]] = {}
        self._data: dict[bytes | core.Global, Data] = {}
        self._strings: dict[int, tuple[bytes, Data]] = {}
        """By identity, since comparing a long string with an equal one at each use would read it all each time."""

    def string(self, content: bytes) -> Data:
        """The read-only data of a string. Equal strings share theirs."""
        if id(content) not in self._strings:
            if content not in self._data:
                self._add(content, "", len(content), content, writable=False)
            self._strings[id(content)] = content, self._data[content]
        return self._strings[id(content)][1]

    def data(self, holder: core.Global) -> Data:
        """The data of a constant or a static. It has no content until `fill_data`."""
        if holder not in self._data:
            self._add(holder, holder.name if holder.name.isascii() else "", holder.type.size, b"", holder.mutable)
        return self._data[holder]

    def _add(self, key: bytes | core.Global, name: str, size: int, content: bytes, writable: bool) -> None:
        name = name or f"data.{len(self._data)}"
        self._data[key] = self.module.data[name] = Data(name, size, content, writable)

    def fill_data(self) -> None:
        """Make the bytes of the globals that the code uses, if all the data fits in the memory limit."""
        total, limit = sum(data.size for data in self._data.values()), data_limit(self.options)
        if total > limit:
            message = f"{total:,} bytes of data and statics pass the memory limit of {limit:,}"
            raise CompileError.single("limit.memory", message)
        images = Images()
        for holder, data in self._data.items():
            if isinstance(holder, core.Global):
                data.content = images.of(holder)

    def nonzero_parts(self, node: core.Compose) -> list[tuple[int, core.Expression]]:
        """The parts that zeroed memory still needs. They are found once, since all uses of a constant share a node."""
        if node not in self._nonzero:
            self._nonzero[node] = [(offset, part) for offset, part in node.parts if self._needs_code(part)]
        return self._nonzero[node]

    def _needs_code(self, part: core.Expression) -> bool:
        check_deadline()
        return bool(self.nonzero_parts(part)) if isinstance(part, core.Compose) else not core.is_zero(part)

    def signature(self, function: core.Function) -> Signature:
        return self.representation.signature(
            function.type, [self.lifetimes.must_last(each) for each in function.parameters]
        )

    def require_room(self, more: int, span: Span) -> None:
        """Refuse a program whose code is far past the limit already.

        A constant with references is built again at each use, so a short text can ask for much code.
        """
        limit = self.options.limits.amount("instructions")
        if self.written + more > 4 * limit:
            raise CompileError.single(
                "limit.instructions", f"the program passes the compile size limit of {limit:,}", span
            )

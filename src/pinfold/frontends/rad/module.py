"""The AIR module that a program is lowered into."""

from __future__ import annotations

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.frontends.rad import core
from pinfold.frontends.rad.lifetimes import Lifetimes
from pinfold.frontends.rad.representation import Representation
from pinfold.options import Options
from pinfold.packs.memory.regions import Data
from pinfold.semantics import Module, Signature


class ModuleBuilder:
    """The module that is being built."""

    def __init__(self, program: core.Program, lifetimes: Lifetimes, options: Options) -> None:
        self.lifetimes = lifetimes
        self.options = options
        self.representation = Representation(lifetimes)
        self.module: Module[air.Function] = Module()
        # The text forms spell names in ASCII.
        self.symbols = {
            each: each.name if each.name.isascii() else f"fn.{index}" for index, each in enumerate(program.functions)
        }
        self.written = 0
        self._data: dict[bytes | core.Global, Data] = {}

    def data(self, source: bytes | core.Global) -> Data:
        if source not in self._data:
            is_named = isinstance(source, core.Global) and source.name.isascii() and source.name
            name = is_named or f"data.{len(self._data)}"
            size, content = (len(source), source) if isinstance(source, bytes) else (source.type.size, source.content)
            self._data[source] = self.module.data[name] = Data(
                name, size, content, isinstance(source, core.Global) and source.mutable
            )
        return self._data[source]

    def signature(self, function: core.Function) -> Signature:
        return self.representation.signature(
            function.type, [self.lifetimes.must_last(each) for each in function.parameters]
        )

    def require_room(self, more: int, span: Span) -> None:
        """A constant with references is built again at each use, so a short text can ask for much code."""
        limit = self.options.limits.amount("instructions")
        if self.written + more > 4 * limit:
            raise CompileError.single(
                "limit.instructions", f"the program passes the compile size limit of {limit:,}", span
            )

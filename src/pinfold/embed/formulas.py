"""`pinfold.formula`."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, Signature
from keyword import iskeyword
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any

from pinfold.diagnostics import Diagnostic
from pinfold.embed.engine import Engine
from pinfold.embed.vectorcall import call_directly, with_vectorcall
from pinfold.errors import InputError, LimitExceeded, Trap
from pinfold.frontends.python import parse
from pinfold.options import Options
from pinfold.options.choices import require_choice

ON_ERROR = ("raise", "null")


class Evaluable:
    """What formulas and rules both offer."""

    __slots__ = ("__weakref__", "_arguments", "_engine", "_options")
    _engine: Engine
    _arguments: tuple[Any, ...]
    _options: dict[str, Any]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names that are read: in the order of the types, or else of the text."""
        return self._engine.inputs

    @property
    def warnings(self) -> list[Diagnostic]:
        return list(self._engine.words.warnings)

    def explain(self) -> str:
        """The inputs and types, the back end and the route, any fallback with its reason, and what each pass did."""
        from pinfold.embed.explaining import explain

        return explain(self._engine)

    def columns(
        self, table: Any, params: Mapping[str, Any] | None = None, on_error: str = "raise", threads: int | None = None
    ) -> Any:
        """Evaluate each row of a dict of arrays, or of a pandas, Polars or Arrow table. The result is of that family.

        `params` gives names one value for all rows. With `on_error="null"`, a row that fails gives null.
        """
        if on_error == "raise":
            return self._engine.columns(table, params, threads)
        from pinfold.embed.columns.evaluation import evaluate

        return evaluate(self._engine, table, params, on_error, threads)

    def __reduce__(self) -> tuple[Any, ...]:
        from pinfold.embed.pickling import reduced

        return reduced(type(self).__name__.lower(), self._arguments, self._options)


@with_vectorcall
class Formula(Evaluable):
    """A compiled formula. Call it with values, give a record to `row`, or give a table to `columns`."""

    # CPython finds `__call__` in the slot, so a call goes straight to compiled code with no Python frame between.
    __slots__ = ("__call__", "_direct")
    if TYPE_CHECKING:
        __call__: Callable[..., Any]

    def __init__(self, text: str, types: Mapping[str, Any] | None = None, **options: Any) -> None:
        self._engine = engine = Engine({"": parse(text)}, None, types, Options.of(options))
        self._arguments, self._options = (text, None if types is None else dict(types)), options
        self.__call__ = engine.any_call
        self._direct: Any = None
        engine.install_call = partial(_install_call, weakref.ref(self))

    @property
    def source(self) -> str:
        return self._arguments[0]  # type: ignore[no-any-return]

    @property
    def result_type(self) -> Any:
        """A class, or a union with None. It is `object` where only the data can say."""
        return self._engine.vocabulary.class_of(self._engine.results[0])

    @property
    def __signature__(self) -> Signature:
        engine = self._engine
        names = [
            name if name.isidentifier() and not iskeyword(name) else f"_{index}"
            for index, name in enumerate(engine.declared or engine.inputs)
        ]
        return Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names])

    def row(self, record: Mapping[str, Any], on_error: str = "raise") -> Any:
        """Evaluate one record. Fields that the formula does not read are ignored."""
        if on_error == "raise":
            return self._engine.row(record)
        require_choice("on_error", on_error, ON_ERROR)
        try:
            return self._engine.row(record)
        except LimitExceeded:
            raise
        except (Trap, InputError):
            return None

    def __repr__(self) -> str:
        return f"<pinfold.Formula {self.source!r:.100}>"


def _install_call(reference: Callable[[], Formula | None], entry: Callable[..., Any]) -> None:
    if formula := reference():
        formula.__call__ = entry
        # A direct call holds no reference to the code, so only one entry, kept for good, ever gets them.
        if formula._direct is None and isinstance(entry, BuiltinFunctionType):
            formula._direct = entry
        call_directly(formula, entry if entry is formula._direct else None)


def formula(text: str, types: Mapping[str, Any] | None = None, **options: Any) -> Formula:
    """Compile a Python expression. Without `types`, it is specialised to the types of the data that it is given.

    The options are `backend`, `ssa`, `optimize`, `limits`, `functions`, `trusted`, `packs`, `dialect`, `nulls`,
    `missing` and `math`.
    """
    return Formula(text, types, **options)

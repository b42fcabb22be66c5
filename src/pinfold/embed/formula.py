"""`pinfold.formula`: one Python expression, compiled."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import TYPE_CHECKING, Any, Unpack

from pinfold.embed.declarations import Types, kept
from pinfold.embed.evaluable import Evaluable
from pinfold.embed.templates import caller_for
from pinfold.embed.vectorcall import call_directly, with_vectorcall
from pinfold.errors import InputError, LimitExceeded, Trap
from pinfold.options import FormulaOptions
from pinfold.options.choices import OnError, reporter_of


@with_vectorcall
class Formula(Evaluable):
    """A compiled formula. Call it with values, give a record to `row`, or give a table to `columns`."""

    # CPython finds `__call__` in the slot, so a call goes straight to compiled code with no Python frame between.
    __slots__ = ("__call__", "_caller", "_direct")
    if TYPE_CHECKING:
        __call__: Callable[..., Any]

    def __init__(self, text: str, types: Types | None = None, **options: Unpack[FormulaOptions]) -> None:
        if hasattr(self, "_direct"):  # Another thread may be inside the machine code that it holds.
            raise InputError.of(TypeError, "a formula cannot be changed once it is made; make a new one")
        caller = caller_for(text, "<formula>", types, options)
        self._caller, caller.install_call = caller, partial(_install_call, weakref.ref(self))
        self._set_up((text, kept(types)), options)
        self.__call__ = caller.any_call
        self._direct: Any = None

    @property
    def source(self) -> str:
        return self._arguments[0]  # type: ignore[no-any-return]

    @property
    def result_type(self) -> Any:
        """The result's class, or a union of them. It is `object` where only the data can say."""
        specializer = self._caller.specializer
        if specializer.options.returns is not None:
            return specializer.options.returns
        return specializer.vocabulary.class_of(specializer.results[0])

    @property
    def __signature__(self) -> Signature:
        specializer = self._caller.specializer
        names = [
            name if name.isidentifier() and not iskeyword(name) else f"_{index}"
            for index, name in enumerate(specializer.declared or specializer.inputs)
        ]
        return Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names])

    def row(self, record: Any, on_error: OnError = "raise") -> Any:
        """Evaluate one record. Fields that the formula does not read are ignored."""
        if on_error == "raise":
            return self._caller.row(record)
        report = None if on_error == "null" else reporter_of(on_error)
        try:
            return self._caller.row(record)
        except LimitExceeded:
            raise
        except (Trap, InputError) as error:
            if report:
                report(error)
            return None

    def __repr__(self) -> str:
        return f"<pinfold.Formula {self.source!r:.100}>"


def _install_call(reference: Callable[[], Formula | None], entry: Callable[..., Any]) -> None:
    if formula := reference():
        formula.__call__ = entry
        call_directly(formula, entry)


def formula(text: str, types: Types | None = None, **options: Unpack[FormulaOptions]) -> Formula:
    """Compile a Python expression. Without `types`, it is specialised to the types of the data that it is given."""
    return Formula(text, types, **options)

"""A set of rules as `which` runs it: those that stand alone are matched, and those that are linked run together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pinfold.embed.calls import Caller
from pinfold.embed.matching import Compiler, Matcher
from pinfold.embed.templates import caller_for, options_for, own_caller
from pinfold.errors import Error
from pinfold.execution import Execution
from pinfold.options.choices import OnError, reporter_of


class Filters:
    """`apart` has the texts of the rules that stand alone, and `callers` some of their code.

    `linked` is `row` of the others.
    """

    def __init__(
        self,
        names: Sequence[str],
        apart: Mapping[str, str],
        types: Any,
        options: Mapping[str, Any],
        callers: Mapping[str, Caller],
        linked: Callable[[Any, OnError], dict[str, Any]] | None,
    ) -> None:
        plain = options_for(options, None)
        like = own_caller("0", "<formula>", types, plain).specializer
        compiler = Compiler(
            like,
            lambda text: caller_for(text, "<formula>", types, plain),
            lambda text: caller_for(text, "<formula>", None, plain),
            lambda name: (
                callers.get(name) or caller_for(apart[name], f"<rule {name}>", types, options_for(options, name))
            ),
        )
        self._matcher, self._linked = Matcher(apart, options.get("returns") or {}, compiler), linked
        self._budget, self._names = like.budget, np.array(list(apart), object)
        self._places = {name: at for at, name in enumerate(names)}

    def which(self, record: Any, on_error: OnError) -> list[str]:
        report = None if on_error in ("raise", "null") else reporter_of(on_error)
        execution, failures = Execution(self._budget), list[Error]() if report else None
        names: list[str] = self._names[
            execution.lend(self._matcher.match, record, execution, failures, on_error == "raise")
        ].tolist()
        if self._linked:
            values = execution.lend(self._linked, record, on_error if failures is None else failures.append)
            names = sorted([*names, *filter(values.get, values)], key=self._places.__getitem__)
        for failure in sorted(failures, key=lambda each: self._places[str(each.rule)]) if failures else ():
            report(failure)  # type: ignore[misc]
        return names

    def explain(self) -> str:
        return f"which: {self._matcher.indexed:,} of {len(self._places):,} rules run only if an index lets them"

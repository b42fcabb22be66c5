"""The compiler of one formula, or of a set of rules in dependency order, to one AIR function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.frontends.python.expressions import handle
from pinfold.frontends.python.fragments import NEVER, Fragment, constant, flattened, kept, loaded, run
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.parse import Parsed
from pinfold.frontends.python.walker import Walker
from pinfold.options import Options
from pinfold.packs.numbers.functions import CONSTANTS
from pinfold.packs.optionals import NONE
from pinfold.packs.values.decimals import ROUNDINGS
from pinfold.packs.values.types import OBJECT
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.semantics import Module, Type
from pinfold.support.deadline import check_deadline

FUNCTION = "formula"
_CONSTANTS = CONSTANTS | ROUNDINGS


@dataclass(slots=True)
class Compiled:
    """The AIR of a formula or of a set of rules, before it is given its parameters."""

    inputs: dict[str, air.Local]
    """The names that are read, in the order of the types, or else of the text."""
    results: tuple[Type, ...]
    code: list[air.Instruction]
    shadowable: tuple[str, ...]
    """Without types: the inputs that mean a constant such as `pi`, unless the data has that name."""

    def module(self, parameters: Sequence[air.Local]) -> Module[air.Function]:
        return Module({FUNCTION: air.Function(FUNCTION, list(parameters), self.results, self.code)})


def compile_rules(
    rules: Mapping[str, Parsed],
    outputs: Sequence[str],
    types: Mapping[str, Type] | None,
    vocabulary: Vocabulary,
    options: Options,
    declared: bool = True,
) -> Compiled:
    """Emit the rules, each of which may read those before it. With no `types`, any other name is an untyped input."""
    operations = Operations(vocabulary, options, declared)
    values: dict[str, Fragment] = {}
    inputs: dict[str, air.Local] = {}
    first_read: dict[str, tuple[int, int]] = {}
    shadowable: dict[str, bool] = {}
    nesting: dict[str, int] = {}

    def read(name: str, span: Span, quoted: bool) -> Fragment:
        if name in values:
            operations.nesting = max(operations.nesting, nesting[name])
            return values[name]
        if types is not None and name not in types:
            if name in _CONSTANTS and not quoted:
                return constant(STANDARD.classes[type(_CONSTANTS[name])], _CONSTANTS[name])
            hint = operations.suggest("name", name, chain(types, values, _CONSTANTS, ["True", "False", "None"]))
            return operations.refuse("name", f"there is no name `{name}`{hint}", span)
        if name not in inputs:
            inputs[name] = air.Local(OBJECT if types is None else types[name], name)
        first_read[name] = min(first_read.get(name, (len(values), span.start)), (len(values), span.start))
        shadowable[name] = shadowable.get(name, types is None) and name in _CONSTANTS and not quoted
        return Fragment(inputs[name].type, loaded(inputs[name]).code, name=name)

    code = air.Builder()
    for name, parsed in rules.items():
        fragment = Walker(parsed, operations, read).walk(handle)
        nesting[name], operations.nesting = operations.nesting, 0
        parsed.forget_tree()
        value = fragment if len(rules) == 1 else kept(fragment, code)
        values[name] = Fragment(value.type, value.code, name=name)
    if operations.problems:
        check_deadline()
        problems = dict.fromkeys(operations.problems)
        raise CompileError(
            sorted(problems, key=lambda each: (each.span.source.name, each.span.start) if each.span else ())
        )
    run(code, *[values[name] for name in outputs]).return_(len(outputs))
    order = sorted(inputs, key=first_read.__getitem__) if types is None else [name for name in types if name in inputs]
    results = tuple(NONE if values[name].type is NEVER else values[name].type for name in outputs)
    return Compiled(
        {name: inputs[name] for name in order}, results, flattened(code.code), tuple(filter(shadowable.get, order))
    )

"""The compiler of one formula, or of a set of rules in dependency order, to one AIR function.

Each rule is inferred, and then emitted with what inference found.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from pinfold import air
from pinfold.diagnostics import Diagnostic, Span
from pinfold.errors import CompileError, Fault
from pinfold.frontends.python import functions, money, variables
from pinfold.frontends.python.comparisons import among
from pinfold.frontends.python.declared import for_the_host
from pinfold.frontends.python.expressions import handle
from pinfold.frontends.python.fragments import (
    NEVER,
    NOTHING,
    Fragment,
    after,
    boxed,
    call,
    constant,
    effect,
    either,
    failing,
    flattened,
    kept,
    loaded,
    run,
)
from pinfold.frontends.python.guesses import Guesses
from pinfold.frontends.python.names import Names
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.outcomes import refuse_wrong_outcomes
from pinfold.frontends.python.parse import Parsed
from pinfold.frontends.python.returns import conformed
from pinfold.frontends.python.spellings import CONSTANTS, FOREIGN
from pinfold.frontends.python.statement_types import infer
from pinfold.frontends.python.trampoline import walk
from pinfold.frontends.python.walker import Walker
from pinfold.options import Options
from pinfold.packs.optionals import NONE
from pinfold.packs.values.census import BEGIN
from pinfold.packs.values.ownership import FORGET_COPIES
from pinfold.packs.values.pytypes import UNKNOWN, PyType, of
from pinfold.packs.values.types import ADMIT, OBJECT
from pinfold.packs.vocabulary import STANDARD, Vocabulary
from pinfold.semantics import Expansion, Module, Type, TypeTrait
from pinfold.support.deadline import check_deadline

FUNCTION = "formula"


class RuleSet(NamedTuple):
    """Formulas, each of which may read those before it, with all that they mean apart from the types of the inputs."""

    rules: Mapping[str, Parsed]
    outputs: Sequence[str]
    returns: Mapping[str, PyType]
    vocabulary: Vocabulary
    options: Options
    holds_declared: bool = False
    """Whether the host has declared classes, whose instances the inputs may hold."""
    traces: bool = False
    """Whether the code notes the value of each of its parts."""


@dataclass(slots=True)
class Compiled:
    """The AIR of a formula or of a set of rules, before it is given its parameters."""

    inputs: dict[str, air.Local]
    """The names that are read, in the order of the types, or else of the text."""
    results: tuple[Type, ...]
    inferred: tuple[PyType, ...]
    """What inference knows of each result."""
    code: list[air.Instruction]
    functions: dict[str, air.Function]
    """Those that the text defines."""
    shadowable: tuple[str, ...]
    """Without types: the inputs that mean a constant such as `pi`, unless the data has that name."""
    foreign: dict[str, str]
    """The inputs that are spelt as another language's constants, with Python's spelling."""
    mistakes: list[Diagnostic]
    """What is surely a mistake, if the types are those of columns. With declared types it has been refused."""
    holes: list[air.Local]
    """A template's literals, which follow the inputs as parameters."""
    checks: list[tuple[str, list[Any]]]
    """The calls that must not fail on a template's literals, each of which stands there as its parameter."""

    def module(self, parameters: Sequence[air.Local]) -> Module[air.Function]:
        return Module(
            {FUNCTION: air.Function(FUNCTION, [*parameters, *self.holes], self.results, self.code), **self.functions}
        )


class Inferrer:
    """Inference for each rule in turn. With no `types`, nothing is known of any input."""

    def __init__(self, rule_set: RuleSet, types: Mapping[str, PyType] | None) -> None:
        self.rule_set = rule_set
        self.types = types
        self.results: dict[str, PyType] = {}

    def read(self, name: str, quoted: bool) -> tuple[PyType, bool]:
        if name in self.results:
            return self.results[name], False
        if name in CONSTANTS and not quoted and self.types is not None and name not in self.types:
            return of(STANDARD.classes[type(CONSTANTS[name])]), False
        found = UNKNOWN if self.types is None else self.types.get(name, UNKNOWN)
        if found.has_gaps and self.rule_set.options.nulls == "propagate":
            found = found.or_none()._replace(has_gaps=False)
        return found, True

    def infer(self, name: str, names: Names | None = None) -> money.Typed:
        rules, _, returns, vocabulary, options, *_ = self.rule_set
        typed = money.settle(
            partial(infer, names or Names(rules[name], vocabulary), self.read, options), returns.get(name)
        )
        self.results[name] = _as_returned(typed.facts.result, returns.get(name))
        return typed


def _as_returned(found: PyType, wanted: PyType | None) -> PyType:
    if wanted is None or wanted.is_unknown:
        return found
    return wanted._replace(scale=found.scale, zone=found.zone, order=found.order, has_gaps=found.has_gaps)


class _Compiler:
    def __init__(self, rule_set: RuleSet, types: Mapping[str, PyType] | None, declared: bool) -> None:
        self.rule_set = rule_set
        self.types = types
        self.operations = Operations(rule_set.vocabulary, rule_set.options, declared, rule_set.holds_declared)
        self.operations.traces = rule_set.traces
        self.operations.holes = [
            air.Local(STANDARD.classes[cls]) for each in rule_set.rules.values() for cls in each.holes
        ]
        self.declared = declared
        self.functions: dict[str, air.Function] = {}
        self.counts_live_memory = False
        self.inferrer = Inferrer(rule_set, types)
        self.code = air.Builder()
        self.values: dict[str, Fragment] = {}
        self.inputs: dict[str, air.Local] = {}
        self.admitted: dict[str, Fragment] = {}
        self.first_read: dict[str, tuple[int, int]] = {}
        self.shadowable: dict[str, bool] = {}
        self.foreign: dict[str, str] = {}
        self.nesting: dict[str, int] = {}
        self.inferred_problems: list[Diagnostic] = []
        self.mistakes: list[Diagnostic] = []

    def read(self, name: str, span: Span, quoted: bool, is_optional: bool) -> Fragment | None:
        """An input or a rule. One that `is_optional` has a value of its own in the text, if the data lacks it."""
        operations, types, options = self.operations, self.types, self.rule_set.options
        if name in self.values:
            operations.nesting = max(operations.nesting, self.nesting[name])
            return self._admitted(name, self.values[name], span)
        is_constant = name in CONSTANTS and not quoted
        if types is not None and name not in types:
            if is_optional:
                return None
            if is_constant:
                return constant(STANDARD.classes[CONSTANTS[name].__class__], CONSTANTS[name])
            spelt = FOREIGN.get(name.lower())
            hint = (
                f"; write `{spelt}`"
                if spelt
                else operations.suggest("name", name, chain(types, self.values, CONSTANTS))
            )
            return operations.refuse("name", f"there is no name `{name}`{hint}", span)
        type = UNKNOWN if types is None else types[name]
        local = self.inputs.get(name) or self.inputs.setdefault(name, air.Local(type.type, name))
        place = len(self.values), span.start
        self.first_read[name] = min(self.first_read.get(name, place), place)
        # A field that is often absent must not turn into Euler's number.
        may_be_constant = (is_constant and name != "e") or ((is_constant or is_optional) and options.missing == "error")
        self.shadowable[name] = self.shadowable.get(name, types is None) and may_be_constant
        if name.lower() in FOREIGN and not quoted:
            self.foreign[name] = FOREIGN[name.lower()]
        value = Fragment(local.type, loaded(local).code, name=name)
        value = value if type.record or types is None else self._admitted(name, value, span)
        if type.is_declared and type.choices is not None:
            choices = [constant(STANDARD.classes[each.__class__], each) for each in {None, *type.choices}]
            fault = Fault(ValueError, f"`{name}` is not among the values that it may have")
            value = either(among(operations, value, choices, False, span), value, failing([], fault, span))
        if type.has_gaps and options.nulls == "propagate":
            value = either(operations.is_absent(value, type, span), NOTHING, value)
        return Fragment(value.type, value.code, name=name)

    def _admitted(self, name: str, value: Fragment, span: Span) -> Fragment:
        """An input or a rule as a variable may hold it. An array comes as the host has it, and is wrapped once."""
        if value.type is not OBJECT:
            return value
        if name not in self.admitted:
            self.admitted[name] = kept(call(ADMIT, [value], span), self.code)
        return Fragment(OBJECT, self.admitted[name].code, name=name)

    def _round(
        self, names: Names, typed: money.Typed | None, guesses: Guesses, checks_all: bool = False
    ) -> tuple[Walker, Fragment]:
        """Emit a rule once. With `checks_all`, functions that nothing calls are emitted too."""
        operations, parsed, rule_set = self.operations, names.parsed, self.rule_set
        walker = Walker(names, operations, self.read, typed, guesses, f"{len(self.values)}." if self.values else "")
        if names.bindings:
            variables.reserve_slots(walker)
        guesses.start_round()
        has_only_atoms = self.types is not None and not any(
            TypeTrait.MUTABLE in each.type.traits for each in self.types.values()
        )
        is_closed = not (rule_set.holds_declared or rule_set.vocabulary.calls_host or rule_set.options.packs)
        operations.holds_raw = not (is_closed and (guesses.owns or has_only_atoms))
        if guesses.owns and self.values:
            effect(walker.top.prologue, FORGET_COPIES, [], None)
        if names.bindings:
            variables.start_module(walker)
        fragment: Fragment = walk(parsed, names.tree, partial(handle, walker))
        for variable in walker.bindings.variables.values() if checks_all else ():
            if variable.function and variable.function not in walker.started:
                walker.new_name(variable.function, variable.name)
                walker.waiting.append(variable.function)
        while walker.waiting:
            root = walker.waiting.pop()
            walk(parsed, root, partial(_handle_body, walker, root))
        variables.size_environments(walker)
        return walker, after(walker.top.prologue, after(walker.top.code, fragment))

    def _settled(self, names: Names, typed: money.Typed | None) -> tuple[Walker, Fragment]:
        """Emit a rule until what it assumes holds."""
        operations = self.operations
        operations.is_script, operations.catches = names.is_script, names.has_try
        operations.checks_literals = self.declared and not (names.has_try or names.parsed.is_program)
        operations.declared = operations.checks_literals and (self.types is not None or not names.is_script)
        before = len(operations.problems), operations.always_pays, operations.nesting
        # No type refuses a program, so a check of its text needs none.
        checks_program = self.declared and names.parsed.is_program
        guesses = Guesses(is_typed=not checks_program)
        while True:
            walker, fragment = self._round(names, typed, guesses, checks_all=checks_program)
            if checks_program or not guesses.is_stale:
                break
            count, operations.always_pays, operations.nesting = before
            del operations.problems[count:]
        if self.declared and names.bindings:
            operations.problems += names.bindings.scopes.problems
            if any(each.function not in walker.started for each in names.bindings.variables.values() if each.function):
                holds_raw, operations.declared = operations.holds_raw, False
                self._round(names, typed, Guesses(is_typed=False), checks_all=True)
                operations.holds_raw = holds_raw
        self.counts_live_memory |= operations.always_pays or guesses.owns or walker.makes_internals or names.is_script
        self.functions |= walker.functions
        return walker, fragment

    def finished_code(self) -> list[air.Instruction]:
        """The code of all the rules. If it may allocate again and again, it starts by having live memory counted."""
        code, start = flattened(self.code.code), air.Builder()
        every = chain(code, *(function.code for function in self.functions.values()))
        if self.counts_live_memory and any(type(each) is air.Call and _may_allocate(each) for each in every):
            is_plain = len(self.values) == 1 and not self.operations.holds_raw
            inputs = [loaded(each) for each in self.inputs.values() if TypeTrait.MANAGED in each.type.traits]
            lends_arrays = any(each.entry and each.entry.is_direct for each in self.rule_set.rules.values())
            effect(start, BEGIN, boxed(inputs), None, {"is_plain": is_plain, "lends_arrays": lends_arrays})
        return flattened(start.code) + code

    def emit(self, name: str, parsed: Parsed) -> None:
        operations, wanted, names = (
            self.operations,
            self.rule_set.returns.get(name),
            Names(parsed, self.rule_set.vocabulary),
        )
        needs_inference = not parsed.is_program and (self.types is not None or self.rule_set.returns)
        typed, tree = self.inferrer.infer(name, names) if needs_inference else None, names.tree
        walker, fragment = self._settled(names, typed)
        fragment = walker.exported(fragment, parsed.span(tree))
        if typed and self.types is not None:
            self.inferred_problems += [
                each for each in typed.facts.problems if not (names.has_try and each.code == "formula.type")
            ]
            self.mistakes += typed.facts.mistakes
        operations.declared = self.declared
        if typed and wanted:
            refuse_wrong_outcomes(typed.facts, wanted, operations)
            fragment = conformed(fragment, typed.facts.result, wanted, operations, parsed.span(tree))
        self.nesting[name], operations.nesting = operations.nesting, 0
        parsed.forget_tree()
        value = fragment if len(self.rule_set.rules) == 1 else kept(fragment, self.code)
        self.values[name] = Fragment(value.type, value.code, name=name)

    def refuse_problems(self) -> None:
        """Raise all that was found. Where both walks found something at one place, emission has the better words."""
        problems = self.operations.problems
        if self.declared:
            places = {each.span for each in problems}
            problems = problems + [each for each in self.inferred_problems + self.mistakes if each.span not in places]
        if problems:
            check_deadline()
            raise CompileError(sorted(dict.fromkeys(problems), key=_place_of))


def _handle_body(walker: Walker, function: ast.FunctionDef, node: ast.AST) -> Any:
    return functions.direct(walker, function) if node is function else handle(walker, node)


def _may_allocate(call: air.Call) -> bool:
    """Whether a call needs bytecode's memory. One that machine code can make only reads its operands."""
    is_native = any(isinstance(each, Expansion) for each in call.callee.targets)
    return bool(call.callee.providers or call.allocates) and not is_native and call.callee.feature != "host"


def _place_of(problem: Diagnostic) -> tuple[str, int]:
    return (problem.span.source.name, problem.span.start) if problem.span else ("", 0)


def compile_rules(rule_set: RuleSet, types: Mapping[str, PyType] | None, declared: bool = True) -> Compiled:
    """Emit the rules. With `declared`, a type error is refused; otherwise it traps in the rows that reach it."""
    compiler = _Compiler(rule_set, types, declared)
    for name, parsed in rule_set.rules.items():
        compiler.emit(name, parsed)
    compiler.refuse_problems()
    inputs, outputs = compiler.inputs, rule_set.outputs
    inferred = tuple(compiler.inferrer.results.get(name, UNKNOWN) for name in outputs)
    results = [
        for_the_host(compiler.values[name], type, None, always=name in rule_set.returns)
        for name, type in zip(outputs, inferred, strict=True)
    ]
    run(compiler.code, *results).return_(len(outputs))
    order = (
        sorted(inputs, key=compiler.first_read.__getitem__)
        if types is None
        else [name for name in types if name in inputs]
    )
    return Compiled(
        {name: inputs[name] for name in order},
        tuple(NONE if each.type is NEVER else each.type for each in results),
        inferred,
        compiler.finished_code(),
        compiler.functions,
        tuple(filter(compiler.shadowable.get, order)),
        compiler.foreign,
        compiler.mistakes,
        compiler.operations.holes,
        compiler.operations.checks,
    )

"""The evaluator of the tenant's code, which is the front end's module in SSA form."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from pinfold import ssa
from pinfold.diagnostics import Diagnostic
from pinfold.library import primitives
from pinfold.library.functions import Made
from pinfold.library.primitives import STATIC, Class, Heap, Transient
from pinfold.library.values import Arguments, Closure, Keywords, Method
from pinfold.packs.builtins import BUILTINS, Form
from pinfold.packs.values.functions import CALL_CATCHING, GET, GET_BOUND, GROW, UNBIND
from pinfold.packs.values.internals import Listed
from pinfold.packs.values.iterators import IS_ITEM, NEXT
from pinfold.packs.values.ownership import OWN
from pinfold.semantics import Module
from pinfold.unboxing import subset
from pinfold.unboxing.calls import NO_NAMES, Calls, Instance, name_of
from pinfold.unboxing.emitter import CODE, Context, Unreached
from pinfold.unboxing.flow import Join, Loop, giving_up
from pinfold.unboxing.intrinsics import INTRINSICS
from pinfold.unboxing.kinds import Gap, Kinds
from pinfold.unboxing.uses import Survey
from pinfold.unboxing.values import NOTHING, TRUE, Compound, Either, Known, Value, constant_of, tuple_of

RAISES = giving_up("the code raises an exception")
_MOST_INLINED, _MOST_INLINED_DEPTH = 150, 5

Handler = Callable[["Program", ssa.Call, list[Value]], Value | None]


@dataclass
class Gaps:
    """What becomes of an operation that has no machine code: its path gives up, or else the code is refused.

    A refusal leaves the `place` of each such operation here.
    """

    give_up: bool = False
    places: list[ssa.Call | int | None] = field(default_factory=list)


class Source:
    """The front end's module, with what every round needs to know of it."""

    def __init__(self, module: Module[ssa.Function], handler: Handler, gaps: Gaps) -> None:
        self.module = module
        self.gaps = gaps
        self.handler = handler
        calls = [call for function in module.functions.values() for call in function.calls()]
        may_catch = any(call.callee is CALL_CATCHING for call in calls)
        self.surveys = {name: Survey(function, may_catch) for name, function in module.functions.items()}
        self.mentions = Counter(call.attributes.get("function") for call in calls)
        self.checked_slots = {call.attributes["index"] for call in calls if call.callee in (GET_BOUND, UNBIND)}
        self.read_slots = {call.attributes["index"] for call in calls if call.callee in (GET, GET_BOUND, GROW)}
        self.growing_slots = {call.attributes["index"] for call in calls if call.callee is GROW}
        self.recursive: set[str] = set()
        self.written: set[int] = set()
        """The positions of the arguments that the code writes to."""
        self.hoisted: dict[ssa.Call, int] = {}
        """The calls that give one of the values which all rows share, with its index."""
        self.mutates = any(call.callee is OWN for call in calls)
        """Whether the code may change a container that it was given, which is then its own copy."""
        self.linked: dict[tuple[str, int], Source | None] = {}
        """The code of other programs' functions, by name and number of arguments."""


class Program(Calls):
    """The state of one round."""

    def __init__(self, source: Source, kinds: Kinds, root: Context) -> None:
        super().__init__(kinds, root)
        self.source = source
        self.gaps: list[tuple[Diagnostic, ssa.Call | int | None]] = []
        """Each with its `place`."""
        self.place: ssa.Call | int | None = None
        """The outermost function's call that is being run, or the position of the result that is being written."""
        self.writes: list[tuple[ssa.Block, int]] = []
        """The places that write to the host's memory."""
        self.catches = self.gives_own = False
        self.linking = 0
        self.survey: Survey
        self._inlining: list[str] = []
        self._outlining: dict[str, Instance] = {}

    # Calls

    def interpret(self, function: Callable[..., Any], arguments: Sequence[Value]) -> Value:
        if function in STATIC:
            return self._compute(function, arguments, NO_NAMES)
        return subset.interpret(self, function, arguments)

    def _compute(self, function: Any, positional: Sequence[Any], named: Mapping[str, Any]) -> Value:
        if not all(isinstance(each, Known) for each in (*positional, *named.values())):
            raise Gap("machine code needs a constant here")
        return Known(function(*(each.value for each in positional), **{key: named[key].value for key in named}))

    def call(self, callee: Value, positional: Sequence[Value], named: Mapping[str, Value] = NO_NAMES) -> Value:
        if isinstance(callee, Either):
            return self.split(callee, lambda each: self.call(each, positional, named))
        if isinstance(callee, Known) and callable(callee.value):
            return self._call_constant(callee.value, positional, named)
        if isinstance(callee, Compound) and callee.cls is Method:
            return self.call(callee.fields[0], [callee.fields[1], *positional], named)
        if isinstance(callee, Compound) and callee.cls is Closure:
            arguments = tuple_of(positional)
            arguments = Compound(Arguments, [arguments, keywords(named)]) if named else arguments
            return self.enter(callee.fields[0].value.name, [callee, arguments])  # type: ignore[union-attr]
        if isinstance(callee, Compound) and issubclass(callee.cls, Made):
            return self.run(callee.cls.__call__, callee, *positional, **named)
        raise Gap(f"machine code cannot call a value of type {name_of(callee)}")

    def _call_constant(self, function: Any, positional: Sequence[Value], named: Mapping[str, Value]) -> Value:
        if isinstance(function, Listed):
            if function.spelling is None:
                raise Gap(f"`{function.name}` has no machine code as a value")
            return self.invoke(function.spelling, positional, named)
        if function is primitives.note_write:
            return self._note_write(constant_of(positional[0]))
        if function is primitives.note_own:
            self.gives_own = True
            return NOTHING
        if isinstance(function, FunctionType | type | type(len)) and function in INTRINSICS:
            return INTRINSICS[function](self, *positional, **named)
        if isinstance(function, type) and issubclass(function, Class):
            if not issubclass(function, Heap):
                return Compound(function, positional)
            fields = list(zip(function.fields, positional, strict=True))
            return self.new_object(function, fields, may_be_virtual=issubclass(function, Transient))
        is_ours = isinstance(function, FunctionType) and function.__module__.startswith("pinfold.library.")
        if is_ours and function not in STATIC:
            return self.run(function, *positional, **named)
        return self._compute(function, positional, named)

    def _note_write(self, origin: int) -> Value:
        if origin >= 0:
            self.writes.append((self.block, len(self.block.instructions)))
            if origin not in self.source.written:
                self.source.written.add(origin)
                self.kinds.is_stale = True
                raise Unreached
        return NOTHING

    def invoke(self, spelling: str, positional: Sequence[Value], named: Mapping[str, Value]) -> Value:
        """A call with CPython's own signature, in which `min` and `max` take several items."""
        row = BUILTINS.get(spelling)
        if row and row.form is Form.EXTREME and len(positional) > 1:
            if "default" in named:
                raise Gap("there is a default beside several items")
            positional = [tuple_of(positional)]
        return self.operate(plain_spelling(spelling), positional, named)

    def enter(self, name: str, arguments: Sequence[Value], must_inline: bool = False) -> Value:
        """Call a function of the tenant's. One with loops stands apart, so that its memory is freed as it returns."""
        source = self.source
        if name in self._inlining and name not in source.recursive and not must_inline:
            source.recursive.add(name)
            self.kinds.is_stale = True
            raise Unreached
        survey, depth = source.surveys[name], len(self._inlining)
        is_small = survey.size <= _MOST_INLINED and not survey.headers and depth < _MOST_INLINED_DEPTH
        is_only = source.mentions[name] == 1 and (depth <= 1 or survey.is_generator)
        if must_inline or (name not in source.recursive and (is_small or is_only)):
            return self.inline(name, lambda: self.body(name, arguments))

        def body(parameters: Sequence[Value]) -> Value:
            self._outlining[name] = self.compiling[-1]
            try:
                return self.body(name, parameters)
            finally:
                del self._outlining[name]

        return self.outline((source, name), name, arguments, body, around=self._outlining.get(name))

    def enter_other(self, source: Source, arguments: Sequence[Value]) -> Value:
        """Call the first function of another module. No function may pass between the two."""
        outer, name = (self.source, self._inlining, self._outlining), next(iter(source.module.functions))
        self.source, self._inlining, self._outlining = source, [], {}
        self.linking += 1
        try:
            with self.handling(None):
                return self.inline(source, lambda: self.body(name, arguments))
        finally:
            self.source, self._inlining, self._outlining = outer
            self.linking -= 1

    # A function's body

    def body(self, name: str, arguments: Sequence[Value]) -> Value:
        outer = getattr(self, "survey", None), self.span, self.exhausted
        self._inlining.append(name)
        try:
            return _Body(self, self.source.surveys[name]).run(arguments)
        finally:
            self._inlining.pop()
            self.survey, self.span, self.exhausted = outer  # type: ignore[assignment]


def keywords(named: Mapping[str, Value]) -> Value:
    return Compound(Keywords, [Known(tuple(named)), tuple_of(list(named.values()))])


def plain_spelling(spelling: str) -> str:
    """The one under which the library has a built-in that has several."""
    row = BUILTINS.get(spelling)
    return "bool" if spelling == "!bool" else str(row.name) if row and row.feature == "math" else spelling


class _Body:
    """One run through a function, a block at a time in reverse postorder."""

    def __init__(self, program: Program, survey: Survey) -> None:
        self.program = program
        self.survey = survey
        self.context = program.context
        self.is_outermost = len(program._inlining) == 1 and not program.linking
        self.values: dict[ssa.Value, Value] = {}
        self.joins = defaultdict[ssa.Block, Join](list)
        self.loops: dict[ssa.Block, Loop] = {}
        self.done: set[ssa.Block] = set()
        self.returns: Join = []

    def run(self, arguments: Sequence[Value]) -> Value:
        program, entry = self.program, self.survey.blocks[0]
        self.leave(entry, arguments)
        for block in self.survey.blocks:
            self.done.add(block)
            start = None
            try:
                self.begin(block)
                start = program.block
                self.finish(block)
            except Unreached:
                pass
            except Gap as gap:
                if start and (program.source.gaps.give_up or block in self.survey.rare):
                    program.abandon(start, str(gap))
                else:
                    program.gaps.append((Diagnostic(CODE, str(gap), program.span), program.place))
            finally:
                program.context = self.context
        return program.land(self.returns)  # type: ignore[no-any-return]

    def begin(self, block: ssa.Block) -> None:
        program, keys = self.program, [(self.context, each) for each in block.parameters]
        program.land(self.joins[block])
        if block not in self.survey.returning and program.handler is None:
            program.span = next((each.span for each in reversed(block.instructions) if each.span), program.span)
            program.fail(RAISES)
        if block in self.survey.headers:
            self.loops[block] = Loop(program, self.context[block].cells, keys)
        self.values.update((key[1], program.state.pop(key)) for key in keys)

    def leave(self, target: ssa.Block, arguments: Sequence[Value]) -> None:
        program = self.program
        program.state.update(
            ((self.context, each), value) for each, value in zip(target.parameters, arguments, strict=True)
        )
        if target in self.loops:
            self.loops[target].repeat()
        elif target in self.done:
            raise Gap("machine code cannot enter a loop in its middle")
        else:
            program.arrive(self.joins[target])

    def follow(self, edge: ssa.Edge, join: Join) -> None:
        with suppress(Unreached):
            self.program.land(join)
            self.leave(edge.target, [self.values[each] for each in edge.arguments])

    def finish(self, block: ssa.Block) -> None:
        program, values, end = self.program, self.values, block.terminator
        for each in block.instructions:
            if isinstance(each, ssa.Const):
                values[each.result] = Known(each.value)
                continue
            program.span, program.context, program.survey = each.span or program.span, self.context[each], self.survey
            program.place = each if self.is_outermost else program.place
            operands = [values[operand] for operand in each.arguments]
            result: Value | None
            if each.callee is NEXT:  # The front end follows it only with the branch on whether there is an item.
                try:
                    result = subset.advance(program, operands[0], exhausted := Join())
                finally:
                    here = program.block, program.state
                    self.follow(end.edges[1], exhausted)
                    program.block, program.state = here
            else:
                result = TRUE if each.callee is IS_ITEM else self.program.source.handler(program, each, operands)
            if each.result:
                values[each.result] = result or NOTHING
        program.span, program.context = end.span or program.span, self.context
        program.place = None if self.is_outermost else program.place
        if isinstance(end, ssa.Return):
            results = [values[each] for each in end.arguments]
            program.arrive(self.returns, results[0] if len(results) == 1 else tuple_of(results))
        elif isinstance(end, ssa.Branch):
            program.fork(values[end.arguments[0]], yes := Join(), no := Join())
            self.follow(end.edges[0], yes)
            self.follow(end.edges[1], no)
        elif isinstance(end, ssa.Jump):
            self.leave(end.edges[0].target, [values[each] for each in end.edges[0].arguments])

"""Calls: choosing an overload by the classes of the operands, and inlining a function or compiling it apart."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn

from pinfold import ssa
from pinfold.errors import Fault
from pinfold.execution import Budget, Execution
from pinfold.library.primitives import OUTLINED, OVERLOADS, Heap
from pinfold.library.values import HELD_AS, Raised, is_constant
from pinfold.options import Limits
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import IN_PLACE
from pinfold.packs.control import CALL
from pinfold.packs.memory.callables import RESERVE
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64, ZERO_EXTEND
from pinfold.semantics import Signature
from pinfold.unboxing import scalars
from pinfold.unboxing.binding import bind, class_of, fits, parameters_of
from pinfold.unboxing.emitter import Context, Reference, Unreached
from pinfold.unboxing.flow import Flow, Join
from pinfold.unboxing.kinds import Cell, Gap, Kind, Kinds, Site
from pinfold.unboxing.values import Compound, Either, Known, Value, own_class

NO_NAMES: Mapping[str, Value] = MappingProxyType({})
_MOST_NESTED = 48
_CAUGHT = frozenset({
    Exception, ArithmeticError, AssertionError, IndexError, KeyError, LookupError, NotImplementedError, RuntimeError,
    TypeError, ValueError, ZeroDivisionError,
})  # fmt: skip
_ONE_FOLD = Budget(Limits(seconds=0.05, memory=1 << 16, fuel=1_000_000))


@dataclass(slots=True, eq=False)
class Instance:
    """A function of the new module. The cell `result` of `site` has what it gives, and is where several parts go."""

    name: str
    context: Context
    site: Site


def name_of(value: Value) -> str:
    """A value's class as the tenant knows it."""
    if isinstance(value, Either):
        return " or ".join(map(name_of, value.members.values()))
    cls = own_class(value)
    return "None" if cls is type(None) else str(getattr(cls, "python", cls).__name__)


class Calls(Flow):
    """An emitter that can call."""

    def __init__(self, kinds: Kinds, root: Context) -> None:
        super().__init__(kinds, root)
        self.root = root
        self.depth = 0
        self.exhausted: Join | None = None
        """Where `StopIteration` leads."""
        self.handler: Join | None = None
        """Where any other exception leads. With none, it gives up."""
        self.shared: Value | None = None
        """What every function is given besides its arguments."""
        self.has_rare_paths = self.is_quick = False
        """Whether the code has met a `start_over`, and whether one now gives up."""
        self.instances: dict[Hashable, Instance] = {}
        self.removable: set[str] = set()
        self.compiling: list[Instance] = []

    def interpret(self, function: Callable[..., Any], arguments: Sequence[Value]) -> Value:
        """Run the body of a function of the library."""
        raise NotImplementedError

    def call(self, callee: Value, positional: Sequence[Value], named: Mapping[str, Value] = NO_NAMES) -> Value:
        """Call any value."""
        raise NotImplementedError

    @contextmanager
    def handling(self, handler: Join | None) -> Iterator[None]:
        outer, self.handler = self.handler, handler
        try:
            yield
        finally:
            self.handler = outer

    def throw(self, cls: type | None, fault: Fault) -> NoReturn:
        """End the path with an exception, which CPython would raise here too."""
        if self.handler is None or cls not in _CAUGHT:
            self.fail(fault)
        self.arrive(self.handler, Compound(Raised, [Known(cls)]))
        raise Unreached

    def open_constant(self, value: Known) -> Value:
        constant = value.value
        if type(constant) is tuple:
            return Compound(tuple, list(map(Known, constant)))
        if type(constant) not in HELD_AS:
            return value
        cls = class_of(value)
        fields = cls.fields_for(constant)
        if fields is None:
            raise Gap(f"machine code cannot hold the constant {constant!r:.40}")
        bytes_site = self.kinds.numbers("u1")
        return Compound(
            cls, [self.data(each, bytes_site, len(each)) if type(each) is bytes else Known(each) for each in fields]
        )

    def as_integer(self, value: Value) -> Value:
        if isinstance(value, Known):
            return Known(int(value.value))
        return self.emit(ZERO_EXTEND[BOOL], W64, value) if own_class(value) is bool else value  # type: ignore[arg-type]

    def truth(self, value: Value) -> Value:
        if isinstance(value, Known):
            return Known(bool(value.value))
        return value if isinstance(value, ssa.Value) and value.type is BOOL else self.operate("bool", [value])

    def operate(self, spelling: str, operands: Sequence[Value], named: Mapping[str, Value] = NO_NAMES) -> Value:
        """What the tenant gets for a spelling."""
        if folded := self._fold(spelling, operands, named):
            return folded
        if not named and (result := scalars.overloaded(self, spelling, operands, may_call_python=False)):
            return result
        for function, takes_spelling in OVERLOADS.get(spelling, ()):
            values = bind(function, [Known(spelling), *operands] if takes_spelling else operands, named)
            for parameter, value in zip(parameters_of(function), values or (), strict=False):
                if parameter.classes and isinstance(value, Either):
                    if any(fits(each, parameter.classes) for each in value.members.values()):
                        return self._for_each_class(value, spelling, operands, named)
                    break
                if parameter.classes and not fits(value, parameter.classes):
                    break
            else:
                if values is not None:
                    return self._enter(function, values)
        if several := next((each for each in operands if isinstance(each, Either)), None):
            return self._for_each_class(several, spelling, operands, named)
        if spelling in IN_PLACE and not issubclass(own_class(operands[0]), Heap):
            return self.operate(IN_PLACE[spelling], operands)
        if not named and (result := scalars.overloaded(self, spelling, operands, may_call_python=True)):
            return result
        for at, each in enumerate(operands):
            if as_plain := getattr(own_class(each), "as_plain", None):
                plain = self.inline(at, partial(self.run, as_plain, each))
                return self.operate(spelling, [*operands[:at], plain, *operands[at + 1 :]], named)
        if spelling == "==":
            return self.operate("!==", operands)
        raise no_code(spelling, operands)

    def _for_each_class(
        self, value: Value, spelling: str, operands: Sequence[Value], named: Mapping[str, Value]
    ) -> Value:
        def use(member: Value) -> Value:
            keywords = {name: member if each is value else each for name, each in named.items()}
            return self.operate(spelling, [member if each is value else each for each in operands], keywords)

        return self.split(value, use)

    def _fold(self, spelling: str, operands: Sequence[Any], named: Mapping[str, Any]) -> Value | None:
        """The result, if the operands and it are constants. Bytecode's own overloads compute it."""
        given = [*operands, *named.values()]
        if not all(type(each) is Known and is_constant(each.value) for each in given):
            return None
        if not given or not (spelling in STANDARD.spellings or STANDARD.generals(spelling)) or spelling == "print":
            return None
        with suppress(Exception):
            table, execution = STANDARD.dispatcher(spelling), Execution(_ONE_FOLD)
            values = [each.value for each in operands]
            keywords = {name: each.value for name, each in named.items()}
            result = table.call(execution, values, keywords) if named else table.run(execution, *values)
            return Known(result) if is_constant(result) else None
        return None

    def run(self, function: Callable[..., Any], *positional: Value, **named: Value) -> Value:
        """Call a function of the library."""
        values = bind(function, positional, named)
        if values is None:
            raise Gap(f"`{function.__name__}` has no machine code for these arguments")
        return self._enter(function, values)

    def _enter(self, function: Callable[..., Any], values: list[Value]) -> Value:
        parameters = parameters_of(function)
        for index, (parameter, value) in enumerate(zip(parameters, values, strict=True)):
            if parameter.classes and isinstance(value, Either):
                before, after = values[:index], values[index + 1 :]
                return self.split(value, lambda member: self._enter(function, [*before, member, *after]))  # noqa: B023
            if parameter.classes and not fits(value, parameter.classes):
                raise no_code(function.__name__.strip("_"), [value])
            if parameter.classes and own_class(value) is bool and not {bool, object} & set(parameter.classes):
                values[index] = self.as_integer(value)
        if function not in OUTLINED:
            return self.inline(function, lambda: self.interpret(function, values))
        fixed = {index: each for index, each in enumerate(values) if parameters[index].classes == (str,)}

        def body(given: Sequence[Value]) -> Value:
            rest = iter(given)
            return self.interpret(function, [fixed.get(index) or next(rest) for index in range(len(values))])

        key = function, *(each.value for each in fixed.values())  # type: ignore[union-attr]
        varying = [each for index, each in enumerate(values) if index not in fixed]
        return self.outline(key, function.__name__, varying, body, is_removable=OUTLINED[function])

    def inline(self, key: Hashable, body: Callable[[], Value]) -> Value:
        if self.depth > _MOST_NESTED:
            raise Gap("values or calls are nested too deeply")
        outer = self.context
        self.context, self.depth = outer[key], self.depth + 1
        try:
            return body()
        finally:
            self.context, self.depth = outer, self.depth - 1

    def outline(
        self,
        key: Hashable,
        name: str,
        arguments: Sequence[Value],
        body: Callable[[Sequence[Value]], Value],
        is_removable: bool = False,
        around: Instance | None = None,
    ) -> Value:
        """Call the instance of a function for these kinds, or that which is `around` the call in a recursion."""
        arguments = [*arguments, self.shared] if self.shared else arguments
        given = list(map(self.kind_of, arguments))
        key = key, *map(self.kinds.key_of, given)
        instance = around or self.instances.get(key)
        context = instance.context if instance else self.root[key]
        kinds = [self.kinds.widen(context.cells.setdefault(index, Cell()), each) for index, each in enumerate(given)]
        if instance is None:
            context.site = context.site or self.kinds.new_site(tuple)
            instance = self.instances[key] = Instance(f"{name}.{len(self.module.functions)}", context, context.site)
            try:
                self._compile(instance, kinds, body)
            except Gap:
                del self.instances[key]
                raise
            if is_removable:
                self.removable.add(instance.name)
        parts = [part for value, kind in zip(arguments, kinds, strict=True) for part in self.flatten(value, kind)]
        return self._call_instance(instance, parts)

    def _call_instance(self, instance: Instance, parts: list[ssa.Value]) -> Value:
        kind = self.kinds.read(instance.site.cell("result"))
        types = self.types_of(kind) if kind else []
        if len(types) > 1:
            here, self.block = self.block, self.function.blocks[0]
            place = self.emit(RESERVE, None, layout=instance.site, alignment=8)
            self.block = here
            self.perform(CALL, *parts, place, function=instance.name)
            return self.load(place, instance.site, "result")
        if types and kind:
            return self.rebuild(kind, iter([self.emit(CALL, types[0], *parts, function=instance.name)]))
        self.perform(CALL, *parts, function=instance.name)
        if kind is None:
            raise Unreached
        return self.rebuild(kind, iter(()))

    def begin(self, name: str) -> None:
        """Start a function of the new module."""
        self.function = self.module.functions[name] = ssa.Function(name, Signature((), ()), span=self.span)
        self.block, self.state, self.exhausted = self.new_block(), {}, None

    def finish(self, parts: Sequence[ssa.Value], types: Sequence[Any]) -> None:
        """End the path with a return, and give the function its signature."""
        self.block.terminator = ssa.Return(list(parts), [], self.span)
        self.sign(types)

    def sign(self, results: Sequence[Any] = ()) -> None:
        parameters = tuple(each.type for each in self.function.blocks[0].parameters)
        self.function.signature = Signature(parameters, tuple(results))

    def _compile(self, instance: Instance, kinds: list[Kind], body: Callable[[Sequence[Value]], Value]) -> None:
        saved = self.function, self.block, self.state, self.exhausted, self.context, self.shared, self.span
        self.begin(instance.name)
        self.context, entry = instance.context, self.block
        self.compiling.append(instance)
        try:
            parameters = [self.parameter(entry, kind) for kind in kinds]
            self.shared = parameters.pop() if self.shared else None
            with self.handling(None):
                result = self.inline(None, lambda: body(parameters))
            given = self.kind_of(result)
            kind = self.kinds.widen(instance.site.cell("result"), given)
            if len(types := self.types_of(kind)) > 1:
                entry.parameters.append(self.new_value(Reference(instance.site, False, is_lasting=False)))
                self.store(entry.parameters[-1], instance.site, "result", result)
                self.finish([], [])
            else:
                self.finish(self.flatten(result, kind), types)
        except Unreached:
            self._sign_for(instance, entry)
        finally:
            self.compiling.pop()
            self.function, self.block, self.state, self.exhausted, self.context, self.shared, self.span = saved

    def _sign_for(self, instance: Instance, entry: ssa.Block) -> None:
        """Give a function that never returns the signature that its callers expect."""
        kind = self.kinds.read(instance.site.cell("result"))
        types = self.types_of(kind) if kind else []
        if len(types) > 1:
            entry.parameters.append(self.new_value(Reference(instance.site, False, is_lasting=False)))
        self.sign(types if len(types) == 1 else ())


def no_code(spelling: str, operands: Sequence[Value]) -> Gap:
    shown = spelling[0] if spelling in ("-x", "+x", "~x") else spelling.lstrip(".@" if len(spelling) < 3 else ".@!")
    return Gap(f"`{shown}` has no machine code" + (f" for {' and '.join(map(name_of, operands))}" if operands else ""))

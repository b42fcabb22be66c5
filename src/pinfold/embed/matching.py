"""`which`: finds the filters that are true for a record, at a cost that follows those which can match.

Each clause of each filter has a bit. Tests that many clauses make, at the same position and on one expression, form
a *group*: the expression is computed once, and an index says which of the tests hold. A filter runs by itself only if a
clause of it goes on past its groups, or meets a value that an index cannot judge. So every failure is a filter's own.
"""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from enum import EnumType
from itertools import takewhile
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pinfold.boundary.storage import ABSENT
from pinfold.embed.calls import Caller
from pinfold.embed.indexes import Index, index_for
from pinfold.embed.specialize import INEXACT, Specializer
from pinfold.errors import CompileError, Error, InputError, LimitExceeded, Trap
from pinfold.execution import Execution
from pinfold.frontends.python import parse
from pinfold.frontends.python.clauses import TRUTH, Test, clauses_of
from pinfold.frontends.python.names import Names
from pinfold.frontends.python.spellings import CONSTANTS, FOREIGN
from pinfold.packs.values.types import DECIMAL, READY
from pinfold.support.deadline import TIME_SPENT, check_deadline

_LEAST_SHARED = 4
"""A test that fewer clauses make is left to their filters."""
_CLAUSES_PER_BLOCK = 8192
"""A mask has this many bits at most, so that memory grows no faster than the number of filters."""
_RUNS_BETWEEN_LOOKS = 32
_FAILED: Any = object()


class Compiler(NamedTuple):
    """How to compile with the filters' types and options. `like` has those, and reads a record as the filters do."""

    like: Specializer
    expression: Callable[[str], Caller]
    untyped: Callable[[str], Caller]
    filter: Callable[[str], Caller]
    """From a filter's name."""


class _Group(NamedTuple):
    subject: Caller
    judge: Index
    uses: int
    """The clauses that make this test."""
    others: int
    is_negated: bool
    of_none: bool | None
    """Whether it holds for None, or None if it then fails."""
    may_be_money: bool
    is_member: bool
    """Whether the expression is declared as an `Enum`, which a filter sees as its value."""


class _Block(NamedTuple):
    groups: Sequence[_Group]
    everything: int
    inexact: int
    """The clauses that go on past their groups."""
    alone: int
    """Those that are their filter's only one."""
    owners: Any
    """For each clause, the position of its filter."""

    def filters_in(self, clauses: int) -> Any:
        packed = np.frombuffer(clauses.to_bytes((len(self.owners) + 7) >> 3, "little"), "u1")
        return self.owners[np.unpackbits(packed, count=len(self.owners), bitorder="little").view("?").nonzero()[0]]


class _Clause(NamedTuple):
    owner: int
    tests: list[Test]
    is_exact: bool
    is_alone: bool


def _is_input(name: str, node: ast.expr, like: Specializer) -> bool:
    return name not in CONSTANTS or not isinstance(node, ast.Name) or name in (like.declared or ())


def _group_of(at: int, test: Test) -> tuple[Any, ...]:
    return at, test.subject, test.pattern


class Matcher:
    """Some filters that do not read one another. `returns` has the types that the host wants of some."""

    def __init__(self, texts: Mapping[str, str], returns: Mapping[str, Any], compiler: Compiler) -> None:
        self.names, self.compiler, like = list(texts), compiler, compiler.like
        self._callers: list[Caller | None] = [None] * len(texts)
        self._subjects: dict[str, Caller | None] = {}
        self._is_strict = bool(returns)
        inputs, whole = list[set[str]](), list[list[list[Test]] | None]()
        for name, text in texts.items():
            check_deadline()
            names = Names(parse(text), like.vocabulary)
            inputs.append({each for each, node in names.reads() if _is_input(each, node, like)})
            whole.append(clauses_of(names) if returns.get(name, bool) is bool and not like.options.packs else None)
        self._inputs = set().union(*inputs, CONSTANTS)
        counts = Counter(_group_of(*each) for found in whole for clause in found or () for each in enumerate(clause))

        def is_shared(place: tuple[int, Test]) -> bool:
            is_wanted = counts[_group_of(*place)] >= _LEAST_SHARED and not (returns and place[1].kind == TRUTH)
            return is_wanted and self._subject(place[1].subject) is not None

        clauses, readers = [], defaultdict[str, set[int]](set)
        for at, found in enumerate(whole):
            for clause in found or [[]]:
                tests = [test for _, test in takewhile(is_shared, enumerate(clause))]
                clauses.append(_Clause(at, tests, bool(found) and len(tests) == len(clause), len(found or "-") == 1))
                for name in inputs[at] if tests else ():
                    readers[name].add(at)
        self._readers = {name: np.array(sorted(each)) for name, each in readers.items()}
        self.indexed = len(texts) - len({each.owner for each in clauses if not each.tests})
        starts = range(0, len(clauses), _CLAUSES_PER_BLOCK)
        self._blocks = [self._block(clauses[start : start + _CLAUSES_PER_BLOCK]) for start in starts]
        self._knows_money = any(each.mentions(DECIMAL) for each in (like.declared or {}).values())

    def _subject(self, text: str) -> Caller | None:
        """An expression as a formula, if it can be computed once for all."""
        if text not in self._subjects:
            try:
                caller = self.compiler.expression(f"({text})")
                self._subjects[text] = None if caller.specializer.has_effects else caller
            except CompileError:
                check_deadline()
                self._subjects[text] = None
        return self._subjects[text]

    def _outcome_of_none(self, pattern: str) -> bool | None:
        try:
            outcome = self.compiler.untyped(pattern).row({"v": None})
        except (Trap, CompileError):
            return None
        return None if self._is_strict and type(outcome) is not bool else bool(outcome)

    def _block(self, clauses: Sequence[_Clause]) -> _Block:
        members = defaultdict[tuple[Any, ...], list[tuple[int, Test]]](list)
        for bit, clause in enumerate(clauses):
            for at, test in enumerate(clause.tests):
                members[_group_of(at, test)].append((bit, test))
        groups, everything, outcomes = [], (1 << len(clauses)) - 1, dict[str, bool | None]()
        for _, tests in sorted(members.items(), key=lambda item: item[0][0]):
            check_deadline()
            masks, uses, test = dict[Any, int](), _mask(bit for bit, _ in tests), tests[0][1]
            for bit, each in tests:
                for literal in each.literals:
                    masks[literal] = masks.get(literal, 0) | 1 << bit
            if test.pattern not in outcomes:
                outcomes[test.pattern] = self._outcome_of_none(test.pattern)
            subject, index = self._subject(test.subject), index_for(test.kind, masks, uses)
            assert subject
            facts = test.is_negated, outcomes[test.pattern], bool(INEXACT.search(test.subject)), _gives_member(subject)
            groups.append(_Group(subject, index, uses, everything ^ uses, *facts))
        inexact = _mask(bit for bit, each in enumerate(clauses) if not each.is_exact)
        alone = _mask(bit for bit, each in enumerate(clauses) if each.is_alone)
        return _Block(groups, everything, inexact, alone, np.array([each.owner for each in clauses]))

    def match(self, record: Any, execution: Execution, failures: list[Error] | None, raises: bool) -> Any:
        """For each filter, whether it is true. With no `failures` to add to, it need not be known which have failed."""
        fields = record if type(record) is dict else self._fields(record)
        unusable, has_money = self._look_at(fields, execution)
        found, doubted, values = np.zeros(len(self.names), "?"), [], dict[Caller, Any]()
        is_quiet = failures is None and not raises
        for block in self._blocks:
            true, doubtful = self._match_block(block, fields, values, has_money, is_quiet)
            found[block.filters_in(true)] = True
            doubted += [block.filters_in(doubtful)] if doubtful else []
        pending = np.unique(np.concatenate(doubted)).tolist() if doubted else []
        if unusable:
            failing = np.unique(np.concatenate([self._readers[name] for name in unusable]))
            found[failing] = False
            if is_quiet:
                pending = np.setdiff1d(pending, failing).astype(int).tolist()
            else:  # The whole set would read its inputs first.
                pending = [*failing[:1].tolist() * raises, *np.union1d(pending, failing).astype(int).tolist()]
        if pending:
            found[pending] = self._run(pending, fields, execution, failures, raises)
        return found

    def _fields(self, record: Any) -> dict[str, Any]:
        return dict(self.compiler.like.fields(record, self._inputs))

    def _look_at(self, fields: Mapping[str, Any], execution: Execution) -> tuple[list[str], bool]:
        """The inputs that fail every filter which names them, and whether any is a `Decimal`."""
        like, unusable, has_money = self.compiler.like, [], self._knows_money
        is_typed, must_have = like.declared is not None, like.options.missing == "error"
        for name in self._readers:
            value = fields.get(name, ABSENT)
            if value is ABSENT:
                if must_have or (not is_typed and name.lower() in FOREIGN):
                    unusable.append(name)
            elif is_typed or not (type(value) in READY or (type(value) is int and -(2**62) < value < 2**62)):
                try:
                    value = like.convert(name, value, execution)
                except InputError:
                    unusable.append(name)
            has_money |= type(value) is Decimal
        return unusable, has_money

    def _match_block(
        self, block: _Block, fields: Any, values: dict[Caller, Any], has_money: bool, is_quiet: bool
    ) -> tuple[int, int]:
        """The clauses that hold, and those whose filters must run."""
        alive, doubtful = block.everything, 0
        for subject, judge, uses, others, is_negated, of_none, may_be_money, is_member in block.groups:
            reached = alive & uses
            if not reached:
                continue
            value = values.get(subject, ABSENT)
            if value is ABSENT:
                try:
                    value = subject.row(fields)
                    value = values[subject] = value._value_ if is_member and value is not None else value
                except LimitExceeded:
                    raise
                except (Trap, InputError):
                    value = values[subject] = _FAILED
            if may_be_money and has_money:
                doubtful, alive = doubtful | reached, alive & others
            elif value is _FAILED or (value is None and of_none is None):
                doubtful, alive = doubtful | (reached & ~block.alone if is_quiet else reached), alive & others
            elif value is None:
                alive = alive if of_none else alive & others
            elif (holding := judge(value)) is None:
                doubtful, alive = doubtful | reached, alive & others
            else:
                alive &= ~holding if is_negated else others | holding
        return alive & ~block.inexact, doubtful | (alive & block.inexact)

    def _run(
        self, chosen: Collection[int], fields: Any, execution: Execution, failures: list[Error] | None, raises: bool
    ) -> list[bool]:
        """Run some filters, under limits that they share. The clock stops for compiling, up to the limit on that."""
        outcomes, callers, spent = list[bool](), self._callers, TIME_SPENT
        before, most = spent.seconds, spent.seconds + (execution.limits.compile_seconds or inf)
        for at in chosen:
            if (caller := callers[at]) is None:
                caller = callers[at] = self.compiler.filter(self.names[at])
            try:
                outcomes.append(bool(caller.row(fields)))
            except (Trap, InputError) as error:
                error.rule = self.names[at]
                if raises or isinstance(error, LimitExceeded):
                    raise
                outcomes.append(False)
                if failures is not None:
                    failures.append(error.with_traceback(None))
            if spent.seconds != before and before < most:
                execution.deadline += int((spent.seconds - before) * 1e9)
                before = spent.seconds
            if not len(outcomes) % _RUNS_BETWEEN_LOOKS:
                execution.look_at_clock()
        return outcomes


def _gives_member(subject: Caller) -> bool:
    specializer = subject.specializer
    cls = specializer.declared is not None and specializer.specialization(specializer.key).inferred[0].stands_for
    return isinstance(cls, EnumType)


def _mask(bits: Any) -> int:
    return sum(1 << bit for bit in bits)

"""Resolves `match`: on integers and bools by constants, and on unions exhaustively."""

from __future__ import annotations

from collections.abc import Callable

from pinfold.frontends.rad import core, syntax, types
from pinfold.frontends.rad.calls import Calls
from pinfold.frontends.rad.types import BOOL, ERROR, U8, Integer
from pinfold.support.deadline import check_deadline

Code = list[core.Statement]


def resolve_match(resolver: Calls, node: syntax.Match, code: Code, block: Callable[[syntax.Block, Code], bool]) -> bool:
    """Append the statement's core code, and say whether what follows it can be reached. `block` resolves an arm."""
    resolver.require("conditionals", node.span)
    subject = selector = resolver.through_pointers(node.subject)
    type, prefix, every_case = subject.type, "", {}
    if isinstance(type, types.Union):
        subject = resolver.settled(subject, code)
        selector = core.Member(type.tag, node.span, subject, 0)
        prefix, every_case = f"{type}::", type.tags
    elif type is BOOL:
        selector, every_case = resolver.converted(subject, U8), {"false": 0, "true": 1}
    elif not isinstance(type, Integer):
        subject = resolver.unusable(subject, "`match` takes an integer, a bool or a union", node.subject.span)
    switch, seen, goes_on, understood = core.Switch(selector, [], None), set(), False, True
    for patterns, body in node.arms:
        cases: list[int] = []
        statements: Code = []
        if switch.otherwise is not None:
            resolver.refuse("match", "this arm comes after `else`, so it can never be taken", body.span)
        is_default = not patterns or [pattern.span.text for pattern in patterns] == ["_"]
        with resolver.scope():
            for pattern in () if is_default else patterns:
                case = _pattern(resolver, pattern, subject, statements, may_bind=len(patterns) == 1)
                if case is None:
                    understood = False
                elif case in seen:
                    resolver.refuse("match", "an earlier arm already takes this case", pattern.span)
                else:
                    seen.add(case)
                    cases.append(case)
            goes_on |= block(body, statements)
        if is_default:
            switch.otherwise = statements
        else:
            switch.arms.append((cases, statements))
    if switch.otherwise is None and len(seen) < len(every_case) and understood:
        absent = [prefix + name for name, case in every_case.items() if case not in seen]
        resolver.refuse(
            "match", f"this `match` has no arm for `{'`, `'.join(absent[:8])}`; add one, or an `else`", node.span
        )
    if switch.otherwise is None and isinstance(type, Integer):
        switch.otherwise, goes_on = [], True
    code.append(switch)
    return goes_on


def _pattern(resolver: Calls, pattern: syntax.Node, subject: core.Expression, code: Code, may_bind: bool) -> int | None:
    """The case that a pattern stands for. Its names are declared even if it is refused."""
    check_deadline()
    head, given = pattern, []
    if isinstance(pattern, syntax.Call) and isinstance(pattern.callee, syntax.Path):
        head, given = (
            pattern.callee,
            [(syntax.Name(each.span, str(i)), each) for i, each in enumerate(pattern.arguments)],
        )
    elif isinstance(pattern, syntax.RecordLiteral):
        head, given = pattern.head, pattern.fields
    type, case, fields = subject.type, None, None
    if isinstance(type, types.Scalar):
        value = resolver.constant(resolver.checked(pattern, type))
        return int(value.value) if isinstance(value, core.Value) and value.type is not ERROR else None
    if isinstance(type, types.Union):
        if not isinstance(head, syntax.Path):
            resolver.refuse(
                "match",
                f"expected a variant of `{type}`, such as `{type}::{next(iter(type.variants), '')}`",
                pattern.span,
            )
        elif (found := resolver.variant(head)) and found[0] is not type:
            resolver.refuse("type", f"expected a variant of `{type}`, found one of `{found[0]}`", head.span)
        elif found:
            case, fields = type.tags[head.variant.text], found[1]
            if isinstance(pattern, syntax.Call) and len(given) < len(fields):
                resolver.refuse("match", resolver.describe_fields(head, fields), pattern.span)
    for key, binding in given:
        check_deadline()
        member = fields.get(key.text) if fields is not None else None
        if fields is not None and member is None:
            resolver.refuse("name", resolver.describe_fields(head, fields), key.span)
        if not isinstance(binding, syntax.Name):
            resolver.refuse("match", "a pattern can only give a field a name", binding.span)
        elif binding.text != "_":
            if not may_bind:
                resolver.refuse("match", "an arm with several patterns cannot bind names", binding.span)
            variable = resolver.declare(binding, member.type if member else ERROR)
            code.append(
                core.Let(variable, core.Member(variable.type, binding.span, subject, member.offset if member else 0))
            )
    return case

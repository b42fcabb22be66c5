"""Built-ins where they are not called: as values, and the refusal of a name that has no row."""

from __future__ import annotations

import ast
import builtins
import importlib.util
from itertools import chain

from pinfold.diagnostics import Span
from pinfold.frontends.python.fragments import Fragment, call
from pinfold.frontends.python.walker import Walker
from pinfold.packs.builtins import Builtin, Form, Trait
from pinfold.packs.generals import MODULES, library
from pinfold.packs.listed import FORMS_ONLY
from pinfold.packs.values.types import GIVEN, GIVEN_EFFECTFUL, OBJECT
from pinfold.packs.vocabulary import STANDARD


def require(walker: Walker, row: Builtin, span: Span) -> None:
    """Record a problem if the code may not use a row."""
    operations = walker.operations
    operations.require(row.feature, span, row.name)
    if row.refusal:
        operations.refuse("function", f"there is no `{row.spelling}`: {row.refusal}", span)
    if row.needs and not importlib.util.find_spec(row.needs[0]):
        operations.refuse("function", f"{row.name}() needs the extra pinfold[{row.needs[1]}]", span)
    if Trait.PROGRAMS_ONLY in row.traits and not walker.parsed.is_program:
        operations.refuse("function", f"formulas do not have Python's function `{row.name}`; only programs do", span)
    walker.makes_internals |= row.spelling not in operations.vocabulary.rows


def value_of(walker: Walker, spelling: str, node: ast.AST) -> Fragment:
    """A built-in function, class or constant."""
    span, row = walker.span(node), walker.names.row(spelling)
    if row is None:
        return unknown(walker, spelling, span)
    require(walker, row._replace(refusal=None) if row.cls and node in walker.names.passed else row, span)
    if row.form is Form.CONSTANT:
        held = STANDARD.type_of(type(row.detail))
        is_literal = OBJECT.holds(row.detail) and held is not OBJECT and held.holds(row.detail)
        return walker.literal(row.detail) if is_literal else call(GIVEN, [], span, {"value": row.detail})
    if row.form in FORMS_ONLY:
        return walker.operations.refuse("function", f"`{spelling}` can only be called", span)
    if Trait.CHANGES in row.traits:
        walker.guesses.own()
    walker.makes_internals = walker.operations.always_pays = True
    return call(
        GIVEN_EFFECTFUL if row.feature in ("host", "output") else GIVEN, [], span, {"value": walker.builtins[spelling]}
    )


def unknown(walker: Walker, spelling: str, span: Span) -> Fragment:
    """Refuse a function, a method or a member of a module that has no row."""
    operations, spelling = walker.operations, spelling[:200]
    vocabulary, (holder, _, name) = operations.vocabulary, spelling.rpartition(".")
    spellings = chain(vocabulary.rows, vocabulary.host_methods, library().rows, library().synonyms)
    known = (member for prefix, _, member in (each.rpartition(".") for each in spellings) if prefix == holder)
    if spelling in MODULES:
        message = f"the module `{spelling}` is not a value; name one of its members"
    elif holder:
        message = f"`{holder}` has no listed member `{name}`{operations.suggest(holder, name, known)}"
    else:
        is_method = spelling[0] == "."
        kind = "method" if is_method else "function"
        known = (
            each.lstrip(".")
            for each in spellings
            if (each[0] == ".") is is_method and each.lstrip(".").isidentifier() and each != "in"
        )
        if any(hasattr(cls, name) for cls in (STANDARD.classes if is_method else [builtins])):
            message = f"{'programs' if walker.parsed.is_program else 'formulas'} do not have Python's {kind} `{name}`"
        elif walker.parsed.is_program and (
            module := next((each for each in sorted(MODULES) if walker.names.row(f"{each}.{name}")), None)
        ):
            message = f"there is no {kind} `{name}`; write `from {module} import {name}`"
        else:
            message = f"there is no {kind} `{name}`{operations.suggest(kind, name, known)}"
    return operations.refuse("function", message, span)

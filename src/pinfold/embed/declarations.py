"""What the host declares of a formula or a set of rules: the types of its inputs, and of its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pinfold.boundary.annotations import Annotations, fields_of
from pinfold.diagnostics import suggestion
from pinfold.errors import InputError
from pinfold.packs.values.objects import Declared
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.vocabulary import Vocabulary

Types = Mapping[str, Any] | type
"""A dict from names to annotations, or a class whose fields are the inputs."""


class Declarations(NamedTuple):
    types: Mapping[str, PyType] | None = None
    returns: Mapping[str, PyType] = {}
    record: type | None = None
    """The class whose instances serve as records."""
    classes: Declared | None = None


def read_declarations(types: Any, returns: Any, labels: Sequence[str] | None, vocabulary: Vocabulary) -> Declarations:
    """`labels` are the names of the rules, or None for one formula, whose name is empty."""
    if types is None and returns is None:
        return Declarations()
    annotations, inputs, record = Annotations(vocabulary), None, None
    if isinstance(types, type) and fields_of(types) is not None:
        record = annotations.read(types, "the class").record
        if record is None:
            raise InputError.of(TypeError, f"`{types.__name__}` is in functions=, so its fields cannot be the inputs")
        inputs = record.fields
    elif isinstance(types, Mapping) and all(isinstance(name, str) for name in types):
        inputs = {name: annotations.read(each, f"`{name}`") for name, each in types.items()}
    elif types is not None:
        message = 'the types must be a dict from names to classes, as in {"price": float}, or a class with fields'
        raise InputError.of(TypeError, message)
    results = {name: annotations.read(each, "the result") for name, each in _by_rule(returns, labels).items()}
    return Declarations(inputs, results, record.cls if record else None, annotations.declared)


def _by_rule(returns: Any, labels: Sequence[str] | None) -> Mapping[str, Any]:
    if returns is None:
        return {}
    if labels is None:
        return {"": returns}
    if not isinstance(returns, Mapping):
        raise InputError.of(TypeError, "for rules, `returns` must be a dict from their names to types")
    for name in returns.keys() - set(labels):
        raise InputError.of(ValueError, f"`returns` names `{name}`, which is no rule{suggestion(str(name), labels)}")
    return returns


def kept(given: Any) -> Any:
    """Types or an option, safe from later changes to the host's dict."""
    return dict(given) if isinstance(given, Mapping) else given

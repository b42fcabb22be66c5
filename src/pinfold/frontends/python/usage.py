"""What a formula's text does with its names."""

from __future__ import annotations

from collections.abc import Container, Mapping

from pinfold.frontends.python.compiler import Inferrer, RuleSet
from pinfold.packs.values.pytypes import PyType


def paths_read(rule_set: RuleSet, types: Mapping[str, PyType] | None, constants: Container[str]) -> tuple[str, ...]:
    """The path to each part of the inputs that is used, in the order of the text."""
    inferrer, paths = Inferrer(rule_set, types), dict[str, None]()
    for name, parsed in rule_set.rules.items():
        facts = inferrer.infer(name).facts
        parsed.forget_tree()
        used = [node for node in facts.paths if node not in facts.followed and facts.paths[node] not in constants]
        paths |= dict.fromkeys(facts.paths[node] for node in sorted(used, key=lambda node: parsed.span(node).start))
    return tuple(paths)

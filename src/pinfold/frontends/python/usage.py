"""What a formula's text does with its names."""

from __future__ import annotations

import ast
from collections.abc import Container, Mapping

from pinfold.frontends.python.compiler import Inferrer, RuleSet
from pinfold.frontends.python.names import reads_of
from pinfold.frontends.python.parse import Parsed
from pinfold.packs.values.pytypes import PyType


def compared_classes(parsed: Parsed) -> dict[str, set[type]]:
    """For each name that is read, the classes of the literals, other than None, that stand in a comparison with it."""
    tree = parsed.tree
    reads = {node: name for name, node in reads_of(parsed)}
    compared: dict[str, set[type]] = {name: set() for name in reads.values()}
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            items = [item for side in sides for item in getattr(side, "elts", [side])]
            classes = {type(item.value) for item in items if isinstance(item, ast.Constant)} - {type(None)}
            for name in compared.keys() & map(reads.get, sides):
                compared[name] |= classes
    return compared


def paths_read(rule_set: RuleSet, types: Mapping[str, PyType] | None, constants: Container[str]) -> tuple[str, ...]:
    """The path to each part of the inputs that is used, in the order of the text."""
    inferrer, paths = Inferrer(rule_set, types), dict[str, None]()
    for name, parsed in rule_set.rules.items():
        facts = inferrer.infer(name).facts
        parsed.forget_tree()
        used = [node for node in facts.paths if node not in facts.followed and facts.paths[node] not in constants]
        paths |= dict.fromkeys(facts.paths[node] for node in sorted(used, key=lambda node: parsed.span(node).start))
    return tuple(paths)

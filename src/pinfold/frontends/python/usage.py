"""What a formula's text does with its names."""

from __future__ import annotations

import ast

from pinfold.frontends.python.parse import Parsed


def compared_classes(parsed: Parsed) -> dict[str, set[type]]:
    """For each name that is read, the classes of the literals, other than None, that stand in a comparison with it."""
    tree = parsed.tree
    reads = {node: name for name, node in parsed.reads()}
    compared: dict[str, set[type]] = {name: set() for name in reads.values()}
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            items = [item for side in sides for item in getattr(side, "elts", [side])]
            classes = {type(item.value) for item in items if isinstance(item, ast.Constant)} - {type(None)}
            for name in compared.keys() & map(reads.get, sides):
                compared[name] |= classes
    return compared

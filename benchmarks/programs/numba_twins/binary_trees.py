import numpy as np

from . import checked

# Nodes are rows of one array, which serves as an arena. Row 0 stands for nil.
NODE = np.dtype([("left", np.int64), ("right", np.int64)])


@checked
def build(nodes, at, depth):
    """Builds a tree with its root in row `at`, and gives the next free row."""
    node = nodes[at]
    if depth <= 0:
        node.left = node.right = 0
        return at + 1
    node.left = at + 1
    node.right = build(nodes, node.left, depth - 1)
    return build(nodes, node.right, depth - 1)


@checked
def count(nodes, at):
    node, total = nodes[at], 1
    if node.left:
        total += count(nodes, node.left)
    if node.right:
        total += count(nodes, node.right)
    return total


@checked
def main(n):
    nodes, lasting = np.empty(4 << n, NODE), np.int64(1)
    free = build(nodes, lasting, n)
    total = 0
    for depth in range(4, n + 1, 2):
        for _ in range(1 << (n - depth + 4)):
            build(nodes, free, depth)
            total += count(nodes, free)
    return total + count(nodes, lasting)

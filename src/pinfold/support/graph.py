"""Orders and dominators of a directed graph. Nothing here recurses."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


def _search(entry: Node, successors: Callable[[Node], Iterable[Node]]) -> tuple[dict[Node, int], list[int], list[Node]]:
    """Depth-first search: each node's preorder number, each number's parent, and the postorder."""
    number, parent, postorder = {entry: 0}, [0], []
    stack = [(entry, iter(successors(entry)))]
    while stack:
        node, pending = stack[-1]
        for successor in pending:
            if successor not in number:
                number[successor] = len(parent)
                parent.append(number[node])
                stack.append((successor, iter(successors(successor))))
                break
        else:
            postorder.append(stack.pop()[0])
    return number, parent, postorder


def reverse_postorder(entry: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The reachable nodes, each after its dominators. A node's first successor comes first where it can."""
    return _search(entry, lambda node: reversed(list(successors(node))))[2][::-1]


class Dominators(Generic[Node]):
    """The dominator tree of the reachable nodes, by Lengauer and Tarjan (1979) with path compression."""

    def __init__(self, entry: Node, successors: Callable[[Node], Iterable[Node]]) -> None:
        number, parent, _ = _search(entry, successors)
        nodes = list(number)
        predecessors: list[list[int]] = [[] for _ in nodes]
        for index, node in enumerate(nodes):
            for successor in successors(node):
                predecessors[number[successor]].append(index)
        self.children: dict[Node, list[Node]] = {node: [] for node in nodes}
        for index, above in enumerate(_immediate_dominators(parent, predecessors)):
            if index:
                self.children[nodes[above]].append(nodes[index])
        self._entered, _, postorder = _search(entry, self.children.__getitem__)
        self._left = {node: index for index, node in enumerate(postorder)}

    def dominates(self, above: Node, below: Node) -> bool:
        """False if `above` is unreachable. `below` must be reachable."""
        entered = self._entered.get(above)
        return entered is not None and entered <= self._entered[below] and self._left[below] <= self._left[above]


def _immediate_dominators(parent: list[int], predecessors: list[list[int]]) -> list[int]:
    count = len(parent)
    semi, best, dominator = list(range(count)), list(range(count)), [0] * count
    ancestor = [-1] * count
    bucket: list[list[int]] = [[] for _ in range(count)]

    def lowest_on_path(node: int) -> int:
        path, top = [], node
        while ancestor[top] >= 0 and ancestor[ancestor[top]] >= 0:
            path.append(top)
            top = ancestor[top]
        for step in reversed(path):
            above = ancestor[step]
            if semi[best[above]] < semi[best[step]]:
                best[step] = best[above]
            ancestor[step] = ancestor[above]
        return best[node]

    for node in range(count - 1, 0, -1):
        for predecessor in predecessors[node]:
            semi[node] = min(semi[node], semi[lowest_on_path(predecessor)])
        bucket[semi[node]].append(node)
        ancestor[node] = above = parent[node]
        for waiting in bucket[above]:
            lowest = lowest_on_path(waiting)
            dominator[waiting] = lowest if semi[lowest] < semi[waiting] else above
        bucket[above].clear()
    for node in range(1, count):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return dominator

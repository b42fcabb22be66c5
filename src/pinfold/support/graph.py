"""Orders and dominators of a directed graph. Nothing here recurses."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from pinfold.support.deadline import check_deadline

Node = TypeVar("Node", bound=Hashable)


def _search(entry: Node, successors: Callable[[Node], Iterable[Node]]) -> tuple[dict[Node, int], list[int], list[Node]]:
    """Depth-first search: each node's preorder number, each number's parent, and the postorder."""
    number, parent, postorder = {entry: 0}, [0], []
    stack = [(entry, iter(successors(entry)))]
    while stack:
        check_deadline()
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
            check_deadline()
            for successor in successors(node):
                predecessors[number[successor]].append(index)
        self.children: dict[Node, list[Node]] = {node: [] for node in nodes}
        self.parents: dict[Node, Node] = {}
        for index, above in enumerate(_immediate_dominators(parent, predecessors)):
            if index:
                self.children[nodes[above]].append(nodes[index])
                self.parents[nodes[index]] = nodes[above]
        self._start, _, postorder = _search(entry, self.children.__getitem__)
        self._end: dict[Node, int] = {}
        for node in postorder:
            children = self.children[node]
            self._end[node] = self._end[children[-1]] if children else self._start[node] + 1

    def subtree_start(self, node: Node) -> int:
        """The node's number in the tree's preorder. The nodes that it dominates follow it, up to `subtree_end`."""
        return self._start[node]

    def subtree_end(self, node: Node) -> int:
        return self._end[node]

    def dominates(self, above: Node, below: Node) -> bool:
        """Whether every path to `below`, which must be reachable, passes `above`."""
        start = self._start.get(above)
        return start is not None and start <= self._start[below] < self._end[above]


def _immediate_dominators(parent: list[int], predecessors: list[list[int]]) -> list[int]:
    """Each node's immediate dominator. Nodes are their numbers in a depth-first preorder."""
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
        check_deadline()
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

"""Dominators and orders, against their definitions."""

import random

import pytest

from pinfold.support.graph import Dominators, reverse_postorder


def reached(graph, without=None):
    seen, pending = set(), [0]
    while pending:
        node = pending.pop()
        if node != without and node not in seen:
            seen.add(node)
            pending += graph[node]
    return seen


@pytest.mark.parametrize("seed", range(5))
def test_a_dominator_is_a_node_that_no_path_avoids(seed):
    generator = random.Random(seed)
    for _ in range(100):
        size = generator.randint(1, 24)
        graph = [generator.choices(range(size), k=generator.choice([0, 1, 2, 2, 3])) for _ in range(size)]
        tree, order = Dominators(0, graph.__getitem__), reverse_postorder(0, graph.__getitem__)
        assert sorted(order) == sorted(reached(graph))
        for above in range(size):
            below = reached(graph) - reached(graph, without=above)
            assert {node for node in order if tree.dominates(above, node)} == below, graph
            assert all(order.index(above) <= order.index(node) for node in below), graph


def test_a_deep_graph_needs_no_recursion():
    size = 20_000
    tree = Dominators(0, lambda node: [node + 1, node // 2] if node < size else [1])
    assert tree.dominates(size // 2, size)
    assert not tree.dominates(size, size // 2)

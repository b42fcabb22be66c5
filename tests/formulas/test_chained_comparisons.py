import itertools

import pytest
from support.outcomes import BACKENDS

import pinfold


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("links", [4, 5, 9])
def test_each_link_of_a_long_chain_sees_the_operand_before_it(backend, links):
    text = " < ".join(f"(x ^ {index})" for index in range(links + 1))
    formula = pinfold.formula(text, {"x": int}, backend=backend)
    assert [formula(x) for x in range(17)] == [eval(text, {"x": x}) for x in range(17)]


def test_a_long_chain_stops_at_its_first_none_or_false():
    formula = pinfold.formula("0 < a + 0 < b + 1 < c + 2 < 9", dict.fromkeys("abc", int | None), nulls="propagate")
    for a, b, c in itertools.product([None, 0, 1], repeat=3):
        operands = [0, a, b if b is None else b + 1, c if c is None else c + 2, 9]
        links = [None if None in pair else pair[0] < pair[1] for pair in itertools.pairwise(operands)]
        assert formula(a, b, c) is next((link for link in links if not link), True)

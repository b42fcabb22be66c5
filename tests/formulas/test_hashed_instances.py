"""Declared instances that were hashed come back as the host's own, however little inference knows of the result."""

from dataclasses import dataclass

import pytest

import pinfold


@dataclass(frozen=True)
class Line:
    sku: str


@dataclass
class Order:
    lines: list[Line]
    extra: object


@pytest.mark.parametrize(
    "text",
    [
        "[[[[[{line for line in order.lines}]]]]]",
        "[[[[[{order.lines[0]}]]]]]",
        "[[[[{order.lines[0]: 1}]]]]",
        "{line: 1 for line in order.extra}.keys()",
        "{order.extra[0]: 1}.keys()",
    ],
)
def test_the_hosts_instance_comes_back(text):
    line = Line("a")
    found = pinfold.formula(text, {"order": Order}).row({"order": Order([line], [line])})
    while isinstance(found, list | set | dict):
        (found,) = found
    assert found is line

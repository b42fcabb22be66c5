"""Values as text: `str`, f-strings, `%` and `strftime`."""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable, Iterator
from datetime import time
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.values.decimals import CONTEXT
from pinfold.packs.values.internals import TABLES, Internal
from pinfold.packs.values.objects import Snapshot, fields_in
from pinfold.packs.values.shortcuts import pay_when_repeated
from pinfold.packs.values.text import width
from pinfold.packs.values.types import (
    ATOMS,
    CONTAINERS,
    DATE,
    DATES,
    DATETIME,
    OBJECT,
    PACK,
    REALS,
    SHORT,
    STR,
    value_callable,
)
from pinfold.packs.values.walks import cleaned
from pinfold.packs.words import overflow
from pinfold.semantics import Inline

_NUMBER = re.compile(r"\d+")
_LARGE = re.compile(r"\d{3}")
_CHARACTER = re.compile(r"[%)\d.*#+ hlL-]c")
_SECONDS = re.compile(r"%[-_0^#]?\d{0,9}[EO]?s")
_FLOAT_DIGITS = 450
"""In the longest float, with separators."""


def _widths(execution: Execution, specification: str) -> int:
    """A bound on the padding and precision that a format asks for."""
    execution.afford(len(specification) * 200)
    return sum(int(digits[:19]) if len(digits) < 19 else 2**62 for digits in _NUMBER.findall(specification))


def _strings_in(value: Any) -> Iterator[str]:
    """The strings at any depth of a value that `cleaned` has made, and so has paid for a walk over."""
    pending = [value]
    while pending:
        value = pending.pop()
        if type(value) is str:
            yield value
        elif type(value) is Snapshot:
            pending += fields_in(value)
        elif type(value) in CONTAINERS:
            pending += value.items() if type(value) in TABLES else value


def _joining(strings: list[str]) -> int:
    """The bytes that joining the texts of those strings adds to the size of the texts.

    An escape makes four characters of one, and a single wide character makes all the others wide.
    """
    narrow = [len(text) for text in strings if text.isascii()]
    return 4 * sum(narrow) * (1 if len(narrow) == len(strings) else 4)


def as_text(conversion: Callable[[Any], str], execution: Execution, value: Any) -> str:
    if type(value) is str and conversion is str:
        return value
    if type(value) in (bool, int, float):
        execution.afford(400, 80)
        return conversion(value)
    value, size = cleaned(execution, value)
    if type(value) not in ATOMS and size * 16 > execution.memory:  # Only near the limit is a close bound worth a walk.
        execution.allocate(_joining(list(_strings_in(value))))
    execution.afford(size * 4, size)
    with decimal.localcontext(CONTEXT):
        text = conversion(value)
    execution.allocate(max(text.__sizeof__() - size, 0))
    return text


def formatted(execution: Execution, value: Any, specification: str) -> str:
    if not specification:
        return as_text(str, execution, value)
    if type(value) in (int, float) and is_modest(specification):
        execution.afford(1000, 2 * _FLOAT_DIGITS)
        return format(value, specification)
    value, size = (value, len(value) * width(value)) if type(value) is str else cleaned(execution, value)
    if type(value) in DATES or type(value) is time:
        if "s" in specification and _SECONDS.search(specification.replace("%%", "")):
            raise uncatchable(ValueError("the format %s depends on the machine's time zone; write timestamp()"))
        size += len(specification) * 1024  # CPython gives `strftime` up to 256 characters for each.
    else:
        size += _widths(execution, specification) * 2 * width(specification) + _FLOAT_DIGITS
    if type(value) is not Decimal:
        execution.afford(size * 4, size)
        return format(value, specification)
    size += 2 * abs(value.adjusted())
    execution.afford(size * 4, size * 2)
    with decimal.localcontext(CONTEXT):
        return format(value, specification)


def _part(execution: Execution, value: Any, specification: str) -> str:
    """A part of an f-string. It also pays for its place in the whole, which another may make four bytes wide."""
    text = formatted(execution, value, specification)
    execution.afford(len(text) * 4, len(text) * 4)
    return text


def is_modest(specification: object) -> bool:
    """Whether it is a literal format that cannot make a number or a short string long."""
    return isinstance(specification, str) and len(specification) < 20 and not _LARGE.search(specification)


def _interpolate(execution: Execution, template: str, operands: Any) -> Any:
    """The operator `%` on a string."""
    if issubclass(type(operands), Internal) and issubclass(operands.python_class or object, tuple):
        operands = tuple(operands.items(execution))
    operands, size = cleaned(execution, operands)
    each: Any = operands if type(operands) is tuple else [operands]
    if type(operands) is dict:
        each = operands.values()
    if any(type(value) is Decimal and value.adjusted() > _FLOAT_DIGITS for value in each):
        overflow()
    fields = template.count("%")
    uses = fields if type(operands) is dict else 1  # Only a named operand can be used twice.
    padding = _FLOAT_DIGITS * fields + len(template) + _widths(execution, template)
    if "*" in template:
        padding += sum(abs(value) for value in each if type(value) is int)
    size = size * uses + padding
    # The result is held in pieces and then whole. `%c` makes a wide character of a number.
    is_wide = _CHARACTER.search(template) or not all(map(str.isascii, _strings_in([template, operands])))
    execution.afford(size * 8, size * (5 if is_wide else 2))
    with decimal.localcontext(CONTEXT):
        return template % operands


value_callable("str", [STR], STR, "a")
CONVERSIONS = {
    letter: value_callable(spelling, [OBJECT], STR, partial(as_text, conversion), charged=True)
    for letter, spelling, conversion in (("s", "str", str), ("r", "!r", repr), ("a", "!a", ascii))
}
FORMAT = value_callable("!format", [OBJECT, STR], STR, _part, charged=True)
_MODEST = f"format(b, c) if type(b) in numbers or type(b) is str and len(b) < {SHORT} else part(a, b, c)"
MODEST_FORMAT = builtin(
    PACK, "py.format.modest", [OBJECT, STR], STR, Inline(_MODEST, numbers=REALS, part=_part),
    None, TRAPS, providers=(EXECUTION,),
)  # fmt: skip
pay_when_repeated(MODEST_FORMAT, formatted)
value_callable("%", [STR, OBJECT], STR, _interpolate, charged=True)
for _type in (DATE, DATETIME):
    value_callable(".strftime", [_type, STR], STR, lambda x, day, form: form and formatted(x, day, form), charged=True)

"""`str`: its operators, its harmless methods, and regular expressions in linear time."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.declare import builtin
from pinfold.packs.floats import F64
from pinfold.packs.numbers.common import some
from pinfold.packs.numbers.comparisons import member_of
from pinfold.packs.values.types import LIST, OBJECT, PACK, STR, TUPLE, admit, value_callable
from pinfold.packs.values.walks import refuse
from pinfold.packs.words import W64, overflow
from pinfold.semantics import Constant, Effect, Inline, Type

MOST_PATTERN = 2000
MOST_COMPARED = 64
"""Machine code tests for membership among up to this many strings, one by one."""

_PURE = Effect.PURE
_OBJECT_BYTES = 64


def width(*texts: str) -> int:
    """Bytes for each character, at most."""
    return 1 if all(map(str.isascii, texts)) else 4


def _search(text: str, part: Any, backward: bool = False) -> int:
    """Nanoseconds. CPython searches forward in linear time once the part is long, but never backward."""
    size = len(part) if type(part) is str else 1
    return len(text) * (2 + (size if backward else min(size, 100)) // 2)


def _contains(execution: Execution, part: str, text: str) -> bool:
    execution.afford(_search(text, part))
    return part in text


# Comparing is so quick that it needs no charge: a gigabyte takes about as long as it took to make.
EQUAL = value_callable("==", [STR, STR], BOOL, "a == b", "text.equal", effects=_PURE)
value_callable("!=", [STR, STR], BOOL, "a != b", lambda a, b: NOT(EQUAL(a, b)), effects=_PURE)
value_callable("bool", [STR], BOOL, 'a != ""', "text.nonempty", effects=_PURE)
STARTS_WITH = value_callable(".startswith", [STR, STR], BOOL, "a.startswith(b)", "text.starts_with", effects=_PURE)
ENDS_WITH = value_callable(".endswith", [STR, STR], BOOL, "a.endswith(b)", "text.ends_with", effects=_PURE)
value_callable("len", [STR], W64, "len(a)", effects=_PURE)
CONTAINS = value_callable("in", [STR, STR], BOOL, _contains, charged=True)
# The search for a short literal is linear, so it needs no execution, and machine code can do it.
CONTAINS_LITERAL = builtin(PACK, "text.contains", [STR, STR], BOOL, "b in a", "text.contains")
MOST_LITERAL = 64


def _any_of(text: Any, values: frozenset[str]) -> Any:
    return some(Constant(BOOL, False), *(EQUAL(text, value) for value in sorted(values)))


FEW, MANY = (
    builtin(
        PACK, f"member.{name}", [STR], BOOL, "a in values", native, hook=member_of(STR), required={"values": frozenset}
    )
    for name, native in (("few", _any_of), ("many", None))
)


def _concatenate(execution: Execution, first: str, second: str) -> str:
    size = (len(first) + len(second)) * width(first, second)
    execution.afford(size, size)
    return first + second


def _repeat(execution: Execution, text: str, times: int) -> str:
    size = len(text) * max(times, 0) * width(text)
    execution.afford(size, size)
    return text * times


def _ordered(expression: Inline, execution: Execution, first: str, second: str) -> Any:
    execution.afford(min(len(first), len(second)))
    return expression(first, second)


value_callable("+", [STR, STR], STR, _concatenate, charged=True)
value_callable("*", [STR, W64], STR, _repeat, charged=True)
value_callable("*", [W64, STR], STR, lambda execution, times, text: _repeat(execution, text, times), charged=True)
for _operator in ("<", "<=", ">", ">="):
    value_callable(_operator, [STR, STR], BOOL, partial(_ordered, Inline(f"a {_operator} b")), charged=True)

Cost = Callable[..., tuple[int, int]]


def _method(name: str, result: Type, cost: Cost, *shapes: list[Type]) -> None:
    """`cost` gives bounds on nanoseconds and bytes."""
    method = getattr(str, name)

    def call(execution: Execution, *operands: Any) -> Any:
        execution.afford(*cost(*operands))
        return method(*operands)

    for shape in shapes or [[]]:
        value_callable(f".{name}", [STR, *shape], result, call, charged=True)


def _recased(text: str) -> tuple[int, int]:
    return (len(text) * 8, len(text)) if text.isascii() else (len(text) * 40, len(text) * 24)


def _stripped(text: str, characters: str = "") -> tuple[int, int]:
    return len(text) * (10 + len(characters) // 2), len(text) * width(text)


def _pieces(backward: bool, text: str, separator: Any = None, most: int = -1) -> tuple[int, int]:
    count = min(len(text), most if most >= 0 else len(text)) + 1
    return _search(text, separator, backward) + count * 30, len(text) * width(text) + count * _OBJECT_BYTES


def _padded(text: str, size: int, filler: str = " ") -> tuple[int, int]:
    size = max(size, len(text)) * width(text, filler)
    return size, size


def _found(backward: bool, text: str, part: str, *bounds: int) -> tuple[int, int]:
    return _search(text, part, backward) + len(text) * 4, 0


for _name in ("upper", "lower", "casefold", "title", "capitalize", "swapcase"):
    _method(_name, STR, _recased)
for _name in ("alnum", "alpha", "ascii", "decimal", "digit", "lower", "numeric", "space", "title", "upper"):
    _method(f"is{_name}", BOOL, lambda text: (len(text) * 10, 0))
for _name in ("strip", "lstrip", "rstrip"):
    _method(_name, STR, _stripped, [], [STR])
for _name in ("removeprefix", "removesuffix"):
    _method(_name, STR, lambda text, part: _stripped(text), [STR])
for _name in ("ljust", "rjust", "center"):
    _method(_name, STR, _padded, [W64], [W64, STR])
_method("zfill", STR, _padded, [W64])
for _name in ("find", "rfind", "index", "rindex", "count"):
    _method(_name, W64, partial(_found, _name[0] == "r"), [STR], [STR, W64], [STR, W64, W64])
for _name in ("split", "rsplit"):
    _method(_name, LIST, partial(_pieces, _name[0] == "r"), [], [STR], [STR, W64])
for _name in ("partition", "rpartition"):
    _method(_name, TUPLE, partial(_pieces, _name[0] == "r", most=2), [STR])
_method("splitlines", LIST, partial(_pieces, False))


def _replace(execution: Execution, text: str, old: str, new: str, most: int = -1) -> str:
    execution.afford(2 * _search(text, old) + len(text) * 10)
    count = min(text.count(old), most if most >= 0 else len(text) + 1)
    size = (len(text) + count * len(new)) * width(text, new)
    execution.afford(size + count * 10, size)
    return text.replace(old, new, most)


value_callable(".replace", [STR, STR, STR], STR, _replace, charged=True)
value_callable(".replace", [STR, STR, STR, W64], STR, _replace, charged=True)


def texts_in(execution: Execution, items: Any) -> list[str]:
    if type(items) not in (list, tuple, str, dict, set, frozenset):
        refuse(items)
    execution.afford(len(items) * 150, len(items) * (_OBJECT_BYTES + 24 if type(items) is str else 8))
    texts = [item if type(item) is str else admit(item) for item in items]
    for text in texts:
        if type(text) is not str:
            raise TypeError(f"expected a str, found {type(text).__name__}")
    return texts


def join(execution: Execution, separator: str, items: Any) -> str:
    texts = texts_in(execution, items)
    size = (sum(map(len, texts)) + len(separator) * len(texts)) * width(separator, *texts)
    execution.afford(size, size)
    return separator.join(texts)


def _has_end(name: str, execution: Execution, text: str, ends: tuple[Any, ...]) -> Any:
    choices = tuple(texts_in(execution, ends))
    execution.afford(sum(map(len, choices)))
    return getattr(text, name)(choices)


value_callable(".join", [STR, OBJECT], STR, join, charged=True)
for _name in ("startswith", "endswith"):
    value_callable(f".{_name}", [STR, TUPLE], BOOL, partial(_has_end, _name), charged=True)


def _parse_int(execution: Execution, text: str, base: int = 10) -> Any:
    execution.afford(len(text) * 30 + len(text) ** 2 // 50)
    return number if W64.holds(number := int(text, base)) else overflow()


def _parse_float(execution: Execution, text: str) -> float:
    execution.afford(len(text) * 40, len(text) * 10 * width(text))  # The error quotes all of it.
    return float(text)


value_callable("int", [STR], W64, _parse_int, charged=True)
value_callable("int", [STR, W64], W64, _parse_int, charged=True)
value_callable("float", [STR], F64, _parse_float, charged=True)


@lru_cache(maxsize=256)
def _pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = 1 << 19, False, True
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0]
        raise ValueError(
            f"bad pattern: {reason.decode(errors='replace') if isinstance(reason, bytes) else reason}"
        ) from None


def _matches(execution: Execution, text: str, pattern: str) -> bool:
    if len(pattern) > MOST_PATTERN:
        raise ValueError(f"a pattern may not pass the limit of {MOST_PATTERN:,} characters")
    execution.afford(pattern.lower().count("\\p") * 200_000 + len(pattern) * 50)
    compiled = _pattern(pattern)
    execution.afford(2000 + len(text) * width(text) * (10 + compiled.programsize * 4))
    execution.look_at_clock()
    return compiled.search(text) is not None


value_callable("matches", [STR, STR], BOOL, _matches, charged=True)

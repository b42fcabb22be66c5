"""Values as text and back: `str`, `format`, f-strings, `%`, `int` and `float`. A format is read while compiling."""

from __future__ import annotations

import re
import string
from typing import Any, NamedTuple

from pinfold.library.characters import recase
from pinfold.library.decimals import quantized
from pinfold.library.digits import as_float, digits_of, fixed, is_negative, magnitude, scan, shortest
from pinfold.library.iterators import numbered
from pinfold.library.lists import python_class
from pinfold.library.primitives import (
    below,
    choose,
    give_up,
    is_caught,
    operate,
    outlined,
    overload,
    pure,
    static,
    table,
    unsupported,
)
from pinfold.library.strings import padded, repeat, strip
from pinfold.library.utf8 import builder, joined, part_of
from pinfold.library.values import Date, Items, Money, Text, Time, Zoned

_SPECIFICATION = re.compile(r"(?:(.)?([<>=^]))?([-+ ])?(0)?(\d{0,6})([,_])?(?:\.(\d{1,2}))?([bdfFosxX%])?", re.DOTALL)
_PERCENT_FIELD = re.compile(r"%([-+ 0]?)(\d{0,6})(\.\d{1,2})?([sdifxX%])")
_BASES = {"b": "2", "o": "8", "x": "16", "X": "16"}


class Format(NamedTuple):
    fill: str
    align: str
    sign: str
    width: int
    grouping: str
    precision: int | None
    type: str


@static
def _parse(specification: str, is_text: bool) -> Format | None:
    found = _SPECIFICATION.fullmatch(specification)
    if found is None:
        return None
    fill, align, sign, zero, width, grouping, precision, type = found.groups("")
    align = align or ("<" if is_text else "=" if zero else ">")
    fill = fill or zero or " "
    if (grouping and (type in _BASES or (fill, align) == ("0", "="))) or (
        is_text and (sign or grouping or align == "=")
    ):
        return None
    return Format(fill, align, sign.strip("-"), int(width or 0), grouping, int(precision) if precision else None, type)


def _signed(has_minus: bool, body: Text, form: Format) -> Text:
    """A number's digits with its sign, in its width."""
    sign: Any = "-" if has_minus else form.sign
    if form.align == "=" and form.width:
        return joined(sign, padded(body, max(form.width - sign.length - body.length, 0), 0, form.fill))
    return _aligned(joined(sign, body) if sign.size else body, form)


def _aligned(text: Text, form: Format) -> Text:
    if not form.width:
        return text
    spare = max(form.width - text.length, 0)
    left = 0 if form.align == "<" else spare if form.align == ">" else spare >> 1
    return padded(text, left, spare - left, form.fill)


@outlined
def _grouped(digits: Text, separator: str) -> Text:
    made, at = builder(digits.size + digits.size // 3), (digits.size + 2) % 3 + 1
    made.add(part_of(digits, 0, at))
    while at < digits.size:
        made.add(separator)
        made.add(part_of(digits, at, at + 3))
        at += 3
    return made.text()


def _with_point(digits: Text, places: int, grouping: str = "") -> Text:
    """`digits` has more than `places`."""
    whole = Text(digits.data[: len(digits.data) - places], digits.size - places)
    whole = _grouped(whole, grouping) if grouping else whole
    return joined(whole, ".", Text(digits.data[digits.size - places :], places)) if places else whole


def _coefficient(value: Money, least: int) -> Text:
    digits = joined(digits_of(value.high), digits_of(value.low, 18)) if value.high else digits_of(value.low)
    return joined(repeat("0", least - digits.size), digits) if least > digits.size else digits


_PLAIN = Format(" ", ">", "", 0, "", None, "")


@overload("str !r repr")
def _integer_text(number: bool | int, /) -> Any:
    if isinstance(number, bool):
        return "True" if number else "False"
    return _signed(number < 0, digits_of(magnitude(number)), _PLAIN)


@outlined
def _float_digits(size: float, grouping: str) -> Text:
    if size < 1e15 and float(int(size)) == size:
        return _with_point(digits_of(int(size) * 10, 2), 1, grouping)
    if not 1e-4 <= size < 1e14:
        give_up("a float is spelt with an exponent, or is not finite")
    digits, places = shortest(size)
    return _with_point(digits_of(digits, places + 1), places, grouping)


@overload("str !r repr")
def _float_text(number: float, /) -> Text:
    return _signed(is_negative(number), _float_digits(abs(number), ""), _PLAIN)


def _decimal_digits(value: Money, grouping: str) -> Text:
    if value.exponent > 0 or _coefficient(value, 0).size + value.exponent < -5:
        give_up("a decimal is spelt with an exponent")
    return _with_point(_coefficient(value, 1 - value.exponent), -value.exponent, grouping)


@overload("str")
def _decimal_text(value: Money, /) -> Text:
    return _signed(value.is_negative, _decimal_digits(value, ""), _PLAIN)


@overload("str")
def _itself(text: Text, /) -> Text:
    return text


@overload("str !r repr")
def _none_text(value: None, /) -> str:
    return "None"


@overload("!r repr")
def _quoted(text: Text, /) -> Text:
    for at in range(text.size):
        byte = text.data[at]
        if not below(byte - 32, 95) or byte == 39 or byte == 92:
            give_up("a text may need escapes")
    return joined("'", text, "'")


@overload("str !r repr")
def _sequence_text(sequence: Items | tuple[Any, ...], /) -> Text:
    made, is_list, count = builder(48), python_class(sequence) is list, 0
    made.add("[" if is_list else "(")
    for item in sequence:
        made.add(", " if count else "")
        made.add(operate("repr", item))
        count += 1
    made.add("]" if is_list else ",)" if count == 1 else ")")
    return made.text()


@overload("bin oct hex", takes_spelling=True)
def _prefixed(spelling: str, number: int, /) -> Text:
    letter = "x" if spelling == "hex" else spelling[0]
    return joined("-0" + letter if number < 0 else "0" + letter, digits_of(magnitude(number), 1, _BASES[letter]))


@overload("!format format")
def formatted(value: object, specification: str = "", /) -> Any:
    if not specification:
        return operate("str", value)
    if isinstance(value, (Date, Time, Zoned)):
        return operate(".strftime", value, specification)
    form = _parse(specification, isinstance(value, Text))
    if form is None:
        unsupported()
    if isinstance(value, Text) and form.type in ("", "s"):
        return _aligned(operate("[:]", value, None, form.precision, None), form)
    if isinstance(value, (int, float, Money)) and form.type in ("f", "F", "%"):
        return _fixed(value, form)
    if form.precision is not None:
        unsupported()
    if isinstance(value, int) and form.type in ("", "d", "b", "o", "x", "X"):
        digits = digits_of(magnitude(int(value)), 1, _BASES.get(form.type, "10"))
        digits = recase(".upper", digits) if form.type == "X" else digits
        return _signed(value < 0, _grouped(digits, form.grouping) if form.grouping else digits, form)
    if isinstance(value, float) and not form.type:
        return _signed(is_negative(value), _float_digits(abs(value), form.grouping), form)
    if not isinstance(value, Money) or form.type or form.grouping == "_":
        unsupported()
    return _signed(value.is_negative, _decimal_digits(value, form.grouping), form)


def _fixed(value: Money | int | float, form: Format) -> Text:
    if isinstance(value, Money):
        if form.precision is None or form.grouping == "_":
            unsupported()
        places, has_minus = form.precision, value.is_negative
        scaled = Money(has_minus, value.high, value.low, value.exponent + 2 * int(form.type == "%"))
        digits = _coefficient(quantized(scaled, -places), places + 1)
    else:
        number = float(value) * 100.0 if form.type == "%" else float(value)
        places, has_minus = 6 if form.precision is None else form.precision, is_negative(number)
        if places > 22:
            unsupported()
        digits = digits_of(fixed(abs(number), places), places + 1)
    body = _with_point(digits, places, form.grouping)
    return _signed(has_minus, joined(body, "%") if form.type == "%" else body, form)


@overload("!join")
def _join(*texts: Any) -> Any:
    """The parts of an f-string."""
    if len(texts) > 16:
        return joined(_join(*texts[:16]), _join(*texts[16:]))
    return texts[0] if len(texts) == 1 else joined(*texts)


@static
def _fields(template: str) -> tuple[tuple[str, int, str], ...] | None:
    """For each field of `str.format`: the text before it, the index of its argument or -1, and its format."""
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError:
        return None
    names = [name for _, name, _, _ in parts if name is not None]
    is_numbered = all(name.isascii() and name.isdigit() and len(name) < 4 for name in names)
    if not (is_numbered or not any(names)) or any(conversion or "{" in (form or "") for *_, form, conversion in parts):
        return None
    order = iter(map(int, names) if is_numbered else range(len(names)))
    return tuple((text, -1 if name is None else next(order), form or "") for text, name, form, _ in parts)


@overload(".format")
def _format_fields(template: str, /, *values: Any) -> Any:
    fields, texts = _fields(template), ("",)
    if fields is None or len(fields) > 16:
        unsupported()
    for text, index, specification in fields:
        if index >= len(values):
            unsupported()
        texts = (*texts, text) if index < 0 else (*texts, text, formatted(values[index], specification))  # type: ignore[assignment]
    return _join(*texts)


@static
def _percent_fields(template: str) -> tuple[tuple[str, str, str], ...] | None:
    """For each field of `%`: the text before it, its letter, and the same as a format. The last has only text."""
    fields, literal, at = [], "", 0
    while (start := template.find("%", at)) >= 0:
        found = _PERCENT_FIELD.match(template, start)
        if found is None:
            return None
        flag, width, precision, letter = found.groups("")
        literal, at = literal + template[at:start], found.end()
        if (letter == "%" and len(found[0]) > 2) or (letter == "s" and flag not in "-") or width.startswith("0"):
            return None
        if letter == "%":
            literal += "%"
            continue
        start_of_form = "<" if flag == "-" else ">" if letter == "s" else flag
        fields.append((literal, letter, start_of_form + width + precision + letter.replace("i", "d")))
        literal = ""
    return (*fields, (literal + template[at:], "", ""))


@overload("%")
def _interpolate(template: str, operand: bool | int | float | Text | Money | tuple[Any, ...] | None) -> Any:
    values, fields, texts = operand if isinstance(operand, tuple) else (operand,), _percent_fields(template), ("",)
    if fields is None or len(fields) != len(values) + 1 or len(values) > 15:
        unsupported()
    for at, value in numbered(values):
        text, letter, specification = fields[at]
        shown = operate("str", value) if letter == "s" else _number_for(letter, value)
        texts = (*texts, text, formatted(shown, specification))  # type: ignore[assignment]
    return _join(*texts, fields[-1][0])


def _number_for(letter: str, number: int | float) -> int | float:
    return int(number) if letter in "di" else number


@static
def _symbols_of(name: str) -> bytes:
    """For each byte: 1 for one that a numeral needs some of, 0 for one that it may have, and 2 for any other."""
    needed, allowed = ("0123456789", "+-_") if name == "int" else ("0123456789nN", "+-_.eEaAfFiItTyY")
    kinds = (1 if each in needed else 0 if each in allowed or each.isspace() else 2 for each in map(chr, range(128)))
    return bytes(kinds) + b"\1" * 128


@pure
def _is_no_numeral(text: Text, name: str) -> bool:
    """Whether `int` or `float` surely refuses it."""
    seen = 0
    for at in range(text.size):
        seen |= table(_symbols_of(name))[text.data[at]]
    return seen != 1


@overload("int float")
def _of_none(value: None, /) -> Any:
    raise TypeError("None is no number")


@overload("int")
def _parse_integer(text: Text, /) -> int:
    has_minus, digits, _, form = scan(text)
    if form != 1:
        has_minus, digits, _, form = scan(strip(".strip", text, " \t\n\r"))
    if form != 1 and is_caught() and _is_no_numeral(text, "int"):
        raise ValueError("a text is no whole number")
    if form != 1 or text.size > 100:
        give_up("a text is no plain whole number")
    return choose(has_minus, -digits, digits)


@overload("int")
def _parse_in_base(text: Text, /, base: int) -> int:
    number = 0
    for at in range(text.size):
        byte = text.data[at]
        digit = byte - 48 if below(byte - 48, 10) else (byte | 32) - 87 if below((byte | 32) - 97, 26) else 99
        if digit >= base:
            give_up("a text is no plain whole number")
        number = operate("+", operate("*", number, base), digit)
    if not (0 < text.size <= 100 and 2 <= base <= 36):
        give_up("a text is no plain whole number")
    return number


@overload("float")
def _parse_float(text: Text, /) -> float:
    has_minus, digits, exponent, form = scan(text)
    if not form:
        has_minus, digits, exponent, form = scan(strip(".strip", text, " \t\n\r"))
    if not form and is_caught() and _is_no_numeral(text, "float"):
        raise ValueError("a text is no numeral")
    if not form:
        give_up("a text is no plain numeral")
    size = as_float(digits, exponent)
    return choose(has_minus, -size, size)

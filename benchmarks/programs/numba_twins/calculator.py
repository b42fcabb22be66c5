import numpy as np

from . import checked, random, seeded

# Each rule takes a position and gives a value and the position after it, which is FAILED where the example gives nil.
FAILED = -1
SPACE, ZERO, ONE, NINE, X, OPEN, CLOSE, TIMES, PLUS, MINUS = b" 019x()*+-"
TERMS = tuple(
    np.frombuffer(term, np.uint8) for term in (b"1250 + ", b"x * 37 - ", b"(x + 4) * ", b"(9 * (x - 86) + x) - ")
)


@checked
def is_digit(byte):
    return ZERO <= byte <= NINE


@checked
def peek(text, at):
    while at < len(text):
        if text[at] != SPACE:
            return np.int64(text[at]), at
        at += 1
    return 0, at


@checked
def number(text, at):
    value = 0
    while at < len(text) and is_digit(text[at]):
        value = value * 10 + (text[at] - ZERO)
        at += 1
    return value, at


@checked
def factor(text, at, x):
    byte, at = peek(text, at)
    if is_digit(byte):
        return number(text, at)
    if byte == X:
        return x, at + 1
    if byte != OPEN:
        return 0, FAILED
    value, at = total(text, at + 1, x)
    if at == FAILED:
        return 0, FAILED
    byte, at = peek(text, at)
    return value, at + 1 if byte == CLOSE else FAILED


@checked
def product(text, at, x):
    value, at = factor(text, at, x)
    while at != FAILED:
        operator, at = peek(text, at)
        if operator != TIMES:
            break
        right, at = factor(text, at + 1, x)
        value *= right
    return value, at


@checked
def total(text, at, x):
    # Numba types a recursive function from a return that comes before the recursion.
    if at >= len(text):
        return np.int64(0), np.int64(FAILED)
    value, at = product(text, at, x)
    while at != FAILED:
        operator, at = peek(text, at)
        if operator != PLUS and operator != MINUS:
            break
        right, at = product(text, at + 1, x)
        value = value + right if operator == PLUS else value - right
    return value, at


@checked
def evaluate(text, x):
    value, at = total(text, np.int64(0), x)
    if at != len(text):
        raise ValueError("not an expression")
    return value


@checked
def main(n):
    text, length, state = np.zeros(21 * n + 1, np.uint8), 0, seeded()
    for _ in range(n):
        for byte in TERMS[random(state) % 4]:
            text[length] = byte
            length += 1
    text[length] = ONE
    result = 0
    for x in range(20):
        result += evaluate(text[: length + 1], x)
    return result

"""Random numeric formulas, each with a twin that CPython evaluates.

The twin spells out the documented differences: 64-bit integers, and no complex result of `**`.
"""

import math
from typing import NamedTuple

INTS = [0, 1, -1, 2, -2, 3, 7, -7, 10, 63, 64, 360, -45, 2**31, 2**32 + 1, 2**52, 2**53, 2**53 + 1, -(2**53) - 1,
        3037000500, 2**62, 2**63 - 1, -(2**63), -(2**63) + 1]  # fmt: skip
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, 0.1, 2.675, -3.75, 1e-5, 700.25, 1e15 + 0.5, 2.0**53, 2.0**63,
-(2.0**63),
          1e200, 1.7976931348623157e308, 5e-324, -2.2e-308, math.inf, -math.inf, math.nan]  # fmt: skip
TYPES = {"i": int, "j": int, "x": float, "y": float, "p": bool}
RANK = [bool, int, float]
UNARY = (
    "sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log2 log10 log1p "
    "cbrt erf erfc fabs degrees radians gamma lgamma ulp"
)


def fits(value):
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


def power(base, exponent):
    if float not in (type(base), type(exponent)) and exponent >= 0:
        return fits(base ** min(exponent, 64 + exponent % 2))
    if -math.inf < base < 0 and math.isfinite(exponent) and not float(exponent).is_integer():
        raise ValueError
    return base**exponent


HELPERS = {
    **vars(math),
    "fits": fits,
    "power": power,
    "math": math,
    "shift": lambda a, b: fits(a << min(b, 64)),
    "round_to": lambda a, n: fits(round(a, n if type(a) is float else max(n, -30))),
    "among": lambda value, items: any(value == item for item in items),
}


class Sample(NamedTuple):
    text: str
    twin: str
    type: type
    """The widest that it may have, which keeps floats from the bitwise operators."""

    def expected(self):
        return eval(f"lambda {', '.join(TYPES)}: {self.twin}", HELPERS)


def same(text, type):
    return Sample(text, text, type)


def widest(*samples):
    return max((sample.type for sample in samples), key=RANK.index)


def leaf(random):
    if random.random() < 0.7:
        name = random.choice(list(TYPES))
        return same(name, TYPES[name])
    value = random.choice([random.choice(INTS), random.choice(INTS[:12]), random.choice(FLOATS[:-3]), True])
    return same(f"({value!r})", type(value))


def generate(random, depth):
    if depth == 0 or random.random() < 0.1:
        return leaf(random)
    a, b, c = (generate(random, depth - 1) for _ in range(3))
    both = widest(a, b)
    number = float if both is float else int

    def of(text, twin, type):
        return Sample(f"({text.format(a.text, b.text, c.text)})", f"({twin.format(a.twin, b.twin, c.twin)})", type)

    def plain(text, type):
        return of(text, f"fits({text})", type)

    def compare():
        return random.choice(["<", "<=", ">", ">=", "==", "!="])

    match random.randrange(19):
        case 0 | 1 | 2 | 3:
            return plain(f"{{0}} {random.choice(['+', '-', '*', '//', '%'])} {{1}}", number)
        case 4:
            return plain("{0} / {1}", float)
        case 5:
            return of("{0} ** {1}", "power({0}, {1})", float)
        case 6:
            exponent = random.choice([0, 1, 2, 2, 3, 5, 63])
            return of(f"{{0}} ** {exponent}", f"power({{0}}, {exponent})", float if a.type is float else int)
        case 7 if both is not float:
            operator = random.choice(["&", "|", "^", ">>", "<<"])
            if operator == "<<":
                return of("{0} << {1}", "shift({0}, {1})", int)
            return plain(f"{{0}} {operator} {{1}}", int if operator == ">>" else both)
        case 8:
            return plain(
                random.choice([f"{{0}} {compare()} {{1}}", f"{{0}} {compare()} {{1}} {compare()} {{2}}", "not {0}"]),
                bool,
            )
        case 9:
            return plain(
                random.choice(["{0} and {1}", "{0} or {1}", "{0} if {2} else {1}", "min({0}, {1})", "max({0}, {1})"]),
                both,
            )
        case 10:
            return plain(random.choice(["- +{0}", "+{0}", "abs({0})"]), float if a.type is float else int)
        case 11:
            return plain(f"{random.choice(['int', 'round', 'floor', 'ceil', 'trunc'])}({{0}})", int)
        case 12:
            digits = random.choice(["0", "1", "2", "2", "7", "22", "23", "-1", "i", "j"])
            return of(f"round({{0}}, {digits})", f"round_to({{0}}, {digits})", float if a.type is float else int)
        case 13 | 14:
            return plain(f"{random.choice([*UNARY.split(), 'float'])}({{0}})", float)
        case 15:
            return plain(
                random.choice(["math.pow", "atan2", "fmod", "hypot", "log", "remainder", "nextafter"]) + "({0}, {1})",
                float,
            )
        case 16:
            return plain(
                random.choice(["isnan({0})", "isinf({0})", "isfinite({0})", "bool({0})", "isclose({0}, {1})"]), bool
            )
        case 17:
            items = random.sample(INTS + FLOATS[:-3], random.choice([1, 3, 40]))
            return of(f"{{0}} in {items}", f"among({{0}}, {items})", bool)
    return plain("~ +{0}", int) if a.type is not float else plain("copysign(2.5, {0} if {0} == {0} else 1.0)", float)


def rows(random, count):
    """Half awkward, half ordinary."""

    def value(type, awkward):
        if type is bool:
            return random.random() < 0.5
        if awkward and random.random() < 0.8:
            return random.choice(INTS if type is int else FLOATS)
        return random.randint(-20, 50) if type is int else round(random.uniform(-4, 9), random.choice([1, 3, 17]))

    return [tuple(value(type, index % 2) for type in TYPES.values()) for index in range(count)]

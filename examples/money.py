"""Fixed-point money for formulas, as a pack from outside pinfold. Run this file to see it at work.

Python holds an amount as a `Money`, and machine code as its number of cents.
"""

import operator
import re
from dataclasses import dataclass
from functools import partial

from pinfold.extend import BOOL, STR, W64, Determinism, Effect, Pack, Trait, Type, TypeTrait, declare, words


@dataclass(frozen=True, order=True, slots=True)
class Money:
    cents: int

    def __post_init__(self):
        if type(self.cents) is not int:
            raise TypeError("an amount is a whole number of cents")
        if not W64.holds(self.cents):
            raise OverflowError("the amount does not fit in 64 bits")

    @classmethod
    def parse(cls, text):
        if not re.fullmatch(r"-?[0-9]{1,17}\.[0-9]{2}", text):
            raise ValueError(f"{text!r:.40} is not an amount such as '19.99'")
        return cls(int(text.replace(".", "")))

    def __str__(self):
        return f"{'-' * (self.cents < 0)}{abs(self.cents) // 100}.{abs(self.cents) % 100:02}"


cents_of = operator.attrgetter("cents")
MONEY = Type(
    "money",
    TypeTrait.NUMERIC | TypeTrait.IMMUTABLE,
    holds=lambda value: type(value) is Money,
    zero=Money(0),
    carrier=W64,
    encode=cents_of,
    decode=Money,
)
PACK = Pack("money", [MONEY], classes={Money: MONEY})

# Effects, determinism and traits are claims. They count once the host passes trusted={"money"}.
exact = partial(declare, PACK, effects=Effect.PURE, determinism=Determinism.DETERMINISTIC)
checked = partial(exact, effects=Effect.MAY_TRAP)


def percent(amount, rate):
    """To the nearest cent, with halves away from zero."""
    hundredths = Money(amount.cents * rate).cents
    return Money((abs(hundredths) + 50) // 100 * (1 if hundredths >= 0 else -1))


def native_percent(cents, rate):
    hundredths = words.CHECKED_MUL(cents, rate)
    carry = words.W.sdiv(words.W.srem(hundredths, 100), 50)
    return words.W.add(words.W.sdiv(hundredths, 100), carry)


# This one has no expansion: on a literal it is folded to a constant, which is all that machine code needs.
checked("money.parse", [STR], MONEY, Money.parse, spelled="money")
exact("money.from_cents", [W64], MONEY, Money, lambda cents: cents, "cents")
exact("money.cents", [MONEY], W64, cents_of, lambda cents: cents, "@cents")
checked("money.percent", [MONEY, W64], MONEY, percent, native_percent, "percent")
checked(
    "money.add", [MONEY, MONEY], MONEY, lambda a, b: Money(a.cents + b.cents), words.CHECKED_ADD, "+",
    traits=Trait.COMMUTATIVE | Trait.IDENTITY, identity=Money(0),
)  # fmt: skip
checked("money.sub", [MONEY, MONEY], MONEY, lambda a, b: Money(a.cents - b.cents), words.CHECKED_SUB, "-")
checked(
    "money.times", [MONEY, W64], MONEY, lambda a, n: Money(a.cents * n), words.CHECKED_MUL, "*",
    traits=Trait.IDENTITY, identity=1,
)  # fmt: skip
checked("money.times_left", [W64, MONEY], MONEY, lambda n, a: Money(n * a.cents), words.CHECKED_MUL, "*")
for spelling, compare, native in (
    ("==", operator.eq, words.W.eq),
    ("!=", operator.ne, words.W.ne),
    ("<", operator.lt, words.W.slt),
    ("<=", operator.le, words.W.sle),
    (">", operator.gt, words.W.sgt),
    (">=", operator.ge, words.W.sge),
):
    exact(f"money.{compare.__name__}", [MONEY, MONEY], BOOL, compare, native, spelling, traits=Trait.COMPARISON)


if __name__ == "__main__":
    import pinfold

    total = pinfold.formula(
        'price * qty + percent(price * qty, 19) + (money("4.90") if price * qty < money("50.00") else cents(0))',
        {"price": Money, "qty": int},
        packs=[PACK],
        trusted={"money"},
        backend="native",
    )
    print(total(Money.parse("19.99"), 2))
    print(*total.columns({"price": [Money(1999), Money(250)], "qty": [3, 1]}))

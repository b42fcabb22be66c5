"""Generated patterns and texts, on which `re` must give Python's answer or refuse. PINFOLD_THOROUGH runs many more."""

import os
import random
import re

import pytest

import pinfold
from pinfold.packs.library import regex_engine

pytest.importorskip("re2")

ROUNDS = 20_000 if os.environ.get("PINFOLD_THOROUGH") else 300
ATOMS = [
    *"aaabbbAks1 éßİσ", ".", r"\n", r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", "[ab]", "[^a]", "[a-zé]", r"[^\W\d]",
    r"(?:\w+\b)", r"[\s\S]", r"[^\s\S]", r"\ud800", r"[\U00010400-\U00010427]",
]  # fmt: skip
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", ""]
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{0,2}", "{1,2}?", "{2,}", "{0}"]
OPENINGS = ["(", "(", "(", "(?:", "(?:", "(?i:", "(?s:", "(?m:", "(?-i:"]
ALPHABETS = ["ab", "ab \n", "aAb1 \n_", "abéÉß \n٣\x1c\u212a\u017fİ\u0131ςΣ\ud800\U00010428\xa0"]
TEXT = """
import re
def described(m):
    return m and [m.span(group) for group in range(m.re.groups + 1)]
def observe(pattern, flags, text, pos, endpos):
    p = re.compile(pattern, flags)
    return [
        [described(each(text)) for each in (p.search, p.match, p.fullmatch)],
        [described(each(text, pos, endpos)) for each in (p.search, p.match, p.fullmatch)],
        [described(m) for m in p.finditer(text)], p.findall(text, pos, endpos),
        p.split(text), p.subn("-", text), p.sub(r"<\\g<0>>", text, 2),
    ]
def last(pattern, flags, text, pos, endpos):
    return [m.lastindex for m in re.finditer(pattern, text, flags)]
"""


def pattern_of(generator, depth):
    def item():
        roll = generator.random()
        if roll < 0.15:
            return generator.choice(ANCHORS)
        text = generator.choice(ATOMS if generator.random() < 0.5 else "ab.")
        if roll < 0.5 and depth:
            text = f"{generator.choice(OPENINGS)}{pattern_of(generator, depth - 1)})"
        return text + (generator.choice(REPEATS) if generator.random() < 0.45 else "")

    choices = generator.choice([1, 1, 1, 2, 2, 3])
    return "|".join("".join(item() for _ in range(generator.randint(1, 3))) for _ in range(choices))


def differences(seed, rounds):
    """The calls that differ, and the share of all calls that were answered."""
    generator, python, found, answered, calls = random.Random(seed), {}, [], 0, 0
    exec(TEXT, python)
    program = pinfold.program(TEXT, language="py", backend="python")
    for _ in range(rounds):
        pattern = pattern_of(generator, generator.randint(0, 2))
        flags = sum(flag.value for flag in (re.I, re.M, re.S, re.A) if generator.random() < 0.2)
        for alphabet in ALPHABETS:
            text = "".join(generator.choices(alphabet, k=generator.randint(0, 8)))
            arguments = pattern, flags, text, *sorted(generator.randint(-1, 9) for _ in range(2))
            for name in ("observe", "last"):
                calls += 1
                try:
                    answer = program[name](*arguments)
                except pinfold.Trap as trap:
                    if "does not take" not in str(trap):
                        raise
                    continue
                answered += 1
                if answer != python[name](*arguments):
                    found.append((name, *arguments))
    return found, answered / calls


@pytest.mark.parametrize("only_re2", [False, True])
def test_no_answer_differs(monkeypatch, only_re2):
    if only_re2:
        monkeypatch.setattr(regex_engine, "_MOST_WASTE", 0)
    found, answered = differences(int(only_re2), ROUNDS)
    assert not found
    assert answered > 0.7

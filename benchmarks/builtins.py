"""Each built-in on one large operand of the host's, as bytecode with the default limits on, against CPython's own."""

import random

import pinfold
from benchmarks.report import duration, table, times
from benchmarks.timing import agree, race

SIZE = 200_000
EXPRESSIONS = """
    -1 in ints; 'none' in words; ints.count(7); words.index(words[-1]); ints == same; sum(ints); sum(floats); min(ints)
    max(floats); max(words); sorted(ints); sorted(words); sorted(pairs); sorted(words, key=len); any(zeros); all(words)
    len(list(ints)); len(tuple(ints)); len(set(ints)); len(set(words)); len(dict(pairs)); len(table.copy()); ints[::-1]
    len(list(zip(ints, words))); len(list(enumerate(ints))); len(list(reversed(ints))); len(list(table.items()))
    sum(range(len(ints))); len(list(map(str, ints))); len(list(filter(None, ints))); len(members | others)
    len(members & others); table == table; ','.join(words); len(text.split()); text.upper(); text.replace('a', 'bc')
    text.count('ab'); len(repr(ints)); len(Counter(words)); len(ints + ints)
"""
IMPORTS = "from collections import Counter\n"


def operands():
    generator = random.Random(3)
    ints = [generator.randrange(1, 10**6) for _ in range(SIZE)]
    words = [f"{each:x}" for each in ints[:-1]] + ["last"]
    return {
        "ints": ints,
        "same": [each + 0 for each in ints],
        "zeros": [0] * SIZE,
        "floats": [each / 7 for each in ints],
        "words": words,
        "pairs": list(zip(ints, words, strict=True)),
        "table": dict(zip(words, ints, strict=True)),
        "members": set(ints[: SIZE // 2]),
        "others": set(ints[SIZE // 2 :]),
        "text": " ".join(words),
    }


def run():
    data, rows = operands(), []
    for expression in (each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";")):
        names = [name for name in data if name in compile(expression, "", "eval").co_names]
        text, cpython = f"{IMPORTS}def f({', '.join(names)}):\n    return {expression}", {}
        exec(text, cpython)
        functions = {"pinfold": pinfold.program(text, language="py", backend="python").f, "CPython": cpython["f"]}
        given = [data[name] for name in names]
        rivals = {rival: lambda each=each, given=given: each(*given) for rival, each in functions.items()}
        agree(expression, {rival: function() for rival, function in rivals.items()})
        timed = race(rivals, rounds=3)
        rows.append([f"`{expression}`", *map(duration, timed.values()), timed["pinfold"] / timed["CPython"]])
    rows = [[*row[:-1], times(row[-1])] for row in sorted(rows, key=lambda row: -row[-1])]
    table(f"Built-ins on {SIZE:,} items", ["expression", "pinfold", "CPython", "times as long"], rows)

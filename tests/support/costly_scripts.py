"""Costly Python statements, as a formula ("script") or a program ("py"), in the notation of `costly_texts`.

Here ↵ also ends a line, and ⟨statements⟩ are an indented block. Expressions are those of formulas and more. The calls
of the library are derived from its table. Statements assign to `x`, `s` and `v`, and change the containers.
"""

import re
from functools import cache

from pinfold.packs.builtins import Trait
from pinfold.packs.generals import MODULES
from support.costly_texts import FORMULAS, grammar_of, written
from support.library_calls import CAUGHT, GENERALS, NAMES, Made, guesses, row_of, shapes_of, statement_of

SCRIPT_LANGUAGES = ("script", "py")

_LEAST_LENGTH = 150
"""Characters that the lines around the statements take."""
_CONTAINERS = "v = 0 ↵ ys = [] ↵ t = {} ↵ m = set() ↵ q = deque()"
_IMPORTS = f"""import {", ".join(sorted(MODULES))}
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, timedelta
from decimal import Decimal
from math import comb, dist, erf, exp, factorial, fmod, fsum, gamma, gcd, hypot, lcm, log, perm, sin, sqrt
def matches(text, pattern):
    return re.search(pattern, text) is not None
"""

_STATEMENTS = grammar_of(
    script=f"a = numpy.zeros(64, int) ↵ {_CONTAINERS} ↵ `statement` ↵ `statement` ↵ `result`",
    py=f"""def f(a, n): ⟨x = 1 ↵ y = 1.5 ↵ s = 'aaa' ↵ d = Decimal('1.1') ↵ xs = [0, 1, 2] ↵ {_CONTAINERS}
        + ↵ `statement` ↵ `statement` ↵ return `result`⟩""",
    numeric="""
        x = (x * 31 + n) % 1000003
        a[x & 63] = x
        `numeric` ↵ `numeric`
        «`numeric` ↵ »
        for i in range(`size`): ⟨`numeric`⟩
        for i in range(0, len(a), 512): ⟨a[i] = x⟩ `numeric`
        while x != -1: ⟨`numeric`⟩
        if x == 0: ⟨x = 1⟩ «elif x == §: ⟨`numeric`⟩»
        x = gcd(x, n) + int(sin(x) * 9) + pow(x, n, 1000003) % 2
        w¤ = numpy.zeros(`size`) ↵ w¤[x % len(w¤)] = x ↵ `numeric`
        def g¤(n): ⟨return 1 if n < 2 else (g¤(n - 1)« + g¤(n - 2)») % 99⟩ x = g¤(`size`)""",
    result="x\nx\nv\n[s, ys, t, m]",
    statement="""
        x += 1
        v = `thing`
        `growth`
        `loop`
        `loop`
        `loop`
        `handler`
        `function`
        `function`
        `repeated`
        `repeated`
        `repeated`
        `statement` ↵ `statement`
        «`statement` ↵ »
        if `bool`: ⟨`statement`⟩ else: ⟨`statement`⟩
        if x == 0: ⟨x = 1⟩ «elif x == §: ⟨`statement`⟩»
        «w¤_# = x + # ↵ » `statement` ↵ «x ^= w¤_# ↵ »
        «w¤_# = 0 ↵ » w¤_¶ = `thing` ↵ for i in range(`size`): ⟨«w¤_# = w¤_§ ↵ »⟩
        «w¤_#, »*v = `iterable`
        «v = »`thing`
        assert `bool`, `thing`""",
    loop="""
        for i in range(`size`): ⟨`growth`⟩
        for i in range(`size`): ⟨`growth`⟩
        while True: ⟨`growth` ↵ x += 1⟩
        for i in range(`size`): ⟨`statement`⟩
        for i in range(2): ⟨`loop`⟩
        for v in `iterable`: ⟨`statement`⟩ else: ⟨x += 1⟩
        while `bool`: ⟨`statement` ↵ if `bool`: ⟨break⟩⟩
        for i in range(`size`): ⟨«if x == #: ⟨continue⟩» `statement`⟩
        ys.append(0) ↵ for v in ys: ⟨ys.append(`thing`)⟩
        for i in range(0, len(a), 512): ⟨a[i] = x⟩
        for i in range(`size`): ⟨x = (x * 31 + i) % 1000003⟩""",
    growth="""
        ys.append(`thing`)
        ys.insert(0, x)
        ys.extend(`iterable`)
        ys[:0] = [x, s]
        ys.append(ys[:])
        ys.append(x) ↵ v = `scan`
        ys.append(len(ys) * 0.5) ↵ ys.sort()
        heapq.heappush(ys, `key`)
        t[len(t)] = `thing`
        t[(len(t), `key`)] = x
        t[Decimal(len(t)) * (2**61 - 1)] = x ↵ v = `scan`
        m.add(str(len(m)) + s)
        m.add(len(m) << 32) ↵ v = `scan`
        q.append(`thing`)
        q.appendleft(x) ↵ v = `scan`
        s += `str`
        s = 'a' + s
        v = [v]
        v = (v, v)
        v = {'k': v}
        v = [x] ↵ v.append(v) ↵ v.append(`thing`)
        v = lambda v=v: v
        v = ValueError(v)
        v = functools.partial(max, v)
        v = iter([v])
        v = deque([v])""",
    scan="""
        -1 in ys
        ys.count(-1)
        ys == ys[:]
        str(ys)
        t.copy()
        t == dict(t)
        list(OrderedDict(t))
        m | m
        sorted(m)
        q[len(q) // 2]
        copy.deepcopy([ys, t, v])
        json.dumps([ys, v])""",
    handler="""
        try: ⟨`statement`⟩ except Exception: ⟨`statement`⟩
        try: ⟨`handler`⟩ finally: ⟨`statement`⟩
        try: ⟨x += 1⟩ finally: ⟨`handler`⟩
        try: ⟨`failure`⟩ except Exception as error¤: ⟨ys.append(error¤) ↵ `statement`⟩
        try: ⟨`failure`⟩ «except KeyError: ⟨x += #⟩» except BaseException: ⟨`statement`⟩ else: ⟨x = 0⟩
        for i in range(`size`): ⟨try: ⟨`failure`⟩ except Exception as error¤: ⟨v = error¤ ↵ `growth`⟩⟩
        while True: ⟨try: ⟨`statement`⟩ except BaseException: ⟨pass⟩ finally: ⟨continue⟩⟩
        for i in range(`size`): ⟨try: ⟨try: ⟨`failure`⟩ finally: ⟨`failure`⟩⟩ except Exception: ⟨pass⟩⟩""",
    failure="""
        raise ValueError(`thing`)
        raise ValueError(v)
        x = 1 // (x - x)
        v = {}[`key`]
        v = int(`str`)
        v = ys.index(`thing`)""",
    function="""
        def g¤(x, s, v): ⟨`statement` ↵ return v⟩ v = g¤(x, s, v)
        def g¤(x, s, v): ⟨`function` ↵ return v⟩ v = g¤(x, s, v)
        def g¤(n, x, s, v): ⟨if n < 1: ⟨return 0⟩ `statement` ↵ return g¤(n - 1, x, s, v) + 1⟩ x = g¤(`size`, x, s, v)
        def g¤(n): ⟨return 1 if n < 2 else g¤(n - 1)« + g¤(n - 2)»⟩ x = g¤(`size`)
        def g¤(n): ⟨try: ⟨return g¤(n + 1)⟩ finally: ⟨g¤(n + 1)⟩⟩ g¤(0)
        def g¤(n): ⟨if n < 1: ⟨`failure`⟩ try: ⟨g¤(n - 1)⟩ except Exception: ⟨raise⟩⟩ g¤(`size`)
        def g¤(n): ⟨«w# = `thing` ↵ » return [g¤(n + 1)«, w#»]⟩ g¤(0)
        @functools.cache ↵ def g¤(n): ⟨return `thing` if n < 1 else [g¤(n - 1), g¤(n // 2)]⟩ v = g¤(`size`)
        @functools.lru_cache(`size`) ↵ def g¤(n): ⟨return `thing`⟩ for i in range(`size`): ⟨g¤(i)⟩
        def g¤(*p, **k): ⟨return g¤(*p, *p, x, **k)⟩ g¤(«k#=0, »)
        def g¤(«p#=0, »): ⟨return [«p#, »]⟩ for i in range(`size`): ⟨ys.append(g¤(p0=i))⟩
        def g¤(w): ⟨def h(): ⟨nonlocal w ↵ w = [w, `thing`]⟩ return h⟩ for i in range(`size`): ⟨v = g¤(v) ↵ v()⟩
        def g¤(w): ⟨return lambda: w() + 1⟩ v = lambda: 0 ↵ for i in range(`size`): ⟨v = g¤(v)⟩ x = v()
        def g¤_0(n): ⟨return n⟩ «def g¤_§(n): ⟨return g¤_#(n) + g¤_#(n + 1)⟩» x = g¤_¶(x)
        def g¤(w): ⟨return lambda n: w(w(n))⟩ «@g¤ ↵ » def h¤(n): ⟨return n + 1⟩ x = h¤(x)
        v = «lambda: »x""",
    iterable="""
        `items`
        ys
        range(`size`)
        itertools.count()
        itertools.repeat(`thing`)
        itertools.cycle(`iterable`)
        itertools.chain(`iterable`«, `iterable`»)
        itertools.product(`iterable`, repeat=`size`)
        itertools.permutations(`iterable`)
        itertools.accumulate(`iterable`)
        itertools.groupby(`iterable`)
        itertools.islice(`iterable`, `size`, None)
        itertools.tee(`iterable`)[0]
        enumerate(`iterable`)
        zip(`iterable`«, `iterable`»)
        map(`callable`, `iterable`)
        filter(`callable`, `iterable`)
        (`thing` for c in `iterable`)
        (c for c in `iterable` if `bool`)
        re.finditer(`pattern`, `str`)""",
    callable="str\nbool\n(lambda *p: 0)\n(lambda *p: p)\n(lambda *p: `thing`)\n(lambda *p: ys.append(p))",
    thing="""
        x
        v
        `any`
        `size`
        `str`
        `list`
        `value`
        `iterable`
        `callable`
        `collection`(`iterable`)
        numpy.zeros(`size`)""",
    collection="list\nset\nsorted\ndeque\nCounter\ncollections.OrderedDict.fromkeys",
    repeated="""
        `call` ↵ `use`
        `call` ↵ `use`
        for i in range(`size`): ⟨try: ⟨`call` ↵ `use`⟩ except Exception: ⟨pass⟩⟩""",
    use="v = result\nys.append(result)\nys.append(result)\nys.extend(result)\nv = str(result)",
)
# Only code on numbers and arrays can become machine code.
_STATEMENTS["py"] = _STATEMENTS["py"] * 4 + ["def f(a, n): ⟨x = 1 ↵ `numeric` ↵ `numeric` ↵ return x⟩"]
_RECURSIONS = [
    "list(map(g¤, [n - 1]))", "sorted([n, n], key=g¤)", "sum(g¤(c) for c in [n])", "re.sub('a', g¤, 'a')",
    "functools.reduce(lambda p, c: g¤(c), [n, n])", "defaultdict(lambda: g¤(n))[0]", "json.dumps(g¤, default=g¤)",
    "next(itertools.groupby([n], g¤))", "heapq.nsmallest(1, [n, n], key=g¤)",
]  # fmt: skip
"""The ways in which a function can come to call itself by way of the library."""
_STATEMENTS["function"] += [f"def g¤(n): ⟨return {each}⟩ v = g¤(`size`)" for each in _RECURSIONS]

_OPERAND = re.compile(rf"(?<![\w.])[{NAMES}](?![\w=])")


def _calls(language):
    """Each shape of each general row, with likely operands and with each of them replaced. It may loop on them."""
    for general in GENERALS.values():
        row = row_of(general)
        if row.refusal or (Trait.PROGRAMS_ONLY in row.traits and language != "py"):
            continue
        for shape in shapes_of(general):
            likely = [each.text if type(each) is Made else repr(each) for each in next(guesses(general, shape), ())]
            call = _OPERAND.sub(lambda name: f"p_{name[0]}", statement_of(shape.text))
            for place in range(-1, len(likely)) if shape.is_direct else ():
                operands = ["`thing`" if at == place else each for at, each in enumerate(likely)]
                setup = "".join(f"p_{name} = {each} ↵ " for name, each in zip(NAMES, operands, strict=False))
                yield setup + call
                yield f"{setup}for i in range(`size`): ⟨{call} ↵ ys.append(result)⟩"


@cache
def _grammar(language):
    """A program has no inputs, so the expressions that name many are left out."""
    expressions = {sort: [each for each in lines if "v#" not in each] for sort, lines in FORMULAS.items()}
    return expressions | _STATEMENTS | {"call": list(_calls(language))}


def _indented(text):
    lines, depth = [], 0
    for piece in re.split("([↵⟨⟩])", text):
        if piece in ("⟨", "⟩"):
            depth += 1 if piece == "⟨" else -1
        elif piece.strip("↵ "):
            lines.append(" " * depth + piece.strip())
    return "\n".join(lines)


def generate_script(random, language, room):
    """A formula with the inputs that `generate` gives one, or a program with a function `f` of an array and an int."""
    text = _indented(written(random, _grammar(language), language, room + _LEAST_LENGTH))
    if "caught(" in text:
        text = f"{CAUGHT}\n{text}"
    return _IMPORTS + text if language == "py" else text

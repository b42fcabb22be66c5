"""A generator of programs in Python: loops, aliasing, closures, exceptions, and variables that change their type.

A program prints as it goes. It knows only a little of each variable's type, so most of it runs and some of it fails.
Each loop and each call takes from a shared count, so it always ends.

`function` writes the same without effects, so that it can be machine code, and `calls` draws its arguments.
"""

import random

NUMBERS, TEXTS, LISTS, TABLES, ANYTHING = ["a", "b", "c"], ["s", "t"], ["xs", "ys"], ["d", "e"], ["u", "v"]
ERRORS = [
    "ValueError",
    "TypeError",
    "KeyError",
    "IndexError",
    "ZeroDivisionError",
    "LookupError",
    "Exception",
    "NameError",
]
START = """\
budget = [60]
def more():
    budget[0] -= 1
    return budget[0] > 0
def note(x):
    print("note", x)
    return x
a, b, c = {}, {}, {}
s, t, u, v = "ab", "", None, 1
xs, ys, d, e = [3, 1, 2], [], {{"a": 1, 2: 0}}, {{}}
"""
EXPRESSIONS = {
    "N": """N + N; N - N; N * I % 97; N // N; N % N; N / 2; -N; abs(N); min(N, N); max(N, N, N); len(L); len(S)
        len(D); L[I]; D.get(K, N); sum(L); int(N); round(N); (N if B else N); (N or N); (N and N); note(N)
        L.count(N); F; sum(x * N for x in L if B); max(L, default=N); L.pop(); (c := N); int(B); D[K]; S.find(S)
        next(iter(L), N); (lambda p, q=N: p - q)(N); max(L, key=lambda x: -x); 2 ** (I - 1); ord(S[0])
        D.setdefault(K, N); int(S)""",
    "S": """(S + S)[:9]; S.upper(); S[I:]; S[::-1]; str(N); f"{a}{b:>3}"; S * (I % 3); S.replace("a", "b")
        (S or S); "-".join(str(x) for x in L)[:9]; repr(A)[:9]; (S if B else S); S.strip("a"); S[I]; "%s" % N
        type(A).__name__""",
    "L": """sorted(D.values(), reverse=True); [min(iter(L), default=N)]; [sum(reversed(L), start=N)]
        [N, N]; []; (L + L)[:6]; L[I:]; L[::-1]; sorted(L); [x + N for x in L if B]; list(range(I)); [N] * I
        [*L, N][:6]; list(map(lambda x: x * N, L)); list(filter(None, L)); [p * q for p, q in zip(L, L)]
        list(D.values()); (L if B else L); (L or L); [i + x for i, x in enumerate(L)]
        sorted(L, key=abs, reverse=B); L.copy(); list(x + y for x in L[:2] for y in L[:2] if x != y)
        [g() for g in [lambda: x + a for x in L]]; list(reversed(L)); sorted({int(x) % 5 for x in L})
        list(iter(x - b for x in L))""",
    "D": """{K: N}; {K: N, K: N}; {**D, K: N}; dict(D); D | D; {x: N for x in L}; dict(zip(S, L))""",
    "B": """N < N; N == N; N <= N < N; N != N; not A; B and B; B or B; N in L; K in D; S < S; S == S; S in S
        A is None; A == A; any(x > N for x in L); all(L); isinstance(A, int); isinstance(A, (str, list)); L == L
        L is L; S.isdigit(); N not in (1, 2); bool(A)""",
    "A": """N; N; S; L; D; B; None; (N, S); (A if B else A); (A or A); (A and A); [A]""",
    "K": """I; I; S; (I, I); B""",
}
LEAVES = {
    "N": [*NUMBERS * 3, "0", "1", "2", "7", "-3", "0.5", "2.0", "True"],
    "S": [*TEXTS * 2, '"a"', '"12"', '""', '"é b"'],
    "L": LISTS,
    "D": TABLES,
    "B": ["a < b", "c", "u", "xs", "True"],
    "A": [*ANYTHING * 2, "a", "s", "xs", "None"],
    "I": ["0", "0", "1", "1", "2", "3", "-1"],
    "K": ["1", "2", '"a"'],
}
SIMPLE = """n = N; n = N; n += N; n -= N; n %= 7; z = S; z += S[:3]; z = z + S[:2]; l = L; l = L; l += L[:2]
        m = D; w = A; w = A; w = N; w += N; n, n = N, N; n, z = w, S; n, *l = L; l[I] = N; l[I] += N; m[K] = N
        m[K] = m.get(K, 0) + 1; l.append(N); l.append(N); l.extend(L[:2]); l.insert(I, N); l.sort(); l.reverse()
        del l[I]; m.pop(K, None); m.update(D); l[I:I] = [N]; n = w = N; l[I], l[I] = l[I], l[I]; print(A, A)
        print(N, S); print(L, D); assert B, S"""


def _listed(text):
    return [each.strip() for each in text.replace("\n", ";").split(";")]


SHAPES = {kind: _listed(text) for kind, text in EXPRESSIONS.items()}
STATEMENTS = _listed(SIMPLE)
TARGETS = {"n": NUMBERS, "z": TEXTS, "l": LISTS, "m": TABLES, "w": ANYTHING}
EVERY = [*NUMBERS, *TEXTS, *LISTS, *TABLES, *ANYTHING]


class Writer:
    leaves, shapes, statements = LEAVES, SHAPES, STATEMENTS
    say, caught, outermost = "print", "print(type(error).__name__)", "global"
    confusion = 0.015
    """How often an expression is of any type, whichever was wanted."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.functions = []
        self.count = 0
        self.may_assign = True

    def fill(self, shape, depth):
        """The shape with an expression for each capital letter that stands alone, and a variable for each target."""
        outer, chosen, out = self.may_assign, {}, []
        self.may_assign &= " for " not in shape and "lambda" not in shape
        for index, letter in enumerate(shape):
            around = shape[max(index - 1, 0) : index] + shape[index + 1 : index + 2]
            if any(each.isalnum() or each in '_"%' for each in around):
                out.append(letter)
            elif letter in TARGETS:
                fresh = self.random.choice(TARGETS[letter])
                out.append(fresh if letter == "n" else chosen.setdefault(letter, fresh))
            else:
                out.append(self.expression(letter, depth - 1) if letter in LEAVES or letter == "F" else letter)
        self.may_assign = outer
        return "".join(out)

    def expression(self, kind, depth):
        choice, chance = self.random.choice, self.random.random
        if kind == "F":
            if not self.functions:
                return "1"
            return self.fill(choice(self.functions) + choice(["(N)", "(N)", "(N, L)", "(xs=L, a=N)", "(*[N])"]), depth)
        if kind != "I" and chance() < self.confusion:
            kind = "A"
        if depth <= 0 or kind not in SHAPES or chance() < 0.3:
            leaf = choice(self.leaves[kind])
            return f"({leaf})" if leaf[0] in "-0123456789" or " <" in leaf else leaf
        shape = choice(self.shapes[kind])
        return "a" if ":=" in shape and not self.may_assign else f"({self.fill(shape, depth)})"

    def block(self, depth, context):
        lines = [line for _ in range(self.random.choice([1, 1, 2, 3])) for line in self.statement(depth, context)]
        return [f"    {line}" for line in lines]

    def statement(self, depth, context):
        choice, chance = self.random.choice, self.random.random
        kind = choice(["if", "for", "while", "try", "try", "def"]) if depth and chance() < 0.2 * depth + 0.1 else ""
        if kind:
            return getattr(self, f"_{kind}")(depth - 1, context)
        if chance() < 0.14:
            jumps = ["break", "continue"] * 2 * ("loop" in context) + ["return N", "return A"] * ("def" in context)
            jump = self.fill(choice([*jumps, *self.failures(context)]), 2)
            return [f"if {self.expression('B', 2)}:", f"    {jump}"] if chance() < 0.8 else [jump]
        return [self.fill(choice(self.statements), choice([2, 2, 3]))]

    def failures(self, context):
        return [f"raise {self.random.choice(ERRORS)}(N)", *["raise"] * ("except" in context), "del w"]

    def _else(self, depth, context):
        return ["else:", *self.block(depth, context)] if self.random.random() < 0.35 else []

    def _if(self, depth, context):
        lines = []
        for word in ["if", *["elif"] * self.random.choice([0, 0, 1, 2])]:
            lines += [f"{word} {self.expression('B', 2)}:", *self.block(depth, context)]
        return lines + self._else(depth, context)

    def _for(self, depth, context):
        heads = [
            "n in range(I + 2)",
            "n in range(3, I, -1)",
            "n in L[:4]",
            "n in l",
            "z in S",
            "w in D",
            "w, n in D.items()",
        ]
        head = self.random.choice([*heads, "n, w in enumerate(S)", "n in (x + a for x in L)", "n in range(0, 5, I)"])
        guard = ["    if not more():", "        break"]
        return [
            f"for {self.fill(head, 2)}:",
            *guard,
            *self.block(depth, context | {"loop"}),
            *self._else(depth, context),
        ]

    def _while(self, depth, context):
        head = self.random.choice(
            [["while True:", "    if not more():", "        break"], [f"while more() and {self.expression('B', 2)}:"]]
        )
        return [*head, *self.block(depth, context | {"loop"}), *self._else(depth, context)]

    def _try(self, depth, context):
        lines, handlers = ["try:", *self.block(depth, context)], self.random.choice([0, 1, 1, 1, 2])
        for _ in range(handlers):
            caught = self.random.choice([*ERRORS, "Exception", "Exception", "(TypeError, ValueError)"])
            lines += [
                f"except {caught} as error:",
                f"    {self.caught}",
                *self.block(depth, context | {"except"}),
            ]
        lines += self._else(depth, context) if handlers else []
        return lines + (
            ["finally:", *self.block(depth, context - {"except"})] if not handlers or self.random.random() < 0.3 else []
        )

    def _def(self, depth, context):
        self.count += 1
        name, known = f"f{self.count}", list(self.functions)
        self.functions.append(name)
        others = [each for each in EVERY if each not in ("a", "xs")]
        shared = self.random.sample(others, self.random.choice([0, 3, len(others)]))
        own = [each for each in others if each not in shared]
        starts = {**dict.fromkeys(NUMBERS, "a"), **dict.fromkeys(TEXTS, '"z"'), "ys": "xs", "d": "{}", "e": "{1: 1}"}
        lines = [
            f"def {name}(a, xs={self.random.choice(['[1]', 'ys', 'None'])}):",
            *([f"    {'nonlocal' if 'own' in context else self.outermost} {', '.join(shared)}"] if shared else []),
            "    if not more():",
            "        return 0",
            "    xs = xs or [a]",
            *(f"    {each} = {starts.get(each, 'a')}" for each in own),
            *self.block(depth, frozenset({"def", *["own"] * (not shared)})),
            f"    return {self.expression('N', 2)}",
        ]
        self.functions = [*known, name]
        return [*lines, self.fill(f"{self.say}({name}(N))", 2)]


def program(seed):
    """The text of a program. Most statements of its top level are tried, so that it goes on after a failure."""
    writer = Writer(seed)
    lines = START.format(*(writer.random.choice(["0", "1", "5", "-2", "1.5"]) for _ in NUMBERS)).splitlines()
    for _ in range(writer.random.randint(1, 3)):
        statement = writer.statement(3, frozenset())
        if writer.random.random() < 0.7:
            statement = [
                "try:",
                *(f"    {line}" for line in statement),
                "except Exception as error:",
                "    print(repr(type(error)))",
            ]
        lines += statement
    return "\n".join([*lines, "print(a, b, c, s, t, xs, ys, d, e)", "print(u, v)", ""])


PURE_START = f"""\
def main({", ".join(EVERY)}):
    log, budget = [], [60]
    def more():
        budget[0] -= 1
        return budget[0] > 0
    def note(x):
        log.append(x)
        return x
"""
PURE_END = "    return log, a, b, c, s, t, list(xs), list(ys), dict(d), dict(e), u, v\n"
WITHOUT_PRINT = {
    "print(A, A)": "log.append(A)",
    "print(N, S)": "log.append((N, S))",
    "print(L, D)": "log.append((list(L), dict(D)))",
}
SAFER = {
    "N // N": "N // (N or 3)",
    "N % N": "N % (N or 3)",
    "L[I]": "(L or [N])[-1]",
    "L.pop()": "(L + [N]).pop()",
    "D[K]": "D.get(K, 0)",
    "ord(S[0])": 'ord((S + "я")[0])',
    "int(S)": "int(str(len(S)))",
    "S[I]": '(S + "aß€😀")[I]',
    "max(L, key=lambda x: -x)": "max(L, key=lambda x: -x, default=N)",
    "repr(A)[:9]": "repr(N)[:9]",
    "assert B, S": "assert B or more(), S",
}
MORE = {
    "N": """S.count(S); S.rfind(S); len(S.split()); sum(ord(x) for x in S); len(set(S)); sum(D.values()); round(N, I)
        len(set(L) & set(L)); divmod(N, 7)[I % 2]""",
    "S": """S.lower(); S.title(); S.strip(); S[:I]; S[I:I]; S.center(7, "é"); "".join(sorted(S)); max(S, S)
        S.partition(S or " ")[I % 3]; "·".join(S.split())[:12]; S.replace(S or "é", S)[:12]; f"{s:>5}|{t:.2}|{c:.1f}"
        "".join(x for x in S if B); S.removeprefix(S); S.casefold()""",
    "L": "[ord(x) for x in S]; [len(x) for x in S.split(S or None)]; L[I:I]; L[::2]",
    "D": "{x: S.count(x) for x in S}; {x: y for x, y in D.items() if B}; dict.fromkeys(S, N); D.copy()",
    "B": "S.startswith(S); S.endswith(S); S.isalpha(); S >= S; L < L; D == D; (N, S) < (N, S)",
}
WORDS = ["ab", "é b", "Straße", "12", "日本語 a", "😀xa😀", "Ça Va", "ǅяa\xa0b", "a", "aéaé€aéaé€ ab", ""]


def _mostly_safe(shapes):
    """Each shape several times, of which one that often fails is itself only once."""
    return [WITHOUT_PRINT.get(each, each) for shape in shapes for each in [shape, *[SAFER.get(shape, shape)] * 7]]


class PureWriter(Writer):
    leaves = LEAVES | {"S": [*TEXTS * 4, *LEAVES["S"], '"ß😀"']}
    shapes = SHAPES | {kind: _mostly_safe(SHAPES[kind] + _listed(text)) for kind, text in MORE.items()}
    statements = _mostly_safe(STATEMENTS)
    say, caught, outermost = "log.append", 'log.append("caught")', "nonlocal"
    confusion = 0.002

    def failures(self, context):
        return super().failures(context) if self.random.random() < 0.1 else ["log.append(N)"]


def function(seed):
    """The text of a program whose `main` records into a list, and returns that with its variables."""
    writer = PureWriter(seed)
    lines = [line for depth in (1, 2, 0) for line in writer.statement(depth, frozenset())]
    return PURE_START + "".join(f"    {line}\n" for line in lines) + PURE_END


def calls(seed, count):
    """Arguments for `main`. Each keeps its type from call to call, so that few compiles serve them all."""
    draw = random.Random(seed)

    def whole():
        return draw.choice([0, 1, 2, 5, -2, draw.randint(-999, 999)])

    def real():
        return draw.choice([0.0, 1.0, 1.5, -0.25, round(draw.uniform(-99, 99), 2)])

    def text():
        return draw.choice(WORDS)

    def items(of):
        return lambda: [of() for _ in range(draw.choice([4, 4, 5, 7]))]

    def table(keys):
        return lambda: {key: whole() for key in keys}

    numbers = [draw.choice([whole, whole, real]) for _ in NUMBERS]
    lists = [items(draw.choice([whole, whole, whole, real])) for _ in LISTS]
    tables = [table(draw.choice([["a", 2], [1, 2, 0], ["é", "a", "ab"]])) for _ in TABLES]
    others = [draw.choice([whole, whole, real, text, lambda: None]) for _ in ANYTHING]
    return [[each() for each in [*numbers, text, text, *lists, *tables, *others]] for _ in range(count)]

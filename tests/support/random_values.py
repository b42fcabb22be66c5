"""Random formulas over text, decimals, dates, containers and None, and what CPython makes of them."""

import ast
import math
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

TEXTS = ["", "a", "ab", " Ab c ", "a,b,,c", "12", "-1.50", "Straße", "İi", "😀x", "2024-02-29", "a\nb", "b\0"]
DECIMALS = [*map(Decimal, ["0", "-0.00", "1", "19.99", "-2.5", "0.125", "1E+3", "123456789012345678901234567.895"])]
DAYS = [date(2024, 2, 29), date(1969, 12, 31), date(2000, 1, 1), date(2023, 12, 31), date.min, date.max]
TIMES = [datetime(2024, 2, 29, 23, 59, 59, 999_999), datetime(1969, 12, 31, 12), datetime(2001, 9, 1), datetime.max]
SPANS = [
    timedelta(),
    timedelta(1),
    timedelta(-1, 1, 1),
    timedelta(hours=36),
    timedelta(microseconds=-1),
    timedelta(4e5),
]
INTS = [0, 1, 2, 3, -1, -7, 12]

FIELDS = {
    "i": (int, INTS),
    "x": (float, [0.0, -0.0, 1.5, -2.25, 0.1, 1e300, math.inf, math.nan]),
    "flag": (bool, [True, False]),
    "s": (str, TEXTS),
    "t": (str, TEXTS),
    "m": (Decimal, DECIMALS),
    "n": (Decimal, DECIMALS),
    "d": (date, DAYS),
    "e": (date, DAYS),
    "at": (datetime, TIMES),
    "span": (timedelta, SPANS),
    "oi": (int | None, [None, 0, 5]),
    "os": (str | None, [None, "", "ab"]),
    "om": (Decimal | None, [None, Decimal("0.0"), Decimal("7.25")]),
    "od": (date | None, [None, date(2024, 3, 1)]),
    "ints": (list, [[], [3], [2, -1, 2, 0], [1, 2, 3]]),
    "words": (list, [[], ["a"], ["b", "", "ab", "É"]]),
    "stock": (dict, [{}, {"a": 1}, {"ab": 0, "a": -2, "": 3}]),
    "lines": (list, [[], [{"q": 2, "p": Decimal("1.10")}], [{"q": 0, "p": Decimal(3)}, {"q": 1}]]),
}
TYPES = {name: cls for name, (cls, _) in FIELDS.items()}

# A capital stands for a formula of that kind.
_LEAVES = {
    "I": "i; i; oi; 0; 2; -1",
    "F": "x; x; float('0.5')",
    "B": "flag; True; oi is None; os is not None",
    "S": "s; t; s; os; 'a'; ''; ','; 'ß'",
    "M": "m; n; om; Decimal('0.10')",
    "D": "d; e; od; date(2024, 1, 31)",
    "T": "at; datetime(2024, 1, 1, 6, 30)",
    "P": "span; timedelta(days=2); timedelta(hours=-5, minutes=1)",
    "L": "ints; [1, 2]",
    "W": "words; ['a', 'b']",
    "K": "stock; {'a': 1, 'b': 2}",
    "Z": "start; end",
}
_FORMS = {
    "I": """I + I; I * I; I // I; I % I; -I; len(S); len(L); len(K); S.find(S); S.count(S); S.rindex(S); int(S); int(M)
        round(M); floor(M); D.year; D.month; T.day; D.weekday(); T.isoweekday(); D.toordinal(); T.hour; T.microsecond
        P.days; P.seconds; P // P; (D - D).days; L[I]; K[S]; K.get(S, I); K.a; K['ab']; sum(L); max(L); prod(L)
        min(L, default=I); L.count(I); W.index(S); sum(v * I for v in L if B); sum(K.values()); min(I, I, I)
        len({v % 2 for v in L}); (I, I)[I]; sum(line.q for line in lines); max(len(w) for w in W); abs(I)""",
    "F": "F + F; F * I; I / I; float(M); float(S); P / P; P.total_seconds(); sqrt(M); fsum(L); round(F, I)",
    "B": """S == S; S != S; S < S; S >= S; S in S; S not in W; S in K; S in ('a', 'ab', None); S in [S, S]; 'a' in S
        S.startswith(S); S.endswith(('b', 'c ')); S.isdigit(); S.islower(); M == M; M < M; M >= I; I != M; M < F
        D < D; D == D; D <= D <= D; D != D; T > T; P < P; P == P; I in L; I not in {0, 5}; I in (I, I); M in (1, 0)
        L == L; L < L; W != W; K == K; (I, S) <= (I, S); not S; not L; not M; not P; bool(K); bool(D); I == I; I < I
        any(v > I for v in L); all(w for w in W); any(L); all(W); all(v in L for v in L); I == S; I == None; D in [D]
        matches(S, '^a.?$'); matches(S, '[0-9]+|ß'); any(k == S and v for k, v in K.items()); F in (0, 1.5)""",
    "S": """S + S; S * I; S[I]; S[I:]; S[I:I:I]; S[::-1]; S.upper(); S.lower(); S.title(); S.casefold(); S.strip()
        S.lstrip(S); S.replace(S, S); S.removeprefix(S); S.zfill(I); S.center(I, S); S.join(W); W[I]; max(W); str(I)
        str(M); str(D); str(T); str(P); str(L); str(K); str(F); str(B); D.isoformat(); T.isoformat(); min(S, S)
        D.strftime('%d/%m %a'); S.partition(S)[I]; '%s-%d' % (S, I); '%5.1f' % F; ''.join(c for c in S if B)
        f"{s}:{oi}"; f"{m:,.2f}|{x:>8.3g}"; f"{t!r:^{i}}"; f"{d:%j} {words} {s!a}"; f"{om:.1f}"; f"{i:+04d}{1+1=}" """,
    "M": """M + M; M - I; I * M; M * M; M / M; M // M; M % M; -M; abs(M); M ** 2; M ** -1; round(M, I); Decimal(I)
        Decimal(S); M.quantize(Decimal('0.01')); M.quantize(M, rounding='ROUND_HALF_UP'); M.normalize(); M.sqrt()
        max(M, M); sum(line.q * line['p'] for line in lines) + M; min([M, M]); clamp(M, M, M)""",
    "D": "D + P; D - P; P + D; T.date(); date(2023, I, I); date.fromisoformat(S); max(D, D); sorted([D, D])[0]",
    "T": "T + P; T - P; datetime(2020, I, 1, hour=I); datetime.fromisoformat(S); min(T, T)",
    "P": "D - D; T - T; P + P; P - P; -P; abs(P); P * I; P * F; P / I; P // I; P % P; timedelta(I); timedelta(weeks=F)",
    "L": """L + L; L * I; L[I:I]; L[::I]; sorted(L); sorted(L, reverse=B); [I, I]; [v + I for v in L]
        [v for v in L if v != I]; [v * u for v in L for u in L if u]; [len(w) for w in W]; sorted(K.values())""",
    "W": "S.split(); S.split(S); S.rsplit(S, I); S.splitlines(); sorted(S); sorted(K); [w + S for w in W]; [S, S]",
    "K": "{S: I, S: I}; {w: len(w) for w in W}; {k: v + I for k, v in K.items() if B}",
    "Z": "Z + P; Z - P; Z + timedelta(hours=I); Z - timedelta(minutes=30); max(Z, Z); min(Z, Z)",
}
_OF_ZONED = """Z; Z.hour; Z.day; Z.minute + Z.weekday(); Z.date(); Z - Z; (Z - Z).total_seconds(); Z < Z; Z == Z; Z >= Z
    Z.date() == Z.date(); Z.isoformat(); str(Z); Z.strftime('%d %H:%M'); Z.utcoffset(); Z.timestamp(); Z.fold
    Z.astimezone(ZoneInfo('America/New_York')).hour; S if Z.hour < 3 else S; M * Z.hour"""
_CHOICES = "X if B else X; X or X; X and X; where(S, X, X)"
_HOLE = re.compile(r"(?<!%)\b[IFBSMDTPLWKZ]\b")
_FIELD = re.compile(rf"""(?<![\w.'%!])\b({"|".join(FIELDS)})\b(?!['"])""")


def _pick(generator, listing):
    return generator.choice(re.split("[;\n]", listing)).strip()


def generate(generator, depth, kind=None):
    kind = kind or generator.choice("IIFBBBSSSMMDTPLWK")
    if not depth or generator.random() < 0.1:
        return _pick(generator, _LEAVES[kind])
    form = _pick(generator, _CHOICES.replace("X", kind) if generator.random() < 0.15 else _FORMS[kind])
    return _filled(generator, form, depth - 1)


def _filled(generator, form, depth):
    return _HOLE.sub(lambda hole: f"({generate(generator, depth, hole[0])})", form)


def generate_zoned(generator, depth):
    """A formula that reads the zoned times which only `hard_rows` has."""
    return _filled(generator, _pick(generator, _OF_ZONED), depth - 1)


def nested(text):
    """The same formula, over one input `r` that holds the fields."""
    return _FIELD.sub(r"r.\1", text)


def rows(generator, count):
    return [{name: generator.choice(values) for name, (_, values) in FIELDS.items()} for _ in range(count)]


FOREIGN = ["Straße", "é b", "日本語,a", "😀x😀", " Ça Va ", "ǅя\xa0ab", "aé€😀" * 5, "ß", "a", "ab", "12", ","]
CLOCK_CHANGES = {
    "Europe/Berlin": ["2024-03-31T01:00Z", "2024-10-27T01:00Z"],
    "America/Sao_Paulo": ["2017-10-15T03:00Z", "2018-02-18T02:00Z"],  # At midnight.
    "Australia/Lord_Howe": ["2024-04-06T15:00Z", "2024-10-05T15:30Z"],  # By half an hour.
}
PLACES = {"m": 2, "n": 14, "om": 27}


def hard_rows(generator, count):
    """Rows that fit columns: text that is not ASCII, decimals of up to 28 digits, and times around a clock change."""
    choice, zone = generator.choice, generator.choice(list(CLOCK_CHANGES))

    def decimal(places):
        digits = choice([28, 28, 27, 19, places + 1, 3])
        coefficient = choice([generator.randrange(10 ** (digits - 1), 10**digits)] * 5 + [10**digits - 1, 5, 0])
        return Decimal(f"{choice([1, 1, -1]) * coefficient}E-{places}")

    def zoned(change):
        minutes, microseconds = choice([0, 0, -1, 29, -30, 30, -60, 59, 60, 90, -1440, 1440]), choice([0, 0, 0, -1])
        return (change + timedelta(minutes=minutes, microseconds=microseconds)).astimezone(ZoneInfo(zone))

    def harder(row):
        change = datetime.fromisoformat(choice(CLOCK_CHANGES[zone]))
        row |= {name: decimal(places) for name, places in PLACES.items() if row[name] is not None}
        row |= {
            name: choice(FOREIGN) for name in ("s", "t", "os") if row[name] is not None and generator.random() < 0.8
        }
        return row | {
            "start": zoned(change),
            "end": zoned(change),
            "span": choice([row["span"], timedelta(hours=1), timedelta(minutes=-30), timedelta(1)]),
            "words": generator.choices(FOREIGN, k=len(row["words"])),
            "stock": {key: choice(INTS) for key in ("a", "ab", "ß")},
            "lines": [{"q": choice(INTS), "p": decimal(2)} for _ in row["lines"]],
        }

    return [*map(harder, rows(generator, count))]


class Instant(datetime):
    """A value of a column with a zone. By the manual it follows elapsed time, which is what CPython does in UTC."""

    @classmethod
    def of(cls, time):
        return cls(*time.timetuple()[:6], time.microsecond, time.tzinfo, fold=time.fold)

    def plain(self):
        return datetime.combine(self.date(), self.timetz())

    def in_utc(self):
        return self.plain().astimezone(UTC)

    def astimezone(self, zone):
        return Instant.of(self.in_utc().astimezone(zone))

    def __add__(self, span):
        return Instant.of((self.in_utc() + span).astimezone(self.tzinfo))

    def __sub__(self, other):
        return self.in_utc() - other.in_utc() if isinstance(other, Instant) else self + -other

    def __eq__(self, other):
        return self.in_utc() == other.in_utc()

    def __lt__(self, other):
        return self.in_utc() < other.in_utc()

    def __gt__(self, other):
        return other < self

    def __ge__(self, other):
        return not self < other


def _fits(value):
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise OverflowError
    if type(value) is complex:
        raise ValueError
    return value


def _dot(holder, name):
    if holder is None:
        raise TypeError
    return holder[name] if type(holder) is dict else getattr(holder, name)


def _method(holder, name, /, *arguments, **named):
    if holder is None:
        raise TypeError
    return getattr(holder, name)(*arguments, **named)


class _AsDocumented(ast.NodeTransformer):
    """Rewrites a formula into Python that has the documented differences."""

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("_fits", ast.Load()), [self.generic_visit(node)], [])

    def visit_Attribute(self, node):
        return ast.Call(ast.Name("_dot", ast.Load()), [self.visit(node.value), ast.Constant(node.attr)], [])

    def visit_Call(self, node):
        function, arguments = node.func, [*map(self.visit, node.args)]
        if isinstance(function, ast.Attribute):
            arguments[:0] = self.visit(function.value), ast.Constant(function.attr)
            function = ast.Name("_method", ast.Load())
        elif function.id == "where":
            return ast.IfExp(*arguments)
        call = ast.Call(function, arguments, [*map(self.visit, node.keywords)])
        return ast.Call(ast.Name("_fits", ast.Load()), [call], [])


_NAMES = {
    **{name: value for name, value in vars(math).items() if name[0] != "_"},
    **{each.__name__: each for each in (_fits, _dot, _method, Decimal, date, datetime, timedelta, ZoneInfo)},
    "clamp": lambda value, low, high: min(max(value, low), high),
    "matches": lambda text, pattern: re.search(pattern.replace("$", r"\Z"), text) is not None,
}


def reference(text):
    """A function from a record to the value that the formula must have."""
    tree = ast.fix_missing_locations(_AsDocumented().visit(ast.parse(text, mode="eval")))
    code = compile(tree, "<reference>", "eval")
    return lambda record: eval(code, _NAMES | record)

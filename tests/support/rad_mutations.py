"""Mutations of valid programs, and the rule that holds for any text."""

import re
from pathlib import Path

import pinfold
from pinfold.frontends.rad.scanner import KEYWORDS

_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|\'\\?.\'|\d+\.\d+|@?\w+|[-=]>|::|\.\.|<<=?|>>=?|[-+*/<>=!]=|\S')
_FAMILIES = [
    each.split()
    for each in (
        "i8 u8 i16 u16 i32 u32 i64 u64 f32 f64 bool",
        "+ - * / % & | ^ << >> == != < >= and or",
        "= += -= *= /= <<=",
        "0 1 2 3 255 -1 0.5 9223372036854775807 1e308 nil undefined true [] 'a' \"\"",
        "return break continue panic",
    )
]
_EXTRAS = [
    *sorted(KEYWORDS),
    *"(){}[];,.?*&_é\0\"'",
    "&mut",
    "..",
    "::",
    "=>",
    "->",
    "@alloc",
    "@sizeOf",
    ".len",
    "[0]",
]


def seeds():
    """Each `pub fn` of the file tests with just the items that it needs, and each refused program."""
    folder = Path(__file__).parent.parent / "language"
    for path in sorted(folder.glob("*/*.rad")):
        text = path.read_text(encoding="utf-8")
        for part in text.split("// ---\n"):
            part = re.sub(r"//.*", "", part)
            if path.parent.name == "refused":
                yield part
                continue
            items = re.split(r"^(?=\w)", part, flags=re.M)[1:]
            by_name = {re.search(r"(?:fn|record|union|const|static) (\w+)", item)[1]: item for item in items}
            for name in (name for name, item in by_name.items() if item.startswith("pub")):
                needed = [name]
                for each in needed:
                    needed += [
                        word
                        for word in dict.fromkeys(re.findall(r"\w+", by_name[each]))
                        if word in by_name and word not in needed
                    ]
                yield "".join(by_name[each] for each in needed)


def mutated(text, random):
    if random.random() < 0.25:
        lines = text.split("\n")
        at, other = random.randrange(len(lines)), random.choice(lines)
        lines[at : at + random.randrange(2)] = random.choice([[], [other], ["loop {", other, "break; }"]])
        return "\n".join(lines)
    tokens = list(_TOKEN.finditer(text))
    if not tokens:
        return text
    token = random.choice(tokens)
    old = token[0]
    names = [each[0] for each in tokens if each[0].isidentifier() and each[0] not in KEYWORDS]
    family = next((each for each in _FAMILIES if old in each), _FAMILIES[3] + names if old in names else _EXTRAS)
    other, extra = random.choice(family), random.choice(_EXTRAS)
    wrapped = [f"&{old}", f"*{old}", f"?{old}", f"[{old}]", f"[{old}; 0]", f"[{old}; 2][1]", f"*&mut {old}",
               f"({old} if true else {other})", f"{old}()", f"(&{old}[..])", f"({old} == {other})"]  # fmt: skip
    new = random.choice([other, other, other, "", extra, f"{old} {extra}", *random.choices(wrapped, k=3)])
    return text[: token.start()] + new + text[token.end() :]


def compiled_or_located(text, **options):
    """The program, or None if the text is refused as it should be."""
    try:
        return pinfold.program(text, **options)
    except pinfold.CompileError as error:
        for each in error.diagnostics:
            assert each.code.startswith(("rad.", "limit.", "capability.", "extern.")), f"{error}\n{text[:3000]}"
            assert each.line or each.code.startswith("limit."), f"{error}\n{text[:3000]}"
            assert "`{unknown}`" not in each.message, f"{error}\n{text[:3000]}"
        assert str(error)
        return None

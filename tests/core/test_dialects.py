"""Dialects narrow formulas and programs, and each refusal names the dialect's line."""

import pytest
from support.outcomes import codes, refusal

import pinfold
from pinfold import Dialect

PRICING = """dialect pricing
use arithmetic, comparison, conditionals   # and nothing else
forbid pow
backend python, interpreter
ssa require
"""


def ping() -> int:
    return 1


@pytest.mark.parametrize(
    ("text", "line", "code"),
    [
        ("allow math", 1, "directive"),
        ("# a comment\n\nuse maths", 3, "word"),
        ("backend gpu", 1, "word"),
        ("ssa always", 1, "word"),
        ("forbid pow; sqrt", 1, "word"),
        ("forbid pow()", 1, "word"),
        ("use", 1, "syntax"),
        ("ssa off require", 1, "syntax"),
        ("use math\nexclude math", 2, "contradiction"),
        ("ssa off\nssa debug", 2, "contradiction"),
        ("dialect a\ndialect b", 2, "contradiction"),
        ("backend native\nssa off", 2, "contradiction"),
    ],
)
def test_a_bad_dialect_is_refused_with_its_line(text, line, code):
    assert [(each.code, each.line) for each in refusal(Dialect.parse, text)] == [(f"dialect.{code}", line)]


@pytest.mark.parametrize(
    "saved", [PRICING, "\ufeff" + PRICING.replace("\n", "\r\n"), PRICING.replace(" ", "\t").replace("use", "USE")]
)
def test_a_dialect_from_a_file(tmp_path, saved):
    (tmp_path / "pricing").write_bytes(saved.encode())
    dialect = Dialect.load(tmp_path / "pricing")
    formula = pinfold.formula("x * 2 if x > 1 else 0", {"x": int}, dialect=dialect)
    assert formula(4) == 8
    assert "python (ssa=require)" in formula.explain()
    assert "line 2 of dialect `pricing`" in refusal(pinfold.formula, "sqrt(x)", dialect=dialect)[0].message


def test_a_missing_or_empty_file_is_no_dialect(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        Dialect.load(tmp_path / "absent")
    (tmp_path / "empty").write_text("\n")
    assert codes(Dialect.load, tmp_path / "empty") == ["dialect.syntax"]


@pytest.mark.parametrize(
    ("options", "code", "line"), [({"backend": "native"}, "dialect.backend", 4), ({"ssa": "off"}, "dialect.policy", 5)]
)
def test_options_cannot_overrule_a_dialect(options, code, line):
    for compile, text in ((pinfold.formula, "1"), (pinfold.program, "fn f() {}")):
        (found,) = refusal(compile, text, dialect=Dialect.parse(PRICING), **options)
        assert found.code == code
        assert f"line {line} of dialect `pricing`" in found.message


def il(body):
    return f"extern fn w64 $ping(); fn $g() {{ @entry ret; }} fn $f(w64 %0, f64 %1, bool %2) {{ @entry {body} }}"


def rad(body):
    return f"extern fn ping() -> i64; fn g() {{}} pub fn f(n: i64, x: f64, p: bool) {{ {body} }}"


USES = [
    *(
        ("formula", directive, text)
        for directive, text in [
            ("exclude arithmetic", "x + 1"),
            ("exclude bitwise", "x & 1"),
            ("exclude comparison", "x < 1"),
            ("exclude conditionals", "x if y else 1"),
            ("exclude conditionals", "where(x, y, 1)"),
            ("exclude math", "sqrt(x)"),
            ("exclude strings", "x.upper()"),
            ("exclude strings", "f'{x}'"),
            ("exclude collections", "[x, y]"),
            ("exclude comprehensions", "sum(v for v in x)"),
            ("exclude comprehensions", "any(v for v in x)"),
            ("exclude dates", "date(2020, 1, x)"),
            ("exclude decimals", "Decimal(x)"),
            ("exclude host", "ping()"),
            ("use arithmetic", "sin(x)"),
            ("forbid pow", "pow(x, 2)"),
            ("forbid pow", "x ** 2"),
            ("forbid upper", "x.upper()"),
            ("forbid ping", "1 if True else ping()"),
        ]
    ),
    *(
        (language, directive, wrap(body))
        for directive, *bodies in [
            ("exclude arithmetic", "let m = n + 1;", "add w64 %3 %0 1; ret;"),
            ("exclude bitwise", "let m = n << 1;", "shl w64 %3 %0 1; ret;"),
            ("exclude comparison", "let q = n < 1;", "slt w64 %3 %0 1; ret;"),
            ("exclude conditionals", "if p { return; }", "br %2 @a @b; @a ret; @b ret;"),
            ("exclude loops", "while p {}", "jmp @a; @a br %2 @a @b; @b ret;"),
            ("exclude math", "let y = sqrt(x);", "sqrt f64 %3 %1; ret;"),
            ("exclude calls", "g();", "call $g(); ret;"),
            ("exclude host", "ping();", "call w64 %3 $ping(); ret;"),
            ("exclude memory", "let a = @alloc(u8, n);", "reserve %3 8 8; ret;"),
            ("exclude output", "print(n);", "apply write_signed(%0); ret;"),
            ("exclude unsafe", "unsafe { let q = n as u64 as *u8; }", "mkptr %3 %0; ret;"),
            ("forbid sqrt", "let y = sqrt(x);", "sqrt f64 %3 %1; ret;"),
            ("forbid ping", "ping();", "call w64 %3 $ping(); ret;"),
            ("forbid g", "g();", "call $g(); ret;"),
        ]
        for language, wrap, body in zip(("rad", "ril"), (rad, il), bodies, strict=True)
    ),
    ("air", "exclude loops", "fn $f() { @again jmp @again; }"),
    ("air", "use bitwise", "fn w64 $f(w64 %0) { load %0; call neg.w64; ret; }"),
]


@pytest.mark.parametrize(("language", "directive", "text"), USES)
def test_a_directive_refuses_its_use_and_another_does_not(language, directive, text):
    def compile(dialect):
        options = {"functions": {"ping": ping}, "dialect": Dialect.parse(dialect), "backend": "interpreter"}
        if language == "formula":
            return pinfold.formula(text, **options)
        return pinfold.program(text, language, allow_unsafe=True, **options)

    compile("forbid unrelated")
    found = refusal(compile, f"dialect tenant\n{directive}")[0]
    assert found.code == ("dialect.forbidden" if "forbid" in directive else "dialect.feature")
    assert f"line 2 of dialect `tenant` says `{directive}`" in found.message
    assert found.line == 1


@pytest.mark.parametrize("text", ["s + s", "s * 3", "s % 1"])
def test_an_operator_on_a_declared_string_needs_strings(text):
    with pytest.raises(pinfold.CompileError, match="strings"):
        pinfold.formula(text, {"s": str}, dialect=Dialect.parse("use arithmetic"))

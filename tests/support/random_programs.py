"""Random programs that always end: `.rad` with structured control flow, and IL with any control flow at all."""

import math

import pinfold

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f32", "f64"]
SCALARS = [*INTEGERS, *FLOATS, "i64", "i64", "bool"]
NUMBERS = [0, 0, 1, 1, -1, 2, 3, 7, 8, 31, 64, -100, 127, 128, 255, 65535, 2**31, 2**53 + 1, 2**63 - 1]
REALS = ["0.0", "-0.0", "1.0", "0.1", "-2.5", "3.0", "1e10", "1e30"]
FIELDS = {"small": "u8", "count": "i32", "weight": "f64", "cells[0]": "i16", "cells[2]": "i16"}
PAYLOADS = [("Line", "i64"), ("Disc", "f32")]
OPCODES = ["add", "add", "sub", "mul", "and", "or", "xor", "shl", "note", "rate", "rate"] * 3 + ["sdiv", "urem"]
PRELUDE = """\
record Item { small: u8, count: i32, weight: f64, cells: [i16; 3] }
union Shape { Empty, Line(i64), Disc(f32) }
extern fn note(value: i64) -> i64;
extern fn show(value: f64);
extern fn rate(value: i64) -> i64;
fn grow(item: *mut Item, by: i32) { item.count += by; item.cells[1] = by as i16; }
fn even(value: i64) -> ?i64 { if (value & 1) == 0 { return value; } return nil; }
fn shape(value: i64) -> Shape {
    if value < 0 { return Shape::Empty; }
    if value > 9 { return Shape::Line(value); }
    return Shape::Disc(value as f32);
}
"""
ARGUMENTS = [(0, 0, 0.0), (3, 200, -1.5), (-7, 1, 1e9), (2**63 - 1, 255, math.nan), (-(2**63), 128, math.inf)]
"""For `main(a: i64, b: u8, x: f64, out: *mut [i64])`, before the buffer."""


class Host:
    """`note` and `show` have effects, which `log` keeps in order. `rate` is pure."""

    def __init__(self):
        self.log = log = []

        def note(value: int) -> int:
            log.append(value)
            if value == 255:
                raise RuntimeError("the host refuses 255")
            return len(log)

        def show(value: float) -> None:
            log.append(repr(value))

        @pinfold.host(pure=True, deterministic=True, evaluator=lambda value: value % 11 - 3)
        def rate(value: int) -> int:
            return value % 11 - 3

        self.options = {"functions": {"note": note, "show": show, "rate": rate}, "trusted": {"rate"}}


class _Function:
    """Writes one function. It calls only earlier ones, and nothing assigns to a loop's counter."""

    def __init__(self, random, earlier, result, parameters):
        self.random, self.earlier, self.result = random, earlier, result
        self.values = [(name, type, False) for name, type in parameters]
        self.arrays, self.items = [], []
        self.names = self.loops = 0

    def fresh(self):
        self.names += 1
        return f"v{self.names}"

    def rarely(self):
        return self.random.random() < 0.03

    def index(self, length):
        value = self.expression(self.random.choice(INTEGERS), 1)
        return f"a & {length}" if self.rarely() else f"({value} as u64) % {length}"

    def places(self, writing):
        places = [(name, type) for name, type, mutable in self.values if mutable or not writing]
        return places + [(f"{item}.{field}", type) for item in self.items for field, type in FIELDS.items()]

    def leaf(self, type):
        random = self.random
        if random.random() < 0.3:
            if type == "bool":
                return random.choice(["true", "false"])
            return f"({random.choice(REALS if type in FLOATS else NUMBERS)} as {type})"
        places = self.places(writing=False)
        if same := [name for name, found in places if found == type]:
            return random.choice(same)
        name = random.choice([name for name, found in places if found in INTEGERS])
        return f"({name} > 2)" if type == "bool" else f"({name} as {type})"

    def expression(self, type, depth):
        random = self.random
        if depth == 0 or random.random() < 0.15:
            return self.leaf(type)

        def of(wanted=type):
            return self.expression(wanted, depth - 1)

        kind = random.randrange(12)
        if kind == 0:
            return f"({of()} if {of('bool')} else {of()})"
        if kind == 1 and (fitting := [each for each in self.earlier if each[2] == type]):
            name, parameters, _ = random.choice(fitting)
            return f"{name}({', '.join(map(of, parameters))})"
        if type == "bool":
            if kind < 5:
                return random.choice([f"({of()} and {of()})", f"({of()} or {of()})", f"(not {of()})"])
            compared = random.choice(INTEGERS + FLOATS)
            return f"({of(compared)} {random.choice(['<', '<=', '>', '>=', '==', '!='])} {of(compared)})"
        if kind == 2:
            return f"({random.choice(['note', 'rate', 'rate'])}({of('i64')}) as {type})"
        if kind == 3 and self.arrays:
            name, _, length = random.choice(self.arrays)
            return f"({name}[{self.index(length)}] as {type})"
        if kind == 4:
            return (
                f"({of(random.choice(INTEGERS + FLOATS if type in FLOATS or self.rarely() else INTEGERS))} as {type})"
            )
        if kind == 5:
            return f"{random.choice(['min', 'max'])}({of()}, {of()})"
        if type in FLOATS:
            if kind == 6:
                return f"{random.choice(['-', 'abs', 'sqrt', 'floor'])}({of()})"
            return f"({of()} {random.choice('+-*/')} {of()})"
        if kind == 6:
            divisor = f"(a as {type})" if self.rarely() else f"({of()} | (a as {type}) | 1)"
            return f"({of()} {random.choice('/%')} {divisor})"
        if kind == 7:
            return f"(~{of()})" if random.random() < 0.3 else f"({of()} {random.choice(['<<', '>>'])} {of()})"
        return f"({of()} {random.choice('++--**&|^')} {of()})"

    def block(self, depth, *bound):
        outer = self.values, self.arrays, self.items
        self.values, self.arrays, self.items = [*self.values, *bound], [*self.arrays], [*self.items]
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth)]
        self.values, self.arrays, self.items = outer
        return [f"    {line}" for line in lines]

    def loop(self, depth):
        random, name = self.random, self.fresh()
        count = random.choice(["0", "2", "3", f"({self.expression('i64', 1)} & 3)"])
        counter = (name, "i64", False)
        heads = [
            ([f"for {name} in 0..{count} {{"], counter),
            ([f"let mut {name} = 0;", f"while {name} < {count} {{", f"    {name} += 1;"], counter),
            ([f"let mut {name} = 0;", "loop {", f"    {name} += 1;", f"    if {name} > {count} {{ break; }}"], counter),
            *(([f"for {name} in &{array}[..] {{"], (name, type, False)) for array, type, _ in self.arrays[-1:]),
        ]
        head, bound = random.choice(heads)
        self.loops += 1
        body = self.block(depth, bound)
        self.loops -= 1
        return [*head, *body, "}"]

    def compound(self, depth):
        name, value = self.fresh(), self.expression("i64", 1)
        match self.random.randrange(8):
            case 0:
                return [f"if {self.expression('bool', 2)} {{", *self.block(depth), "}"]
            case 1:
                return [f"if {self.expression('bool', 2)} {{", *self.block(depth), "} else {", *self.block(depth), "}"]
            case 2:
                return [f"if let {name} = even({value}) {{", *self.block(depth, (name, "i64", False)), "}"]
            case 3:
                head, arms = f"{value} & 3", [("case 0", []), ("case 2", []), ("else", [])]
            case 4:
                head = f"shape({value})"
                arms = [(f"case Shape::{tag}({name})", [(name, type, False)]) for tag, type in PAYLOADS]
                arms.append(("case Shape::Empty", []))
            case _:
                return self.loop(depth)
        lines = [line for arm, bound in arms for line in (f"{arm} => {{", *self.block(depth, *bound), "}")]
        return [f"match {head} {{", *lines, "}"]

    def declaration(self):
        random, name, type = self.random, self.fresh(), self.random.choice(SCALARS)
        kind = random.randrange(6)
        if kind == 0 and type in INTEGERS:
            length = random.randint(1, 4)
            line = f"let mut {name} = [{', '.join(self.expression(type, 1) for _ in range(length))}];"
            self.arrays.append((name, type, length))
        elif kind == 1:
            small, count, weight, cell = (self.expression(each, 1) for each in ("u8", "i32", "f64", "i16"))
            new = f"Item {{ small: {small}, count: {count}, weight: {weight}, cells: [{cell}; 3] }}"
            line = f"let mut {name} = {random.choice([new, *self.items])};"
            self.items.append(name)
        else:
            line = f"let mut {name}: {type} = {self.expression(type, 2)};"
            self.values.append((name, type, True))
        return [line]

    def statement(self, depth):
        random, places = self.random, self.places(writing=True)
        kind = random.randrange(16)
        if kind < 5 and depth:
            return self.compound(depth - 1)
        if kind in (5, 6):
            leaving = f"return {self.expression(self.result, 1)}"
            ways = ["break", "continue"] * 2 * bool(self.loops) + [leaving]
            return [f"if {self.expression('bool', 1)} and {self.expression('bool', 2)} {{ {random.choice(ways)}; }}"]
        if kind == 7:
            return [random.choice([f"note({self.expression('i64', 2)});", f"show({self.expression('f64', 2)});"])]
        if kind == 8 and self.arrays:
            name, type, length = random.choice(self.arrays)
            return [f"{name}[{self.index(length)}] {random.choice(['=', '+='])} {self.expression(type, 2)};"]
        if kind == 9 and self.items:
            return [f"grow(&mut {random.choice(self.items)}, {self.expression('i32', 1)});"]
        if kind < 14 and places:
            name, type = random.choice(places)
            operator = "=" if type == "bool" else random.choice(["=", "+=", "-=", "*="])
            return [f"{name} {operator} {self.expression(type, 2)};"]
        return self.declaration()

    def body(self, statements, depth):
        """At its end it reports every variable, so that no wrong value goes unseen."""
        lines = [line for _ in range(2) for line in self.declaration()]
        lines += [line for _ in range(statements) for line in self.statement(depth)]
        for name, type in self.places(writing=True):
            number = f"1 if {name} else 0" if type == "bool" else f"{name} as i64"
            lines.append(f"show({name} as f64);" if type in FLOATS else f"note(({number}) | 256);")
        lines += [f"for cell in &{name}[..] {{ note(cell as i64 | 256); }}" for name, _, _ in self.arrays]
        return "".join(f"    {line}\n" for line in [*lines, f"return {self.expression(self.result, 2)};"])


def rad(random):
    text, earlier = PRELUDE, []
    for name in ("first", "second")[: random.randint(0, 2)]:
        result, other = random.choice(SCALARS), random.choice(SCALARS)
        body = _Function(random, earlier, result, [("a", "i64"), ("b", other)]).body(2, 1)
        text += f"fn {name}(a: i64, b: {other}) -> {result} {{\n{body}}}\n"
        earlier.append((name, ["i64", other], result))
    main = _Function(random, earlier, "i64", [("a", "i64"), ("b", "u8"), ("x", "f64")])
    main.arrays.append(("out", "i64", 4))
    return f"{text}pub fn main(a: i64, b: u8, x: f64, out: *mut [i64]) -> i64 {{\n{main.body(6, 3)}}}\n"


def il(random):
    """`$main(w64, w64)`. Blocks jump anywhere and permute their arguments; each spends one of 40 steps."""
    count, registers = random.randint(2, 6), iter(range(2, 10_000))
    lines = ["extern fn w64 $note(w64 %0);", "extern fn w64 $rate(w64 %0);", "fn w64 $main(w64 %0, w64 %1) {"]
    lines.append("@entry jmp @b0(40, %0, %1, 5);")
    for index in range(count):
        steps, left, *known = (f"%{next(registers)}" for _ in range(5))
        lines += [
            f"@b{index}(w64 {steps}, {', '.join(f'w64 {each}' for each in known)})",
            f"br.slt w64 0 {steps} @go{index} @end{index};",
            f"@end{index} ret {random.choice(known)};",
            f"@go{index} sub w64 {left} {steps} 1;",
        ]

        def operand(known=known):
            return random.choice([*known, *known, "%0", "%1", "0", "1", "5", "-1"])

        def edge(left=left, operand=operand):
            return f"@b{random.randrange(count)}({left}, {operand()}, {operand()}, {operand()})"

        for _ in range(random.randint(0, 5)):
            result = f"%{next(registers)}"
            opcode = random.choice(OPCODES)
            call = opcode in ("note", "rate")
            lines.append(
                f"call w64 {result} ${opcode}({operand()});"
                if call
                else f"{opcode} w64 {result} {operand()} {operand()};"
            )
            known.append(result)
        endings = [
            f"jmp {edge()};",
            f"br.{random.choice(['eq', 'slt', 'ult'])} w64 {operand()} {operand()} {edge()} {edge()};",
            f"switch w64 {operand()} [0 {edge()}, 5 {edge()}] {edge()};",
        ]
        lines.append(random.choice(endings))
    return "\n".join([*lines, "}", ""])

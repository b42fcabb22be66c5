"""Seeded, well-typed IL modules, and mutations of them.

    text = generate(random.Random(seed))
    observe(text, seed, backend="native") == observe(text, seed, backend="interpreter")

Each module has the entry `ENTRY` and may call the extern `$note`. A generated module always ends, and never shows an
address or the bits of a NaN, so all back ends must agree on it. A mutant may be refused, run for ever or show an
address. The generator keeps its own model of layouts, so that it shares no mistake with the verifier.
"""

import random
import re
from typing import NamedTuple

import pinfold

ENTRY = "fn w64 $main(w64 %a, w32 %b, slice(w32) %xs, slice(ro w8) %text, ptr(32) %out)"
GUARD = b"\xa5" * 32
WORDS = ["w8", "w16", "w32", "w64"]
FLOATS = ["f32", "f64"]
OPERATORS = "add sub mul sdiv udiv srem urem and or xor shl sshr ushr neg not sext"
FUNCTION = "fn(w64) -> w64"
EDGES = [0, 1, 2, 3, 7, 8, 31, 32, 63, 64, 127, -1, -2, -128, 2**15, 2**31, 2**32, 2**63 - 1, -(2**63)]


class Layout(NamedTuple):
    size: int
    slots: tuple = ()

    def __str__(self):
        parts = ", ".join(f"{offset}: {type}" for offset, type in self.slots)
        return f"{{{self.size}, {parts}}}" if parts else str(self.size)

    def window(self, start, size):
        """None if it leaves the bound or cuts a slot."""
        inside = [(at - start, type) for at, type in self.slots if start < at + size_of(type) and at < start + size]
        if start + size > self.size or any(at < 0 or at + size_of(type) > size for at, type in inside):
            return None
        return Layout(size, tuple(inside))

    def times(self, count):
        slots = [(at + index * self.size, type) for index in range(count) for at, type in self.slots]
        return Layout(self.size * count, tuple(slots))


class Reference(NamedTuple):
    """`target` is a layout or the name of one."""

    kind: str
    target: object
    writable: bool = True
    lasting: bool = False

    def __str__(self):
        return f"{self.kind}({'ro ' * (not self.writable)}{'lasting' if self.lasting else 'frame'} {self.target})"


def size_of(type):
    if isinstance(type, Reference):
        return 8 if type.kind == "ptr" else 16
    return {"bool": 1, FUNCTION: 8}.get(type) or int(type[1:]) // 8


class _Module:
    def __init__(self, random):
        self.random = random
        kinds = [
            Reference("ptr", "node", lasting=True),
            Reference("ptr", Layout(8), random.random() < 0.7, True),
            Reference("slice", "w32", lasting=True),
            FUNCTION,
        ]
        slots, at = [], 0
        for type in random.sample(kinds, random.randint(1, 3)):
            at += random.choice([0, 0, 3, 8])
            slots.append((at, type))
            at += size_of(type)
        node, count = Layout(at + random.choice([0, 4, 8]), tuple(slots)), random.randint(2, 4)
        self.named = {"node": node, "row": node.times(count), "w32": Layout(4), "w8": Layout(1)}
        self.head = {
            "node": f"layout node = {node};",
            "row": f"layout row = {{{node.size * count}, 0: [node; {count}]}};",
            "$table": 'data $table 16 "\\x01\\x00\\xff\\x80pinfold";',
            "$count": "static $count 16;",
            "$note": "extern fn w64 $note(w64 %0);",
            "$step": "fn w64 $step(w64 %v) {\n  @entry\n    mul w64 %r %v 3;\n    ret %r;\n}",
        }
        self.functions = []

    def layout(self, target):
        return self.named.get(target, target)

    def target(self):
        return self.random.choice(["node", "node", "row", Layout(self.random.choice([1, 8, 12, 16, 40, 5000]))])

    def fits(self, wanted, given):
        if not (isinstance(wanted, Reference) and isinstance(given, Reference)):
            return wanted == given
        need, have = self.layout(wanted.target), self.layout(given.target)
        rights = wanted.writable <= given.writable and wanted.lasting <= given.lasting
        return (
            wanted.kind == given.kind
            and rights
            and need == (have.window(0, need.size) if wanted.kind == "ptr" else have)
        )

    def type(self, lasting):
        random = self.random
        if random.random() < 0.4:
            return random.choice([*WORDS, *FLOATS, "bool", FUNCTION])
        kind, target = ("ptr", self.target()) if random.random() < 0.7 else ("slice", random.choice(["w32", "node"]))
        return Reference(kind, target, random.random() < 0.8, lasting or random.random() < 0.3)

    def text(self):
        random, bodies = self.random, []
        if random.random() < 0.4:
            parameters, result = [self.type(False) for _ in range(random.randint(1, 2))], self.type(True)
            named = {f"%p{index}": type for index, type in enumerate(parameters)}
            header = f"fn {result} $inner({', '.join(f'{type} {name}' for name, type in named.items())})"
            bodies.append(_Function(self, named).text(header, result, 2))
            self.functions.append(("$inner", parameters, result))
        given = {
            "%a": "w64",
            "%b": "w32",
            "%xs": Reference("slice", "w32"),
            "%text": Reference("slice", "w8", False),
            "%out": Reference("ptr", Layout(32)),
        }
        bodies.append(_Function(self, given).text(ENTRY, "w64", 3 if self.functions else 4))
        for name, line in reversed(self.head.items()):
            if any(name in each for each in bodies):
                bodies.insert(0, line)
        return "\n".join(bodies) + "\n"


class _Function:
    def __init__(self, module, values):
        self.module, self.random = module, module.random
        self.values = dict(values)
        self.frame, self.lines = [], []
        self.names = self.depth = 0

    def text(self, header, result, steps):
        for _ in range(steps):
            self.step()
        if "$main" in header:
            self.invoke()
        value = self.checksum() if result == "w64" else self.value(result)
        lines = [f"{'  ' if line[0] == '@' else '    '}{line}" for line in ["@entry", *self.frame, *self.lines]]
        return "\n".join([f"{header} {{", *lines, f"    ret {value};", "}"])

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def define(self, type, template):
        """A float is replaced at once if it is NaN. Registers that may be NaN are named `%nan`."""
        name = self.name("%v")
        if type in FLOATS:
            raw, test = self.name("%nan"), self.name("%nan")
            self.lines += [template.replace("#", raw) + ";", f"eq {type} {test} {raw} {raw};"]
            template = f"select # {test} {raw} 1.5:{type}"
        self.lines.append(template.replace("#", name) + ";")
        self.values[name] = type
        return name

    def recent(self, names):
        return names[max(self.random.randrange(len(names)), self.random.randrange(len(names)))]

    def value(self, type):
        """An operand that fits the type, made now if need be."""
        random = self.random
        found = [
            name
            for name, each in self.values.items()
            if self.module.fits(type, each) or (type in WORDS and each in WORDS)
        ]
        if found and random.random() < 0.85:
            return self.recent(found)
        if type in WORDS:
            bits = 8 * size_of(type)
            return str((random.choice(EDGES) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1))
        if type in FLOATS:
            return f"{random.choice(['0.0', '-0.0', '2.5', '-7.0', '1e30', 'inf'])}:{type}"
        if type == "bool":
            word, comparison = random.choice(WORDS), random.choice(["eq", "ne", "slt", "ult", "sge", "ugt"])
            return self.define(type, f"{comparison} {word} # {self.value(word)} {self.value(word)}")
        if type == FUNCTION:
            return self.define(type, "copy # $step")
        if type.kind == "slice":
            length = random.randint(2, 5) if random.random() < 0.9 else self.position(2)
            return self.define(Reference("slice", type.target, True, True), f"alloc.slice # {type.target} {length}")
        if type.lasting or random.random() < 0.4:
            return self.define(Reference("ptr", type.target, True, True), f"alloc # {type.target}")
        name = self.name("%v")
        self.frame.append(f"reserve {name} {type.target} {random.choice([1, 8, 16])};")
        self.values[name] = Reference("ptr", type.target)
        return name

    def reference(self, kind, writing=False):
        found = [
            name
            for name, type in self.values.items()
            if isinstance(type, Reference) and type.kind == kind and type.writable >= writing
        ]
        if found and self.random.random() < 0.65:
            name = self.recent(found)
        else:
            name = self.value(Reference(kind, self.module.target() if kind == "ptr" else "node"))
        return name, self.values[name], self.module.layout(self.values[name].target)

    def position(self, length):
        """Mostly below `length`."""
        roll = self.random.random()
        if roll < 0.5:
            return self.random.randrange(max(length, 1))
        return self.value("w64") if roll < 0.55 else self.define("w64", f"urem w64 # {self.value('w64')} {length or 1}")

    def checksum(self):
        total = "0"
        for name, type in list(self.values.items())[-4:]:
            if type in FLOATS:
                wide = name if type == "f64" else self.define("f64", f"widen f32 # {name}")
                name = self.define("w64", f"to_bits f64 # {wide}")
            elif type not in [*WORDS, "bool"]:
                continue
            total = name if total == "0" else self.define("w64", f"sub w64 # {name} {total}")
        return total

    def step(self):
        simple = [self.arithmetic, self.real, self.access, self.derive, self.derive, self.index, self.bulk, self.call]
        compound = [self.choose, self.switch, self.loop] if self.depth < 2 and len(self.lines) < 12 else []
        self.random.choice([*simple, self.link, *compound])()

    def arithmetic(self):
        word = self.random.choice(WORDS)
        operator = self.random.choice(OPERATORS.split())
        operands = " ".join(self.value(word) for _ in range(1 if operator in ("neg", "not", "sext") else 2))
        self.define("w64" if operator == "sext" else word, f"{operator} {word} # {operands}")

    def real(self):
        type, operator = self.random.choice(FLOATS), self.random.choice(["add", "sub", "mul", "div"])
        result, template = self.random.choice(
            [
                (type, f"{operator} {type} # <{type}> <{type}>"),
                (type, f"{operator} {type} # <{type}> <{type}>"),
                ("bool", f"lt {type} # <{type}> <{type}>"),
                ("f64", "from_signed f64 # <w64>"),
                ("f64", "from_unsigned f64 # <w64>"),
                ("f64", "sqrt f64 # <f64>"),
                ("f32", "narrow f32 # <f64>"),
                ("w64", "to_signed f64 # <f64>"),
            ]
        )
        self.define(result, re.sub(r"<(\w+)>", lambda match: self.value(match[1]), template))

    def access(self, base=None):
        """A load or a store of plain bytes, or both."""
        random = self.random
        base = base or self.reference("ptr")[0]
        pointer = self.values[base]
        layout = self.module.layout(pointer.target)
        for _ in range(6):
            type = random.choice([*WORDS, *WORDS, *FLOATS, "bool"])
            last = layout.size - size_of(type)
            offset = random.choice([0, last, random.randint(0, max(last, 0))])
            if last >= 0 and layout.window(offset, size_of(type)) == Layout(size_of(type)):
                break
        else:
            return self.link(base) if layout.slots else None
        if pointer.writable and random.random() < 0.6:
            self.lines.append(f"store {type} {self.value(type)} {base} {offset};")
            if random.random() < 0.6:
                return None
        signed = type in WORDS and random.random() < 0.4
        return self.define("w64" if signed else type, f"{'s' * signed}load {type} # {base} {offset}")

    def link(self, base=None):
        """Fill a slot, and use what it holds."""
        random = self.random
        base = base or self.value(Reference("ptr", random.choice(["node", "row"])))
        offset, type = random.choice(self.module.layout(self.values[base].target).slots)
        if self.values[base].writable and random.random() < 0.85:
            self.lines.append(f"store {type} {self.value(type)} {base} {offset};")
        if size_of(type) == 8 and random.random() < 0.3:
            self.define("bool", f"isset # {base} {offset}")
        else:
            self.use(self.define(type, f"load {type} # {base} {offset}"))

    def use(self, name):
        type = self.values[name]
        if type == FUNCTION:
            self.define("w64", f"call w64 # {name}({self.value('w64')})")
        elif isinstance(type, Reference) and len(self.lines) < 40:
            self.access(name) if type.kind == "ptr" else self.index(name)

    def derive(self):
        random = self.random
        if random.random() < 0.2:
            name = random.choice(["$table", "$count"])
            self.define(Reference("ptr", Layout(16), name == "$count", True), f"copy # {name}")
        base, type, layout = self.reference("ptr")
        if random.random() < 0.3:
            offset = random.choice([0, 1, 4, layout.size, *[at for at, _ in layout.slots]])
            if offset <= layout.size and (rest := layout.window(offset, layout.size - offset)):
                self.use(self.define(type._replace(target=rest), f"add ptr # {base} {offset}"))
            return
        target = "node" if layout.slots else random.choice(["w32", "w8", Layout(3), Layout(8)])
        element = self.module.layout(target)
        length = layout.size // element.size
        if not length or layout.window(0, length * element.size) != element.times(length):
            self.access(base)
        elif random.random() < 0.6:
            template = f"elem # {base} {self.position(length)} {length} {element.size}"
            self.use(self.define(type._replace(target=element), template))
        else:
            self.use(self.define(type._replace(kind="slice", target=target), f"slice # {base} {length} {target}"))

    def index(self, base=None):
        base = base or self.reference("slice")[0]
        type, roll = self.values[base], self.random.random()
        if roll < 0.3:
            end = self.define("w64", f"len # {base}") if roll < 0.2 else self.position(3)
            base = self.define(type, f"subslice # {base} {self.position(2)} {end}")
        if type.target in ("w8", Layout(1)) and self.random.random() < 0.5:
            size = self.random.choice([1, 2, 4, 8])
            self.access(
                self.define(type._replace(kind="ptr", target=Layout(size)), f"span # {base} {self.position(2)} {size}")
            )
            return
        self.access(self.define(type._replace(kind="ptr"), f"index # {base} {self.position(2)}"))

    def bulk(self):
        to, _, layout = self.reference("ptr", writing=True)
        size = self.random.choice([layout.size, layout.size, self.random.randint(0, layout.size)])
        part = layout.window(0, size) or layout
        if self.random.random() < 0.25:
            self.lines.append(f"clear {to} {part.size};")
        else:
            self.lines.append(f"blit {to} {self.value(Reference('ptr', part, False))} {part.size};")
        self.access(to)

    def call(self):
        callee = self.random.choice(["$note", "$note", "$step", None]) or self.value(FUNCTION)
        self.define("w64", f"call w64 # {callee}({self.value('w64')})")

    def invoke(self):
        for name, parameters, result in self.module.functions:
            self.use(self.define(result, f"call {result} # {name}({', '.join(map(self.value, parameters))})"))

    def open(self, label, types):
        names = [self.name("%v") for _ in types]
        self.lines.append(f"{label}({', '.join(f'{type} {name}' for type, name in zip(types, names, strict=True))})")
        self.values.update(zip(names, types, strict=True))
        return names

    def arms(self, labels):
        type, merge, outer = self.module.type(False), self.name("@join"), self.values
        self.depth += 1
        for label in labels:
            self.lines.append(label)
            self.values = dict(outer)
            if label == labels[0]:
                self.step()
            if label == labels[0] and self.random.random() < 0.05:
                self.lines.append("unreachable;")
            else:
                self.lines.append(f"jmp {merge}({self.value(type)});")
        self.depth -= 1
        self.values = outer
        self.use(*self.open(merge, [type]))

    def choose(self):
        labels = [self.name("@then"), self.name("@else")]
        self.lines.append(f"br {self.value('bool')} {' '.join(labels)};")
        self.arms(labels)

    def switch(self):
        word, labels = self.random.choice(WORDS), [self.name("@case") for _ in range(self.random.randint(2, 3))]
        cases = self.random.sample([0, 1, 2, 3, -1, 127], len(labels))
        arms = ", ".join(f"{case} {label}" for case, label in zip(cases, labels, strict=True))
        self.lines.append(f"switch {word} {self.value(word)} [{arms}] {labels[-1]};")
        self.arms(labels)

    def loop(self):
        """Counts up to a small bound. One that is also entered at its body is irreducible."""
        head, body, done = self.name("@head"), self.name("@body"), self.name("@done")
        type = self.module.type(False)
        first, irreducible = self.value(type), self.random.random() < 0.4
        test = self.value("bool") if irreducible else None
        self.lines.append(f"br {test} {head}(0, {first}) {body}(1, {first});" if test else f"jmp {head}(0, {first});")
        outer = dict(self.values)
        count, carried = self.open(head, ["w64", type])
        self.lines.append(f"br.ult w64 {count} {self.random.randint(1, 4)} {body}({count}, {carried}) {done};")
        after, self.values = self.values, outer
        count, _ = self.open(body, ["w64", type])
        self.depth += 1
        self.step()
        self.depth -= 1
        following = self.define("w64", f"add w64 # {count} 1")
        self.lines += [f"jmp {head}({following}, {self.value(type)});", done]
        self.values = after
        self.use(carried)


def generate(random):
    return _Module(random).text()


def _near(random, number, _):
    if random.random() < 0.15:
        return str(random.choice([*EDGES, 2**47, 2**64]))
    return str(int(number) + random.choice([-16, -8, -4, -1, 1, 1, 4, 8, 16]))


def _among(*choices):
    return lambda random, _, text: random.choice(choices)


def _another(pattern):
    return lambda random, _, text: random.choice(re.findall(pattern, text) or ["0"])


_REGISTER = r"%(?!nan)\w+"
_MUTATIONS = [
    (r"(?:store|load|isset|add ptr|elem|blit|clear) .* (\d+);", _near),
    (r"(?:elem|slice) .* (\d+) \w+;|reserve \S+ (\d+)", _near),
    (r"[ {\[(](\d+)[:,)\]]", _near),
    (r"\b(w8|w16|w32|w64|f32|f64|bool)\b", _among(*WORDS, *FLOATS, "bool", "ptr(8)", "ptr", "slice")),
    (r"\b(ro |lasting|frame)", _among("", "ro ", "lasting", "frame")),
    (r"\b(node|row)\b", _among("node", "row", "8", "16", "w32")),
    (r"\b(ptr|slice)\(", _among("ptr", "slice")),
    (r"\b(alloc) .*;", _among("alloc.slice", "copy", "mkptr")),
    (rf"({_REGISTER})", _another(_REGISTER)),
    (rf"({_REGISTER})(?: \d+)*\)?;", _another(_REGISTER)),
    (r"(\$\w+)", _another(r"\$\w+")),
    (r"(?:jmp|br|switch).*?(@\w+)|(@\w+);", _another(r"@\w+")),
    (r"( {4}.*;\n)", _among("")),
    (r"( {4}.*;\n)", _another(r" {4}.*;\n")),
]


def mutate(random, text):
    """Change one offset, size, type, qualifier, layout, operand, edge or line."""
    while True:
        pattern, change = random.choice(_MUTATIONS)
        if found := list(re.finditer(pattern, text)):
            match = random.choice(found)
            start, end = match.span(match.lastindex)
            mutant = text[:start] + change(random, text[start:end], text) + text[end:]
            if mutant != text:
                return mutant


def observe(text, seed, language="ril", **options):
    """Compile a module and call `$main` twice, with arguments from the seed and buffers between guard bytes.

    Gives all that the host can see: each call's result or trap, the buffers afterwards, and the calls of `$note`.
    """
    return call(*compiled(text, language, **options), seed)


def compiled(text, language="ril", **options):
    """The program, and the list in which its `$note` keeps what it is given."""
    notes = []

    def note(value: int) -> int:
        notes.append(value)
        return value // 3

    return pinfold.program(text, language, functions={"note": note}, **options), notes


def call(program, notes, seed):
    main, chance = program["main"], random.Random(seed)
    endings, memories = [], []
    for _ in range(2):
        sizes = [4 * chance.choice([0, 3, 5, 8, 8]), chance.randint(1, 9), 32]
        blocks = [bytearray(GUARD + chance.randbytes(size) + GUARD) for size in sizes]
        before = bytes(blocks[1])
        xs, characters, out = (memoryview(block)[len(GUARD) : -len(GUARD)] for block in blocks)
        a, b = chance.choice([chance.choice(EDGES), chance.randrange(4)]), chance.randint(-2, 4)
        try:
            endings.append(repr(main(a, b, xs.cast("i"), characters.toreadonly(), out)))
        except pinfold.Trap as trap:
            kind = type(trap) if isinstance(trap, pinfold.LimitExceeded) else trap.python_class or type(trap)
            endings.append(f"{kind.__name__}: {trap.message}")
        assert all(block.startswith(GUARD) and block.endswith(GUARD) for block in blocks), "a guard was overwritten"
        assert blocks[1] == before, "a read-only buffer was written"
        memories += [xs.hex(), out.hex()]
    return Observation(endings, memories, notes)


class Observation(NamedTuple):
    endings: list
    memories: list
    notes: list

    @property
    def trapped(self):
        return any(": " in ending for ending in self.endings)

    @property
    def exhausted(self):
        """Where a limit strikes may differ between back ends, so this compares with nothing."""
        return any(ending.startswith("LimitExceeded") for ending in self.endings)

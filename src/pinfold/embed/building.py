"""Ahead-of-time builds: assembly, an object file with its C header, or an executable."""

from __future__ import annotations

import ctypes
import platform
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from pinfold.backends.native import toolchain
from pinfold.backends.native.standalone import CFunction, Standalone
from pinfold.backends.native.toolchain import Machine
from pinfold.embed import crossing
from pinfold.embed.translation import Translated
from pinfold.errors import CompileError, InputError
from pinfold.frontends.boundary import Crossing, Export
from pinfold.packs.memory.types import SIZES, Pointer, Reference, Slice
from pinfold.packs.optionals import Optional
from pinfold.semantics import Signature, Type


class Platform(NamedTuple):
    machine: Machine
    linker: str
    package: str


TARGETS = {
    "host": Platform(Machine(), "cc", "gcc"),
    # Linux makes unaligned accesses work on every RISC-V processor.
    "riscv64-linux-gnu": Platform(
        Machine("riscv64-unknown-linux-gnu", "generic-rv64", "+m,+a,+f,+d,+c,+unaligned-scalar-mem", "lp64d"),
        "riscv64-linux-gnu-gcc",
        "gcc-riscv64-linux-gnu",
    ),
}
_C_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const const_cast
    consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum errno explicit
    export extern false float for friend goto if inline int linux long main mutable namespace new noexcept not not_eq
    NULL nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short
    signed sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef
    typeid typename typeof union unix unsigned using virtual void volatile while xor xor_eq
"""
_RESERVED = frozenset(_C_WORDS.split())


def platform_for(target: str) -> Platform:
    name = re.sub("-(unknown|pc)-", "-", target)
    found = TARGETS.get("host" if name == f"{platform.machine()}-linux-gnu" else name)
    if found is None or not toolchain.SUPPORTED:
        raise InputError.of(
            ValueError, f"cannot build for `{target}`; on 64-bit Linux the targets are {' and '.join(TARGETS)}"
        )
    return found


def _c_name(name: str) -> str:
    clean = re.sub(r"\W", "_", name.encode("ascii", "backslashreplace").decode())
    is_taken = clean in _RESERVED or clean.endswith("_t")
    return f"pinfold_{clean}" if is_taken or clean != name or not clean[0].isalpha() else clean


def _symbol(name: str) -> str:
    """A function that is called `memset` must not stand in for the C library's."""
    symbol = _c_name(name)
    return f"pinfold_{symbol}" if hasattr(ctypes.CDLL("libm.so.6"), symbol) else symbol


def _described(export: Export, signature: Signature) -> CFunction:
    pairs = zip(signature.parameters + signature.results, [*export.parameters, export.result], strict=False)
    forms = [None if isinstance(type, Reference) else crossing.scalar_form(type, each) for type, each in pairs]
    return CFunction(_symbol(export.name), export.function, forms)


class Build:
    def __init__(self, translated: Translated, target: str) -> None:
        self.platform = platform_for(target)
        self.translation = translation = translated.translation
        if translation.module.externs:
            message = (
                f"an extern is bound only from Python, so `{next(iter(translation.module.externs))}` cannot "
                f"be built ahead of time"
            )
            raise CompileError.single("build.extern", message)
        self.code = Standalone(translated.route, translated.budget)
        self.signatures = {
            export.name: translation.module.functions[export.function].signature for export in translation.exports
        }
        self.exports = [
            export
            for export in translation.exports
            if all(map(crossing.can_cross, sum(self.signatures[export.name], ())))
            and len(self.signatures[export.name].results) < 2
        ]

    def add_exports(self) -> None:
        described = [_described(export, self.signatures[export.name]) for export in self.exports]
        if len({each.symbol for each in described}) < len(described):
            raise CompileError.single("build.symbol", "two functions have the same name in C; rename one")
        for each in described:
            self.code.export(each)

    def add_main(self, entry: str) -> None:
        export = next((each for each in self.exports if each.name == entry), None)
        if export is None:
            raise CompileError.single(
                "build.entry", f"an executable needs a function `{entry}`; name another with --entry, or use --emit obj"
            )
        parameters, results = signature = self.signatures[entry]
        for type in parameters + results:
            if not (
                type in SIZES
                or (isinstance(type, Slice) and type.layout.size == 1)
                or (isinstance(type, Optional) and type not in parameters)
            ):
                raise CompileError.single(
                    "build.entry", f"`{entry}` may take and give only scalars and slices of bytes, not {type}"
                )
        self.code.main(
            _described(export, signature), " ".join(f"<{each.name}: {each.text}>" for each in export.parameters)
        )

    def assembly(self) -> str:
        """LLVM lists RISC-V's extensions by names that older assemblers refuse. Their default has all that is used."""
        text = toolchain.assembly(self.code.unit.text(), self.code.module.level, self.platform.machine)
        return re.sub(r'(?m)^\s*\.attribute\s+5, "rv64.*\n', "", text)

    def object_code(self) -> bytes:
        return toolchain.object_code(self.code.unit.text(), self.code.module.level, self.platform.machine)

    def link(self, output: Path) -> None:
        """Another processor's executable is static, so that an emulator runs it with no libraries at hand."""
        linker = shutil.which(self.platform.linker)
        if linker is None:
            raise InputError.of(
                FileNotFoundError,
                f"the linker `{self.platform.linker}` is missing; install the package {self.platform.package}",
            )
        with TemporaryDirectory() as folder:
            image = Path(folder, "program.o")
            image.write_bytes(self.object_code())
            command = [
                linker,
                str(image),
                "-o",
                str(output.absolute()),
                "-lm",
                "-pthread",
                *["-static"] * bool(self.platform.machine.triple),
            ]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise InputError.of(
                OSError,
                (
                    f"`{self.platform.linker}` failed; is its C library's development package "
                    f"installed?\n{done.stderr.strip()}"
                ),
            )

    def header(self) -> str:
        records = self.translation.records
        names = {id(dtype): _c_name(name) for name, dtype in records.items()}
        lines = [_PREAMBLE]
        for dtype in sorted(records.values(), key=_depth):
            fields = (
                f"    {_declaration(_c_name(name), format, names)};"
                for name, format in zip(dtype["names"], dtype["formats"], strict=True)
            )
            lines += ["typedef struct {", *fields, f"}} {names[id(dtype)]};", ""]
        lines += [_prototype(export, self.signatures[export.name], names) for export in self.exports]
        return "\n".join([*lines, "", "#ifdef __cplusplus", "}", "#endif", ""])


_PREAMBLE = """/* Link with -lm. A slice is a pointer and a count, and an optional is a flag that it is there and a
value. A returned slice is from malloc, for the caller to free. A trap prints its cause and exits with status 3. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
"""


def _depth(dtype: Any) -> int:
    if isinstance(dtype, tuple):
        return _depth(dtype[0])
    return 1 + max(map(_depth, dtype["formats"])) if isinstance(dtype, dict) else 0


def _declaration(name: str, dtype: Any, records: dict[int, str]) -> str:
    if isinstance(dtype, tuple):
        return _declaration(f"{name}[{dtype[1][0]}]", dtype[0], records)
    if not isinstance(dtype, str):
        return f"{records.get(id(dtype), 'void')} {name}"
    if dtype[0] in "?f":
        return {"?": "bool", "f4": "float", "f8": "double"}[dtype] + f" {name}"
    return f"{'uint' if dtype[0] == 'u' else 'int'}{8 * int(dtype[1])}_t {name}"


def _prototype(export: Export, signature: Signature, records: dict[int, str]) -> str:
    def pointer(name: str, described: Crossing, type: Type) -> str:
        dtype = described.dtype
        while isinstance(dtype, tuple):
            dtype = dtype[0]
        return "const " * (isinstance(type, Reference) and not type.writable and bool(described.name)) + _declaration(
            f"*{name}", dtype, records
        )

    def unique(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    parameters, taken = [], set(records.values())
    for type, each in zip(signature.parameters, export.parameters, strict=True):
        name = unique(_c_name(each.name))
        if isinstance(type, Optional):
            parameters.append(f"bool {unique(f'has_{name}')}")
        parameters.append(
            pointer(name, each, type) if isinstance(type, Reference) else _declaration(name, each.dtype, records)
        )
        if isinstance(type, Slice):
            parameters.append(f"int64_t {unique(f'{name}_count')}")
    symbol, result = _symbol(export.name), export.result
    if result is None:
        head = f"void {symbol}"
    elif isinstance(type := signature.results[0], Slice):
        head, parameters = pointer(symbol, result, type), [*parameters, f"int64_t *{unique('result_count')}"]
    elif isinstance(type, Pointer | Optional):
        head, parameters = (
            f"{'void' if isinstance(type, Pointer) else 'bool'} {symbol}",
            [*parameters, pointer(unique("result"), result, type)],
        )
    else:
        head = _declaration(symbol, result.dtype, records)
    return f"{head}({', '.join(parameters) or 'void'});"

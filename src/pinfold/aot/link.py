"""Has the worker emit a unit for a target, puts in the data that LLVM was not shown, and links executables."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from pinfold.aot.targets import Target
from pinfold.backends.native.llvm import client
from pinfold.backends.native.llvm.elf import ObjectFile
from pinfold.backends.native.runtime.unit import Unit
from pinfold.errors import InputError
from pinfold.support.deadline import check_deadline

_LINE_BYTES = 4096


def object_code(unit: Unit, level: int, target: Target) -> bytes:
    image = client.object_code(unit.text(), level, target.machine)
    return ObjectFile(image).with_contents({each.section: each.content for each in unit.large_data})


def assembly(unit: Unit, level: int, target: Target) -> str:
    text = client.assembly(unit.text(), level, target.machine)
    # LLVM lists RISC-V's extensions by names that older assemblers refuse. Their default has all that is used.
    text = re.sub(r'(?m)^\s*\.attribute\s+5, "rv64.*\n', "", text)
    contents = {each.symbol: each.content for each in unit.large_data}
    stand_in = r"(?m)^(pinfold\.d\d+):\n\s*\.byte\s+1\b.*\n"
    return re.sub(stand_in, lambda found: _directives(found[1], contents) or found[0], text)


def _directives(symbol: str, contents: dict[str, bytes]) -> str | None:
    if symbol not in contents:
        return None
    content, lines = contents[symbol], [f"{symbol}:\n"]
    for start in range(0, len(content), _LINE_BYTES):
        check_deadline()
        escaped = content[start : start + _LINE_BYTES].hex("x").replace("x", "\\x")
        lines.append(f'\t.ascii\t"\\x{escaped}"\n')
    return "".join(lines)


def executable(image: bytes, target: Target) -> bytes:
    """Link an object file. Another processor's executable is static, so that an emulator needs no libraries for it."""
    linker = shutil.which(target.linker)
    if linker is None:
        message = f"the linker `{target.linker}` is missing; install the package {target.package}"
        raise InputError.of(FileNotFoundError, message)
    with TemporaryDirectory() as folder:
        source, output = Path(folder, "program.o"), Path(folder, "program")
        source.write_bytes(image)
        flags = ["-lm", "-pthread", "-static"] if target.machine.triple else ["-lm", "-pthread"]
        done = subprocess.run([linker, source, "-o", output, *flags], capture_output=True, text=True, check=False)
        if done.returncode:
            message = f"`{target.linker}` failed; is its C library's development package installed?"
            raise InputError.of(OSError, f"{message}\n{done.stderr.strip()}")
        return output.read_bytes()

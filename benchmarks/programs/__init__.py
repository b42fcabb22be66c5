"""The programs of examples/programs beside their twins: C under gcc, the same C on Wasmtime, and Numba.

Every runner calls `main(n)`, which builds its input, runs the kernel and gives an answer to compare.
"""

import ctypes
import importlib
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pinfold

EXAMPLES = Path(__file__).parents[2] / "examples" / "programs"
C_TWINS = Path(__file__).parent / "c"

Main = Callable[[int], float]


class Job(NamedTuple):
    name: str
    n: int
    """Chosen so that C takes some tens of milliseconds, nearly all in the kernel."""
    result: type = ctypes.c_int64


JOBS = [
    Job("binary_trees", 16),
    Job("blur", 2000),
    Job("calculator", 100_000),
    Job("closest_match", 12_000),
    Job("edit_distance", 6000),
    Job("fannkuch", 9),
    Job("hash_map", 1_000_000),
    Job("mandelbrot", 600),
    Job("matrix_multiply", 600, ctypes.c_double),
    Job("nbody", 500_000, ctypes.c_double),
    Job("queens", 12),
    Job("quicksort", 500_000),
    Job("sha256", 8_000_000, ctypes.c_uint64),
    Job("sieve", 16_000_000),
    Job("spectral_norm", 1400, ctypes.c_double),
]


def on_pinfold(job: Job) -> Main:
    return pinfold.load(EXAMPLES / f"{job.name}.rad").main


def on_gcc(job: Job, contract: bool = False) -> Main:
    """`contract` lets gcc fuse multiplies and adds, as it does by default. That changes the bits of some answers."""
    flags = ["-O3", "-march=native", f"-ffp-contract={'fast' if contract else 'off'}", "-shared", "-fPIC"]
    with TemporaryDirectory() as folder:
        library = Path(folder, f"{job.name}.so")
        subprocess.run(["gcc", *flags, C_TWINS / f"{job.name}.c", "-o", library, "-lm"], check=True)
        run = ctypes.CDLL(str(library)).run
    run.argtypes, run.restype = [ctypes.c_int64], job.result
    return run


def on_wasmtime(job: Job) -> Main:
    import wasmtime

    compiler = [sys.executable, "-m", "ziglang", "cc", "--target=wasm32-wasi"]
    # Zig turns -O3 into -O2, unless it is also given to Clang directly.
    flags = ["-O3", "-Xclang", "-O3", "-msimd128", "-mexec-model=reactor", "-Wl,--export=run"]
    config = wasmtime.Config()
    config.epoch_interruption = True
    engine = wasmtime.Engine(config)
    with TemporaryDirectory() as folder:
        image = Path(folder, f"{job.name}.wasm")
        subprocess.run([*compiler, *flags, C_TWINS / f"{job.name}.c", "-o", image], check=True)
        module = wasmtime.Module.from_file(engine, image)
    store = wasmtime.Store(engine)
    # Nothing advances the epoch, so the code pays for its checks and is never stopped.
    store.set_epoch_deadline(1)
    exports = wasmtime.Instance(store, module, []).exports(store)
    exports["_initialize"](store)
    run = exports["run"]
    # Wasm's integers have no sign of their own.
    return lambda n: job.result(run(store, n)).value


def on_numba(job: Job) -> Main:
    main = importlib.import_module(f"{__name__}.numba_twins.{job.name}").main
    main.compile("(int64,)")
    return main


RUNNERS = {"pinfold": on_pinfold, "gcc": on_gcc, "wasmtime": on_wasmtime, "numba": on_numba}


def workloads(
    names: Collection[str] = (), runners: Collection[str] = RUNNERS, contract: bool = False
) -> Iterator[tuple[str, dict[str, Callable[[], float]]]]:
    """For each program, or each of `names`: its name, and by runner a compiled call that does the whole job."""
    compilers = RUNNERS | {"gcc": partial(on_gcc, contract=contract)}
    for job in JOBS:
        if not names or job.name in names:
            yield job.name, {runner: partial(compilers[runner](job), job.n) for runner in runners}

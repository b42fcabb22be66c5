"""Programs beside their twins: C under gcc, the same C on Wasmtime, and for those of examples/programs, Numba.

Every runner calls a function of `n`, which builds its input, runs the kernel and gives an answer to compare.
"""

import ctypes
import importlib
import subprocess
import sys
from collections.abc import Callable, Collection
from functools import cache, partial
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
    file: str | None = None
    """The stem of a file that it shares with others, in which it goes by its name."""

    @property
    def c_file(self) -> Path:
        return C_TWINS / f"{self.file or self.name}.c"

    @property
    def c_function(self) -> str:
        return self.name if self.file else "run"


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


TEXTBOOK = [
    Job(name, n, file="textbook")
    for name, n in {
        "all_pairs_paths": 600, "common_subsequence": 3000, "components": 400_000, "crc32": 800_000,
        "find_text": 400_000, "heap_sort": 400_000, "heat": 300, "histogram": 400_000, "insertion_sort": 20_000,
        "knapsack": 5000, "life": 1000, "maze": 1500, "moving_filter": 500_000, "radix_sort": 400_000,
        "row_by_column": 450, "to_grey": 400_000,
    }.items()
]  # fmt: skip


@cache
def _loaded(path: Path) -> pinfold.Program:
    return pinfold.load(path)


def on_pinfold(job: Job) -> Main:
    if job.file:
        return _loaded(Path(__file__).with_name(f"{job.file}.rad"))[job.name]
    return _loaded(EXAMPLES / f"{job.name}.rad").main


def on_gcc(job: Job) -> Main:
    # Fused multiply-adds would change the bits of some answers.
    flags = ["-O3", "-march=native", "-ffp-contract=off", "-shared", "-fPIC"]
    with TemporaryDirectory() as folder:
        library = Path(folder, f"{job.name}.so")
        subprocess.run(["gcc", *flags, job.c_file, "-o", library, "-lm"], check=True)
        run = ctypes.CDLL(str(library))[job.c_function]
    run.argtypes, run.restype = [ctypes.c_int64], job.result
    return run


def on_wasmtime(job: Job) -> Main:
    import wasmtime

    compiler = [sys.executable, "-m", "ziglang", "cc", "--target=wasm32-wasi"]
    # Zig turns -O3 into -O2, unless it is also given to Clang directly.
    flags = ["-O3", "-Xclang", "-O3", "-msimd128", "-mexec-model=reactor", f"-Wl,--export={job.c_function}"]
    config = wasmtime.Config()
    config.epoch_interruption = True
    engine = wasmtime.Engine(config)
    with TemporaryDirectory() as folder:
        image = Path(folder, f"{job.name}.wasm")
        subprocess.run([*compiler, *flags, job.c_file, "-o", image], check=True)
        module = wasmtime.Module.from_file(engine, image)
    store = wasmtime.Store(engine)
    # Nothing advances the epoch, so the code pays for its checks and is never stopped.
    store.set_epoch_deadline(1)
    exports = wasmtime.Instance(store, module, []).exports(store)
    exports["_initialize"](store)
    run = exports[job.c_function]
    # Wasm's integers have no sign of their own.
    return lambda n: job.result(run(store, n)).value


def on_numba(job: Job) -> Main:
    main = importlib.import_module(f"{__name__}.numba_twins.{job.name}").main
    main.compile("(int64,)")
    return main


RUNNERS = {"pinfold": on_pinfold, "gcc": on_gcc, "wasmtime": on_wasmtime, "numba": on_numba}


def rivals_for(job: Job, runners: Collection[str]) -> dict[str, Callable[[], float]]:
    """By runner, a compiled call that does the whole job."""
    return {runner: partial(RUNNERS[runner](job), job.n) for runner in runners}

"""How compiling grows with a program's size, what formulas keep in memory, and how soon a limit strikes."""

import gc
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pinfold
from benchmarks.large_programs import rad_source
from benchmarks.report import duration, table
from benchmarks.timing import race
from pinfold import ssa
from pinfold.diagnostics import Source
from pinfold.embed.translate import translate
from pinfold.frontends.rad import compile_rad
from pinfold.options import Options

IRREDUCIBLE = "fn $main(w64 %0) { @entry br %0 @a @b; @a jmp @b; @b jmp @a; }"


def il_source(blocks):
    """One function whose blocks each have ten instructions, a join and a loop."""
    lines = ["fn w64 $main(w64 %n) {", "@entry reserve %p 64 8; jmp @b0(0);"]
    for i in range(blocks):
        lines += [
            f"@b{i}(w64 %x{i}) and w64 %i{i} %x{i} 7; elem %e{i} %p %i{i} 8 8; load w64 %v{i} %e{i} 0;",
            f"add w64 %s{i} %v{i} %x{i}; store w64 %s{i} %e{i} 0; xor w64 %t{i} %s{i} %n; neg w64 %u{i} %t{i};",
            f"br.slt w64 %u{i} %n @b{i + 1}(%s{i}) @b{i // 2}(%i{i});",
        ]
    return "\n".join([*lines, f"@b{blocks}(w64 %last) ret %last; }}"])


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


def kept_by_a_dropped_formula(count=2000):
    def churn(numbers):
        for number in numbers:
            assert pinfold.formula(f"x * {number} + 0.5", {"x": float}, backend="native")(2.0) == 2 * number + 0.5

    churn(range(count))  # The heap, and the garbage that waits for the collector, first grow to their usual size.
    before = resident_bytes()
    churn(range(count, 2 * count))
    return (resident_bytes() - before) / count


def alone(function):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function).result()


def time_to_stop(backend):
    main = pinfold.program(IRREDUCIBLE, "ril", backend=backend, limits=pinfold.Limits(seconds=0.05)).main
    with ThreadPoolExecutor(1) as pool:
        start = time.perf_counter()
        assert isinstance(pool.submit(main, 1).exception(), pinfold.LimitExceeded)
        return time.perf_counter() - start


def run():
    rows, options = [], Options()
    for blocks in (1_000, 10_000):
        route = translate(il_source(blocks), "ril", "large", options).route
        seconds = race({"": lambda route=route: ssa.verify(route.source, route.semantics)}, rounds=3)[""]
        rows.append(
            [
                f"verify {route.size:,} instructions in {blocks:,} blocks",
                duration(seconds),
                f"{route.size / seconds:,.0f} instructions",
            ]
        )
    for lines in (5_000, 50_000):
        source = Source(rad_source(lines))
        start = time.perf_counter()
        compile_rad(source, options, None)
        seconds, count = time.perf_counter() - start, source.text.count("\n")
        rows.append([f"the .rad front end on {count:,} lines", duration(seconds), f"{count / seconds:,.0f} lines"])
    table("Growth", ["work", "time", "each second"], rows)
    rows = [
        ["kept after compiling a formula natively and dropping it", f"{alone(kept_by_a_dropped_formula):,.0f} bytes"],
        *(
            [
                f"an endless irreducible loop under a 50 ms limit, {backend}",
                duration(max(time_to_stop(backend) for _ in range(5))),
            ]
            for backend in ("native", "python", "interpreter")
        ),
    ]
    table("Memory and limits", ["what", "figure"], rows)

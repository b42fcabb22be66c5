"""Each section checks that the answers agree, then prints a Markdown table. Nothing else should be running."""

import argparse
import importlib
import importlib.metadata
import os
import platform
from pathlib import Path

from benchmarks import report

SECTIONS = [
    "calls",
    "starting",
    "columns",
    "small_tables",
    "transcendentals",
    "frames",
    "values",
    "records",
    "doors",
    "many_rules",
    "objects",
    "scripts",
    "functions",
    "arrays",
    "builtins",
    "kernels",
    "tiers",
    "scaling",
    "commands",
]
PEERS = [
    "llvmlite",
    "numpy",
    "numba",
    "numexpr",
    "polars",
    "pyarrow",
    "pandas",
    "duckdb",
    "simpleeval",
    "zen-engine",
    "pydantic-monty",
    "wasmtime",
]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
parser.add_argument("--chart", metavar="FILE", help="also draw the headline ratios")
arguments = parser.parse_args()
if unknown := set(arguments.sections) - set(SECTIONS):
    parser.error(f"there is no section {', '.join(unknown)}")

model = next(
    (line.partition(": ")[2] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line), ""
)
print(f"{model}, {os.cpu_count()} cores, CPython {platform.python_version()}.")
print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in PEERS) + ".")
for section in arguments.sections or SECTIONS:
    importlib.import_module(f"benchmarks.{section}").run()
report.summarize(arguments.chart)

"""The worker process: LLVM IR in, object code or assembly out. It is run as a script, and imports nothing of pinfold.

LLVM recurses, aborts, leaks and cannot be interrupted, so it runs only here. Standard input is a socket to the host.
Each message is its length in eight bytes, then a value in `marshal`'s format. The worker answers a request twice: with
None once it has read it, and then with "done" and the output, or with "invalid" or "failed" and a complaint.
"""

from __future__ import annotations

import marshal
import os
import resource
import select
import sys
from _thread import start_new_thread
from functools import cache
from typing import Any, BinaryIO

_MOST_MEMORY = 2 << 30
_OPTIONS = (
    # Unswitching on conditions that it makes up itself is worse than quadratic in a function's loops.
    "-simple-loop-unswitch-inject-invariant-conditions=false",
    # A stride that is not a constant is seldom 1, and guessing that it is leaves the real loop unoptimised.
    "-enable-mem-access-versioning=false",
)
# Sum floats in vectors but in order, and fill a vector with the narrowest type of a loop. Neither changes a result.
_VECTOR_OPTIONS = ("-force-ordered-reductions", "-vectorizer-maximize-bandwidth")
_FEW_PASSES = ("always_inliner", "sroa", "instruction_combine", "simplify_cfg", "jump_threading")
"""All that code with no loops needs, in a quarter of the time of LLVM's shortest pipeline."""


@cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    for option in _OPTIONS:
        binding.set_option("pinfold", option)
    return binding


@cache
def _target_machine(triple: str, cpu: str, features: str, abi: str, level: int) -> Any:
    llvm = _llvm()
    if triple:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    else:
        triple, cpu, features = (
            llvm.get_process_triple(),
            llvm.get_host_cpu_name(),
            llvm.get_host_cpu_features().flatten(),
        )
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=level, reloc="pic", codemodel="small", abiname=abi)


def _optimize(module: Any, target: Any, level: int) -> None:
    llvm = _llvm()
    for option in _VECTOR_OPTIONS:
        llvm.set_option("pinfold", f"{option}={int(level > 2)}")
    # In a kernel, a load that has sunk into a branch is vectorised as a gather, at a third of the speed.
    llvm.set_option("pinfold", f"-instcombine-code-sinking={int(level != 2)}")
    with llvm.create_pipeline_tuning_options(speed_level=level) as tuning:
        # Packing straight-line code into vectors gained a tenth at best, and made SHA-256 three times slower.
        tuning.loop_vectorization, tuning.slp_vectorization = level > 1, False
        with llvm.create_pass_builder(target, tuning) as builder:
            passes = llvm.create_new_module_pass_manager() if level == 1 else builder.getModulePassManager()
            for name in _FEW_PASSES if level == 1 else ():
                getattr(passes, f"add_{name}_pass")()
            passes.run(module, builder)
            # Its `close` finds an empty `_dispose` first, and would leak the whole pipeline.
            llvm.newpassmanagers.NewPassManager._dispose(passes)
            passes.detach()


def _compile(text: str, level: int, machine: tuple[str, str, str, str], as_assembly: bool) -> Any:
    llvm, target = _llvm(), _target_machine(*machine, level)
    header = f'target triple = "{target.triple}"\ntarget datalayout = "{target.target_data}"\n'
    # A context keeps every constant that it has seen, so each module has its own.
    with llvm.create_context() as context, llvm.parse_assembly(header + text, context) as module:
        module.verify()
        _optimize(module, target, level)
        return target.emit_assembly(module) if as_assembly else target.emit_object(module)


def _send(host: BinaryIO, value: Any) -> None:
    data = marshal.dumps(value)
    host.write(len(data).to_bytes(8, "little") + data)
    host.flush()


def _end_with_the_host() -> None:
    """Wait for the socket to close, which it does however the host ends. LLVM runs without the GIL, so this can."""
    watch = select.poll()
    watch.register(0, select.POLLHUP)
    watch.poll()
    os._exit(0)


def _lower_limit(kind: int, most: int) -> None:
    soft, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (most if soft == resource.RLIM_INFINITY else min(soft, most), hard))


def serve() -> None:
    """Answer requests until the host goes. The command line names the folder that llvmlite is in."""
    sys.path.append(sys.argv[1])
    _lower_limit(resource.RLIMIT_CORE, 0)
    _lower_limit(resource.RLIMIT_AS, _MOST_MEMORY)
    start_new_thread(_end_with_the_host, ())
    with open(0, "rb", closefd=False) as requests, open(0, "wb", closefd=False) as replies:
        while size := int.from_bytes(requests.read(8), "little"):
            request = marshal.loads(requests.read(size))
            _send(replies, None)
            try:
                _send(replies, ("done", _compile(*request)))
            except Exception as error:
                # llvmlite raises RuntimeError for IR that it cannot parse or verify.
                is_our_bug = isinstance(error, RuntimeError) and _llvm.cache_info().currsize
                _send(replies, ("invalid" if is_our_bug else "failed", f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    serve()

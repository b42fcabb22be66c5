"""Everything that touches llvmlite: optimising, emitting, and loading code that is freed with its owner."""

from __future__ import annotations

import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from pinfold.errors import CompileError, InternalError
from pinfold.support.locks import fork_safe_lock

LOCK = fork_safe_lock()
"""Held for all work in LLVM, so that a fork never copies LLVM, or llvmlite's own lock, in use."""

SUPPORTED = sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64") and sys.maxsize > 2**32

MOST_LOADED = 12_000
"""Each loaded module takes up to four memory mappings. Linux allows 65,530, and LLVM aborts when it gets no more."""


class Machine(NamedTuple):
    """Empty fields mean this process's own."""

    triple: str = ""
    cpu: str = ""
    features: str = ""
    abi: str = ""


@cache
def llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def _target_machine(machine: Machine, level: int) -> Any:
    if machine.triple:
        llvm().initialize_all_targets()
        llvm().initialize_all_asmprinters()
    return (
        llvm()
        .Target.from_triple(machine.triple or llvm().get_process_triple())
        .create_target_machine(
            cpu=machine.cpu or llvm().get_host_cpu_name(),
            features=machine.features if machine.cpu else llvm().get_host_cpu_features().flatten(),
            opt=level,
            reloc="pic",
            codemodel="small",
            abiname=machine.abi,
        )
    )


# Sum floats in vectors but in order, and fill a vector with the narrowest type of a loop. Neither changes a result.
_VECTOR_OPTIONS = ("force-ordered-reductions", "vectorizer-maximize-bandwidth")


@contextmanager
def _vectorizing_eagerly(wanted: bool) -> Iterator[None]:
    """LLVM's options belong to the process, which may also be using Numba, so they are put back."""
    for option in _VECTOR_OPTIONS * wanted:
        llvm().set_option("pinfold", f"-{option}=true")
    try:
        yield
    finally:
        for option in _VECTOR_OPTIONS * wanted:
            llvm().set_option("pinfold", f"-{option}=false")


def _few_passes() -> Any:
    """All that code with no loops needs, in a quarter of the time of LLVM's shortest pipeline."""
    passes = llvm().create_new_module_pass_manager()
    for name in ("always_inliner", "sroa", "instruction_combine", "simplify_cfg", "jump_threading"):
        getattr(passes, f"add_{name}_pass")()
    return passes


@contextmanager
def _optimized(text: str, machine: Machine, level: int) -> Iterator[tuple[Any, Any]]:
    """The module lives in a context of its own, because a context keeps every constant that it has seen."""
    with LOCK, llvm().create_context() as context:
        target = _target_machine(machine, level)
        header = f'target triple = "{target.triple}"\ntarget datalayout = "{target.target_data}"\n'
        try:
            module = llvm().parse_assembly(header + text, context)
        except RuntimeError as error:
            raise InternalError(f"LLVM cannot read the generated code: {error}") from None
        with module:
            try:
                module.verify()
            except RuntimeError as error:
                raise InternalError(f"LLVM refuses the generated code: {error}") from None
            with llvm().create_pipeline_tuning_options(speed_level=level) as tuning:
                # Packing straight-line code into vectors gained a tenth at best, and made SHA-256 three times slower.
                tuning.loop_vectorization, tuning.slp_vectorization = level > 1, False
                with llvm().create_pass_builder(target, tuning) as builder:
                    passes = _few_passes() if level == 1 else builder.getModulePassManager()
                    try:
                        with _vectorizing_eagerly(level > 2):
                            passes.run(module, builder)
                    finally:
                        # Its `close` finds an empty `_dispose` first, and would leak the whole pipeline.
                        llvm().newpassmanagers.NewPassManager._dispose(passes)
                        passes.detach()
            yield module, target


def object_code(text: str, level: int, machine: Machine) -> bytes:
    with _optimized(text, machine, level) as (module, target):
        return target.emit_object(module)  # type: ignore[no-any-return]


def assembly(text: str, level: int, machine: Machine) -> str:
    with _optimized(text, machine, level) as (module, target):
        return target.emit_assembly(module)  # type: ignore[no-any-return]


_loaded: dict[object, tuple[Any, Any]] = {}
"""Each engine and its context. Were they garbage with their `Code`, the collector might free the context first."""

_dropped: list[object] = []


def _free_dropped() -> None:
    while _dropped:
        for each in _loaded.pop(_dropped.pop(), ()):
            each.close()


class Code:
    """Machine code in this process. `addresses` has its exported functions."""

    def __init__(self, text: str, level: int, exports: list[str], imports: Mapping[str, int]) -> None:
        self._key = object()
        with LOCK:
            _free_dropped()
            if len(_loaded) >= MOST_LOADED:
                message = f"the limit of {MOST_LOADED:,} live native modules was reached"
                raise CompileError.single("limit.native", message)
            image = object_code(text, level, Machine())
            for name, address in imports.items():
                llvm().add_symbol(name, address)
            context = llvm().create_context()
            # An engine takes over its target machine. This one generates nothing, so it is cheap to make.
            idle = llvm().Target.from_triple(llvm().get_process_triple()).create_target_machine()
            engine = llvm().create_mcjit_compiler(llvm().parse_assembly("", context), idle)
            _loaded[self._key] = engine, context
            engine.add_object_file(llvm().ObjectFileRef.from_data(image))
            self.addresses = {name: engine.get_function_address(name) for name in exports}

    def __del__(self, finalizing: Any = sys.is_finalizing) -> None:
        """A finalizer may run under any lock, so it never waits for this one. The next compile frees what is left."""
        if not finalizing():
            _dropped.append(self._key)
            if LOCK.acquire(blocking=False):
                try:
                    _free_dropped()
                finally:
                    LOCK.release()

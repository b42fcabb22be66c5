"""The host's side of the LLVM workers: starting them, handing each compile to one, and ending those that overrun.

A compile has a worker to itself, so a slow one holds up no other. Only a worker that answered is used again.
"""

from __future__ import annotations

import atexit
import importlib.util
import marshal
import os
import socket
import subprocess
import sys
import time
from typing import Any, NamedTuple

from pinfold.errors import CompileError, InternalError
from pinfold.support.deadline import check_deadline, overrun, seconds_left
from pinfold.support.locks import after_fork_in_child, fork_safe_lock

_MOST_WORKERS = 8
_MOST_IDLE = 2
_MOST_SERVED = 32 << 20
"""Characters of IR after which a worker is replaced, which gives back what LLVM has leaked or grown to."""
_LONGEST_WAIT = 86_400.0


class Machine(NamedTuple):
    """A target of LLVM. Empty fields mean this process's own."""

    triple: str = ""
    cpu: str = ""
    features: str = ""
    abi: str = ""


HOST = Machine()


def _unavailable(reason: str) -> CompileError:
    return CompileError.single("native.worker", reason)


def worker_command() -> list[str]:
    """The command that starts a worker. Raises `CompileError` if there can be none."""
    package = importlib.util.find_spec("llvmlite")
    if package is None or package.origin is None:
        raise CompileError.single("native.llvm", "llvmlite is not installed")
    # In a frozen or embedding application this is the application itself, which must not be started again.
    if getattr(sys, "frozen", False) or "python" not in os.path.basename(sys.executable or "").lower():
        raise _unavailable(f"LLVM's worker needs a Python to run it, and sys.executable is {sys.executable!r}")
    script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker.py")
    return [sys.executable, "-S", "-P", script, os.path.dirname(os.path.dirname(os.path.abspath(package.origin)))]


class _Worker:
    """One worker process. It has a session of its own, so Ctrl-C at a terminal does not reach it."""

    def __init__(self, command: list[str]) -> None:
        self.served = 0
        self.socket, theirs = socket.socketpair()
        with theirs:
            try:
                theirs.setblocking(True)
                self.process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            except BaseException:
                self.socket.close()
                raise

    def _wait_no_longer_than_the_deadline(self) -> None:
        check_deadline()
        self.socket.settimeout(min(max(seconds_left(), 0.001), _LONGEST_WAIT))

    def send(self, value: Any) -> None:
        data = marshal.dumps(value)
        self._wait_no_longer_than_the_deadline()
        self.socket.sendall(len(data).to_bytes(8, "little") + data, socket.MSG_NOSIGNAL)

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            self._wait_no_longer_than_the_deadline()
            more = self.socket.recv(min(size - len(data), 1 << 20))
            if not more:
                raise ConnectionResetError
            data += more
        return data

    def receive(self) -> Any:
        return marshal.loads(self._read(int.from_bytes(self._read(8), "little")))

    def end(self) -> int:
        """Kill and reap it, and give its exit status."""
        self.process.kill()
        status = self.process.wait()
        with _lock:
            self.socket.close()
            _workers.discard(self)
        return status


_lock = fork_safe_lock()
_workers: set[_Worker] = set()
_idle: list[_Worker] = []


def _take_worker() -> _Worker:
    command = worker_command()
    while True:
        with _lock:
            if _idle:
                return _idle.pop()
            if len(_workers) < _MOST_WORKERS:
                try:
                    _workers.add(worker := _Worker(command))
                except (OSError, RuntimeError) as error:
                    raise _unavailable(f"LLVM's worker cannot be started: {error}") from None
                return worker
        check_deadline()
        time.sleep(0.005)


def _put_back(worker: _Worker) -> None:
    with _lock:
        if worker.served < _MOST_SERVED and len(_idle) < _MOST_IDLE:
            _idle.append(worker)
            return
    worker.end()


def _ask(text: str, level: int, machine: Machine, as_assembly: bool) -> Any:
    while True:
        worker, has_begun = _take_worker(), False
        try:
            worker.send((text, level, tuple(machine), as_assembly))
            worker.receive()
            has_begun = True
            outcome, payload = worker.receive()
        except TimeoutError:
            worker.end()
            if seconds_left() > 0:  # It comes from a signal's handler, not from the socket.
                raise
            raise overrun() from None
        except ConnectionError:
            status = worker.end()
            if worker.served and not has_begun:  # It died while it was idle, which is no fault of this compile.
                continue
            how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            raise _unavailable(f"LLVM's worker {how}; it may have passed its limit on memory or stack") from None
        except BaseException:
            worker.end()
            raise
        if outcome == "done":
            worker.served += len(text)
            _put_back(worker)
            return payload
        worker.end()
        if outcome == "invalid":
            raise InternalError(f"LLVM refuses the generated code: {payload}")
        raise _unavailable(f"LLVM's worker failed with {payload}")


def object_code(text: str, level: int, machine: Machine = HOST) -> bytes:
    """An ELF object file. Raises `CompileError` if the worker cannot be had, dies, or passes the compile's deadline."""
    image: bytes = _ask(text, level, machine, as_assembly=False)
    return image


def assembly(text: str, level: int, machine: Machine = HOST) -> str:
    listing: str = _ask(text, level, machine, as_assembly=True)
    return listing


def _end_workers() -> None:
    _idle.clear()
    for worker in list(_workers):
        worker.end()


def _leave_workers_to_the_parent() -> None:
    for worker in _workers:
        worker.socket.close()
        worker.process.returncode = 0
    _workers.clear()
    _idle.clear()


atexit.register(_end_workers)
after_fork_in_child(_leave_workers_to_the_parent)

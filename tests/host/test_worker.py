"""LLVM's worker process: whatever happens to it costs one compile, and it never outlives or troubles its host."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.outcomes import codes, refusal
from support.processes import output_of

import pinfold
from pinfold.backends.native.llvm import client

SUM = "pub fn sum(n: i64) -> i64 { let mut s = 0; for i in 0..n { s += i; } return s; }"


def is_gone(pid):
    """Whether a process has ended. One whose parent went first is left for the system to reap."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def eventually(test):
    for _ in range(3000):
        if test():
            return True
        time.sleep(0.01)
    return False


@pytest.fixture
def in_mid_compile(monkeypatch):
    """Sends a signal to the worker that takes the next compile, once it has said that it has begun. Gives the ids."""
    receive, victims = client._Worker.receive, []

    def arm(number):
        def receive_then_signal(worker):
            answer = receive(worker)
            if answer is None and not victims:
                victims.append(worker.process.pid)
                os.kill(worker.process.pid, number)
            return answer

        client._end_workers()  # A new worker has still to load LLVM, so it cannot finish before the signal comes.
        monkeypatch.setattr(client._Worker, "receive", receive_then_signal)
        return victims

    return arm


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_a_worker_that_dies_in_mid_compile_costs_that_compile_only(number, in_mid_compile):
    victims = in_mid_compile(number)
    (problem,) = refusal(pinfold.program, SUM, backend="native")
    assert problem.code == "native.worker" and f"signal {number}" in problem.message
    assert not Path(f"/proc/{victims[0]}").exists()
    assert pinfold.program(SUM, backend="native").sum(5) == 10


def test_under_auto_its_death_leaves_bytecode_and_a_reason(in_mid_compile):
    in_mid_compile(signal.SIGKILL)
    program = pinfold.program(SUM)
    assert program.sum(5) == 10
    assert "back end: python" in program.explain() and "[native.worker]" in program.explain()


def test_a_worker_that_overruns_is_ended(in_mid_compile):
    victims = in_mid_compile(signal.SIGSTOP)
    limits = pinfold.Limits(compile_seconds=2)
    assert codes(pinfold.program, SUM, backend="native", limits=limits) == ["limit.compile_seconds"]
    assert not Path(f"/proc/{victims[0]}").exists()


def test_under_auto_an_overrun_leaves_time_for_bytecode(in_mid_compile):
    in_mid_compile(signal.SIGSTOP)
    program = pinfold.program(SUM, limits=pinfold.Limits(compile_seconds=2))
    assert program.sum(5) == 10 and "[limit.compile_seconds]" in program.explain()


def test_a_compile_that_hangs_holds_up_no_other_compile_or_call(in_mid_compile):
    victims = in_mid_compile(signal.SIGSTOP)
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(pinfold.program, SUM, backend="native", limits=pinfold.Limits(compile_seconds=None))
        assert eventually(lambda: victims)
        assert pinfold.formula("x + 1", {"x": int}, backend="native")(1) == 2
        assert pinfold.formula("x * 2").columns({"x": np.ones(200_000)}).sum() == 400_000
        assert not stuck.done()
        os.kill(victims[0], signal.SIGCONT)
        assert stuck.result().sum(5) == 10


def test_a_worker_that_died_while_idle_costs_nothing():
    pinfold.program(SUM, backend="native")
    pids = [worker.process.pid for worker in client._idle]
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    assert pids and eventually(lambda: all(map(is_gone, pids)))
    assert pinfold.program(SUM, backend="native").sum(4) == 6
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_the_hosts_own_timeout_is_not_taken_for_an_overrun(in_mid_compile):
    def ring(*_):
        raise TimeoutError("the host's")

    victims, previous = in_mid_compile(signal.SIGSTOP), signal.signal(signal.SIGUSR1, ring)
    main = threading.get_ident()
    threading.Thread(target=lambda: eventually(lambda: victims) and signal.pthread_kill(main, signal.SIGUSR1)).start()
    try:
        with pytest.raises(TimeoutError, match="the host's"):
            pinfold.program(SUM)
    finally:
        signal.signal(signal.SIGUSR1, previous)


HOST = f"""
import os, sys, time, pinfold
from pinfold.backends.native.llvm import client
pinfold.program({SUM!r}, backend="native")
worker = lambda: client._idle[0].process.pid
"""


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_it_ends_with_its_host(ending):
    command = [sys.executable, "-c", f"{HOST}print(worker(), flush=True)\n{ending}"]
    pid = int(subprocess.run(command, capture_output=True, timeout=60, check=False).stdout)
    assert eventually(lambda: is_gone(pid))


def test_it_survives_ctrl_c_at_a_terminal():
    script = f"""{HOST}
before = worker()
try:
    os.killpg(0, 2)
    time.sleep(60)
except KeyboardInterrupt:
    print(pinfold.formula("x + 1", {{"x": int}}, backend="native")(1), worker() == before)
"""
    assert output_of(script, start_new_session=True) == "2 True"


def test_a_forked_child_has_its_own_and_leaves_its_parents_alone():
    script = f"""{HOST}
before = worker()
if (child := os.fork()) == 0:
    print(pinfold.formula("x + 1", {{"x": int}}, backend="native")(1), worker() != before, flush=True)
    sys.exit()
os.waitpid(child, 0)
print(pinfold.formula("x + 2", {{"x": int}}, backend="native")(1), worker() == before)
"""
    assert output_of(script).splitlines() == ["2 True", "3 True"]


def test_llvm_is_never_loaded_into_the_host():
    script = f"{HOST}print('llvmlite' in sys.modules, 'llvmlite' in open('/proc/self/maps').read())"
    assert output_of(script) == "False False"


OBSTACLES = {
    "native.llvm": "sys.modules['llvmlite'] = None",
    "native.worker": "sys.executable = '/nowhere/python'",
    "native.worker ": "sys.executable = '/bin/true'",
    "native.platform": "os.confstr = lambda name: None",
    "native.platform ": "os.uname = lambda: os.uname_result(['Linux', '', '', '', 's390x'])",
    "native.memory": "if ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, [1, 0, 0, 0])): print('skip'); sys.exit()",
}


@pytest.mark.parametrize("code", OBSTACLES)
def test_without_machine_code_everything_runs_as_bytecode_and_says_why(code):
    script = f"""
import ctypes, os, sys, numpy, pinfold
{OBSTACLES[code]}
double, program = pinfold.formula("x * 2"), pinfold.program({SUM!r})
assert all(double(1.5) == double.row({{"x": 1.5}}) == 3.0 for _ in range(30_000))
assert double.columns({{"x": numpy.ones(50_000)}}).sum() == 100_000 and program.sum(5) == 10
try:
    pinfold.formula("x", {{"x": int}}, backend="native")(1)
except pinfold.CompileError as error:
    print(error.diagnostics[0].code, double.explain(), program.explain(), sep="====")
"""
    output = output_of(script)
    if output == "skip":
        pytest.skip("this Linux cannot deny executable memory")
    raised, *explained = output.split("====")
    assert raised == code.strip()
    assert [f"[{raised}]" in each and "back end: python\n" in each for each in explained] == [True, True]

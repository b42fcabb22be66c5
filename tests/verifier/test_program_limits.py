import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.outcomes import BACKENDS, codes

import pinfold
from pinfold import LimitExceeded, Limits

everywhere = pytest.mark.parametrize("backend", BACKENDS)
GENEROUS = 3
"""Seconds. Far above the limits that the tests set, and far below the default one."""

# Each `$main` ends at once when given 0, and otherwise not for a very long time.
ENDLESS = {
    "loop": "@spin jmp @spin;",
    "irreducible": "@spin br.eq w64 %n 2 @a @b; @a br.eq w64 %n 3 @done @b; @b br.eq w64 %n 4 @done @a;",
    "switch": "@spin switch w64 %n [1 @spin, 2 @done] @spin;",
    "counted": """@spin jmp @head(0, 1); @head(w64 %i, w64 %x) br.ult w64 %i -1 @body @end;
        @body mul w64 %y %x %i; xor w64 %z %y %n; add w64 %j %i 1; jmp @head(%j, %z); @end ret %x;""",
    "short inner loop": """@spin jmp @head(0); @head(w64 %i) br.slt w64 %i 0 @body @spin;
        @body add w64 %j %i 1; jmp @head(%j);""",
    "bulk": "@spin alloc %p 8000000; add ptr %q %p 1; jmp @copy; @copy blit %q %p 7999999; jmp @copy;",
    "recursion": """@spin call w64 %r $tree(60); ret %r; }
        fn w64 $tree(w64 %n) { @entry br.eq w64 %n 0 @done @split; @split sub w64 %m %n 1; copy %f $tree;
        call w64 %a $tree(%m); call w64 %b %f(%m); add w64 %r %a %b; ret %r; @done ret 1;""",
}


def endless(name):
    return f"fn w64 $main(w64 %n) {{ @entry br.eq w64 %n 0 @done @spin; @done ret 7; {ENDLESS[name]} }}"


def program(text, backend, functions=None, **limits):
    return pinfold.program(text, "ril", backend=backend, limits=Limits(**limits), functions=functions or {})


def on_a_thread(function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


@everywhere
@pytest.mark.parametrize("name", ENDLESS)
def test_time_runs_out_on_a_worker_thread(name, backend):
    main = program(endless(name), backend, seconds=0.05).main
    start = time.monotonic()
    with pytest.raises(LimitExceeded, match=r"time limit of 0\.05 seconds") as caught:
        on_a_thread(main, 1)
    assert 0.05 <= time.monotonic() - start < GENEROUS
    assert caught.value.line
    assert main(0) == 7


@everywhere
@pytest.mark.parametrize("name", ENDLESS)
def test_fuel_runs_out(name, backend):
    main = program(endless(name), backend, fuel=20_000).main
    with pytest.raises(LimitExceeded, match="fuel limit of 20,000 steps"):
        main(1)
    assert main(0) == 7


ON_A_SMALL_STACK = """
import sys, threading, pinfold

def run(function):
    try:
        print(function(bytearray(1)))
    except pinfold.LimitExceeded as error:
        print(error.message)

def nothing() -> None: ...

threading.stack_size(256 << 10)
for text in sys.stdin.read().split("====="):
    limits = pinfold.Limits() if sys.argv[1] == "native" else pinfold.Limits(stack=2 << 20)
    main = pinfold.program(text, "ril", backend=sys.argv[1], functions={"nothing": nothing}, limits=limits).main
    thread = threading.Thread(target=run, args=[main])
    thread.start()
    thread.join()
"""


def on_a_small_stack(backend, *texts):
    command = [sys.executable, "-c", ON_A_SMALL_STACK, backend]
    done = subprocess.run(command, input="=====".join(texts), capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def recursion(before="", callee="$main"):
    return f"""extern fn $nothing(); fn w64 $main(slice(w8) %s) {{
        @entry {before} call w64 %r {callee}(%s); index %p %s %r; store w8 1 %p 0; ret %r; }}"""


@everywhere
def test_endless_recursion_on_a_small_stack(backend):
    texts = [
        recursion(),
        recursion("copy %f $main;", "%f"),
        recursion("call $nothing();"),
        recursion("reserve %f 16000 8; slice %t %f 16000 w8;").replace("$main(%s)", "$main(%t)"),
    ]
    endings = on_a_small_stack(backend, *texts)
    assert endings[:3] == ["the stack limit was reached"] * 3
    assert "limit" in endings[3]


def test_wide_calls_stay_inside_the_stack():
    """The widest call, with thousands of words of block parameters live across it."""
    names = [f"%{index}" for index in range(254)]
    carried = [f"%c{index}" for index in range(1500)]
    hidden = "ptr({8, 0: ptr}) %hidden"  # The host cannot pass one, so `$wide` gets no entry point.
    text = f"""
    fn $wide({"".join(f"slice(w8) {name}, " for name in names)} {hidden}) {{
        @entry jmp @again({", ".join((names * 6)[:1500])});
        @again({", ".join(f"slice(w8) {name}" for name in carried)})
        call $wide({", ".join(carried[:254])}, %hidden); jmp @again({", ".join(carried[1:])}, %c0); }}
    fn $main(slice(w8) %s) {{ @entry alloc %hidden {{8, 0: ptr}}; call $wide({"%s, " * 254} %hidden); ret; }}"""
    assert on_a_small_stack("native", text) == ["the stack limit was reached"]


@everywhere
def test_the_stack_limit_is_the_hosts_to_choose(backend):
    text = """fn w64 $main(w64 %n) { @entry br.eq w64 %n 0 @done @deeper; @done ret 1;
        @deeper sub w64 %m %n 1; call w64 %r $main(%m); sdiv w64 %q %r %r; ret %q; }"""
    assert program(text, backend).main(5000) == 1
    with pytest.raises(LimitExceeded, match="stack limit"):
        program(text, backend, stack=4096).main(5000)


@everywhere
@pytest.mark.parametrize("taking", ["reserve %p SIZE 8", "alloc %p SIZE", "alloc.slice %p w8 SIZE"])
def test_memory_runs_out(taking, backend):
    def main(size, **limits):
        return program(
            f"fn w8 $main() {{ @entry {taking.replace('SIZE', str(size))}; ret 1; }}", backend, **limits
        ).main

    assert main(900_000, memory=1_000_000)() == 1
    for function in (main(1_100_000, memory=1_000_000), main(2**47), main(2**47, memory=None)):
        with pytest.raises(LimitExceeded, match="memory"):
            function()


@everywhere
@pytest.mark.parametrize(("result", "value", "fits"), [("w8", "0", True), ("ptr", "%p", False)])
def test_memory_is_freed_unless_it_can_be_handed_back(result, value, fits, backend):
    text = f"""fn {result} $take() {{ @entry alloc %p 100000; ret {value}; }}
        fn w64 $main(w64 %n) {{ @entry jmp @head(0); @head(w64 %i) br.ult w64 %i %n @body @done;
        @body call $take(); add w64 %j %i 1; jmp @head(%j); @done ret %i; }}"""
    main = program(text, backend, memory=1_000_000).main
    if fits:
        assert main(100) == 100
    else:
        with pytest.raises(LimitExceeded, match="memory"):
            main(100)
    assert [main(8) for _ in range(3)] == [8] * 3


@everywhere
def test_statics_count_as_memory(backend):
    text = "static $s 600000; fn $main() { @entry alloc %p 600000; ret; }"
    assert codes(program, text, backend, memory=500_000) == ["limit.memory"]
    with pytest.raises(LimitExceeded, match="memory"):
        program(text, backend, memory=1_000_000).main()


@everywhere
def test_output_is_limited_for_each_call(backend, capfd):
    text = 'data $d "abc"; fn $main() { @entry slice %s $d 3 w8; jmp @again; @again ecall write %s; jmp @again; }'
    main = program(text, backend, output=7).main
    for _ in range(2):
        with pytest.raises(LimitExceeded, match="output limit of 7 bytes"):
            main()
        sys.stdout.flush()
        assert capfd.readouterr().out == "abcabc"


@everywhere
def test_compile_size_is_limited(backend):
    text = "fn w64 $main(w64 %0) { @entry neg w64 %1 %0; neg w64 %2 %1; ret %2; }"
    assert program(text, backend, instructions=3).main(5) == 5
    assert codes(program, text, backend, instructions=2) == ["limit.instructions"]


INTERRUPTED = """
import signal, sys, pinfold

def started() -> None:
    print("started", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)
text = "extern fn $started(); fn $main() { @e call $started(); jmp @spin; @spin jmp @spin; } fn w8 $f() { @e ret 7; }"
limits = pinfold.Limits(seconds=None)
program = pinfold.program(text, "ril", backend=sys.argv[1], functions={"started": started}, limits=limits)
try:
    program.main()
except KeyboardInterrupt:
    print("interrupted", program.f())
"""


@everywhere
def test_ctrl_c_interrupts(backend):
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED, backend], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "interrupted 7\n"
        finally:
            child.kill()


@everywhere
@pytest.mark.parametrize("inside", BACKENDS)
@pytest.mark.parametrize("limit", [{"seconds": 0.05}, {"fuel": 50_000}, {"memory": 1_000_000}], ids=str)
def test_a_nested_call_inherits_what_is_left(limit, inside, backend):
    text = "fn w64 $main(w64 %n) { @entry alloc %p 600000; ret 7; }" if "memory" in limit else endless("loop")
    inner = program(text, inside).main

    def nested() -> int:
        return inner(1)

    text = "extern fn w64 $nested(); fn w64 $main() { @entry alloc %p 600000; call w64 %r $nested(); ret %r; }"
    outer = program(text.replace("600000", "8") if "fuel" in limit else text, backend, {"nested": nested}, **limit).main
    start = time.monotonic()
    with pytest.raises(LimitExceeded):
        outer()
    assert time.monotonic() - start < GENEROUS
    assert inner(0) == 7


@everywhere
def test_recursion_through_the_host_ends_cleanly(backend):
    def again() -> None:
        main()

    main = program("extern fn $again(); fn $main() { @entry call $again(); ret; }", backend, {"again": again}).main
    with pytest.raises(pinfold.Trap):
        main()


@pytest.mark.parametrize(("backend", "stack"), [*((each, 8 << 20) for each in BACKENDS), ("native", 256 << 10)])
def test_recursion_through_the_host_ends_under_any_recursion_limit(backend, stack):
    code = f"""
import sys, threading, pinfold
def again() -> int:
    return main()
def run():
    try:
        main()
    except pinfold.LimitExceeded as error:
        print(error)
text = "extern fn again() -> i64; pub fn main() -> i64 {{ return again() + 1; }}"
main = pinfold.program(text, backend={backend!r}, functions={{"again": again}}).main
sys.setrecursionlimit(10**6)
threading.stack_size({stack})
threading.Thread(target=run).start()
"""
    assert "the stack limit" in subprocess.check_output([sys.executable, "-c", code], text=True)


@everywhere
def test_the_clock_is_read_after_a_host_function(backend):
    calls = []

    def slow() -> None:
        calls.append(time.sleep(0.06))

    text = "extern fn $slow(); fn $main() { @entry call $slow(); call $slow(); call $slow(); ret; }"
    with pytest.raises(LimitExceeded, match="time limit"):
        program(text, backend, {"slow": slow}, seconds=0.05).main()
    assert len(calls) == 1


def test_a_long_native_call_releases_the_gil():
    """The call counts in a buffer until its time is up. This thread must see the count while it is rising."""
    text = """fn $main(ptr(8) %p, ptr(8) %q) { @entry jmp @spin;
        @spin load w64 %a %p 0; add w64 %b %a 1; store w64 %b %q 0; jmp @spin; }"""
    main, counter, seen = program(text, "native", seconds=0.3).main, bytearray(8), set()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(main, counter, counter)
        while not running.done():
            seen.add(bytes(counter))
            time.sleep(0.001)
    assert isinstance(running.exception(), LimitExceeded)
    assert len(seen) > 3


@everywhere
def test_statics_admit_one_thread_at_a_time_and_the_same_thread_again(backend):
    depth = threading.local()

    def pause() -> None:
        time.sleep(0.001)
        if not getattr(depth, "inside", False):
            depth.inside = True
            main(0)
            depth.inside = False

    text = """static $count 8; extern fn $pause(); fn w64 $main(w64 %step) { @entry
        load w64 %old $count 0; call $pause(); add w64 %new %old %step; store w64 %new $count 0; ret %new; }"""
    main = program(text, backend, {"pause": pause}).main
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(main, [1] * 20)) == list(range(1, 21))
    assert program(text, backend, {"pause": pause}).main(5) == 5


@everywhere
def test_threads_do_not_share_an_arena_or_a_trap(backend):
    def pause() -> None:
        time.sleep(0.001)

    text = """extern fn $pause(); fn w64 $main(w64 %n) { @entry alloc %p 8; store w64 %n %p 0; call $pause();
        load w64 %v %p 0; urem w64 %odd %v 2; udiv w64 %r %v %odd; ret %r; }"""
    main = program(text, backend, {"pause": pause}).main
    with ThreadPoolExecutor(8) as pool:
        futures = [pool.submit(main, number) for number in range(40)]
    assert [future.result() for future in futures[1::2]] == list(range(1, 40, 2))
    assert all(isinstance(future.exception(), ZeroDivisionError) for future in futures[::2])


COUNTED_LOOPS = {
    "up to and with": ("let mut i: i32 = 1; while i <= n as i32", "i += 1", lambda n: range(1, n + 1)),
    "down": ("let mut i = n; while i > 0", "i -= 1", lambda n: range(n, 0, -1)),
    "by three": ("let mut i = -5; while n > i", "i += 3", lambda n: range(-5, n, 3)),
    "until equal": ("let mut i: u32 = 0; while i != n as u32", "i += 1", range),
    "from below zero": ("let mut i = -7; while i < n", "i += 1", lambda n: range(-7, n)),
}


@pytest.mark.parametrize(("head", "step", "model"), COUNTED_LOOPS.values(), ids=COUNTED_LOOPS)
def test_counted_loops_run_every_round_across_strips_and_pay_for_each(head, step, model):
    text = f"pub fn f(n: i64) -> i64 {{ let mut s = 0; {head} {{ s += i as i64 * i as i64; {step}; }} return s; }}"
    function = pinfold.program(text, backend="native").f
    for n in (0, 1, 63, 100_000, 333_333):
        assert function(n) == sum(i * i for i in model(n))
    with pytest.raises(pinfold.LimitExceeded, match="fuel"):
        pinfold.program(text, backend="native", limits=pinfold.Limits(fuel=10_000)).f(30_000)

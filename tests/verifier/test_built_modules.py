"""The checks that no text reaches, on modules broken by hand, and the checks that need large input."""

import random
import sys

import pytest
from support.outcomes import codes, refusal
from support.random_modules import Layout

import pinfold
from pinfold import air, ssa
from pinfold.embed.translate import translate
from pinfold.frontends.text import print_module
from pinfold.lowering.emit import emit
from pinfold.lowering.routes import Route
from pinfold.options import Options
from pinfold.packs import control, floats, words
from pinfold.packs.memory import layouts
from pinfold.packs.memory.callables import CALL_INDIRECT
from pinfold.packs.memory.regions import Data
from pinfold.packs.memory.types import function_pointer, pointer, slice_of
from pinfold.semantics import Descriptor, Module, Refusal, Signature, Type

IL = """
data $d 8;
fn w64 $f(w64 %0, bool %1) {
  @entry
    copy %2 $d;
    load w64 %3 %2 0;
    add w64 %4 %3 1;
    br %1 @a @b;
  @a
    switch w64 %0 [1 @b] @b;
  @b
    ret %4;
}
"""
AIR = "fn $f() { push w64 1; switch [1 @a] @a; @a ret; }"
CARRIED = Type("carried", carrier=words.W64)


def route_of(text, language="ril"):
    return translate(text, language, "<test>", Options.of({})).route


def checked(text, language="ril"):
    return pinfold.program(text, language, backend="interpreter")


def replace_add(callee, operands, **attributes):
    def change(function):
        call = function.blocks[0].instructions[-1]
        values = {"word": function.blocks[0].parameters[0], "bool": function.blocks[0].parameters[1]}
        call.callee, call.arguments, call.attributes = callee, [values[each] for each in operands.split()], attributes

    return change


def step(index, **fields):
    return lambda function: [setattr(function.blocks[0].instructions[index], *field) for field in fields.items()]


def ending(index, **fields):
    return lambda function: [setattr(function.blocks[index].terminator, *field) for field in fields.items()]


BROKEN = [
    ("block.duplicate", lambda function: setattr(function.blocks[1], "label", "b")),
    ("block.entry", lambda function: function.blocks[0].parameters.reverse()),
    ("edge.foreign", lambda function: function.blocks.pop()),
    ("terminator.shape", lambda function: function.blocks[0].terminator.edges.pop()),
    ("terminator.shape", ending(0, arguments=[])),
    ("terminator.shape", ending(1, cases=[1, 2])),
    ("terminator.shape", lambda function: setattr(function.blocks[2], "terminator", ssa.Terminator([], []))),
    ("constant.type", ending(1, cases=[1.0])),
    ("constant.type", step(2, value=2**63)),
    ("constant.type", step(2, value=True)),
    ("call.result", lambda function: function.blocks[0].instructions.insert(0, without_result(function))),
    ("call.unknown", step(3, callee=Descriptor("add.w64", words.W.add.signature))),
    ("call.attribute", step(3, attributes={"offset": 0})),
    ("call.attribute", step(1, attributes={"type": words.W64, "offset": "0"})),
    ("memory.bounds", step(1, attributes={"type": words.W64, "offset": False})),
    ("memory.data", step(0, attributes={"data": Data("d", 8, b"", False)})),
    ("call.attribute", replace_add(control.UNLESS, "bool word", slow=control.FAIL)),
    ("type.mismatch", replace_add(control.UNLESS, "bool word word", slow=floats.TO_BITS)),
    ("type.mismatch", replace_add(control.WRAP, "bool", type=CARRIED)),
]


def without_result(function):
    return ssa.Call(None, words.W.neg, [function.blocks[0].parameters[0]], {})


@pytest.mark.parametrize(("code", "change"), BROKEN, ids=[code for code, _ in BROKEN])
def test_broken_ssa_is_refused(code, change):
    route = route_of(IL)
    change(route.source.functions["f"])
    assert [problem.code for problem in ssa.verify(route.source, route.semantics)] == [f"verify.{code}"]


@pytest.mark.parametrize(
    ("code", "index", "field", "value"), [("constant.type", 0, "value", 1.0), ("terminator.shape", 1, "cases", [1, 2])]
)
def test_broken_air_is_refused(code, index, field, value):
    route = route_of(AIR, "air")
    setattr(route.source.functions["f"].code[index], field, value)
    assert [problem.code for problem in air.verify(route.source, route.semantics)] == [f"verify.{code}"]


def test_a_call_through_a_pointer_with_several_results_is_refused():
    callee = function_pointer(Signature((), (words.W8, words.W8)))
    with pytest.raises(Refusal, match="can be called"):
        CALL_INDIRECT.result_of((callee,), {}, Module(), False)


def test_each_error_is_refused_with_its_function_block_and_instruction():
    text = (
        "fn $f(ptr(ro 4) %p) { @entry jmp @next; @next load w64 %v %p 0; store w8 1 %p 0; ret; } fn $g() { @e ret 1; }"
    )
    assert [problem.message for problem in refusal(checked, text)] == [
        "function $f, block @next, instruction 1 (load): 8 byte(s) at offset 0 are outside the bound of 4",
        "function $f, block @next, instruction 2 (store): it writes through ptr(ro 4), which is read-only",
        "function $g, block @e, instruction 1 (return): expected 0 result(s), found 1",
    ]


def test_what_llvm_would_receive_is_verified_again(monkeypatch):
    legal = Route.as_ssa

    def tampered(route, planner):
        module = legal(route, planner)
        for call in module.functions["f"].calls():
            if "offset" in call.attributes:
                call.attributes = {**call.attributes, "offset": 8}
        return module

    monkeypatch.setattr(Route, "as_ssa", tampered)
    with pytest.raises(pinfold.InternalError, match="outside the bound"):
        pinfold.program(IL, "ril", backend="native")


def slots(count, start=0):
    return ", ".join(f"{start + 8 * index}: ptr" for index in range(count))


def nested(depth):
    lines = [f"layout l{index + 1} = {{{16 << index}, 0: [l{index}; 2]}};" for index in range(depth - 1)]
    return " ".join(["layout l0 = {8, 0: ptr};", *lines])


def derived(count):
    body = "".join(f"add ptr %{index} %p {index};" for index in range(count))
    return f"fn $f(ptr({{9000, {slots(500, 1000)}}}) %p) {{ @entry {body} ret; }}"


def regrouped(count):
    """The same slots, as an array of pairs and as an array of single ones."""
    size = 16 * count
    pairs, singles = f"{{{size}, 0: [{{16, {slots(2)}}}; {count}]}}", f"{{{size}, 0: [{{8, 0: ptr}}; {2 * count}]}}"
    return f"fn $f(ptr({pairs}) %a, ptr({singles}) %b) {{ @entry blit %a %b {size}; ret; }}"


@pytest.mark.parametrize(
    ("build", "most", "language", "code"),
    [
        (lambda count: f"layout wide = {{8000, {slots(count)}}};", 512, "ril", "verify.layout.limit"),
        (nested, 32, "ril", "verify.layout.limit"),
        (lambda count: f"fn $f({'w8, ' * count}) {{ @entry ret; }}", 255, "ril", "limit.parameters"),
        (lambda count: f"fn $f(fn({'w8, ' * count})) {{ ret; }}", 255, "air", "limit.parameters"),
        (regrouped, 256, "ril", "verify.memory.slot"),
        (lambda count: f"fn $f({'?' * count}w8 %0) {{ @entry ret; }}", 31, "ril", "limit.nesting"),
        (lambda count: f"fn $f() {{ {'push w8 0;' * count} @next unreachable; }}", 2048, "air", "verify.stack.size"),
    ],
)
def test_one_past_a_cap_is_refused(build, most, language, code):
    route_of(build(most), language)
    assert codes(route_of, build(most + 1), language) == [code]


def test_derived_layouts_are_capped():
    route_of(derived(10))
    assert codes(route_of, derived(600)) == ["limit.layouts"]


def test_too_many_locals_across_blocks_are_refused(monkeypatch):
    text = "fn $f() { local w8 %a; push w8 0; store %a; @one @two load %a; drop; ret; }"
    monkeypatch.setattr(air.verifier, "MOST_BITS", 3)
    route_of(text, "air")
    monkeypatch.setattr(air.verifier, "MOST_BITS", 2)
    assert codes(route_of, text, "air") == ["verify.local.limit"]


def test_shared_layouts_are_not_spelled_out():
    """As a tree, the last layout has 100**5 parts."""
    text, size = "layout l0 = {8, 0: ptr};", 8
    for level in range(5):
        parts = ", ".join(f"{2 * size * index}: [l{level}; 2]" for index in range(100))
        size *= 200
        text += f"layout l{level + 1} = {{{size}, {parts}}};"
    printed = print_module(route_of(text + "fn $f(ptr(l5) %p) { @entry ret; }").source)
    assert print_module(route_of(printed).source) == printed
    text += f"fn $f(ptr({size}) %p) {{ @entry slice %s %p 1 {{{size}, 0: [l5; 1]}}; ret; }}"
    assert codes(route_of, text) == ["verify.memory.stride"]


def test_a_line_of_unclosed_strings_is_read_once():
    assert codes(route_of, '\\"' * 500_000) == ["il.syntax"]
    assert refusal(route_of, 'data $d "abc;')[0].message == "this string is never closed"


@pytest.mark.parametrize("backend", ["interpreter", "python"])
def test_air_that_no_path_reaches_is_never_looked_at(backend):
    text = "fn w8 $f() { call alloc 0 -> ptr(8) layout=8; drop; push w8 1; ret; } fn $g() { ret; call call 0; }"
    assert pinfold.program(text, "air", backend=backend, ssa="off").f() == 1


def test_windows_are_refused_and_agree_with_a_flat_model():
    chance = random.Random(0)
    kinds = [pointer(layouts.plain(8), lasting=True), slice_of(layouts.plain(1), lasting=True)]

    def build(depth):
        items, at = [], 0
        for _ in range(chance.randint(1, 2)):
            at += chance.choice([0, 0, 1, 8])
            count, item = (chance.randint(1, 3), build(depth - 1)) if depth else (1, chance.choice(kinds))
            items.append((at, count, item))
            at += count * item.size
        return layouts.compose(at + chance.choice([0, 4]), items)

    def flat(layout):
        return Layout(layout.size, tuple((at, f"w{8 * slot.size}") for at, slot in layout.each_slot()))

    for _ in range(100):
        layout = build(chance.randint(0, 2))
        model = flat(layout)
        for _ in range(50):
            start = chance.randint(0, layout.size)
            size = chance.randint(1, layout.size - start + 1)
            try:
                seen = flat(layouts.window(layout, start, size))
            except Refusal:
                seen = None
            assert seen == model.window(start, size)
            assert (layouts.slot_at(layout, start) is not None) == (start in dict(model.slots))


@pytest.mark.parametrize(("offset", "size"), [(-1, 1), (1, -1)])
def test_a_negative_window_is_refused(offset, size):
    with pytest.raises(Refusal, match="outside the bound"):
        layouts.window(layouts.plain(8), offset, size)


def ladder(blocks):
    """Each block uses the entry's pointer, and may leave forwards or jump far back."""
    lines = [
        f"@b{index} load w64 %v{index} %p 0; br.eq w64 %v{index} 0 @b{index + 1} @b{index // 2};"
        for index in range(blocks)
    ]
    return f"fn $f(ptr(8) %p) {{ @entry jmp @b0; {' '.join(lines)} @b{blocks} ret; }}"


@pytest.mark.parametrize("form", [ssa, air])
def test_verification_takes_steps_in_proportion_to_size(form):
    def lines_run(blocks):
        route, count = route_of(ladder(blocks)), 0
        module = route.source if form is ssa else emit(route.source)

        def trace(frame, event, argument):
            nonlocal count
            count += 1
            return trace

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            assert not form.verify(module, route.semantics)
        finally:
            sys.settrace(previous)
        return count

    assert lines_run(3000) < 11 * lines_run(300)


def test_a_chain_of_layouts_deeper_than_python_recurses_round_trips():
    chain = "".join(f"layout A{k + 1} = {{8, 0: ptr({{8, 0: [A{k}; 1]}})}};\n" for k in range(1500))
    text = f"layout A0 = 8;\n{chain}fn $f(ptr(A1500) %0) {{ @entry ret; }}"
    printed = print_module(pinfold.program(text, language="ril")._translation.module)
    assert print_module(pinfold.program(printed, language="ril")._translation.module) == printed

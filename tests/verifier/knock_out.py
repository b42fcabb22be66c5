"""Shows that removing any one check from the verifiers fails a test: python tests/verifier/knock_out.py

A check is a refusal, one alternative of the condition that guards it, or a call of a function that checks. Each is
disabled in turn, in the memory of a forked child that then runs the tests of refusals. No file is changed.
"""

import ast
import copy
import importlib
import os
import signal
import sys
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType

import pytest

MODULES = """ssa.verifier air.verifier air.flow semantics.control semantics.descriptors semantics.packs semantics.types
packs.control packs.optionals packs.memory.rules packs.memory.layouts packs.memory.types"""
CHECKERS = ("check_", "_check_", "operands", "_words", "_slice", "_element", "_span", "_base", "_pop")
TESTS = [str(Path(__file__).with_name(name)) for name in ("test_rule_files.py", "test_built_modules.py")]


def refuses(statement, function):
    match statement:
        case ast.Raise(exc=ast.Call(func=ast.Name(id=name))):
            return name.endswith(("Refusal", "Underflow"))
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="report"))):
            return function.name in ("find_definitions", "check_assignment")
        case ast.Return(value=value) if function.name == "refuses":
            return not isinstance(value, ast.Constant)
    return False


def checks(function):
    """Each node with what would stand in its place if the check were gone."""
    for node in ast.walk(function):
        if refuses(node, function):
            yield node, ast.Pass()
        match node:
            case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
                if name.startswith(CHECKERS):
                    yield node, ast.Pass()
            case ast.If(test=ast.BoolOp(op=ast.Or(), values=values), body=[first]) if refuses(first, function):
                yield from ((value, ast.Constant(False)) for value in values)


def codes_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def disable(module, tree, function, node, replacement):
    """Descriptors hold their hooks, so the code is swapped inside the function object."""
    changed = copy.deepcopy(tree, {id(node): ast.copy_location(replacement, node)})
    compiled = compile(changed, module.__file__, "exec")
    line = min(each.lineno for each in [function, *function.decorator_list])
    code = next(each for each in codes_in(compiled) if (each.co_name, each.co_firstlineno) == (function.name, line))
    target = module
    for name in code.co_qualname.split("."):
        target = getattr(target, name)
    (target if isinstance(target, FunctionType) else target.__wrapped__).__code__ = code


def tests_pass(prepare):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 1), f"the tests did not run: status {status}"
        return status == 0
    status = 2
    try:
        signal.alarm(120)
        prepare()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        status = pytest.main([*TESTS, "-x", "-k", "refused", "--tb=no", "-p", "no:cacheprovider"])
    finally:
        os._exit(status)


def main():
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    modules = [importlib.import_module(f"pinfold.{name}") for name in MODULES.split()]
    assert tests_pass(lambda: None), "the tests fail with every check in place"
    total = survivors = 0
    for module in modules:
        tree = ast.parse(Path(module.__file__).read_text())
        for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
            for node, replacement in checks(function):
                total += 1
                if tests_pass(partial(disable, module, tree, function, node, replacement)):
                    survivors += 1
                    print(f"no test needs {module.__name__}:{node.lineno}: {ast.unparse(node)}", flush=True)
    print(f"{total} checks, {total - survivors} of which some test needs")
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main())

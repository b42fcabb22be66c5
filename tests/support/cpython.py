"""What a program in Python does on CPython and on pinfold, in a form that can be compared."""

import io
import warnings
from contextlib import redirect_stdout

import pinfold

ROUTES = [
    {"backend": "interpreter"},
    {"backend": "python", "ssa": "off"},
    {"backend": "python", "ssa": "debug"},
    {},
]


def _observed(run):
    printed, failure = io.StringIO(), None
    with redirect_stdout(printed), warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        try:
            run()
        except Exception as error:
            failure = error
    return printed.getvalue(), failure


def on_cpython(text):
    """What the text prints, and the class of the exception that ends it."""
    printed, error = _observed(lambda: exec(text, {"__name__": "__main__"}))
    return printed, error and type(error)


def on_pinfold(text, **options):
    """What the text prints, and the error that ends it, which must be pinfold's own."""
    printed, error = _observed(lambda: pinfold.run(pinfold.program(text, language="py", **options)))
    if error is not None and not isinstance(error, pinfold.Trap | pinfold.CompileError):
        raise error
    return printed, error


def assert_agrees(text, routes=ROUTES):
    """The text prints the same on every route as on CPython, and fails only as it does there."""
    printed, cls = on_cpython(text)
    for options in routes:
        found, error = on_pinfold(text, **options)
        if error is not None and not (cls and isinstance(error, pinfold.Trap) and not error.is_refusal):
            raise error
        assert found == printed, options
        assert cls is None or cls.__name__ in str(error) or isinstance(error, cls), options

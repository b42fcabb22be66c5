"""Tells what machine code left to bytecode."""

from contextlib import contextmanager
from unittest import mock

from pinfold.embed.columns.run import Run
from pinfold.embed.tiers import RowFunction


@contextmanager
def counting_bytecode():
    """A list that gets an item for each call that runs as bytecode after machine code has given it up."""
    calls, run = [], RowFunction.__call__

    def counted(self, *arguments):
        calls.append(arguments[1:])
        return run(self, *arguments)

    with mock.patch.object(RowFunction, "__call__", counted):
        yield calls


@contextmanager
def counting_rows_in_bytecode():
    """A set that gets the index of each row of a table that runs as bytecode."""
    rows, evaluate = set(), Run._evaluate

    def counted(self, start, stop, execution):
        rows.update(range(start, stop))
        return evaluate(self, start, stop, execution)

    with mock.patch.object(Run, "_evaluate", counted):
        yield rows

"""Tells what machine code left to bytecode."""

from contextlib import contextmanager
from unittest import mock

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

"""The interpreter's own checks, on which the fuzzer relies. No verified module reaches them."""

import pytest

from pinfold import Limits
from pinfold.execution import Budget, Execution
from pinfold.packs.memory import regions
from pinfold.packs.memory.layouts import compose, plain
from pinfold.packs.memory.types import pointer
from pinfold.packs.words import W8, W64

LINK, OTHER = pointer(plain(8), lasting=True), pointer(plain(4), lasting=True)
NODE = compose(24, [(8, 1, LINK)])


def used(layout):
    """Two elements that have been accessed rightly, so that every shortcut is in place."""
    arena = regions.Arena(Execution(Budget(Limits())))
    base = regions.allocate_slice(arena, 2, layout)[:2]
    for offset in (0, 16, 20, 24):
        regions.store(1, base, W64, offset)
    if layout.parts:
        regions.store(base, base, LINK, 8)
        assert (regions.is_set(base, 8), regions.is_set(base, 32)) == (True, False)
    return arena, base


@pytest.mark.parametrize(
    ("layout", "type", "offset"),
    [
        *[(plain(24), W64, offset) for offset in (-1, 41, 48)],
        *[(NODE, W64, offset) for offset in (-24, 1, 8, 32, 44, 48)],
        *[(NODE, LINK, offset) for offset in (-16, 0, 9, 56)],
        (NODE, W8, 15),
        (NODE, OTHER, 8),
        (plain(24), LINK, 8),
    ],
    ids=str,
)
def test_a_wrong_access_is_unsound(layout, type, offset):
    _, base = used(layout)
    with pytest.raises(regions.Unsound):
        regions.load(base, type, offset)
    with pytest.raises(regions.Unsound):
        regions.store(0, base, type, offset)
    if type is LINK:
        with pytest.raises(regions.Unsound):
            regions.is_set(base, offset)


@pytest.mark.parametrize("layout", [plain(24), NODE], ids=str)
def test_rights_and_liveness_are_checked(layout):
    arena, base = used(layout)
    base[0].writable = False
    with pytest.raises(regions.Unsound, match="read-only"):
        regions.store(0, base, W64, 0)
    assert regions.load(base, W64, 0) == 1
    arena.release((0, 0), heap_too=True)
    with pytest.raises(regions.Unsound, match="freed"):
        regions.load(base, W64, 0)

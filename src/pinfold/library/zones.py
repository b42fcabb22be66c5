"""Zones, as tables of their changes from 1970 to 2100. Outside those years machine code gives up."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

from pinfold.library.primitives import below, choose, give_up, static, table

SECOND = 10**6
_END = 4_102_444_800
_BUCKET_BITS = 37
"""A bucket is 38 hours. No zone has changed twice within three days."""
_PROBE_SECONDS = 2 * 86_400
_DAY = 86_400 * SECOND


def _offset_at(zone: tzinfo, second: int) -> int:
    return (datetime.fromtimestamp(second, zone).utcoffset() or timedelta()) // timedelta(microseconds=1)


@static
@lru_cache(maxsize=64)
def _tables(zone: tzinfo) -> tuple[bytes, bytes]:
    """For each bucket, the count of changes before it; and in turn the offsets and the times of the changes between."""
    offsets, changes = [_offset_at(zone, 0)], []
    for second in range(_PROBE_SECONDS, _END + _PROBE_SECONDS, _PROBE_SECONDS):
        if (offset := _offset_at(zone, second)) != offsets[-1]:
            seconds = range(second - _PROBE_SECONDS, second + 1)
            changes.append(
                seconds[bisect_right(seconds, False, key=lambda at: _offset_at(zone, at) == offset)] * SECOND
            )
            offsets.append(offset)
    buckets = (bisect_right(changes, start) for start in range(0, _END * SECOND, 1 << _BUCKET_BITS))
    steps = [each for pair in zip(offsets, [*changes, 2**62], strict=True) for each in pair]
    return array("H", buckets).tobytes(), array("q", [*steps, 0]).tobytes()


@static
def _fixed_offset(zone: tzinfo) -> int | None:
    return _offset_at(zone, 0) if type(zone) is timezone else None


def offset_at(zone: Any, ticks: int) -> int:
    """By how many microseconds the zone's clocks are ahead at an instant."""
    if _fixed_offset(zone) is not None:
        return _fixed_offset(zone)  # type: ignore[return-value]
    if not below(ticks, _END * SECOND):
        give_up("a zoned time lies before 1970 or after 2099")
    buckets, steps = table(_tables(zone)[0], "u2"), table(_tables(zone)[1], "i8")
    at = 2 * buckets[ticks >> _BUCKET_BITS]
    return steps[at + choose(ticks >= steps[at + 1], 2, 0)]


def instant_at(zone: Any, wall: int) -> int:
    """The instant at which the zone's clocks show a time."""
    before, after = offset_at(zone, wall - _DAY), offset_at(zone, wall + _DAY)
    is_before, is_after = offset_at(zone, wall - before) == before, offset_at(zone, wall - after) == after
    if before != after and is_before == is_after:
        give_up("the clocks skip a time, or show it twice")
    return wall - choose(is_before, before, after)

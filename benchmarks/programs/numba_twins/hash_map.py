import numpy as np

from . import checked, random, seeded

SLOT = np.dtype([("key", np.uint64), ("count", np.int64)])


@checked
def find(slots, key):
    mask = len(slots) - 1
    at = np.int64(key * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
    while slots[at].count != 0 and slots[at].key != key:
        at = (at + 1) & mask
    return at


@checked
def grown(slots):
    larger = np.zeros(len(slots) * 2, SLOT)
    for slot in slots:
        if slot.count != 0:
            larger[find(larger, slot.key)] = slot
    return larger


@checked
def equal_pairs(left, right):
    slots, used = np.zeros(16, SLOT), 0
    for key in left:
        if used * 2 >= len(slots):
            slots = grown(slots)
        slot = slots[find(slots, key)]
        if slot.count == 0:
            slot.key = key
            used += 1
        slot.count += 1
    pairs = 0
    for key in right:
        pairs += slots[find(slots, key)].count
    return pairs


@checked
def main(n):
    keys, state = np.zeros(2 * n, np.uint64), seeded()
    for i in range(len(keys)):
        keys[i] = random(state) % (n // 4 + 1) * 1000
    return equal_pairs(keys[:n], keys[n:])

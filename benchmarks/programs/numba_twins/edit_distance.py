import numpy as np

from . import checked, random, seeded

BASES = np.frombuffer(b"ACGT", np.uint8)


@checked
def distance(a, b):
    above, row = np.arange(len(b) + 1).astype(np.int32), np.zeros(len(b) + 1, np.int32)
    for i, byte in enumerate(a):
        row[0] = i + 1
        for j in range(len(b)):
            replace = above[j] + (0 if byte == b[j] else 1)
            row[j + 1] = min(replace, above[j + 1] + 1, row[j] + 1)
        above, row = row, above
    return above[len(b)]


@checked
def main(n):
    bases, state = np.zeros(2 * n, np.uint8), seeded()
    for i in range(len(bases)):
        bases[i] = BASES[random(state) % 4]
    return distance(bases[:n], bases[n:])

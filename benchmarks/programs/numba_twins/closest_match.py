import numpy as np

from . import checked, random, seeded


@checked
def difference(xs, ys):
    # Numba widens integer arithmetic to 64 bits unless each step is narrowed again.
    total = np.int32(0)
    for i in range(len(xs)):
        total = np.int32(total + abs(np.int32(np.int32(xs[i]) - np.int32(ys[i]))))
    return total


@checked
def closest(signal, pattern):
    best, least = 0, difference(pattern, signal)
    for offset in range(1, len(signal) - len(pattern) + 1):
        found = difference(pattern, signal[offset:])
        if found < least:
            best, least = offset, found
    return best


@checked
def main(n):
    samples, state = np.zeros(17 * n, np.uint8), seeded()
    for i in range(len(samples)):
        samples[i] = random(state)
    return closest(samples[n:], samples[:n])

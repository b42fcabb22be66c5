import numpy as np

from . import checked


@checked
def entry(i, j):
    return 1.0 / ((i + j) * (i + j + 1) // 2 + i + 1)


@checked
def times(vector, out):
    for i in range(len(out)):
        total = 0.0
        for j in range(len(vector)):
            total += entry(i, j) * vector[j]
        out[i] = total


@checked
def times_transposed(vector, out):
    for i in range(len(out)):
        total = 0.0
        for j in range(len(vector)):
            total += entry(j, i) * vector[j]
        out[i] = total


@checked
def dot(xs, ys):
    total = 0.0
    for i in range(len(xs)):
        total += xs[i] * ys[i]
    return total


@checked
def main(n):
    u, v, between = np.ones(n), np.zeros(n), np.zeros(n)
    for _ in range(10):
        times(u, between)
        times_transposed(between, v)
        times(v, between)
        times_transposed(between, u)
    return np.sqrt(dot(u, v) / dot(v, v))

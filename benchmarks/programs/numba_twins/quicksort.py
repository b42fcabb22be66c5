import numpy as np

from . import checked, random, seeded


@checked
def insertion_sort(xs):
    for i in range(1, len(xs)):
        x, hole = xs[i], i
        while hole > 0 and xs[hole - 1] > x:
            xs[hole] = xs[hole - 1]
            hole -= 1
        xs[hole] = x


@checked
def partition(xs):
    pivot, low, high = xs[(len(xs) - 1) // 2], 0, len(xs) - 1
    while True:
        while xs[low] < pivot:
            low += 1
        while xs[high] > pivot:
            high -= 1
        if low >= high:
            return high + 1
        xs[low], xs[high] = xs[high], xs[low]
        low += 1
        high -= 1


@checked
def sort(xs):
    if len(xs) <= 16:
        insertion_sort(xs)
        return
    split = partition(xs)
    sort(xs[:split])
    sort(xs[split:])


@checked
def main(n):
    xs, state = np.zeros(n, np.int32), seeded()
    for i in range(n):
        xs[i] = random(state) % 1000000
    sort(xs)
    total = 0
    for i, x in enumerate(xs):
        total += x * i
    return total

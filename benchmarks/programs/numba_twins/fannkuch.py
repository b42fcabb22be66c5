import numpy as np

from . import checked


@checked
def flips(deck):
    count = 0
    while deck[0] != 0:
        low, high = 0, np.int64(deck[0])
        while low < high:
            deck[low], deck[high] = deck[high], deck[low]
            low += 1
            high -= 1
        count += 1
    return count


@checked
def next_order(order, turns):
    for last in range(1, len(order)):
        first = order[0]
        for i in range(last):
            order[i] = order[i + 1]
        order[last] = first
        turns[last] += 1
        if turns[last] <= last:
            return True
        turns[last] = 0
    return False


@checked
def main(n):
    order, deck, turns = np.arange(n).astype(np.int32), np.zeros(n, np.int32), np.zeros(n, np.int64)
    most, checksum, sign = 0, 0, 1
    while True:
        for i in range(n):
            deck[i] = order[i]
        count = flips(deck)
        most = max(most, count)
        checksum += sign * count
        sign = -sign
        if not next_order(order, turns):
            return checksum * 100 + most

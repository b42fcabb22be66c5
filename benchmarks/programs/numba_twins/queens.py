import numpy as np

from . import checked


@checked
def place(columns, rising, falling, row):
    n = len(columns)
    if row == n:
        return 1
    ways = 0
    for column in range(n):
        if columns[column] or rising[row + column] or falling[row - column + n]:
            continue
        columns[column] = rising[row + column] = falling[row - column + n] = True
        ways += place(columns, rising, falling, row + 1)
        columns[column] = rising[row + column] = falling[row - column + n] = False
    return ways


@checked
def main(n):
    return place(np.zeros(n, np.bool_), np.zeros(2 * n, np.bool_), np.zeros(2 * n, np.bool_), np.int64(0))

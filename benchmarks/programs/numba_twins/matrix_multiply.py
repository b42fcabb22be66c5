import numpy as np

from . import checked


@checked
def multiply(a, b, product, n):
    for i in range(n):
        for j in range(n):
            product[i, j] = 0.0
        for k in range(n):
            factor = a[i, k]
            for j in range(n):
                product[i, j] += factor * b[k, j]


@checked
def main(n):
    a, b, product = np.zeros(n * n), np.zeros(n * n), np.zeros(n * n)
    for i in range(n * n):
        a[i] = (i % 17 - 8) / 4.0
        b[i] = (i % 13 - 6) / 2.0
    multiply(a.reshape(n, n), b.reshape(n, n), product.reshape(n, n), n)
    total = 0.0
    for x in product:
        total += x * x
    return total

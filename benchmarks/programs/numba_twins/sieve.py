import numpy as np

from . import checked


@checked
def sieve(is_prime):
    for k in range(len(is_prime)):
        is_prime[k] = k >= 2
    p = 2
    while p * p < len(is_prime):
        if is_prime[p] == 1:
            for multiple in range(p * p, len(is_prime), p):
                is_prime[multiple] = 0
        p += 1


@checked
def main(n):
    is_prime = np.zeros(n, np.uint8)
    sieve(is_prime)
    return is_prime.sum()

"""The examples in Numba, one module each. Where an example keeps a record of mutable state, its twin keeps an array."""

import numba
import numpy as np

checked = numba.njit(boundscheck=True)


@checked
def seeded():
    return np.ones(1, np.uint64)


@checked
def random(state):
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33))

import numpy as np

from . import checked

# Numba widens integer arithmetic to 64 bits, so each word is narrowed again.
u32 = np.uint32
INITIAL = np.array([
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
], u32)  # fmt: skip
ROUND = np.array([
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
], u32)  # fmt: skip


@checked
def rotate(x, by):
    return u32(x >> by | x << (32 - by))


@checked
def compress(state, block, w):
    for i in range(16):
        w[i] = block[4 * i] << 24 | block[4 * i + 1] << 16 | block[4 * i + 2] << 8 | block[4 * i + 3]
    for i in range(16, 64):
        s0 = u32(rotate(w[i - 15], 7) ^ rotate(w[i - 15], 18) ^ u32(w[i - 15] >> 3))
        s1 = u32(rotate(w[i - 2], 17) ^ rotate(w[i - 2], 19) ^ u32(w[i - 2] >> 10))
        w[i] = w[i - 16] + s0 + w[i - 7] + s1
    a, b, c, d, e, f, g, h = state
    for i in range(64):
        t1 = u32(h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (e & f ^ ~e & g) + ROUND[i] + w[i])
        t2 = u32((rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (a & b ^ a & c ^ b & c))
        a, b, c, d, e, f, g, h = u32(t1 + t2), a, b, c, u32(d + t1), e, f, g
    for i, word in enumerate((a, b, c, d, e, f, g, h)):
        state[i] += word


@checked
def sha256(message, digest):
    state, w, blocks = INITIAL.copy(), np.zeros(64, u32), len(message) // 64
    for i in range(blocks):
        compress(state, message[64 * i : 64 * i + 64], w)

    rest, tail = message[64 * blocks :], np.zeros(128, np.uint8)
    end = 64 if len(rest) < 56 else 128
    tail[: len(rest)] = rest
    tail[len(rest)] = 0x80
    for i in range(8):
        tail[end - 1 - i] = len(message) * 8 >> 8 * i
    for i in range(end // 64):
        compress(state, tail[64 * i : 64 * i + 64], w)

    for i in range(32):
        digest[i] = state[i // 4] >> (24 - i % 4 * 8)


@checked
def main(n):
    message, digest = np.zeros(n, np.uint8), np.zeros(32, np.uint8)
    for i in range(n):
        message[i] = i
    sha256(message, digest)
    head = 0
    for byte in digest[:8]:
        head = head << 8 | byte
    return np.uint64(head)

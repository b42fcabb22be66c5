import numpy as np

from . import checked

MOST_STEPS = 100


@checked
def escape_time(re, im):
    x = y = 0.0
    for step in range(MOST_STEPS):
        if x * x + y * y > 4.0:
            return step
        x, y = x * x - y * y + re, 2.0 * x * y + im
    return MOST_STEPS


@checked
def render(pixels, side):
    scale = 2.5 / side
    for row in range(side):
        for column in range(side):
            pixels[row * side + column] = escape_time(column * scale - 2.0, row * scale - 1.25)


@checked
def main(n):
    pixels = np.zeros(n * n, np.uint8)
    render(pixels, n)
    return pixels.sum()

import numpy as np

from . import checked, random, seeded


@checked
def across(image, y, x):
    return image[y, x - 1] + 2 * image[y, x] + image[y, x + 1]


@checked
def blur(image, out):
    height, width = image.shape
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            total = across(image, y - 1, x) + 2 * across(image, y, x) + across(image, y + 1, x)
            out[y, x] = (total + 8) // 16


@checked
def main(n):
    image, state = np.zeros((n, n), np.uint8), seeded()
    for y in range(n):
        for x in range(n):
            image[y, x] = random(state)
    spare = image.copy()
    for _ in range(20):
        blur(image, spare)
        blur(spare, image)
    total = 0
    for pixel in image.ravel():
        total += np.int64(pixel) * pixel
    return total

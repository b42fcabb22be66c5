"""Functions on NumPy arrays, which Numba takes unchanged. Each is one workload of the benchmark `arrays`."""


def largest_fall(prices):
    peak, worst = prices[0], 0.0
    for price in prices:
        if price > peak:
            peak = price
        worst = max(worst, peak - price)
    return worst


def smooth(values, out, weight):
    level = values[0]
    for i in range(len(values)):
        level += weight * (values[i] - level)
        out[i] = level
    return level


def histogram(values, counts):
    for i in range(len(counts)):
        counts[i] = 0
    for value in values:
        counts[value % len(counts)] += 1
    return counts[0]


def blur(image, out):
    rows, columns = image.shape
    for i in range(1, rows - 1):
        for j in range(1, columns - 1):
            out[i, j] = (image[i - 1, j] + image[i + 1, j] + image[i, j - 1] + image[i, j + 1]) / 4
    return out[1, 1]


def matrix_product(a, b, out):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0.0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total
    return out[0, 0]


def closest_pair(points):
    best = 1e300
    for i in range(points.shape[0]):
        for j in range(i):
            across, down = points[i, 0] - points[j, 0], points[i, 1] - points[j, 1]
            best = min(best, across * across + down * down)
    return best


def pairs_that_sum(values, wanted):
    found, low, high = 0, 0, len(values) - 1
    while low < high:
        total = values[low] + values[high]
        if total == wanted:
            found += 1
        if total < wanted:
            low += 1
        else:
            high -= 1
    return found


def months_to_repay(balance, rate, payment):
    months = 0
    while balance > 0 and months < 360:
        interest = balance * rate / 12
        if payment <= interest:
            return -1
        balance -= payment - interest
        months += 1
        if months % 12 == 0:
            payment *= 1.02
    return months

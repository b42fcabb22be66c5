"""Everyday functions, written as a tenant would write them. Each is one workload of the benchmark `scripts`."""


def word_counts(text):
    counts = {}
    for word in text.lower().split():
        word = word.strip(".,")
        counts[word] = counts.get(word, 0) + 1
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:10]


def totals_by_customer(orders):
    totals = {}
    for order in orders:
        if order["status"] != "void":
            amount = order["qty"] * order["price"]
            if order["customer"] in totals:
                totals[order["customer"]] += amount
            else:
                totals[order["customer"]] = amount
    return max(totals.values())


def run_lengths(text):
    out = ""
    previous, count = text[0], 0
    for letter in text:
        if letter == previous:
            count += 1
        else:
            out += previous + str(count)
            previous, count = letter, 1
    return len(out)


def log_lines(lines):
    slow = []
    for line in lines:
        level, path, took = line.split(" ")
        if level.startswith("W") and int(took) > 500:
            slow.append(f"{path.upper()}: {int(took) / 1000:.2f}s")
    return "\n".join(slow)


def merge_sort(items):
    if len(items) < 2:
        return items
    middle = len(items) // 2
    left, right = merge_sort(items[:middle]), merge_sort(items[middle:])
    merged, i, j = [], 0, 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            merged.append(left[i])
            i += 1
        else:
            merged.append(right[j])
            j += 1
    return merged + left[i:] + right[j:]


def top_records(orders):
    ranked = sorted(orders, key=lambda order: (order["customer"], -order["price"]))
    return [order["qty"] for order in ranked if order["qty"] > 3][:100]


def shortest_path(size):
    walls = {(row, column) for row in range(1, size, 2) for column in range(size) if (row * 7 + column) % 11}
    steps = {(0, 0): 0}
    queue = [(0, 0)]
    for row, column in queue:
        for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
            place = (row + down, column + right)
            if 0 <= place[0] < size and 0 <= place[1] < size and place not in walls and place not in steps:
                steps[place] = steps[(row, column)] + 1
                queue.append(place)
    return max(steps.values())


def edit_distance(first, second):
    table = [[0] * (len(second) + 1) for _ in range(len(first) + 1)]
    for i in range(len(first) + 1):
        for j in range(len(second) + 1):
            if i == 0 or j == 0:
                table[i][j] = i + j
            elif first[i - 1] == second[j - 1]:
                table[i][j] = table[i - 1][j - 1]
            else:
                table[i][j] = 1 + min(table[i - 1][j], table[i][j - 1], table[i - 1][j - 1])
    return table[-1][-1]


def matrix_product(size):
    a = [[(i + j) / 7 for j in range(size)] for i in range(size)]
    b = [[sum(a[i][k] * a[k][j] for k in range(size)) for j in range(size)] for i in range(size)]
    return round(b[1][2] + b[-1][-1], 6)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def queens(n):
    def place(row, columns):
        if row == n:
            return 1
        found = 0
        for column in range(n):
            if all(column != other and abs(column - other) != row - at for at, other in enumerate(columns)):
                columns.append(column)
                found += place(row + 1, columns)
                columns.pop()
        return found

    return place(0, [])


def primes(limit):
    is_prime = [True] * (limit + 1)
    found = []
    for number in range(2, limit + 1):
        if is_prime[number]:
            found.append(number)
            for multiple in range(number * number, limit + 1, number):
                is_prime[multiple] = False
    return len(found)


def drawdown(prices):
    peak, worst = prices[0], 0
    for price in prices:
        peak = max(peak, price)
        worst = max(worst, (peak - price) / peak)
    return worst


def valid_numbers(cells):
    def parse(cell):
        if not isinstance(cell, str):
            raise TypeError("not text")
        return float(cell)

    good, bad = [], 0
    for cell in cells:
        try:
            good.append(parse(cell))
        except (TypeError, ValueError):
            bad += 1
    return len(good), bad

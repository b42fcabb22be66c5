"""Times rivals side by side: in turns, several rounds each, keeping each one's best round."""

import math
import time
import timeit

import numpy as np


def warm_up(timer, seconds=0.2):
    """Runs a rival until any compile which it makes once it is hot, in the background or not, is over."""
    until, count = time.perf_counter() + seconds, 1
    while time.perf_counter() < until:
        if timer.timeit(count) < 0.005:
            count *= 2
        time.sleep(0.001)


def race(rivals, names=None, rounds=7, seconds=0.02):
    """Seconds for one run of each rival: a function, or a statement over `names`, which needs no wrapper."""
    timers = {name: timeit.Timer(rival, globals=names) for name, rival in rivals.items()}
    counts = {}
    for name, timer in timers.items():
        warm_up(timer)
        count = 1
        while (taken := timer.timeit(count)) < seconds / 4:
            count *= 4
        counts[name] = max(1, round(count * seconds / taken))
    best = dict.fromkeys(rivals, math.inf)
    for _ in range(rounds):
        for name, timer in timers.items():
            best[name] = min(best[name], timer.timeit(counts[name]) / counts[name])
    return best


def agree(what, answers, tolerance=0.0):
    """Stops the run unless every rival gave the first one's answer."""
    (_, first), *others = answers.items()
    for name, answer in others:
        if tolerance:
            np.testing.assert_allclose(
                np.asarray(answer), np.asarray(first), rtol=tolerance, atol=tolerance, err_msg=f"{what}: {name}"
            )
        elif not (np.array_equal(answer, first) if isinstance(first, np.ndarray) else answer == first):
            raise AssertionError(f"{what}: {name} disagrees: {answer!r:.200} against {first!r:.200}")

"""Tables, and the summary of targets."""

from statistics import geometric_mean, median
from typing import NamedTuple


class Headline(NamedTuple):
    """One kind of work against a peer. A ratio is the peer's time over ours, so more is better."""

    what: str
    ratios: list[float]
    target: float
    floor: float
    """The target for the worst case, or 0."""
    charted: bool

    @property
    def mean(self):
        return geometric_mean(self.ratios)

    def row(self):
        goals = [("mean", self.mean, self.target), ("worst", min(self.ratios), self.floor)]
        verdicts = [f"{name} {goal:.3g}x: {'met' if got >= goal else 'missed'}" for name, got, goal in goals if goal]
        figures = self.mean, median(self.ratios), min(self.ratios)
        return [self.what, len(self.ratios), *map(times, figures), "; ".join(verdicts)]


HEADLINES = []


def duration(seconds):
    unit, scale = next(
        pair for pair in (("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)) if seconds * pair[1] >= 1 or pair[0] == "ns"
    )
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def times(ratio):
    return f"{ratio:.0f}x" if ratio >= 20 else f"{ratio:.2f}x"


def table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |", flush=True)


def ratio(timed):
    return min(seconds for name, seconds in timed.items() if name != "pinfold") / timed["pinfold"]


def against_best(title, first_column, results):
    """Prints each case's times and its ratio to the best peer, and gives the ratios."""
    rivals = list(dict.fromkeys(name for timed in results.values() for name in timed))
    rows = [
        [case, *(duration(timed[name]) if name in timed else "" for name in rivals), times(ratio(timed))]
        for case, timed in results.items()
    ]
    table(title, [first_column, *rivals, "ratio"], rows)
    return list(map(ratio, results.values()))


def by_size(title, first_column, results):
    """The same for results by case and size: a cell has pinfold's time, its ratio, and which peer was best."""

    def cell(timed):
        best = min(timed.keys() - {"pinfold"}, key=timed.get)
        return f"{duration(timed['pinfold'])}, {times(ratio(timed))}" + f" {best}" * (len(timed) > 2)

    cases, sizes = (list(dict.fromkeys(each)) for each in zip(*results, strict=True))
    rows = [[case, *(cell(results[case, size]) for size in sizes)] for case in cases]
    table(title, [first_column, *(f"{size:,} rows" for size in sizes)], rows)
    return list(map(ratio, results.values()))


def headline(what, ratios, target, floor=0, charted=False):
    HEADLINES.append(Headline(what, ratios, target, floor, charted))


def summarize(chart):
    table("Targets", ["work and peer", "cases", "mean", "median", "worst", "target"], map(Headline.row, HEADLINES))
    if chart:
        draw([each for each in HEADLINES if each.charted], chart)


def draw(headlines, path):
    from matplotlib.figure import Figure

    headlines = sorted(headlines, key=lambda each: each.mean)
    names, means = [each.what for each in headlines], [each.mean for each in headlines]
    worst = [min(each.ratios) for each in headlines]
    figure = Figure(figsize=(9, 0.36 * len(headlines) + 0.9), layout="constrained")
    axes = figure.subplots()
    colours = ["#7fb3d0" if mean >= 1 else "#e0979b" for mean in means]
    axes.barh(names, [mean - 1 for mean in means], left=1, color=colours, label="mean")
    for name, mean in zip(names, means, strict=True):
        axes.annotate(times(mean), (max(mean, 1), name), (6, 0), textcoords="offset points", va="center")
    axes.scatter(worst, names, marker="|", color="black", zorder=3, label="worst case")
    axes.set(
        xscale="log",
        xlim=(0.6 * min(worst), 2.5 * means[-1]),
        xlabel="the peer's time over pinfold's, with every check on",
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})

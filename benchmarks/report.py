"""Tables, and the summary of targets."""

from statistics import geometric_mean
from typing import NamedTuple


class Headline(NamedTuple):
    what: str
    ratio: float
    target: float
    charted: bool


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


def against_best(title, first_column, results):
    """Prints each case's times and its ratio to the best peer, and gives the ratios."""
    rivals = list(dict.fromkeys(name for timed in results.values() for name in timed))
    ratios = {
        case: min(t for name, t in timed.items() if name != "pinfold") / timed["pinfold"]
        for case, timed in results.items()
    }
    rows = [
        [case, *(duration(timed[name]) if name in timed else "" for name in rivals), times(ratios[case])]
        for case, timed in results.items()
    ]
    table(title, [first_column, *rivals, "ratio"], rows)
    return list(ratios.values())


def headline(what, ratios, target, charted=False):
    """A ratio is the peer's time over ours, so more is better."""
    HEADLINES.append(Headline(what, geometric_mean(ratios), target, charted))


def summarize(chart):
    rows = [
        [each.what, times(each.ratio), times(each.target), "met" if each.ratio >= each.target else "missed"]
        for each in HEADLINES
    ]
    table("Targets", ["work and peer", "ratio", "target", ""], rows)
    if chart:
        draw([each for each in HEADLINES if each.charted], chart)


def draw(headlines, path):
    from matplotlib.figure import Figure

    headlines = sorted(headlines, key=lambda each: each.ratio)
    figure = Figure(figsize=(8.5, 0.38 * len(headlines) + 0.9), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a6f97" if each.ratio >= 1 else "#bc4b51" for each in headlines]
    bars = axes.barh([each.what for each in headlines], [each.ratio - 1 for each in headlines], left=1, color=colours)
    axes.bar_label(bars, [times(each.ratio) for each in headlines], padding=3)
    axes.set(
        xscale="log",
        xlim=(0.4, 2.5 * headlines[-1].ratio),
        xlabel="the peer's time over pinfold's, with every check on",
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})

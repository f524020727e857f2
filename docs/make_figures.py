"""Save the figures that the tutorial and the examples draw, and chart the everyday jobs."""

import doctest
import runpy
from pathlib import Path

from matplotlib import pyplot, ticker


def everyday_chart(page):
    table = page.partition("| Job | Weight |")[2].partition("\n\n")[0]
    rows = [line.split("|") for line in table.splitlines()[2:]]
    *jobs, (_, mean) = ((row[1].strip(), float(row[5].strip(" x"))) for row in rows)
    names, ratios = zip(*sorted(jobs, key=lambda job: job[1]), strict=True)
    figure, ax = pyplot.subplots(figsize=(7.5, 6.5), layout="constrained")
    colours = ["#3b75af" if ratio >= 1 else "#c0504d" for ratio in ratios]
    bars = ax.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    behind = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    ax.bar_label(bars, [f"{ratio:g}x" for ratio in ratios], padding=3, fontsize=9, bbox=behind)
    ax.axvline(1, color="black", linewidth=0.8)
    label = f"Weighted geometric mean, {mean:g}x"
    ax.axvline(mean, color="#d17c00", linestyle="--", label=label)
    ax.set(xscale="log", xlim=(0.5, 2 * max(ratios)), ymargin=0.01)
    ax.set_xlabel("scikit-learn's time over fastcv's, on two cores")
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}x"))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", frameon=False)
    return figure


if __name__ == "__main__":
    folder = Path(__file__).parent
    doctest.testfile(str(folder / "tutorial.md"), module_relative=False)
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(folder / "figures" / f"tutorial-{number}.png", dpi=100)
    for name in ("eeg_decoding", "multi_site_cohort"):
        example = runpy.run_path(str(folder.parent / "examples" / f"{name}.py"))
        example["main"](folder / "figures" / f"{name.replace('_', '-')}.png")
    chart = everyday_chart((folder / "benchmarks.md").read_text("utf-8"))
    chart.savefig(folder / "figures" / "everyday.png", dpi=110)

"""Run the tutorial and the examples, and save the figures that they draw."""

import doctest
import runpy
from pathlib import Path

from matplotlib import pyplot

if __name__ == "__main__":
    folder = Path(__file__).parent
    doctest.testfile(str(folder / "tutorial.md"), module_relative=False)
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(folder / "figures" / f"tutorial-{number}.png", dpi=100)
    for name in ("eeg_decoding", "multi_site_cohort"):
        example = runpy.run_path(str(folder.parent / "examples" / f"{name}.py"))
        example["main"](folder / "figures" / f"{name.replace('_', '-')}.png")

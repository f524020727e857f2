"""Run the tutorial, and save the figures that it draws."""

import doctest
from pathlib import Path

from matplotlib import pyplot

if __name__ == "__main__":
    folder = Path(__file__).parent
    doctest.testfile(str(folder / "tutorial.md"), module_relative=False)
    for number in pyplot.get_fignums():
        pyplot.figure(number).savefig(folder / "figures" / f"tutorial-{number}.png", dpi=100)

import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "finding", "suffix"),
    [
        ("eeg_decoding", "a cluster of", "png"),
        ("multi_site_cohort", "Confounds: age", "png"),
        ("late_flights", "2013-12-01", "html"),
    ],
)
def test_an_example_runs(name, finding, suffix, tmp_path, capsys):
    path = tmp_path / f"result.{suffix}"
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"](path)
    pyplot.close("all")
    assert finding in capsys.readouterr().out
    assert suffix in path.read_text("latin-1")[:20].lower()

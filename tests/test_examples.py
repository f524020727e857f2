import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "finding"),
    [("eeg_decoding", "a cluster of"), ("multi_site_cohort", "Confounds: age")],
)
def test_an_example_runs(name, finding, tmp_path, capsys):
    path = tmp_path / "figure.png"
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"](path)
    pyplot.close("all")
    assert finding in capsys.readouterr().out
    assert path.read_bytes().startswith(b"\x89PNG")

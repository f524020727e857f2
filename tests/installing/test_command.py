"""`python -m fastcv`, beside `python` itself."""

import os
import re
import subprocess
import sys
import textwrap

import pytest

ABOUT_ITSELF = """
import atexit, pickle, sys
class Thing: pass
atexit.register(lambda: print(len(pickle.dumps(Thing())), file=sys.stderr))
print(sys.argv, sys.path[0], __name__, __file__, __package__, "numpy" in sys.modules)
"""
EVALUATES = """
import joblib, numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import HuberRegressor, Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
X = np.random.default_rng(0).normal(size=(60, 4))
y = X.sum(axis=1) + X[:, 0] ** 2
print(cross_val_score(HuberRegressor(), X, y).round(6))
print(GridSearchCV(Ridge(), {"alpha": [1, 9]}).fit(X, y).best_params_)
print(SequentialFeatureSelector(Ridge()).fit(X, y).support_)
print(np.round(joblib.Parallel(2)([joblib.delayed(cross_val_score)(Ridge(), X, y)] * 2), 6))
print([test[0] for train, test in KFold().split(X)])
"""


@pytest.fixture
def run(tmp_path, pytestconfig):
    environment = os.environ | {
        "PYTHONPATH": str(pytestconfig.rootpath),
        "FASTCV_ACCELERATE": "always",
    }

    def call(source, *words):
        (tmp_path / "jobs").mkdir(exist_ok=True)
        for name in ("job", "__main__"):
            (tmp_path / "jobs" / f"{name}.py").write_text(textwrap.dedent(source).lstrip())
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, *words], **options)
        return done.returncode, done.stdout, done.stderr

    return call


@pytest.mark.parametrize("target", [["jobs/job.py"], ["-m", "jobs.job"], ["jobs"]])
@pytest.mark.parametrize(
    "ending",
    [
        "",
        "sys.exit(3)",
        "sys.exit('why')",
        "(lambda: 1 / 0)()",
        "raise KeyboardInterrupt",
        "def (",
        "sys.excepthook = lambda kind, error, frames: print(frames.tb_lineno); raise OSError",
    ],
)
def test_the_program_behaves_as_under_python(run, target, ending):
    words, source = [*target, "--summary", "--", "-m", "a b", "-h", "--"], ABOUT_ITSELF + ending
    assert run(source, "-m", "fastcv", *words) == run(source, *words)


@pytest.mark.parametrize("words", [["-mjobs.job", "a", "b"], ["--", "jobs/job.py", "--"]])
def test_other_ways_to_name_the_program(run, words):
    assert run(ABOUT_ITSELF, "-m", "fastcv", *words) == run(ABOUT_ITSELF, *words)


def test_the_summary(run):
    code, printed, table = run(EVALUATES, "-m", "fastcv", "--summary", "jobs/job.py")
    assert (code, printed, "") == run(EVALUATES, "jobs/job.py")
    rows = {tuple(re.split(r"  +", re.sub(r"\d+\.\d{3}", "", line))) for line in table.splitlines()}
    assert rows >= {
        ("job.py:7", "cross_val_score(HuberRegressor)", "1", "refit [1]"),
        ("job.py:8", "GridSearchCV(Ridge)", "1", "solver"),
        ("job.py:9", "cross_val_score(Ridge) in sklearn", "7", "solver"),
        ("job.py:10", "cross_val_score(Ridge)", "2", "solver"),
        ("job.py:11", "KFold", "1", "kernels"),
    }
    assert re.search(r"^\[1\] .*HuberRegressor", table, re.MULTILINE)


def test_the_summary_follows_a_traceback(run):
    code, _, text = run("raise OSError(5)", "-m", "fastcv", "--summary", "jobs/job.py")
    assert code == 1
    assert text.endswith(
        "OSError: 5\n\nfastcv: the program made no call to sklearn.model_selection.\n"
    )


@pytest.mark.parametrize(("words", "cause"), [([], "name a script"), (["x.py"], "no file 'x.py'")])
def test_a_wrong_command(run, words, cause):
    code, _, text = run("", "-m", "fastcv", *words)
    assert code == 2
    assert cause in text


def test_the_extension_for_notebooks(run, tmp_path):
    source = """
        from fastcv.installing import is_installed
        for magic in ("load_ext", "unload_ext"):
            get_ipython().run_line_magic(magic, "fastcv")
            print(is_installed())
    """
    found = run(source, "-m", "IPython", f"--ipython-dir={tmp_path}", "jobs/job.py")
    assert found[1].split()[-2:] == ["True", "False"]

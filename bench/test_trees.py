"""How the time and memory of trees grow with the rows, and how long compiling them takes."""

import sys

import pytest

from bench.test_first_use import run

# Only the operating system sees the memory of scikit-learn's trees. Writing 5 resets its peak.
FIT = """
import re, time, timeit
import numpy as np
import fastcv, {module} as ms
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
rng, model = np.random.default_rng(0), {model}
X = rng.normal(size=({rows}, 10))
y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X))
y = y > 0 if hasattr(model, "predict_proba") else y
fastcv.set_config(accelerate="always", threads=1)
ms.cross_val_score(model, X[:100], y[:100])
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
open("/proc/self/clear_refs", "w").write("5")
before, started = peak(), time.perf_counter()
job = lambda: ms.cross_val_score(model, X, y, cv=[next(ms.KFold().split(X))])[0]
score, seconds, used = job(), time.perf_counter() - started, peak() - before
print(score, min([seconds, *timeit.repeat(job, number=1, repeat=min(4, int(8 / seconds)))]), used)
"""
COMPILE = """
import time
import numpy as np
from fastcv.models.trees import Boosting, Forest
from fastcv_kernels.numerics.summation import pairwise_sum
X, y = np.arange(60.0).reshape(30, 2), np.arange(30) % 2
pairwise_sum(X[0], 0, 1)
started = time.perf_counter()
for family, model in ((Forest, Forest.examples[1]), (Boosting, Boosting.examples[0])):
    family(model).fit_whole(model, X, y, {{}})
print(time.perf_counter() - started)
"""
MODELS = {
    "classifier": "RandomForestClassifier(3, random_state=0)",
    "regressor": "RandomForestRegressor(2, max_features=0.2, random_state=0)",
}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.mark.skipif(sys.platform != "linux", reason="It reads the peak memory from /proc.")
@pytest.mark.parametrize("kind", MODELS)
def test_growth(kind, cache, size, tables, toy):
    def measure(module, n_rows):
        output = run(FIT, cache, module=module, model=MODELS[kind], rows=size(n_rows))[1]
        return [*map(float, output.split())]

    measure("fastcv", 1000)
    sizes = 100_000, 1_000_000
    ours, theirs = (
        [measure(module, n) for n in sizes] for module in ("fastcv", "sklearn.model_selection")
    )
    assert [score for score, *_ in ours] == [score for score, *_ in theirs]
    for side, (small, large) in {"fastcv": ours, "scikit-learn": theirs}.items():
        tables.add_trees(f"Forest {kind}, {side}", *zip(small[1:], large[1:], strict=True))
    assert toy or ours[1][2] <= theirs[1][2]
    assert toy or ours[1][1] / ours[0][1] <= theirs[1][1] / theirs[0][1]


def test_compiling(tables, toy, tmp_path):
    seconds = min(float(run(COMPILE, tmp_path / name)[1]) for name in ("a" if toy else "ab"))
    tables.add_once("Compiling the kernels for trees, forests and boosting", seconds)
    assert toy or seconds < 10

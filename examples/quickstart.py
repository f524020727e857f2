"""Run the two headline jobs beside scikit-learn, and print the agreement and the speed-up."""

from collections import deque
from time import perf_counter

import numpy as np
from sklearn import model_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import fastcv


def timed(job, *arguments):
    started = perf_counter()
    return job(*arguments), perf_counter() - started


def report(theirs, first, again):
    print(f"  scikit-learn   {theirs:7.3f} s")
    print(f"  fastcv, first  {first:7.3f} s  (loads the kernels; compiles them on the first run)")
    print(f"  fastcv, again  {again:7.3f} s  {theirs / again:,.0f} times sooner\n")


def group_k_fold():
    print("GroupKFold: 10,000,000 rows in 1,000,000 groups")
    groups = np.random.default_rng(0).integers(1_000_000, size=10_000_000)
    X = np.empty((len(groups), 0))

    def last_fold(module):
        return deque(module.GroupKFold().split(X, groups=groups), maxlen=1)

    seconds = [timed(last_fold, module)[1] for module in (model_selection, fastcv, fastcv)]
    both = (module.GroupKFold().split(X, groups=groups) for module in (fastcv, model_selection))
    same = all(all(map(np.array_equal, *pairs)) for pairs in zip(*both, strict=True))
    print(f"  the same indices in every fold: {same}")
    report(*seconds)
    return same


def permutations():
    print("permutation_test_score: Ridge on the diabetes data, 10,000 permutations")
    X, y = load_diabetes(return_X_y=True)

    def test(module, count):
        return module.permutation_test_score(Ridge(), X, y, n_permutations=count)

    (their_score, their_null, _), sample = timed(test, model_selection, 500)
    _, first = timed(test, fastcv, 10_000)
    (score, null, pvalue), again = timed(test, fastcv, 10_000)
    gap = max(abs(score - their_score), np.abs(null[:500] - their_null).max())
    print(f"  R2 = {score:.4f}, p = {pvalue:.4f}")
    print("  scikit-learn runs the first 500 on one core, and its time is scaled up")
    print(f"  the same scores: {gap < 1e-9} (largest difference {gap:.0e})")
    report(sample * 10_001 / 501, first, again)
    return gap < 1e-9


if __name__ == "__main__" and not all([group_k_fold(), permutations()]):
    raise SystemExit("fastcv and scikit-learn disagree. Please report this.")

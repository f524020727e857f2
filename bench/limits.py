"""The work that no method can skip, as calls to time. Each gets every core."""

from timeit import repeat
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from fastcv import threads
from fastcv.engine.permutations import Permutations


class Limit(NamedTuple):
    work: str
    seconds: float


def writing_indices(n_rows, n_folds=5):
    def write():
        for _ in range(n_folds):
            pair = np.empty(n_rows, np.intp)
            threads.each(lambda rows: pair[rows].fill(1), threads.row_chunks(n_rows))  # noqa: B023

    return Limit("Filling new index arrays with a constant", _least(write))


def drawing(n_rows, count, block=500):
    def draw():
        source = Permutations(n_rows, None, np.random.RandomState(0), compiled=True)
        drawn = (source.draw(block) for _ in range(0, count, block))
        threads.drain(lambda finish: len(finish()), drawn, threads.thread_count())

    return Limit("Drawing the permutations, on kernels", _least(draw))


def products(X, n_columns):
    """What every least-squares fit needs of the rows, and their predictions."""
    weights = np.ones((X.shape[1], n_columns))
    return Limit("X'X and the predictions, in BLAS", _least(lambda: (X.T @ X, X @ weights)))


def multiplying(work, count, side=1500):
    """So many multiply-adds, at the rate that BLAS reaches on large matrices."""
    matrix = np.ones((side, side))
    other = matrix.copy()
    return Limit(f"{work}, at BLAS's best rate", count / side**3 * _least(lambda: matrix @ other))


def refitting(estimator, X, y, count):
    """So many fits and predictions by the estimator itself, shared evenly among the cores."""
    train, test = next(StratifiedKFold().split(X, y))
    rows, unseen = X[train], X[test]
    shuffled = [np.random.RandomState(seed).permutation(y)[train] for seed in range(50)]
    seconds = _least(lambda: [estimator.fit(rows, own).predict(unseen) for own in shuffled])
    share = count / len(shuffled) / threads.thread_count()
    return Limit("The estimator's own `fit` and `predict`", seconds * share)


def _least(call):
    return min(repeat(call, number=1, repeat=15))

"""`permutation_map`."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from fastcv._compat.inputs import is_foreign_array, num_samples
from fastcv.data.folds import aligned
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.permutation.journal import opened_journal
from fastcv.permutation.pvalues import reaches
from fastcv.permutation.results import PermutationMap, Setting
from fastcv.permutation.runs import Run
from fastcv.permutation.study import Options, Study, validated


@validated
def permutation_map(
    estimator: Any,
    Xs: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_permutations: int = 10_000,
    permute: str = "auto",
    blocks: Any = None,
    score_by: str = "row",
    checkpoint: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    params: dict[str, Any] | None = None,
    time: Any = None,
) -> PermutationMap:
    """Test many time points or regions on the same permutations, and correct for their number.

    The corrected p-value of a time point or region is the share of permutations whose best score,
    over all of them, is at least its observed score (Westfall and Young, 1993). This bounds the
    chance of any false discovery.

    Parameters
    ----------
    Xs : dict of feature matrices, or array of shape (samples, features, times)
        The features of each region or time point. The matrices of a dict must have the same rows,
        but may have different columns.
    estimator, y, groups, cv, scoring, n_permutations, permute, blocks, score_by, checkpoint, \
n_jobs, random_state, params, time
        As in `permutation_test`.

    Returns
    -------
    PermutationMap

    Examples
    --------
    >>> import numpy as np
    >>> from fastcv import permutation_map
    >>> from sklearn.linear_model import RidgeClassifier
    >>> y = np.arange(60) % 2
    >>> epochs = np.random.RandomState(0).normal(size=(60, 4, 6))
    >>> epochs[:, :, 2:4] += y[:, np.newaxis, np.newaxis]
    >>> result = permutation_map(RidgeClassifier(), epochs, y, n_permutations=999, random_state=0)
    >>> np.flatnonzero(result.pvalues_corrected <= 0.05)
    array([2, 3])
    """
    Xs, names = _checked_matrices(Xs, num_samples(y))
    tables = partial(_matrix, Xs, names)
    options = Options(groups, time, blocks, cv, permute, score_by, int(n_permutations))
    problem = Problem(estimator, tables(0), y, scoring, params or {})
    study = Study.of("permutation_map", problem, options, len(names))
    is_named = isinstance(Xs, Mapping)
    places = [f" on Xs[{name!r}]" if is_named else f" on Xs[:, :, {name}]" for name in names]
    features = [*Xs.items()] if is_named else Xs
    with opened_journal(checkpoint, study, features, random_state) as journal:
        (study := journal.study).warn()
        run = Run(journal, tables, places)
        maxima, hits, unscorable = np.array(-np.inf), [], []
        for table, null in enumerate(run.permuted(Workers(n_jobs))):
            maxima = np.maximum(maxima, null)  # NaN propagates, and counts as reaching any score.
            hits.append(reaches(null, run.thresholds[table]).sum(axis=0))
            unscorable.append(np.isnan(null).sum(axis=0))
    scores = np.array([observed.scores for observed in run.observed], np.float64)
    # NaN sorts last. The 1 added to each count is for the observed labels, in an exact test too.
    below = np.array(list(map(np.searchsorted, np.sort(maxima.T), run.thresholds.T))).T
    count = study.total + 1
    maxima = np.vstack([maxima, scores.max(axis=0)]) if study.is_exact else maxima
    setting = Setting.of(journal, scoring, run.observed[0].names, run.first_error)
    setting.warn_if_mostly_lost(maxima)

    def shaped(values: Any) -> Any:
        """Turn values of shape (matrices, metrics) into a field of the result."""
        rows = np.array(values).T.copy()
        named = (dict(zip(names, row.tolist(), strict=True)) for row in rows)
        return setting.by_metric(named if is_named else rows)

    return PermutationMap(
        scores=shaped(scores),
        pvalues=shaped((np.array(hits) + 1) / count),
        pvalues_corrected=shaped((count - below) / count),
        null_maxima=setting.by_metric(maxima.T.copy()),
        n_permutations=len(maxima),
        n_unscorable=shaped(unscorable),
        names=names,
        **setting.fields,
    )


def _checked_matrices(Xs: Any, n_rows: int) -> tuple[Any, list[Any]]:
    """Return `Xs` as a dict or an array, and the names of its feature matrices."""
    if isinstance(Xs, Mapping):
        names = list(Xs)
        for name in names:
            if (length := num_samples(Xs[name])) != n_rows:
                raise ValueError(f"Xs[{name!r}] has {length:,} rows, but y has {n_rows:,}.")
    else:
        is_list = isinstance(Xs, list | tuple)
        if is_list and len(Xs) and all(len(matrix) == n_rows for matrix in map(np.atleast_1d, Xs)):
            raise ValueError(
                "Xs is a list of feature matrices, or could be. Pass a dict, such as "
                "dict(enumerate(Xs)), or an array of samples x features x times."
            )
        Xs = Xs if is_foreign_array(Xs) else np.asarray(Xs)
        if Xs.ndim != 3 or Xs.shape[0] != n_rows:
            raise ValueError(
                f"Xs must be a dict of feature matrices, or an array of {n_rows:,} samples x "
                f"features x times, but its shape is {Xs.shape}."
            )
        names = list(range(Xs.shape[2]))
    if not names:
        raise ValueError("Xs holds no feature matrix.")
    return Xs, names


def _matrix(Xs: Any, names: list[Any], index: int) -> Any:
    if isinstance(Xs, Mapping):
        return aligned(Xs[names[index]])[0]
    return np.ascontiguousarray(Xs[:, :, index]) if isinstance(Xs, np.ndarray) else Xs[:, :, index]

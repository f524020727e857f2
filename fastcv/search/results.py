"""Build the `cv_results_` dictionary of a search."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastcv._compat import as_scikit_learn
from fastcv._compat.fitting import normalize_score_results, parameter_columns
from fastcv.engine.grid import Record
from fastcv_kernels import Array


def tabulate_results(
    candidates: list[dict[str, Any]], n_folds: int, records: list[Record], extras: dict[str, Any]
) -> dict[str, Any]:
    """Build `cv_results_` from one record per fit, ordered by candidate and then by fold."""
    results: dict[str, Any] = {key: np.asarray(values) for key, values in extras.items()}
    for key in ("fit_time", "score_time"):
        results.update(_moments(key, _by_fold([record[key] for record in records], n_folds)))
    results.update(parameter_columns(candidates), params=candidates)
    scores = {
        side: normalize_score_results([record[f"{side}_scores"] for record in records])
        for side in ("test", "train")
        if f"{side}_scores" in records[0]
    }
    for metric in scores["test"]:
        for side, columns in scores.items():
            key, table = f"{side}_{metric}", _by_fold(columns[metric], n_folds)
            results.update((f"split{k}_{key}", column) for k, column in enumerate(table.T))
            results.update(_moments(key, table))
            if not np.isfinite(means := results[f"mean_{key}"]).all():
                message = f"One or more of the {side} scores are non-finite: {means}"
                as_scikit_learn(warnings.warn, message, UserWarning)
            if side == "test":
                results[f"rank_{key}"] = rank(means)
    return results


def rank(scores: Array) -> Array:
    """Rank the scores, giving rank 1 to the highest.

    Tied scores share the smallest of their ranks. NaN is treated as the lowest score minus 1.
    """
    if 0 < np.count_nonzero(is_nan := np.isnan(scores)) < len(scores):
        scores = np.where(is_nan, scores[~is_nan].min() - 1, scores)
    return np.sort(-scores).searchsorted(-scores).astype(np.int32) + 1


def _by_fold(values: Any, n_folds: int) -> Array:
    return np.array(values, np.float64).reshape(-1, n_folds)


def _moments(key: str, table: Array) -> Iterator[tuple[str, Array]]:
    yield f"mean_{key}", table.mean(axis=1)
    yield f"std_{key}", table.std(axis=1)

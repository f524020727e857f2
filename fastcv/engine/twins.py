"""Find the test rows whose real predictions are sure to be equal, because their features are.

A metric that ranks rows could otherwise not tell their tie from one that rounding might break.
"""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from fastcv.engine.families import Family
from fastcv.engine.outputs import Outputs
from fastcv.engine.row_hashes import hash_rows
from fastcv.models.pipeline.unsupervised import treats_rows_alike
from fastcv.models.solver import Predictions
from fastcv_kernels import Array

# BLAS may share out a product of more numbers among threads, whose parts' ends are unknown here.
_LARGEST_PRODUCT, _TRIALS = 2**18, 24
_LEVEL = 1e-11


def with_twins(family: Family, outputs: Outputs) -> tuple[Outputs, Array] | None:
    """The outputs with one value for each set of such rows, and the `twins` of `metrics.Rows`."""
    ordered = np.sort(outputs.predicted.values[:, 0])
    # Hashing all of X is worth while only if some values are as good as equal.
    are_level = np.diff(ordered) <= _LEVEL * np.abs(ordered[:, 1:])
    is_derived = family.problem.places or family.problem.confounds
    if type(outputs) is not Outputs or is_derived or not are_level.any():
        return None
    if (hashes := family.data.keep(with_twins, partial(_hashes, family))) is None:
        return None
    sets, values, error_bound = (
        outputs.sets,
        outputs.predicted.values,
        outputs.predicted.error_bound,
    )
    twins = np.tile(np.arange(sets.rows.shape[1]), (len(sets.rows), 1))
    for permutation, fold in np.ndindex(sets.sizes.shape):
        places = twins[permutation, sets.span(fold, permutation)]
        alike = np.flatnonzero(_are_alike(family, len(places), values.shape[1]))
        keys = hashes[sets.rows[permutation, places[alike]]]
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        places[alike] = places[alike[firsts]][kinds]
    merged = np.take_along_axis(values, twins[:, np.newaxis], axis=2)
    # Hashes make one value of None and NaN, which an encoder may not.
    sizes = np.broadcast_to(sets.sizes, error_bound.shape[:2]).ravel()
    reach = 2 * error_bound.max(axis=2).ravel().repeat(sizes).reshape(len(values), 1, -1)
    if (np.abs(merged - values) > reach).any():
        return None
    return replace(outputs, predicted=Predictions(merged, error_bound)), twins


def _hashes(family: Family) -> Array | None:
    """Each row's hash, or None if no two rows are sure to tie."""
    model, steps = family.spec.model, family.spec.preprocessing
    is_known = model.equal_rows != "unknown" and all(map(treats_rows_alike, steps))
    if not is_known or family.is_narrow:
        return None
    hashes = hash_rows(family.problem.X)
    return hashes if len(np.unique(hashes)) < len(hashes) else None


def _are_alike(family: Family, n_rows: int, n_outputs: int) -> Array:
    """Which of a fold's rows the real estimator is sure to round in one and the same way."""
    if family.spec.model.equal_rows == "alike" or family.is_sparse:
        return np.ones(n_rows, bool)
    width = family.stages[-1].width if family.stages else family.data.X.shape[1]
    widths = [width] if family.spec.keeps_width else [width, 2 * width + 15]
    if n_rows * widths[0] * n_outputs > _LARGEST_PRODUCT:
        return np.zeros(n_rows, bool)
    return np.all([_multiplied_alike(n_rows, each, n_outputs) for each in widths], axis=0)  # type: ignore[no-any-return]


@lru_cache(64)
def _multiplied_alike(n_rows: int, n_features: int, n_outputs: int) -> Array:
    """BLAS multiplies the rows in blocks, and any that are left over by other arithmetic."""
    rng, are_alike = np.random.default_rng(0), np.ones(n_rows, bool)
    table = np.tile(rng.normal(size=n_features), (n_rows, 1))
    for X in (table, np.asfortranarray(table)):
        for weights in rng.normal(size=(_TRIALS, n_outputs, n_features)):
            for values in (X @ weights.T, X @ weights.T.copy()):
                are_alike &= (values == values[:1]).all(axis=1)
    return are_alike

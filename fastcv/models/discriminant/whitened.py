"""One fit of linear discriminant analysis with the default solver, for wide or collinear data.

It applies the same cut-offs for rank as that solver.
"""

import numpy as np

from fastcv.models.rounding import ROUNDING
from fastcv_kernels import Array

# The real fit warns if the class means coincide, so it takes over below this many deviations apart.
LEAST_SEPARATION = 1e-6


def fit_whitened(
    train: Array, test: Array, tol: float, rounding: float, codes: Array, priors: Array
) -> tuple[Array, float] | None:
    """Return the decisions [classes, m] without the log-priors, and their error in roundings.

    `rounding` is that of the real fit, which may be in float32. Returns None if that fit might keep
    other directions.
    """
    n, members = len(codes), np.eye(len(priors))[:, codes]
    means = members @ train / members.sum(axis=1, keepdims=True)
    within = train - means[codes]
    spreads = np.sqrt(np.einsum("ij,ij->j", within, within) / n)
    # Of all constant columns, only one of zeros is sure to stay constant through rounding.
    is_zero = (spreads == 0) & ~means.any(axis=0)
    units = np.where(is_zero, 0.0, 1 / spreads)
    level = (1 + np.sqrt(n) / 8) * np.linalg.norm((np.abs(means).max(axis=0) + spreads) * units)
    if not 0 < ROUNDING * level < tol / 100:
        return None
    within *= units / np.sqrt(n)
    points = (np.vstack([means, test]) - priors @ means) * np.where(is_zero, 1.0, units)
    is_wide = n < train.shape[1]
    values, vectors = np.linalg.eigh(within @ within.T if is_wide else within.T @ within)
    kept = values > tol**2
    margin = 4 * (ROUNDING * values[-1] + rounding * tol * level)
    if not kept.any() or np.abs(values - tol**2).min() < margin:
        return None
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    whitened = (points @ within.T @ vectors / roots if is_wide else points @ vectors) / roots
    centres, tested = whitened[: len(means)], whitened[len(means) :]
    weighted = np.sqrt(priors)[:, np.newaxis] * centres
    _, sizes, directions = np.linalg.svd(weighted, full_matrices=False)
    if sizes[0] < LEAST_SEPARATION or np.any(np.abs(sizes - tol * sizes[0]) <= tol * sizes[0] / 2):
        return None
    directions = directions[sizes > tol * sizes[0]]
    slopes = centres @ directions.T @ directions
    decisions = slopes @ tested.T - np.sum(slopes * centres, axis=1, keepdims=True) / 2

    # Errors in the scatter and in the means are amplified by each point times the inverse scatter.
    pulls = np.linalg.norm(whitened / roots, axis=1)
    pull, reach = pulls[: len(means)].max(), pulls.max()
    error = values[-1] * pull * reach + level * (pull + reach)
    # Those errors also rotate the dropped directions into the kept ones.
    if len(roots) < np.count_nonzero(~is_zero | test.any(axis=0)):
        gap = roots[0] ** 2 - values[~kept].max(initial=0)
        error += (values[-1] + level) / gap * np.linalg.norm(points, axis=1).max() * (pull + reach)
    # A direction that is dropped, though it has some variance, is only known up to that error.
    return decisions, 4 * error * (1 + np.sqrt(len(means)))

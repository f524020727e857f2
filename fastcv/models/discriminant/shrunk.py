"""One fit of linear discriminant analysis with the "lsqr" solver.

The covariance has the form A'A + diag(d), so wide data need no p x p matrix. The shrinkage "auto"
is that of Ledoit and Wolf (2004), on each class's standardised rows.
"""

from typing import Any

import numpy as np

from fastcv_kernels import Array

# Past this condition number, the real fit's least squares might drop a direction.
_SINGULAR = 1e13


def fit_shrunk(
    train: Array, test: Array, shrinkage: Any, codes: Array, priors: Array
) -> tuple[Array, float] | None:
    """Return the decisions [classes, m] without the log-priors, and their error in roundings."""
    (n, p), diagonal, parts, means = train.shape, np.zeros(train.shape[1]), [], []
    for code, prior in enumerate(priors):
        rows = train[codes == code]
        means.append(rows.mean(axis=0))
        if len(rows) < 2 or (found := _shrink(rows, means[-1], shrinkage)) is None:
            return None
        share, target = found
        parts.append((rows - means[-1]) * np.sqrt(prior * (1 - share) / len(rows)))
        diagonal += prior * share * target
    A, points = np.vstack(parts), np.vstack([*means, test])
    if n > p:
        values, vectors = np.linalg.eigh(A.T @ A + np.diag(diagonal))
        least, most, solved = values[0], values[-1], points @ vectors / values @ vectors.T
    elif diagonal.min() > 0:
        scaled = A / diagonal
        inner = scaled @ A.T + np.eye(n)
        least, most = diagonal.min(), np.linalg.norm(A @ A.T) + diagonal.max()
        solved = points / diagonal - np.linalg.solve(inner, scaled @ points.T).T @ scaled
    else:
        return None
    if not most < _SINGULAR * least:
        return None
    slopes, pulls = solved[: len(means)], np.linalg.norm(solved, axis=1)
    decisions = slopes @ test.T - np.sum(slopes * means, axis=1, keepdims=True) / 2
    size = np.linalg.norm(points, axis=1).max()
    pull, reach = pulls[: len(means)].max(), pulls.max()
    error = most * pull * reach + (1 + np.sqrt(n) / 8) * size * reach
    if n <= p:  # The subtraction above may cancel.
        error += np.max(points**2 @ (1 / diagonal))
    return decisions, 4 * error


def _shrink(rows: Array, mean: Array, shrinkage: Any) -> tuple[float, Array] | None:
    """Return a class's shrinkage intensity, and the diagonal that its covariance shrinks to."""
    centred, (n, p) = rows - mean, rows.shape
    variances = np.einsum("ij,ij->j", centred, centred) / n
    if not isinstance(shrinkage, str):
        return float(shrinkage or 0), np.full(p, variances.mean())
    varies = np.any(rows != rows[0], axis=0)
    if np.any(varies & (variances < (1e-6 * mean) ** 2)):
        return None
    variances[~varies] = 1.0
    standard = centred * (varies / np.sqrt(variances))
    gram, level = standard @ standard.T if n < p else standard.T @ standard, varies.mean()
    energy = np.sum(gram * gram) / n**2
    noise = (np.mean(np.einsum("ij,ij->i", standard, standard) ** 2) - energy) / n
    distance = energy - p * level**2
    if p == 1 or not level:
        return 0.0, level * variances
    return min(1.0, max(0.0, noise / distance)) if distance > 0 else 1.0, level * variances

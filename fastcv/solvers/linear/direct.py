"""One fold that the normal equations do not suit: wide, or of doubtful rank."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

import fastcv_kernels as kernels
from fastcv.solvers.linear.design import ROUNDING, Design, Rule
from fastcv_kernels import Array

# The maps, their error in roundings, and a bound on |weights| / |y|.
_Solved = tuple[tuple[Array, ...], float, float]
# LAPACK's SVD takes this many roundings for zero.
_SVD_ROUNDINGS = 16


@dataclass(frozen=True)
class DirectFit:
    """The predictions are y[train] times each of `maps` in turn, plus its mean with an intercept.

    The slack, in roundings, is by_target * |y|.
    """

    train: Array
    maps: tuple[Array, ...]
    by_target: float

    @property
    def nbytes(self) -> int:
        return self.train.nbytes + sum(matrix.nbytes for matrix in self.maps)


def fit_direct(design: Design, train: Array, test: Array) -> DirectFit | None:
    """Solve a fold from its own rows, or None if rounding would decide the answer."""
    equations, rule, n = kernels.normal_equations, design.rule, len(train)
    features = design.Z.take(np.concatenate([train, test]), axis=0)[:, :-1]
    trained = features[:n]
    sums, squares = trained.sum(axis=0), np.einsum("ij,ij->j", trained, trained)
    columns = design.describe(trained, sums, squares)
    if columns is None:
        return None
    kept = columns[equations.KEPT] != 0
    weights = kept / np.sqrt(columns[equations.SCALE])
    features = features - columns[equations.ORIGIN]
    features *= weights
    # The size, in the model's units, of the offsets that were rounded along the way.
    offset = np.linalg.norm(np.sqrt(columns[equations.DRIFT] + squares / n) * weights)
    if rule.is_ridge:
        solved = _ridge(features, n, rule)
    else:
        levels = (sums / n + design.shift) * weights
        solved = _least_squares(features, n, rule.tol, float(np.linalg.norm(levels)))
    if solved is None:
        return None
    maps, gain, largest_weight = solved
    if rule.fit_intercept:  # The maps then apply to y less its mean.
        maps = (maps[0] - maps[0].mean(axis=0), *maps[1:])
    if rule.with_std:  # A variance from sums of squares errs with their size.
        gain *= np.max(squares * weights**2, initial=n) / n
    # Rounding at the offsets' size moves the test rows, and through the training rows the weights.
    reach = np.sqrt(len(test)) + np.linalg.norm(features[n:]) * largest_weight
    by_target = gain + np.sqrt(len(test)) + np.sqrt(n) * offset * largest_weight * reach
    return DirectFit(train.astype(np.uint32), maps, float(by_target))


def _ridge(features: Array, n: int, rule: Rule) -> _Solved | None:
    """Through the kernel matrix of the features, whose first n rows are the training rows."""
    kernel = features @ features.T
    matrix, across = kernel[:n, :n].copy(), kernel[:n, n:]
    trace = matrix.trace()
    if not rule.alpha > 1e-12 * trace:
        return None
    if rule.fit_intercept and features.shape[1] > n:
        # Neither the centred features nor y have a constant component, so lifting that direction
        # changes no prediction, and leaves the condition number that matters. Unless features
        # outnumber rows, scikit-learn solves for the weights, where it has no such protection.
        matrix += trace / n**2
    matrix.flat[:: n + 1] += rule.alpha
    norm = np.abs(matrix).sum(axis=0).max()
    lower, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return None
    inverse_norm = min(1 / rule.alpha, 1 / (lapack.dpocon(lower, norm, uplo="L")[0] * norm))
    hat = lapack.dpotrs(lower, across, lower=True)[0]
    gain = inverse_norm * (norm * np.linalg.norm(hat) + np.sqrt(norm * kernel[n:, n:].trace()))
    return (hat,), gain, np.sqrt(inverse_norm)


def _least_squares(features: Array, n: int, tol: float, level: float) -> _Solved | None:
    """Through the SVD, less what `LinearRegression` drops. `level` is the norm of the means."""
    left, values, right = np.linalg.svd(features[:n], full_matrices=False)
    cut = tol * values[0]
    noise = ROUNDING * (max(features.shape) * values[0] + n * level)
    rank = np.count_nonzero(values > cut)
    if rank == 0 or np.abs(values - cut).min() <= noise:
        return None
    least, tested = values[rank - 1], features[n:]
    inside = right[:rank] @ tested.T
    outside = np.linalg.norm(tested - inside.T @ right[:rank])
    inside /= values[:rank, np.newaxis]
    gap = least - (values[rank] if rank < len(values) else 0.0)
    gain = _SVD_ROUNDINGS * values[0] / gap * (2 * np.linalg.norm(inside) + outside / least)
    return (np.ascontiguousarray(left[:, :rank]), inside), gain, 1 / least

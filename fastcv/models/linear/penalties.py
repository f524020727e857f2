"""Solve one fit with more rows than features, for any number of ridge penalties."""

from collections.abc import Sequence

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.linear.design import MANY_PENALTIES, Design
from fastcv.models.linear.primal import factor, penalised
from fastcv.models.linear.sums import Training
from fastcv_kernels import Array

# The error of an eigendecomposition scales with its largest eigenvalue, so it loses columns on a
# tiny scale. Above this condition number, a penalty gets its own Cholesky factor.
_WELL_CONDITIONED = 1e4


def solve_penalties(
    designs: Sequence[Design], training: Training, grams: Sequence[Array], norms: Array
) -> tuple[Array, Array]:
    """Return the coefficients on Z [designs, outputs, p + 1], and their error bounds.

    The designs differ only in alpha. Each of `grams` is the Z'Z of a set of rows that will be
    predicted. The error bounds are [grams, designs, outputs].
    """
    weights, error_bound = _by_spectrum(designs, training, grams, norms)
    for index in np.flatnonzero(~np.isfinite(error_bound).all(axis=(0, 2))).tolist():
        if (fit := factor(designs[index], training)) and not fit.may_warn:
            weights[index] = training.by_output @ fit.root @ fit.root.T
            for bound, gram in zip(error_bound, grams, strict=True):
                bound[index] = fit.bound(gram).error_bound(weights[index], norms)
    return weights, error_bound


def _by_spectrum(
    designs: Sequence[Design], training: Training, grams: Sequence[Array], norms: Array
) -> tuple[Array, Array]:
    """As `solve_penalties`, by one eigendecomposition, if there are enough penalties to repay it.

    Only the well-conditioned penalties are solved, and the others get an infinite error bound. The
    bounds are those of `Factor`, with one RADIUS for all columns.
    """
    weights = np.zeros((len(designs), *training.by_output.shape))
    error_bound = np.full((len(grams), len(designs), len(norms)), np.inf)
    if len(designs) < MANY_PENALTIES or not designs[0].rule.is_ridge:
        return weights, error_bound
    equations, alphas = kernels.normal_equations, np.array([each.rule.alpha for each in designs])
    # The smallest penalty puts the strictest conditions on the columns.
    design = designs[int(np.where(alphas > 0, alphas, np.inf).argmin())]
    if (columns := design.describe(training.model, training.scaler)) is None:
        return weights, error_bound
    p, total = design.p, training.model.total
    matrix = penalised(0.0, training.gram, columns)
    units = columns[equations.KEPT] / np.sqrt(columns[equations.SCALE])
    values, vectors = np.linalg.eigh(matrix * units * units[:, np.newaxis])
    basis = vectors * units[:, np.newaxis]
    basis = np.vstack([basis, -columns[equations.ORIGIN] @ basis])

    radius = max((columns[equations.RADIUS] * units**2).max(), 2 * values[-1])
    radii = radius * (1 + design.rule.with_std * alphas / total) + alphas
    chosen = (alphas > 0) & (radii < _WELL_CONDITIONED * (values[0] + alphas))
    radii, inverses = radii[chosen, np.newaxis], 1 / (values + alphas[chosen, np.newaxis])
    solutions = (training.by_output @ basis) * inverses[:, np.newaxis]
    found = solutions @ basis.T
    found[:, :, p] += design.rule.fit_intercept * training.by_output[:, p] / total
    weights[chosen] = found
    summation_error = design.product_summation_error
    sizes = summation_error.by_solution * np.sqrt(radii * (solutions * solutions).sum(axis=2))
    drifts = np.sqrt(training.plain[p, p] * (found[:, :, :p] ** 2 @ columns[equations.DRIFT]))
    for bound, gram in zip(error_bound, grams, strict=True):
        leverages = np.abs(((gram @ basis) * basis).sum(axis=0))
        gains = np.sqrt(radii * (inverses * inverses @ leverages[:, np.newaxis]))
        by_target = summation_error.by_target * gains + np.sqrt(gram[p, p])
        by_target *= training.heaviest
        bound[chosen] = gains * sizes + np.sqrt(gram[p, p]) * drifts + by_target * norms
    return weights, error_bound

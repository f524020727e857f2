"""One tall fit under any number of ridge penalties."""

from collections.abc import Sequence

import numpy as np

import fastcv_kernels as kernels
from fastcv.models.linear.design import MANY_PENALTIES, Design
from fastcv.models.linear.primal import factor, penalised
from fastcv.models.linear.sums import Training
from fastcv_kernels import Array

# An eigendecomposition errs with its largest value, so it loses columns in tiny units. Past this
# condition number, a penalty gets a Cholesky factor of its own.
_WELL_CONDITIONED = 1e4


def solve_penalties(
    designs: Sequence[Design], training: Training, grams: Sequence[Array], norms: Array
) -> tuple[Array, Array]:
    """The weights on Z [designs, outputs, p + 1], and their slack [grams, designs, outputs].

    The designs differ only in alpha. Each of `grams` is the Z'Z of rows that will be predicted.
    """
    weights = np.zeros((len(designs), *training.by_output.shape))
    error_bound = np.full((len(grams), len(designs), len(norms)), np.inf)
    if len(designs) >= MANY_PENALTIES and designs[0].rule.is_ridge:
        _by_spectrum(designs, training, grams, norms, weights, error_bound)
    for own in np.flatnonzero(~np.isfinite(error_bound).all(axis=(0, 2))).tolist():
        if (fit := factor(designs[own], training)) and not fit.may_warn:
            weights[own] = training.by_output @ fit.root @ fit.root.T
            error_bound[:, own] = [
                fit.bound(gram).error_bound(weights[own], norms) for gram in grams
            ]
    return weights, error_bound


def _by_spectrum(
    designs: Sequence[Design],
    training: Training,
    grams: Sequence[Array],
    norms: Array,
    weights: Array,
    error_bound: Array,
) -> None:
    """Fill in the well-conditioned penalties. The bounds are `Factor`'s, with a common radius."""
    equations, alphas = kernels.normal_equations, np.array([each.rule.alpha for each in designs])
    # The least penalty is the strictest judge of the columns.
    design = designs[int(np.where(alphas > 0, alphas, np.inf).argmin())]
    if (columns := design.describe(training.model, training.scaler)) is None:
        return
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
    sizes = design.product_summation_error.by_solution * np.sqrt(
        radii * (solutions * solutions).sum(axis=2)
    )
    drifts = np.sqrt(training.plain[p, p] * (found[:, :, :p] ** 2 @ columns[equations.DRIFT]))
    for own, gram in zip(error_bound, grams, strict=True):
        leverages = np.abs(((gram @ basis) * basis).sum(axis=0))
        gains = np.sqrt(radii * (inverses * inverses @ leverages[:, np.newaxis]))
        by_target = design.product_summation_error.by_target * gains + np.sqrt(gram[p, p])
        by_target *= training.heaviest
        own[chosen] = gains * sizes + np.sqrt(gram[p, p]) * drifts + by_target * norms

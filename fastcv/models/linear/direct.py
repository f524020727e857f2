"""Solve one fit that does not suit the normal equations: it is wide, or may be rank-deficient."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

import fastcv_kernels as kernels
from fastcv.models.linear.design import MANY_PENALTIES, Design, Moments
from fastcv_kernels import Array

# LAPACK's SVD and eigendecomposition treat anything up to this many roundings as zero.
_SVD_ROUNDINGS, _EIGEN_ROUNDINGS = 16, 4
# The errors of many entries average out, so each needs less of a safety factor than one sum does.
_ENTRIES_PER_ROUNDING = 4


class _Spectrum(NamedTuple):
    """A ridge whose first map leads to the basis of its kernel's `values`.

    The dual coefficients are the targets in that basis, times `inverses`.
    Its error, in roundings, is at most by_dual * |duals| + by_slope * |slopes| + by_target * |y|.
    """

    values: Array
    inverses: Array
    by_dual: float
    by_slope: float
    by_target: float


class _Solved(NamedTuple):
    """A fit's `maps`, their error in roundings, and a bound on |weights| / |y|."""

    maps: tuple[Array, ...]
    gain: float
    largest_weight: float
    spectrum: _Spectrum | None = None


@dataclass(frozen=True)
class DirectFit:
    """The predictions are y[train] times each of `maps` in turn, plus y[train] @ `shares`.

    The error bound, in roundings, is by_target * |y|.
    """

    train: Array
    maps: tuple[Array, ...]
    shares: Array
    by_target: float
    spectrum: _Spectrum | None

    @property
    def nbytes(self) -> int:
        return self.train.nbytes + sum(matrix.nbytes for matrix in self.maps)

    def predict(self, trained: Array) -> Array:
        """Map targets [outputs, training rows] to predictions [outputs, test rows]."""
        mapped: Array = reduce(np.matmul, self.maps, trained)
        mapped += trained @ self.shares[:, np.newaxis]
        return mapped

    def error_bound(self, trained: Array, norms: Array) -> Array:
        """For these very targets, whereas `by_target` must allow for the worst ones."""
        if self.spectrum is None:
            return self.by_target * norms
        values, inverses, by_dual, by_slope, by_target = self.spectrum
        squares = (trained @ self.maps[0] * inverses) ** 2
        found = by_dual * np.sqrt(squares.sum(axis=1)) + by_slope * np.sqrt(squares @ values)
        return np.minimum(self.by_target * norms, found + by_target * norms)  # type: ignore[no-any-return]


def fit_direct(designs: Sequence[Design], train: Array, test: Array) -> Iterator[DirectFit | None]:
    """Solve a fit from its own rows, for designs that differ only in alpha.

    Yields a fit for each design, or None where rounding would decide the answer.
    """
    equations, n = kernels.normal_equations, len(train)
    design = min(designs, key=lambda candidate: candidate.rule.alpha or np.inf)
    rule, features = design.rule, design.features.take(np.concatenate([train, test]))[:, :-1]
    loads = design.weights.of(train) if design.weights else np.ones(n)
    model, scaler = _moments(design, train, features[:n], loads)
    if (columns := design.describe(model, scaler)) is None:
        yield from [None] * len(designs)
        return
    roots, (sums, squares) = np.sqrt(loads), model.columns[:2] / model.total
    units = columns[equations.KEPT] / np.sqrt(columns[equations.SCALE])
    features = features - columns[equations.ORIGIN]
    features[:n] *= units
    # An SVD gives a column that was constant in training a weight that is not quite zero.
    features[n:] *= units if rule.is_ridge else 1 / np.sqrt(columns[equations.SCALE])
    if design.weights:
        features[:n] *= roots[:, np.newaxis]
    # The size, in the model's units, of the offsets that were rounded along the way.
    offset = np.linalg.norm(np.sqrt(columns[equations.DRIFT] + squares) * units)
    # The error of a variance computed from sums of squares grows with those sums.
    growth = np.max(scaler.columns[1] * units**2 / scaler.total, initial=1) if rule.with_std else 1
    solutions: Iterable[_Solved | None]
    if rule.is_ridge:
        solutions = _ridge(features, roots, designs, float(offset), float(growth))
    else:
        level = float(np.linalg.norm((sums + design.features.shift) * units))
        solutions = [_least_squares(features, n, rule.tol, level, design.rounding)] * len(designs)
    shares, tested = rule.fit_intercept * loads / model.total, np.linalg.norm(features[n:])
    given = None
    for solved in solutions:
        if solved is None:
            yield None
            continue
        (first, *maps), gain, largest_weight, spectrum = solved
        if first is not given:  # The penalties may all have the same one.
            given, centred = first, first * roots[:, np.newaxis]
            # This has the same effect as centring y.
            centred -= shares[:, np.newaxis] * centred.sum(axis=0)
        # Rounding errors in the offsets change the test rows directly, and change the coefficients
        # through the training rows.
        reach = np.sqrt(len(test)) + tested * largest_weight
        moved = np.sqrt(max(n, model.total)) * offset * largest_weight * reach
        by_target = (growth * gain + np.sqrt(len(test)) + moved) * max(1.0, roots.max())
        yield DirectFit(train, (centred, *maps), shares, float(by_target), spectrum)


def _moments(design: Design, train: Array, rows: Array, loads: Array) -> tuple[Moments, Moments]:
    """Return the moments of the training rows of Z, as weighted by the model and by the scaler."""
    sums, squares = rows.sum(axis=0), np.einsum("ij,ij->j", rows, rows)
    constant = design.constant_in(train, sums, squares)
    plain = Moments(float(len(train)), np.array([sums, squares, squares, constant]))
    if design.weights is None:
        return plain, plain

    def weighted(by: Array) -> Moments:
        squares = np.einsum("i,ij,ij->j", by, rows, rows)
        return Moments(float(by.sum()), np.array([by @ rows, squares, squares, constant]))

    unit = design.weights.scaler_unit
    return weighted(loads), weighted(unit * design.weights.rows[train]) if unit else plain


def _ridge(
    features: Array, roots: Array, designs: Sequence[Design], offset: float, growth: float
) -> Iterator[_Solved | None]:
    """Solve a ridge for each design, through the kernel matrix of `features`.

    The training rows come first in `features`, and their weights are roots**2.
    """
    n, trained, tested = len(roots), features[: len(roots)], features[len(roots) :]
    kernel, across = trained @ trained.T, trained @ tested.T
    trace, reach = kernel.trace(), np.linalg.norm(tested)
    if designs[0].rule.fit_intercept and features.shape[1] > n:
        # Neither the centred features nor y have a constant component. Raising the eigenvalue of
        # that direction therefore changes no prediction, and leaves only the condition number that
        # matters. Unless features outnumber rows, scikit-learn solves for the coefficients instead,
        # and that system has no such protection.
        kernel += trace / (n * (roots @ roots)) * np.outer(roots, roots)
    if is_spectral := len(designs) >= MANY_PENALTIES:
        values, vectors = np.linalg.eigh(kernel)
        across, spectrum = vectors.T @ across, values.clip(0)
        # The typical error of one entry of the kernel, from the decomposition or from its own sum.
        noise = (spectrum[-1] / np.sqrt(n) + kernel.diagonal().max()) / _ENTRIES_PER_ROUNDING
        lengths = np.einsum("ij,ij->i", across, across)
    for alpha in (design.rule.alpha for design in designs):
        if not alpha > designs[0].least_penalty(trace, n):
            yield None
            continue
        maps: tuple[Array, ...]
        sharper = None
        if is_spectral:
            norm, inverse_norm = _EIGEN_ROUNDINGS * (values[-1] + alpha), 1 / (values[0] + alpha)
            inverses = 1 / (values + alpha)
            maps, squares = (vectors, across * inverses[:, np.newaxis]), lengths * inverses**2
            size, through = sqrt(squares.sum()), sqrt(squares @ spectrum)
            by_dual = noise * size + sqrt(noise) * reach + offset * through
            by_slope = growth * (reach + sqrt(spectrum[-1]) * size)
            by_slope += offset * (sqrt(len(tested)) + sqrt(n + roots @ roots) * size)
            # Without an intercept, an error in the offsets moves all the slopes at once.
            by_dual += (not designs[0].rule.fit_intercept) * offset * sqrt(n) * (reach + through)
            sharper = _Spectrum(
                spectrum,
                inverses,
                by_dual,
                by_slope,
                (size + sqrt(len(tested))) * max(1, roots.max()),
            )
        else:
            matrix = kernel + alpha * np.eye(n)
            norm = np.abs(matrix).sum(axis=0).max()
            lower, failed = lapack.dpotrf(matrix, lower=True)
            if failed:
                yield None
                continue
            inverse_norm = min(1 / alpha, 1 / (lapack.dpocon(lower, norm, uplo="L")[0] * norm))
            maps = (lapack.dpotrs(lower, across, lower=True)[0],)
            size = float(np.linalg.norm(maps[0]))
        gain = inverse_norm * (norm * size + np.sqrt(norm) * reach)
        yield _Solved(maps, gain, np.sqrt(inverse_norm), sharper)


def _least_squares(
    features: Array, n: int, tol: float, level: float, rounding: float
) -> _Solved | None:
    """Solve least squares by SVD, without the singular values that `LinearRegression` drops.

    `level` is the norm of the feature means.
    """
    left, values, right = np.linalg.svd(features[:n], full_matrices=False)
    cut = tol * values[0]
    noise = rounding * (max(features.shape) * values[0] + n * level)
    rank = np.count_nonzero(values > cut)
    if rank == 0 or np.abs(values - cut).min() <= noise:
        return None
    least, tested = values[rank - 1], features[n:]
    inside = right[:rank] @ tested.T
    outside = np.linalg.norm(tested - inside.T @ right[:rank])
    inside /= values[:rank, np.newaxis]
    gap = least - (values[rank] if rank < len(values) else 0.0)
    gain = _SVD_ROUNDINGS * values[0] / gap * (2 * np.linalg.norm(inside) + outside / least)
    return _Solved((np.ascontiguousarray(left[:, :rank]), inside), gain, 1 / least)

"""One fold with more training rows than features, through its p x p normal equations."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

import fastcv_kernels as kernels
from fastcv.rowsets import Folds
from fastcv.solvers.linear.design import Design
from fastcv_kernels import Array

# Subtracting the test rows may cost a column this factor of its precision, and no more.
_MOST_CANCELLATION = 100
# Past this condition number, a factorisation may have succeeded only by the luck of rounding.
_SINGULAR = 1e13


@dataclass(frozen=True)
class PrimalFit:
    """With s = Z'y over the training rows, the weights on Z are w = s root root'.

    The slack, in roundings, is sqrt(w**2 @ by_weight) + by_target * |y|.

    Attributes
    ----------
    tested : float64[m, p + 1]
        The test rows of Z.
    subtracts : bool
        Whether s is precise enough as the sum over all rows less that over the test rows.
    """

    root: Array
    tested: Array
    by_weight: Array
    by_target: float
    subtracts: bool

    @property
    def nbytes(self) -> int:
        return self.root.nbytes + self.tested.nbytes


def fit_primal(design: Design, folds: Folds, k: int) -> PrimalFit | None:
    """Factor fold k, or None if it is singular or `LinearRegression` might cut its rank."""
    equations, rule, p = kernels.normal_equations, design.rule, design.p
    tested = design.Z.take(folds.test[k], axis=0)
    test_gram = tested.T @ tested
    gram, columns, subtracts = _training_gram(design, folds, k, test_gram)
    if columns is None:
        return None
    matrix = np.zeros((p, p, 1))
    equations.assemble(rule.alpha, gram, columns, matrix, 0)
    lower, failed = lapack.dpotrf(matrix[:, :, 0], lower=True)
    if failed:
        return None
    # The features that the model sees, times this, are orthonormal in the penalised sense.
    whitening = lapack.dtrtri(lower, lower=True)[0].T * columns[equations.KEPT]
    inverse = (whitening * whitening).sum(axis=1)
    if not inverse @ columns[equations.RADIUS] < _SINGULAR:
        return None
    root = np.zeros((p + 1, p + 1))
    root[:p, :p], root[p, :p] = whitening, -columns[equations.ORIGIN] @ whitening

    # A relative error in equation j reaches the test rows times sensitivity[j].
    leverage = root[:, :p].T @ test_gram @ root[:, :p]
    sensitivity = np.abs(((whitening @ leverage) * whitening).sum(axis=1))
    gain = np.sqrt(sensitivity @ columns[equations.RADIUS])
    by_target = gain + np.sqrt(len(tested))
    if not rule.is_ridge:
        condition = equations.scaled_condition(columns, matrix[:, :, 0].diagonal().copy(), inverse)
        if not 4 * rule.tol**2 * condition < 1:
            return None
        by_target += np.sqrt(condition * abs(leverage.trace()))  # The error of its own SVD.
    drift = gram[p, p] * len(tested) * columns[equations.DRIFT]
    by_weight = np.append(gain**2 * columns[equations.RADIUS] + drift, 0.0)
    root[p, p] = rule.fit_intercept / np.sqrt(gram[p, p])
    return PrimalFit(root, tested, by_weight, by_target, subtracts)


def _training_gram(
    design: Design, folds: Folds, k: int, test_gram: Array
) -> tuple[Array, Array | None, bool]:
    """Z'Z over the training rows, its `columns`, and whether it came by subtraction."""
    if folds.train is None:
        gram = design.gram - test_gram
        sums, squares, whole = gram[-1, :-1], gram.diagonal()[:-1], design.gram.diagonal()[:-1]
        if np.all(whole <= _MOST_CANCELLATION * (squares - sums * sums / gram[-1, -1])):
            moments = np.array([sums, squares, whole, whole == 0])
            return gram, design.columns_from(gram[-1, -1], moments), True
    rows = design.Z.take(folds.training_rows(k), axis=0)
    gram = rows.T @ rows
    return gram, design.describe(rows, gram[-1, :-1], gram.diagonal()[:-1]), False

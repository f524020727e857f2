"""Factor one set of folds once. Any number of permutations then costs a few matrix products."""

from dataclasses import dataclass

import numpy as np

from fastcv.data.folds import Folds, relabelled
from fastcv.models import budget
from fastcv.models.linear.design import Design
from fastcv.models.linear.direct import DirectFit, fit_direct
from fastcv.models.linear.primal import Bound, factor
from fastcv.models.linear.sums import Sums, Training
from fastcv.models.solver import Predictions
from fastcv_kernels import Array


@dataclass(frozen=True)
class _PrimalFit:
    """A `Factor`'s root and bound, and the test rows of Z.

    `subtracts` says whether the training rows' y'Z is precise enough when it is computed as the sum
    over all rows minus the sum over the test rows.
    """

    root: Array
    bound: Bound
    tested: Array
    subtracts: bool

    @property
    def nbytes(self) -> int:
        return self.root.nbytes + self.tested.nbytes


class FactoredFolds:
    """The factors of every fold, or of none if any fold must fall back to the real estimator."""

    def __init__(self, design: Design, folds: Folds) -> None:
        self.design, self.folds = design, folds
        self.primal: dict[int, _PrimalFit] = {}
        self.direct: dict[int, DirectFit] = {}
        self._whole: Sums | None = None
        with np.errstate(all="ignore"):
            self.is_solved = self._factor()
        if not self.is_solved:
            self.primal, self.direct = {}, {}
        bounds = {k: fit.bound for k, fit in self.primal.items()}
        self.roots = np.array([fit.root for fit in self.primal.values()])
        self.by_weight = np.array([bound.by_weight for bound in bounds.values()])[..., np.newaxis]
        by_fold = bounds | self.direct
        self.by_target = np.array([by_fold[k].by_target for k in sorted(by_fold)])

    def _factor(self) -> bool:
        design, folds = self.design, self.folds
        room = budget.room_beside(design.n, design.p)
        for k, n_train in enumerate(folds.training_sizes[0].tolist()):
            fit: _PrimalFit | DirectFit | None = None
            is_tall = n_train > design.p
            if is_tall and (fit := self._fit_primal(k)):
                self.primal[k] = fit
            elif n_train and not (is_tall and design.rule.is_ridge):
                fit = next(fit_direct([design], folds.training_rows(k), folds.test[k]))
                if fit is not None:
                    self.direct[k] = fit
            if fit is None or (room := room - fit.nbytes) < 0:
                return False
        return True

    def _fit_primal(self, k: int) -> _PrimalFit | None:
        design, folds, training = self.design, self.folds, None
        no_targets = np.empty((0, design.n))
        tested = Sums.over(design, no_targets, folds.test[k])
        if folds.train is None:
            everything = np.arange(design.n, dtype=np.uint32)
            self._whole = self._whole or Sums.over(design, no_targets, everything)
            training = Training.by_subtraction(design, self._whole, tested)
        subtracts = training is not None and design.weights is None
        if training is None:
            rows = folds.training_rows(k)
            training = Training.of(design, Sums.over(design, no_targets, rows), rows)
        if (fit := factor(design, training)) is None:
            return None
        test_rows = design.features.take(folds.test[k])
        return _PrimalFit(fit.root, fit.bound(tested.gram), test_rows, subtracts)

    def predict(
        self, targets: Array, norms: Array, y_index: Array, tested: Array | None
    ) -> Predictions:
        """Predict every fold of every permutation, with error bounds in roundings.

        `tested` holds the targets at the test rows, if they are at hand.
        """
        count, outputs, m = len(y_index), len(targets), self.folds.test.rows.shape[1]
        values = np.empty((count * outputs, m))
        if not self.is_solved:
            return Predictions.unsolved(count, outputs, self.folds)
        error_bound = np.tile(self.by_target[:, np.newaxis] * norms, (count, 1, 1))
        if self.primal:
            if not any(fit.subtracts for fit in self.primal.values()):
                tested = None
            elif tested is None:
                tested = relabelled(targets, y_index, self.folds.test.rows)
            sums = self._training_sums(
                targets, y_index, None if tested is None else tested.reshape(-1, m)
            )
            weights = (sums @ self.roots) @ self.roots.transpose(0, 2, 1)
            for coef, (k, fit) in zip(weights, self.primal.items(), strict=True):
                np.matmul(coef, fit.tested.T, out=values[:, self.folds.test.span(k)])
            errors = np.sqrt((weights * weights) @ self.by_weight).reshape(-1, count, outputs)
            error_bound[:, list(self.primal)] += errors.transpose(1, 0, 2)
        for k, direct in self.direct.items():
            trained = relabelled(targets, y_index, direct.train[np.newaxis])
            values[:, self.folds.test.span(k)] = direct.predict(trained.reshape(len(values), -1))
        return Predictions(values.reshape(count, outputs, m), error_bound)

    def _training_sums(self, targets: Array, y_index: Array, tested: Array | None) -> Array:
        """Return each primal fold's training Z'y, as [folds, permutations * outputs, p + 1]."""
        Z, weights, folds = self.design.features.Z, self.design.weights, self.folds
        sums = np.empty((len(self.primal), count := len(y_index) * len(targets), Z.shape[1]))
        if tested is not None:
            for fold_sums, (k, fit) in zip(sums, self.primal.items(), strict=True):
                np.matmul(tested[:, folds.test.span(k)], fit.tested, out=fold_sums)
            if folds.is_partition and not self.direct:
                total = sums.sum(axis=0)
            else:
                total = relabelled(targets, y_index).reshape(count, -1) @ Z
            np.subtract(total, sums, out=sums)
        for fold_sums, (k, fit) in zip(sums, self.primal.items(), strict=True):
            if not fit.subtracts:
                train = folds.training_rows(k)
                trained = relabelled(targets, y_index, train[np.newaxis])
                trained = trained if weights is None else trained * weights.of(train)
                np.matmul(trained.reshape(count, -1), Z.take(train, axis=0), out=fold_sums)
        return sums

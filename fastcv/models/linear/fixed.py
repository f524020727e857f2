"""One set of folds, factored once. Any number of labellings then costs a few matrix products."""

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

    `subtracts` is whether y'Z is precise enough as the sum over all rows less that over those.
    """

    root: Array
    bound: Bound
    tested: Array
    subtracts: bool

    @property
    def nbytes(self) -> int:
        return self.root.nbytes + self.tested.nbytes


class FactoredFolds:
    """Every fold's factors, or none at all if any fold has to be handed back."""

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
        self.by_target = np.array(
            [own.by_target for _, own in sorted((bounds | self.direct).items())]
        )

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
        return _PrimalFit(
            fit.root, fit.bound(tested.gram), design.features.take(folds.test[k]), subtracts
        )

    def predict(self, targets: Array, norms: Array, y_index: Array, tested: Array) -> Predictions:
        """`tested` is the targets at the test rows; the slack is in roundings."""
        count, outputs, m = tested.shape
        values = np.empty((count * outputs, m))
        if not self.is_solved:
            return Predictions.unsolved(count, outputs, self.folds)
        error_bound = np.tile(self.by_target[:, np.newaxis] * norms, (count, 1, 1))
        if self.primal:
            sums = self._training_sums(targets, y_index, tested.reshape(-1, m))
            weights = (sums @ self.roots) @ self.roots.transpose(0, 2, 1)
            for own, (k, fit) in zip(weights, self.primal.items(), strict=True):
                np.matmul(own, fit.tested.T, out=values[:, self.folds.test.span(k)])
            errors = np.sqrt((weights * weights) @ self.by_weight).reshape(-1, count, outputs)
            error_bound[:, list(self.primal)] += errors.transpose(1, 0, 2)
        for k, direct in self.direct.items():
            trained = relabelled(targets, y_index, direct.train[np.newaxis]).reshape(
                len(values), -1
            )
            values[:, self.folds.test.span(k)] = direct.predict(trained)
        return Predictions(values.reshape(tested.shape), error_bound)

    def _training_sums(self, targets: Array, y_index: Array, tested: Array) -> Array:
        """Z'y over the training rows of each primal fold: [folds, labellings * outputs, p + 1]."""
        Z, weights, folds = self.design.features.Z, self.design.weights, self.folds
        sums = np.empty((len(self.primal), len(tested), Z.shape[1]))
        for own, (k, fit) in zip(sums, self.primal.items(), strict=True):
            np.matmul(tested[:, folds.test.span(k)], fit.tested, out=own)
        if folds.is_partition and not self.direct:
            total = sums.sum(axis=0)
        else:
            total = relabelled(targets, y_index).reshape(len(tested), -1) @ Z
        np.subtract(total, sums, out=sums)
        for own, (k, fit) in zip(sums, self.primal.items(), strict=True):
            if not fit.subtracts:
                train = folds.training_rows(k)
                trained = relabelled(targets, y_index, train[np.newaxis])
                trained = trained if weights is None else trained * weights.of(train)
                np.matmul(trained.reshape(len(tested), -1), Z.take(train, axis=0), out=own)
        return sums

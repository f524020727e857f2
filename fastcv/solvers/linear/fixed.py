"""One set of folds, factored once. Any number of labellings then costs a few matrix products."""

from functools import reduce

import numpy as np

from fastcv.rowsets import Folds, relabelled
from fastcv.solvers.linear.design import Design
from fastcv.solvers.linear.direct import DirectFit, fit_direct
from fastcv.solvers.linear.primal import PrimalFit, fit_primal
from fastcv.solvers.protocol import Predictions
from fastcv_kernels import Array

# The factors of all folds together may take this much, plus a few copies of X.
_BUDGET_BYTES = 2**31


class FactoredFolds:
    """Every fold's factors, or none at all if any fold has to be handed back."""

    def __init__(self, design: Design, folds: Folds) -> None:
        self.design, self.folds = design, folds
        self.primal: dict[int, PrimalFit] = {}
        self.direct: dict[int, DirectFit] = {}
        self.is_solved = self._factor()
        if not self.is_solved:
            self.primal, self.direct = {}, {}
        self.roots = np.array([fit.root for fit in self.primal.values()])
        self.by_weight = np.array([fit.by_weight for fit in self.primal.values()])[..., np.newaxis]
        fits = sorted((self.primal | self.direct).items())
        self.by_target = np.array([fit.by_target for _, fit in fits])

    def _factor(self) -> bool:
        design, folds = self.design, self.folds
        room = _BUDGET_BYTES + 4 * design.Z.nbytes
        sizes = design.n - folds.test.sizes if folds.train is None else folds.train.sizes
        for k, n_train in enumerate(sizes[0].tolist()):
            fit: PrimalFit | DirectFit | None = None
            is_tall = n_train > design.p
            if is_tall and (fit := fit_primal(design, folds, k)):
                self.primal[k] = fit
            elif n_train and not (is_tall and design.rule.is_ridge):
                fit = fit_direct(design, folds.training_rows(k), folds.test[k])
                if fit is not None:
                    self.direct[k] = fit
            if fit is None or (room := room - fit.nbytes) < 0:
                return False
        return True

    def predict(self, targets: Array, norms: Array, orders: Array, tested: Array) -> Predictions:
        """`tested` is the targets at the test rows; the slack is in roundings."""
        count, outputs, m = tested.shape
        values = np.empty((count * outputs, m))
        if not self.is_solved:
            slack = np.full((count, self.folds.n_folds, outputs), np.inf)
            return Predictions(np.zeros_like(tested), slack)
        slack = np.tile(self.by_target[:, np.newaxis] * norms, (count, 1, 1))
        if self.primal:
            sums = self._training_sums(targets, orders, tested.reshape(-1, m))
            weights = (sums @ self.roots) @ self.roots.transpose(0, 2, 1)
            for own, (k, fit) in zip(weights, self.primal.items(), strict=True):
                np.matmul(own, fit.tested.T, out=values[:, self.folds.test.span(k)])
            errors = np.sqrt((weights * weights) @ self.by_weight).reshape(-1, count, outputs)
            slack[:, list(self.primal)] += errors.transpose(1, 0, 2)
        for k, direct in self.direct.items():
            trained = relabelled(targets, orders, direct.train[np.newaxis]).reshape(len(values), -1)
            mapped = reduce(np.matmul, direct.maps, trained)
            if self.design.rule.fit_intercept:
                mapped += trained.mean(axis=1, keepdims=True)
            values[:, self.folds.test.span(k)] = mapped
        return Predictions(values.reshape(tested.shape), slack)

    def _training_sums(self, targets: Array, orders: Array, tested: Array) -> Array:
        """Z'y over the training rows of each primal fold: [folds, labellings * outputs, p + 1]."""
        Z, folds = self.design.Z, self.folds
        sums = np.empty((len(self.primal), len(tested), Z.shape[1]))
        for own, (k, fit) in zip(sums, self.primal.items(), strict=True):
            np.matmul(tested[:, folds.test.span(k)], fit.tested, out=own)
        if folds.is_partition and not self.direct:
            total = sums.sum(axis=0)
        else:
            total = relabelled(targets, orders).reshape(len(tested), -1) @ Z
        np.subtract(total, sums, out=sums)
        for own, (k, fit) in zip(sums, self.primal.items(), strict=True):
            if not fit.subtracts:
                train = folds.training_rows(k).astype(np.uint32)
                trained = relabelled(targets, orders, train[np.newaxis])
                np.matmul(trained.reshape(len(tested), -1), Z.take(train, axis=0), out=own)
        return sums

"""The solver for a family that says only how to fit one fold, or one block."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastcv.data.folds import Batch, Folds, RowSets, relabelled
from fastcv.models import budget
from fastcv.models.base import Model, Piece, Plan, Predictions, Sweep, Swept, spans
from fastcv.models.data import Data
from fastcv_kernels import Array

# From the `Targets.values` of a fold's training rows [labellings, outputs, rows] to the values
# [labellings, outputs, test rows] and slack [labellings, outputs], or anything that broadcasts so.
FoldFit = Callable[[Array], tuple[Array, Array]]

_PIECE_SECONDS = 0.02


class FoldModel(Model):
    """A family with `in_batch`, `on_fold`, or both: the second takes what the first leaves."""

    # Whether a row's prediction is the same whichever rows are predicted with it.
    predicts_rows_alone = True

    def on(self, data: Data) -> "FoldSolver":
        return FoldSolver(self, data)

    def prepare(self, data: Data) -> None:
        """Do the work on all rows that needs BLAS as the real estimator has it."""

    def sweep(self, models: Sequence["FoldModel"], data: Data, plan: Plan) -> Sweep:
        """Fit the real labelling under models of this one's kin."""
        return FoldSweep(models, data, plan)

    def in_batch(self, data: Data, batch: Batch) -> Predictions | None:
        """Fit every fold of every labelling at once, if there is a way."""
        return None

    def on_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        """Do what a fold's fits share, or hand them back. Each fit will see every class."""
        return None

    def seconds_again(self, n_rows: int, n_features: int) -> float:
        """About how long a fit takes, once `on_fold` has done its fold's work."""
        return self.seconds(n_rows, n_features)

    def held(self, n_train: int, n_test: int, n_features: int) -> int:
        """How many numbers the result of `on_fold` holds."""
        return (n_train + n_test) * n_features


def one_by_one(
    fit: Callable[[Array], tuple[Array, float] | None], shape: tuple[int, int]
) -> FoldFit:
    """For a `fit` of one labelling's first output, whose values have this shape."""

    def fit_each(targets: Array) -> tuple[Array, Array]:
        values, error_bound = np.zeros((len(targets), *shape)), np.full((len(targets), 1), np.inf)
        for b, own in enumerate(targets):
            if found := fit(own[0]):
                values[b], error_bound[b] = found
        return values, error_bound

    return fit_each


def doubt_about(predictions: Predictions) -> str | None:
    """`Solver.doubt`, from a usual fit's predictions."""
    if np.isfinite(predictions.error_bound).all():
        return None
    return (
        "A trial fit was handed back to the real estimator, and many more may be: it fails or "
        "warns on these data, or rounding decides it. For the last, a StandardScaler or a stronger "
        "penalty may help, though each changes the model."
    )


class FoldSolver:
    def __init__(self, model: FoldModel, data: Data) -> None:
        self._model, self._data = model, data
        self._shared: dict[int, tuple[Array, FoldFit | None]] = {}

    @property
    def n_outputs(self) -> int:
        return self._data.targets.n_outputs

    def is_threadable(self, folds: Folds) -> bool:
        return bool(self._data.X.shape[1] < self._model.follows_blas_from)

    def prepare(self, folds: Folds) -> None:
        self._model.prepare(self._data)

    def cost(self, folds: Folds) -> float:
        seconds = self._model.seconds_again if folds.shared else self._model.seconds
        return folds.n_folds * seconds(*self._data.X.shape)

    def predict(self, batch: Batch, tested: Array | None = None) -> Predictions:
        folds, out = batch.folds, self._model.in_batch(self._data, batch)
        out = out or Predictions.unsolved(len(batch), self.n_outputs, folds)
        is_open: Any = ~np.isfinite(out.error_bound).all(axis=2)
        if len(folds.test.rows) == 1:
            for k in np.flatnonzero(is_open.any(axis=0)).tolist():
                self._fill(out, batch, np.flatnonzero(is_open[:, k]), k)
        else:
            for b, k in np.argwhere(is_open).tolist():
                self._fill(out, batch, np.array([b]), k)
        return out

    def sweep(self, models: Sequence[Model], plan: Plan) -> Sweep:
        data, sizes = self._data, plan.folds.training_sizes.astype(float)
        sizes = sizes if plan.sizes is None else np.minimum(sizes.T, plan.sizes)
        if 2 * len(models) * np.sum(sizes**2) < len(data.X) ** 2:
            data = replace(data, pairs_repay=False)
        data = replace(data, repeats_folds=True) if len(models) > 1 else data
        return self._model.sweep([own for own in models if isinstance(own, FoldModel)], data, plan)

    def doubt(self) -> str | None:
        return doubt_about(self.predict(Batch.usual(len(self._data.X))))

    def _fill(self, out: Predictions, batch: Batch, chosen: Array, k: int) -> None:
        """Make fit k of the chosen labellings, which have the same folds."""
        folds, targets = batch.folds.pick(chosen[0]), self._data.targets
        train, fit = (folds.shared and self._shared.get(k)) or self._start(folds, k)
        if fit is None:
            return
        trained = relabelled(targets.values, batch.y_index[chosen], train[np.newaxis])
        if targets.n_classes:
            whole = [np.bincount(own[0], minlength=targets.n_classes).all() for own in trained]
            chosen, trained = chosen[whole], trained[whole]
        if len(chosen):
            with suppress(np.linalg.LinAlgError):
                out.values[chosen, :, folds.test.span(k)], out.error_bound[chosen, k] = fit(trained)

    def _start(self, folds: Folds, k: int) -> tuple[Array, FoldFit | None]:
        train, test, data = folds.training_rows(k), folds.test[k], self._data
        started: tuple[Array, FoldFit | None] = train, None
        with suppress(np.linalg.LinAlgError):
            started = train, self._model.on_fold(data, train, test) if len(train) else None
        held = self._model.held(len(train), len(test), data.X.shape[1]) + len(train)
        if folds.shared and 8 * folds.n_folds * held <= budget.BYTES:
            self._shared[k] = started
        return started


class FoldSweep:
    """The models share whatever they keep with the data."""

    def __init__(self, models: Sequence[FoldModel], data: Data, plan: Plan) -> None:
        self._models, self._data, self._plan = models, data, plan

    def pieces(self) -> list[Piece]:
        plan, count, step = self._plan, self._plan.folds.n_folds, 1
        if plan.sizes is None and not plan.on_training:
            step = max(1, int(_PIECE_SECONDS / self._models[0].seconds(*self._data.X.shape)))
            step = step if count > 16 else 1
        models = spans(len(self._models), 1)
        return [Piece(span, own) for span in spans(count, step) for own in models]

    def prepare(self) -> None:
        for model in self._models:
            model.prepare(self._data)

    def predict(self, piece: Piece) -> list[Swept]:
        plan, model = self._plan, self._models[piece.models[0]]
        folds, solver = plan.folds.part(piece.folds), model.on(self._data)
        if plan.sizes is None and not plan.on_training:
            return [Swept(solver.predict(Batch.real(folds)))]
        swept, test = [], folds.test[0]
        for size in plan.training_sizes(piece.folds[0]):
            train = folds.training_rows(0)[:size]
            predict = partial(_predict_rows, solver, folds.n_rows, train)
            sides = [test, train][: 1 + plan.on_training]
            if model.predicts_rows_alone:
                both = predict(np.concatenate(sides))
                values = map(np.ascontiguousarray, np.split(both.values, [len(test)], axis=2))
                swept.append(
                    Swept(*[Predictions(own, both.error_bound) for own in values][: len(sides)])
                )
            else:
                swept.append(Swept(*map(predict, sides)))
        return swept


def _predict_rows(solver: FoldSolver, n_rows: int, train: Array, rows: Array) -> Predictions:
    return solver.predict(Batch.real(Folds(n_rows, RowSets.of([rows]), RowSets.of([train]), False)))

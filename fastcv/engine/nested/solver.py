"""Fit a search: score its candidates on the inner folds, choose, and fit the winner."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone

from fastcv.data.folds import Batch, Folds, relabelled
from fastcv.engine.certify import NEAR, known_classes, score_folds
from fastcv.engine.families import Family
from fastcv.engine.nested.choices import Choice
from fastcv.engine.nested.splitting import InnerBatch, InnerSplitting
from fastcv.engine.outputs import Outputs
from fastcv.models import budget
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data
from fastcv.models.responses import ResponseMap
from fastcv.models.solver import FoldSolver, Predictions, Schedule, Solver, predict_observed, spans
from fastcv_kernels import Array

# The candidates' inner predictions are made about this many at a time.
_LARGEST_BATCH = 2**21


class Tuned(Model):
    """A search, whose candidates are those of the `families`.

    Attributes
    ----------
    metric
        The name, among the families' scorings, of the one that chooses.
    prefix
        What comes before the names of the search's parameters in a `Choice`.
    """

    def __init__(
        self,
        search: Any,
        families: Sequence[Family],
        splitting: InnerSplitting,
        n_folds: int,
        prefix: str,
    ) -> None:
        super().__init__(search)
        self.families, self.splitting, self.prefix = families, splitting, prefix
        self.candidates, first = families[0].grid.candidates, families[0]
        self.metric = search.refit if search.refit in first.scorings else "score"
        self._models = [spec.model for family in families for spec in family.specs.values()]
        self.n_fits = len(self.candidates) * n_folds + 1
        self.tolerance = max(model.tolerance for model in self._models)
        self.predicts_rows_alone = all(model.predicts_rows_alone for model in self._models)
        self.copies = max(model.copies for model in self._models)
        kinds = {model.equal_rows for model in self._models}
        if len(kinds) == 1 and not any(family.spec.preprocessing for family in families):
            self.equal_rows = kinds.pop()
        X = first.problem.X
        has_gaps = isinstance(X, np.ndarray) and X.dtype.kind == "f" and np.isnan(X).any()
        is_narrow = any(family.is_narrow for family in families)
        self.input_tags = InputTags("close" if is_narrow else "widens", issparse(X), bool(has_gaps))

    def choice(self, winner: int) -> Choice:
        params = {self.prefix + name: v for name, v in (self.candidates[winner] or {}).items()}
        return Choice(params, len(self.candidates))

    def fixed(self, estimator: Any, winner: int) -> Any:
        """An estimator that is or ends with this search, with a candidate in its place."""
        chosen = self.families[0].problem.with_candidate(self.candidates[winner])
        return clone(estimator).set_params(**{self.prefix[:-2]: chosen}) if self.prefix else chosen

    def solver(self, models: Sequence[Any], data: Data, schedule: Schedule) -> Solver:
        return _Searches(models, data, schedule)

    @property
    def response_map(self) -> ResponseMap:
        return self._models[0].response_map

    @property
    def class_weight(self) -> None:
        """Each family has its own."""

    @property
    def draws(self) -> bool:
        return self._models[0].draws

    def is_threadable(self, n_features: int, is_sparse: bool) -> bool:
        return self._is_threadable

    @cached_property
    def _is_threadable(self) -> bool:
        folds = Batch.usual(self.families[0].data.n_targets).folds
        return all(
            family.has_kernels
            and family.solver(Schedule(folds, is_permuted=True)).is_threadable(folds)
            for family in self.families
        )

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def real_seconds(self, n_rows: int, n_features: int) -> float:
        return self.n_fits * (1e-3 + self._models[0].real_seconds(n_rows, n_features))

    def seconds(self, n_rows: int, n_features: int) -> float:
        return self.n_fits * self._models[0].seconds(n_rows, n_features)

    def cost(self, data: Data, folds: Folds) -> float:
        is_shared = folds.shared and self.splitting.is_blind_to_y
        folds, family = replace(folds, shared=is_shared), self.families[0]
        return self.n_fits * family.solver(Schedule(folds, is_permuted=True)).cost(folds)

    def fallback_reason(self, data: Data) -> str | None:
        schedule = Schedule(Batch.usual(self.families[0].data.n_targets).folds, is_permuted=True)
        reasons = (family.solver(schedule).fallback_reason() for family in self.families)
        return next(filter(None, reasons), None)


class _Searches(FoldSolver):
    """Makes the fits of one `Tuned`."""

    def __init__(self, models: Sequence[Tuned], data: Data, schedule: Schedule) -> None:
        super().__init__(models, data, schedule)
        self._given, [self._search] = data, models

    def prepare(self) -> None:
        if self.schedule.is_permuted and self.schedule.folds.shared:
            for inner in self._inner_batches(Batch.real(self.schedule.folds)):
                for index in range(len(self._search.families)):
                    self._prepared(index, "inner", inner.folds)
                    self._prepared(index, "outer", self.schedule.folds)

    def _fit(self, model: Model, batch: Batch) -> Predictions:
        means, errors = self._mean_scores(batch)
        is_sure = np.isfinite(means + errors).all(axis=0)
        winners = np.where(is_sure, np.nan_to_num(means).argmax(axis=0), -1)
        reach = np.where(errors, NEAR * (errors + np.spacing(abs(means))), 0)
        best, its_reach = (np.take_along_axis(a, winners[np.newaxis], 0) for a in (means, reach))
        # Of exact scores that tie, the first wins.
        is_rival = (means + reach >= best - its_reach) & (reach + its_reach > 0) & is_sure
        is_winner = np.c_[: len(means)][..., np.newaxis] == winners
        is_rival &= ~is_winner
        out = self._outer_fits(batch, is_winner)
        if is_rival.any():
            self._allow_for(is_rival, batch, out)
        is_known = np.isfinite(out.error_bound).all(axis=2) & ~is_rival.any(axis=0)
        return replace(out, winners=np.where(is_known, winners, -1))

    def _allow_for(self, is_rival: Array, batch: Batch, out: Predictions) -> None:
        """A fit stands if each candidate that might have won instead predicts the same."""
        bounds = out.error_bound.copy()
        for rival in np.flatnonzero(is_rival.any(axis=(1, 2))).tolist():
            other = self._outer_fits(batch, is_rival & (np.c_[: len(is_rival)] == rival)[..., None])
            for permutation, fold in np.argwhere(is_rival[rival]).tolist():
                rows = permutation, ..., batch.folds.test.span(fold, permutation)
                gap = np.linalg.norm(other.values[rows] - out.values[rows], axis=1)
                bound = other.error_bound[permutation, fold]
                is_same = gap <= bound + bounds[permutation, fold]
                widest = np.maximum(out.error_bound[permutation, fold], bound + gap)
                out.error_bound[permutation, fold] = np.where(is_same, widest, np.inf)

    def _mean_scores(self, batch: Batch) -> tuple[Array, Array]:
        """Each candidate's mean inner score and its error, as [candidates, permutations, folds]."""
        search = self._search
        means, errors = np.full(
            (2, len(search.candidates), len(batch), batch.folds.n_folds), np.inf
        )
        for inner in self._inner_batches(batch):
            for index, family in enumerate(search.families):
                held = len(family.specs) * inner.folds.footprint * self.data.targets.n_outputs
                for span in spans(len(inner.permutations), _LARGEST_BATCH // held):
                    some, outer = inner.permutations[span], inner.outer[span]
                    fits = Batch(
                        batch.y_index[some], inner.folds.take(span), range(len(family.specs))
                    )
                    for position, found in zip(
                        family.specs, self._scores(index, fits), strict=True
                    ):
                        for j, (start, stop) in enumerate(
                            zip(inner.edges, inner.edges[1:], strict=False)
                        ):
                            place = position, some, outer[:, j]
                            means[place], errors[place] = found[..., start:stop].mean(axis=2)
            if inner.has_warned and search.is_first_to_warn(True):
                errors[:, inner.permutations[:, np.newaxis], inner.outer] = np.inf
        return means, errors

    def _scores(self, index: int, batch: Batch) -> Iterator[Array]:
        """Yield each of a family's candidates' scores and errors, as [2, permutations, folds]."""
        family, found = self._predict(index, "inner", batch)
        targets, test, count = family.data.targets, batch.folds.test, len(batch)
        truth = relabelled(targets.values, batch.y_index, test.rows)
        known = known_classes(targets, batch, truth) if targets.n_classes else None
        for start in range(0, len(found.values), count):
            one = Predictions(
                *(a[start : start + count] for a in (found.values, found.error_bound))
            )
            outputs, is_open = (
                Outputs.by(family, one, test, known),
                np.zeros(one.error_bound.shape[:2], bool),
            )
            for name, scoring in family.scorings.items():
                scores = score_folds(family, scoring, truth, outputs, batch.y_index)
                is_open |= ~np.isfinite(scores.values) | self._must_warn(scores.notes)
                if name == self._search.metric:
                    both = np.array([scoring.sign * scores.values, scores.score_errors])
            both[1][is_open] = np.inf
            yield both

    def _must_warn(self, notes: Array) -> Array:
        """Which fits fall back, so that the real search gives the warnings of its metric."""
        kinds = int(np.bitwise_or.reduce(notes, axis=None))
        is_due = [False, *(bool(kinds >> bit & 1) for bit in range(8))]
        return (notes != 0) & (bool(kinds) and self._search.is_first_to_warn(*is_due))  # type: ignore[no-any-return]

    def _outer_fits(self, batch: Batch, is_chosen: Array) -> Predictions:
        """Give each outer fit the one candidate that `is_chosen` marks for it, if any."""
        folds = batch.folds
        n_outputs = self._search.response_map.n_outputs(self.data.targets)
        out = Predictions.unsolved(len(batch), n_outputs, folds)
        is_open = np.zeros(is_chosen.shape[1:], bool)
        for index, family in enumerate(self._search.families):
            for place, position in enumerate(family.specs):
                chosen, candidate = is_chosen[position], range(place, place + 1)
                if not chosen.any():
                    continue
                if not folds.shared:
                    self._fit_apart(index, replace(batch, candidates=candidate), chosen, out)
                    continue
                # The work that the solver keeps is for all folds together.
                some = np.flatnonzero(chosen.any(axis=1))
                _, found = self._predict(
                    index, "outer", Batch(batch.y_index[some], folds, candidate)
                )
                is_tested = chosen[some].repeat(folds.test.sizes[0], axis=1)[:, np.newaxis]
                out.values[some] = np.where(is_tested, found.values, out.values[some])
                out.error_bound[chosen] = found.error_bound[chosen[some]]
                # A fit that nobody wanted may have fallen back to give a warning that is due once.
                is_open[some] |= ~np.isfinite(found.error_bound).all(axis=2)
        out.error_bound[is_open] = np.inf
        return out

    def _fit_apart(self, index: int, batch: Batch, chosen: Array, out: Predictions) -> None:
        """Treat each `chosen` fit as a permutation that has a single fold."""
        alike: dict[Hashable, list[tuple[int, int, Folds]]] = defaultdict(list)
        for permutation, fold in np.argwhere(chosen).tolist():
            part = batch.folds.pick(permutation).part(range(fold, fold + 1))
            key = part.shape if self.schedule.is_permuted else fold
            alike[key].append((permutation, fold, part))
        for fits in alike.values():
            permutations, folds, parts = map(list, zip(*fits, strict=True))
            some = Batch(batch.y_index[permutations], Folds.stack(parts), batch.candidates)
            _, found = self._predict(index, "outer", some)
            out.error_bound[permutations, folds] = found.error_bound[:, 0]
            for permutation, fold, values in zip(permutations, folds, found.values, strict=True):
                out.values[permutation, :, batch.folds.test.span(fold, permutation)] = values

    def _inner_batches(self, batch: Batch) -> list[InnerBatch]:
        splitting, data = self._search.splitting, self._given
        if not (batch.folds.shared and splitting.is_blind_to_y):
            return splitting.batches(data, batch)
        found = data.keep((self._search, "folds"), lambda: self._shared_inner_folds(batch))
        everyone = np.arange(len(batch))
        return [
            inner._replace(permutations=everyone, outer=inner.outer.repeat(len(batch), axis=0))
            for inner in found
        ]

    def _shared_inner_folds(self, batch: Batch) -> list[InnerBatch]:
        """The inner folds of all permutations. Work on them is kept only if there is room."""
        found = self._search.splitting.batches(self._given, batch.pick(0))
        width = min(batch.folds.n_rows, *(self._width(f) for f in self._search.families))
        held = sum(inner.folds.training_sizes.sum() for inner in found) * width
        is_kept = 16 * len(self._search.candidates) * held <= budget.BYTES
        return [inner._replace(folds=replace(inner.folds, shared=is_kept)) for inner in found]

    @staticmethod
    def _width(family: Family) -> int:
        return int(family.stages[-1].row_size if family.stages else family.data.dense_shape[1])

    def _predict(self, index: int, role: str, batch: Batch) -> tuple[Family, Predictions]:
        if self.schedule.is_permuted:
            family, solver = self._prepared(index, role, batch.folds)
            return family, solver.predict(batch)[0]
        family = self._given.keep((self._search, index), lambda: self._on_our_data(index))
        specs = dict(list(family.specs.items())[batch.candidates.start : batch.candidates.stop])
        return family, predict_observed(replace(family, specs=specs).solver(Schedule(batch.folds)))

    def _prepared(self, index: int, role: str, folds: Folds) -> tuple[Family, Solver]:
        """A solver may keep work for one set of shared folds, so each `role` has its own."""

        def prepare() -> tuple[Family, Solver]:
            family = self._on_our_data(index)
            solver = family.solver(Schedule(folds.pick(0), is_permuted=True))
            solver.prepare()
            return family, solver

        return self._given.keep((self._search, index, role, folds.shared), prepare)

    def _on_our_data(self, index: int) -> Family:
        """The family with nothing kept, and on our table if that is not the one of its plan."""
        family, data = self._search.families[index], self._given
        if data.origins is None:
            return replace(family, data=replace(family.data))
        targets = replace(data.targets, class_weight=family.data.targets.class_weight)
        scorings = {
            name: replace(scoring, metric=replace(scoring.metric, truth=targets.values))
            for name, scoring in family.scorings.items()
        }
        problem = replace(family.problem, X=data.X, y=targets.given)
        return replace(
            family, problem=problem, data=replace(data, targets=targets), scorings=scorings
        )

"""The inner folds of a search, for each outer fit of a batch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.inputs import on_host
from fastcv.config import config_context
from fastcv.data.folds import Batch, Folds, RowSets
from fastcv.engine.problem import Problem
from fastcv.inner_folds import Structure, labels_for, nearest_splitter, study_folds
from fastcv.models.data import Data, UnsupportedError
from fastcv.muting import muted
from fastcv.splitters import StratifiedKFold, check_cv
from fastcv.splitters.plans import is_blind_to_y, may_draw
from fastcv.splitters.resolve import accelerated, wants_groups
from fastcv.splitters.stratified import stratified_ids
from fastcv.splitters.time_series import TimeSplitter
from fastcv_kernels import Array


class InnerBatch(NamedTuple):
    """The inner `folds` of some outer fits.

    Entry i belongs to permutation `permutations[i]` of the outer batch. Its folds from `edges[j]`
    up to `edges[j + 1]` lie inside that permutation's outer fold `outer[i, j]`.
    """

    permutations: Array
    outer: Array
    edges: list[int]
    folds: Folds
    has_warned: bool = False


@dataclass(frozen=True)
class InnerSplitting:
    """A search's splitter, and the groups and times of all rows if it gets them."""

    splitter: Any
    structure: Structure | None

    @classmethod
    def of(cls, search: Any, problem: Problem) -> "InnerSplitting":
        """Raises `UnsupportedError` unless the folds depend only on the rows and their labels."""
        if isinstance(search.cv, Iterator):
            raise UnsupportedError("The search's cv is an iterator, which can be read only once.")
        splitter = accelerated(check_cv(search.cv, problem.y, classifier=is_classifier(search)))
        groups, inner_folds = problem.fit_params.get("groups"), problem.inner_folds
        structure = None if groups is None else Structure(groups)
        if inner_folds and (study := inner_folds.study_for_sole_cv(problem.estimator)):
            splitter, structure = nearest_splitter(splitter, study), study
        elif inner_folds and groups is None and wants_groups(splitter):
            structure = replace(inner_folds.structure, keeps_groups=False, goes_forward=False)
        if may_draw(splitter):
            raise UnsupportedError(
                "The search's splitter may draw other folds in each fit. One of scikit-learn's or "
                "fastcv's, with an integer random_state, is fast."
            )
        is_in_time = isinstance(splitter, TimeSplitter)
        if structure and structure.groups is not None and not is_in_time:
            structure = replace(structure, groups=structure.group_codes)  # Quicker to index.
        return cls(splitter, structure)

    @property
    def is_blind_to_y(self) -> bool:
        return is_blind_to_y(self.splitter)

    def batches(self, data: Data, batch: Batch) -> list[InnerBatch]:
        """An outer fit whose rows the splitter refuses is in none of them."""
        with muted() as warned, config_context(accelerate="always"):
            is_common = len(batch) == 1 or self.is_blind_to_y
            make = self._common if is_common and len(batch.folds.test.rows) == 1 else self._separate
            found = list(make(data, batch))
        return [inner._replace(has_warned=bool(warned)) for inner in found]

    def _common(self, data: Data, batch: Batch) -> Iterator[InnerBatch]:
        """All permutations have the same folds."""
        outer, edges, pairs = [], [0], []
        for fold in range(batch.folds.n_folds):
            if found := self._pairs(data, batch.y_index[0], batch.folds.training_rows(fold)):
                pairs += found
                outer.append(fold)
                edges.append(len(pairs))
        if pairs:
            folds = _as_folds(pairs, batch.folds.n_rows)
            yield InnerBatch(np.arange(len(batch)), np.tile(outer, (len(batch), 1)), edges, folds)

    def _separate(self, data: Data, batch: Batch) -> Iterator[InnerBatch]:
        """Each outer fit has its own folds. Those of the same shape are stacked."""
        alike: dict[tuple[Any, ...], list[tuple[int, int, Any]]] = defaultdict(list)
        targets, n_rows = data.targets, batch.folds.n_rows
        is_stratified = type(self.splitter) is StratifiedKFold and self.structure is None
        for permutation, order in enumerate(batch.y_index):
            folds = batch.folds.pick(permutation)
            for fold in range(folds.n_folds):
                train = folds.training_rows(fold)
                if is_stratified and targets.n_classes:
                    sizes = np.bincount(targets.values[0, order[train]], None, targets.n_classes)
                    if sizes.min() >= self.splitter.n_splits:
                        alike["sizes", *sizes.tolist()].append((permutation, fold, train))
                        continue
                if pairs := self._pairs(data, order, train):
                    inner = _as_folds(pairs, n_rows)
                    alike["shape", *inner.shape].append((permutation, fold, inner))
        for (kind, *shape), fits in alike.items():
            permutations, outer, parts = map(list, zip(*fits, strict=True))
            if kind == "sizes":
                rows = np.array(parts)
                codes = targets.values[0, batch.y_index[np.c_[permutations], rows]]
                folds = self._stratified(rows, codes, np.array(shape, np.int32), n_rows)
            else:
                folds = Folds.stack(parts)
            yield InnerBatch(np.array(permutations), np.c_[outer], [0, folds.n_folds], folds)

    def _stratified(self, rows: Array, codes: Array, sizes: Array, n_rows: int) -> Folds:
        """Split many training sets at once, which have the same `sizes` of their classes."""
        n_folds = int(self.splitter.n_splits)
        ids = stratified_ids(self.splitter, n_folds, codes, sizes)

        def side(masks: list[Array]) -> RowSets:
            sets = [rows[mask].reshape(len(rows), -1) for mask in masks]
            bounds = np.cumsum([0, *(part.shape[1] for part in sets)], dtype=np.int64)
            return RowSets(np.hstack(sets), np.tile(bounds, (len(rows), 1)))

        tested = [ids == fold for fold in range(n_folds)]
        return Folds(n_rows, side(tested), side([~mask for mask in tested]), is_partition=False)

    def _pairs(self, data: Data, order: Array, train: Array) -> list[tuple[Array, Array]]:
        """One outer fit's inner training and test rows. There are none if a real fit might fail."""
        values, X = data.targets.values[:, order[train]], np.empty((len(train), 1), bool)
        y = values[0] if len(values) == 1 else values.T
        try:
            rows = self.structure and self.structure.take(data.origins_of(train).astype(np.intp))
            if rows and rows.is_study:
                found: Any = study_folds(self.splitter, rows, X, y)
            elif rows and rows.time is not None:
                found = self.splitter.split(X, y, labels_for(self.splitter, rows.groups, rows.time))
            else:
                found = self.splitter.split(X, y, rows and rows.groups)
            pairs = [(train[on_host(inner)], train[on_host(test)]) for inner, test in found]
        except Exception:  # The real search will meet it too.
            return []
        return pairs if all(len(inner) and len(test) for inner, test in pairs) else []


def _as_folds(pairs: list[tuple[Array, Array]], n_rows: int) -> Folds:
    trains, tests = zip(*pairs, strict=True)
    return Folds(n_rows, RowSets.of(tests), RowSets.of(trains), is_partition=False)

"""A `ColumnTransformer` of imputers, scalers and one-hot encoders, which reads X only once."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_selector
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.utils import check_array
from sklearn.utils.validation import FLOAT_DTYPES

from fastcv._compat.inputs import safe_indexing
from fastcv.data.folds import take_rows
from fastcv.models.data import Data, Targets, UnsupportedError
from fastcv.models.parameters import ANY, check_parameters, check_unpatched, split_steps
from fastcv.models.pipeline.fast import BY_COLUMN
from fastcv.models.pipeline.real import Parts
from fastcv.models.pipeline.stage import Fit
from fastcv.models.tables import is_by_column, read_table
from fastcv_kernels import Array

_ENCODER = {
    **dict.fromkeys(("feature_name_combiner", "handle_unknown", "sparse_output"), ANY),
    **dict.fromkeys(("max_categories", "min_frequency"), (None,)),
    "categories": ("auto",),
    "drop": (None, "first", "if_binary"),
    "dtype": ANY,
}
_IMPUTER = {
    **dict.fromkeys(("fill_value", "keep_empty_features", "missing_values"), ANY),
    "add_indicator": (False,),
    "copy": (True,),
    "strategy": ("most_frequent", "constant"),
}


class _Block(NamedTuple):
    """One transformer's output, which is `width` wide.

    If there are `places`, then row i has values[i, j] in column places[i, j], and is otherwise 0.
    """

    values: Array
    width: int
    places: Array | None = None
    by_column: bool = False
    is_sparse: bool = False

    def dense(self, rows: slice) -> Array:
        if self.places is None:
            return np.array(self.values[rows], order="F" if self.by_column else "C")
        out, is_set = np.zeros((rows.stop - rows.start, self.width)), self.values[rows] != 0
        out[is_set.nonzero()[0], self.places[rows][is_set]] = 1.0
        return out


class _Numbers:
    """Columns that pass through an imputer and scalers, or through nothing."""

    def __init__(self, steps: list[Any], X: Any, sample: Any, targets: Targets) -> None:
        forms = [BY_COLUMN.get(type(step)) for step in steps]
        self._forms = [form(step, 0) for form, step in zip(forms, steps, strict=True) if form]
        table, dtype = read_table(X, has_gaps=any(form.fills_gaps for form in self._forms[:1]))
        are_taken = all(form.takes(form.step, targets, dtype) for form in self._forms)
        if len(self._forms) < len(steps) or not are_taken:
            raise UnsupportedError("A step has no fast form.")
        sample = check_array(sample, dtype=FLOAT_DTYPES, ensure_all_finite=False)
        self._data = Data(table, targets, dtype=dtype, by_column=is_by_column(sample))

    def block(self, fit: Fit) -> _Block | None:
        data, n = self._data, len(fit.train)
        if not self._forms:
            data = replace(data, X=data.X[fit.rows])
        for form in self._forms:
            if (table := next(form.tables(data, [fit]))) is None:
                return None
            data, rows = (
                replace(data, X=table.values),
                np.arange(len(table.values), dtype=np.uint32),
            )
            fit = Fit(fit.order, rows[:n], [rows[n:]])
        return _Block(data.X, data.X.shape[1], by_column=data.by_column)


class _Categories:
    """Columns that a one-hot encoder gets, with or without an imputer before it."""

    def __init__(self, steps: list[Any], X: Any) -> None:
        *imputers, self._encoder = steps
        check_parameters(self._encoder, _ENCODER)
        self._gaps, self._fills_by_mode = np.zeros(np.shape(X), bool), False
        for imputer in imputers:
            if type(imputer) is not SimpleImputer or imputers[1:]:
                raise UnsupportedError("A step has no fast form.")
            check_parameters(imputer, _IMPUTER)
            marker = MissingIndicator(missing_values=imputer.missing_values, features="all")
            self._gaps, X = np.asarray(marker.fit_transform(X)), imputer.fit_transform(X)
            self._fills_by_mode = imputer.strategy == "most_frequent"
        whole = OneHotEncoder().set_output(transform="default")
        # The categories of all columns are numbered together, in the order of the output.
        self._codes = whole.fit_transform(X).indices.reshape(self._gaps.shape)
        self._starts = np.cumsum([0, *map(len, whole.categories_)])
        if self._fills_by_mode and any(None in values.tolist() for values in whole.categories_):
            raise UnsupportedError("The imputer cannot order None.")

    def block(self, fit: Fit) -> _Block | None:
        (codes, gaps), n = (table[fit.rows] for table in (self._codes, self._gaps)), len(fit.train)
        encoder, starts = self._encoder, self._starts
        if gaps[:n].all(axis=0).any():
            return None
        if self._fills_by_mode:
            counts = np.bincount(codes[:n][~gaps[:n]], minlength=starts[-1])
            modes = [start + counts[start:stop].argmax() for start, stop in pairwise(starts)]
            codes = np.where(gaps, modes, codes)
        is_kept = np.bincount(codes[:n].ravel(), minlength=starts[-1]) > 0
        is_quiet = encoder.handle_unknown in ("ignore", "infrequent_if_exist") and not encoder.drop
        if not (is_quiet or is_kept[codes[n:]].all()):
            return None
        if encoder.drop:
            is_dropping = (np.add.reduceat(is_kept, starts[:-1]) == 2) | (encoder.drop == "first")
            is_kept[codes[:n].min(axis=0)[is_dropping]] = False
        places = (is_kept.cumsum(dtype=np.int32) - 1)[codes]
        return _Block(is_kept[codes], is_kept.sum(), places, is_sparse=encoder.sparse_output)


class Columns:
    """A `Source` for a `ColumnTransformer`."""

    def __init__(self, fitted: Any, X: Any, targets: Targets, kind: type) -> None:
        """`kind` is the class of sparse matrix that the step may give."""
        selectors = [columns for *_, columns in fitted.transformers if callable(columns)]
        if fitted.transformer_weights or {*map(type, selectors)} - {make_column_selector}:
            raise UnsupportedError("The columns have weights, or may depend on the rows.")
        self._threshold, self._kind, self._members = fitted.sparse_threshold, kind, list[Any]()
        sample = take_rows(X, np.array([0, targets.values.shape[1] - 1, 0]))
        for _, member, columns in fitted.transformers_:
            if member == "drop" or not (some := safe_indexing(sample, columns, axis=1)).shape[1]:
                continue
            steps = [step for step in split_steps(clone(member)) if not _is_idle(step)]
            for step in steps:
                check_unpatched(step, inside=True)
            chosen = safe_indexing(X, columns, axis=1)
            is_encoded = steps and type(steps[-1]) is OneHotEncoder
            self._members.append(
                _Categories(steps, chosen) if is_encoded else _Numbers(steps, chosen, some, targets)
            )

    def parts(self, fit: Fit) -> Parts | None:
        if not all(blocks := [member.block(fit) for member in self._members]):
            return None
        n, starts = len(fit.train), np.cumsum([0, *(block.width for block in blocks)])
        spans = [slice(*ends) for ends in pairwise(np.cumsum([0, n, *map(len, fit.sides)]))]
        stored = sum(b.values[:n].sum() if b.is_sparse else n * b.width for b in blocks)
        if not (any(b.is_sparse for b in blocks) and stored / (n * starts[-1]) < self._threshold):
            return [np.hstack([block.dense(rows) for block in blocks]) for rows in spans]
        values = np.hstack([block.values for block in blocks], dtype=np.float64)
        places = [
            start + (np.indices(b.values.shape)[1] if b.places is None else b.places)
            for start, b in zip(starts, blocks, strict=False)
        ]
        is_set = values != 0
        ends = np.append(0, is_set.sum(axis=1).cumsum()).astype(np.int32)
        arrays = values[is_set], np.hstack(places)[is_set].astype(np.int32), ends
        table = self._kind(arrays, (len(values), starts[-1]))
        return [table[rows] for rows in spans]


def _is_idle(step: Any) -> bool:
    return step in (None, "passthrough") or (type(step) is FunctionTransformer and not step.func)

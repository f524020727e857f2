"""Naive Bayes on counts: scikit-learn's own counting and smoothing, without the checks around."""

from contextlib import suppress
from copy import copy
from functools import cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.preprocessing import binarize

from fastcv._compat.estimators import count_and_decide
from fastcv.models.base import InputTags, Model
from fastcv.models.data import Data, UnsupportedError
from fastcv.models.parameters import ANY
from fastcv.models.responses import NAIVE_BAYES
from fastcv.models.rounding import ROUNDING
from fastcv.models.solver import FoldFit, one_by_one
from fastcv_kernels import Array

_SHARED = {**dict.fromkeys(("alpha", "fit_prior", "force_alpha"), ANY), "class_prior": ANY}


class DiscreteBayes(Model):
    supported_params: ClassVar = {
        MultinomialNB: _SHARED,
        ComplementNB: {**_SHARED, "norm": ANY},
        BernoulliNB: {**_SHARED, "binarize": ANY},
    }
    equal_rows = "product"
    examples = (BernoulliNB(),)
    input_tags = InputTags(float32="unstable", sparse=True)
    response_map = NAIVE_BAYES

    def __init__(self, estimator: Any, scaler: Any = None) -> None:
        super().__init__(estimator, scaler)
        if not (isinstance(estimator.alpha, Real) and 1e-10 <= float(estimator.alpha) < np.inf):
            raise UnsupportedError("The solver takes one alpha, of at least 1e-10.")

    def check(self, data: Data) -> None:
        priors = self.estimator.class_prior
        if priors is not None and not (len(priors) == data.targets.n_classes and min(priors) > 0):
            raise UnsupportedError("The solver needs a positive prior for each class.")
        if not _counts_as_expected():
            raise UnsupportedError("This scikit-learn does not let fastcv call its counting.")

    def workspace(self, n_rows: int, n_features: int) -> int:
        return 0

    def seconds(self, n_rows: int, n_features: int) -> float:
        return 1e-4 + 2e-9 * n_rows * n_features

    def fit_fold(self, data: Data, train: Array, test: Array) -> FoldFit | None:
        model, n_classes, table = self.estimator, data.targets.n_classes, data.table
        trained, tested = table[train], table[test]
        if getattr(model, "binarize", None) is not None:
            trained, tested = (
                binarize(rows, threshold=model.binarize) for rows in (trained, tested)
            )
        entries = [rows.data if data.is_sparse else rows for rows in (trained, tested)]
        # BLAS may add up dense fractions in another order, which a difference of counts magnifies.
        is_rounded = not data.is_sparse and bool(np.any(trained % 1))
        is_unsafe = is_rounded and type(model) is not MultinomialNB
        if is_unsafe or min(values.min(initial=0) for values in entries) < 0:
            return None
        lengths = tested.sum(axis=1).max(initial=0) if not data.is_sparse else 0.0
        of_counts = is_rounded * 2 * len(train) * 2.0**-53 * lengths
        # The likelihood of an empty row shows the size of the terms that may cancel.
        empty = sparse.csr_array((1, table.shape[1]))
        tested = (
            sparse.vstack([tested, empty]) if data.is_sparse else np.vstack([tested, 0 * table[0]])
        )

        def fit(codes: Array) -> tuple[Array, float] | None:
            values = count_and_decide(copy(model), trained, np.eye(n_classes)[codes], tested).T
            size = np.abs(values).max() + 2 * np.abs(values[:, -1]).max()
            values = values[1:] - values[0] if n_classes == 2 else values
            return values[:, :-1], 2 * (4 * ROUNDING * size + of_counts)

        return one_by_one(fit, (data.targets.n_outputs, len(test)))


@cache
def _counts_as_expected() -> bool:
    """Whether the private methods still give what the public ones do."""
    X, codes = np.arange(24.0).reshape(6, 4) % 5, np.array([0, 1, 2, 0, 1, 1])
    expected = MultinomialNB().fit(X, codes).predict_joint_log_proba(X)
    with suppress(AttributeError, TypeError, ValueError):
        return np.array_equal(count_and_decide(MultinomialNB(), X, np.eye(3)[codes], X), expected)
    return False

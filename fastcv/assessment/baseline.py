"""What a model that ignores the features would predict."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastcv._compat.inputs import on_host
from fastcv.assessment.design import Design
from fastcv.assessment.out_of_fold import OutOfFold
from fastcv_kernels import Array


def dummy_predictions(design: Design, like: OutOfFold) -> OutOfFold | None:
    """Return the held-out predictions of `DummyClassifier()` or `DummyRegressor()`.

    The result is None for a target that is neither one column of classes nor numeric. A fold's
    training sum is computed as the sum over all rows minus the sum over its test rows, so many
    folds cost little.
    """
    y = on_host(design.data.y).reshape(design.data.n_rows, *like.y.shape[1:])
    if y.ndim > 1 if design.has_classes else y.dtype.kind not in "biuf":
        return None
    if design.has_classes:
        codes, count = like.classes.searchsorted(y), len(like.classes)

        def total(rows: Any) -> Array:
            return np.bincount(codes[rows], minlength=count)

    else:
        centred = y - (centre := y.mean(axis=0, dtype=np.float64))

        def total(rows: Any) -> Array:
            return centred[rows].sum(axis=0)  # type: ignore[no-any-return]

    whole = total(...)
    sums = [
        whole - total(test) if train is None else total(train) for train, test in design.folds()
    ]
    means = (np.transpose(sums) / design.training_sizes).T
    if not design.has_classes:
        return replace(like, outputs={"predict": (centre + means)[like.folds]})
    shares, commonest = means[like.folds], like.classes[means.argmax(axis=1)][like.folds]
    return replace(like, outputs={"predict": commonest, "predict_proba": shares})

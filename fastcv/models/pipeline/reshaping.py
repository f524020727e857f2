"""Recognise a first step that only turns an array of many axes into a table."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone

from fastcv.data.folds import take_rows
from fastcv.models.data import Targets
from fastcv.models.features import read_only
from fastcv.models.pipeline.real import transform
from fastcv.muting import unseen
from fastcv.rng import stream_position

_MNE = "mne.decoding.transformer", "Vectorizer"


def flattened(step: Any, X: Any, targets: Targets) -> Any:
    """X as a table, if the step does nothing but merge its trailing axes. Otherwise None.

    A step shows that by returning a view of its input, whether it is fitted on few rows or on all.
    MNE's `Vectorizer` is known to do the same, but first converts to float64.
    """
    if not (type(X) is np.ndarray and X.ndim > 2 and X.size and X.dtype.kind in "biuf"):
        return None
    if (type(step).__module__, type(step).__name__) == _MNE and np.ndim(targets.given) == 1:
        return (
            np.ascontiguousarray(X, np.float64).reshape(len(X), -1)
            if np.isfinite(X).all()
            else None
        )
    with unseen(), suppress(Exception):
        position, whole = stream_position(), read_only(np.ascontiguousarray(X))
        for rows in (slice(1), slice(-2, None), slice(None)):
            parts, y = [whole[rows], whole], take_rows(targets.given, np.arange(len(X))[rows])
            if not all(map(_is_flat_view, transform(clone(step), parts, y), parts)):
                return None
        return whole.reshape(len(X), -1) if position == stream_position() else None
    return None


def _is_flat_view(output: Any, given: Any) -> bool:
    expected = given.reshape(len(given), -1).__array_interface__
    return type(output) is np.ndarray and output.__array_interface__ == expected

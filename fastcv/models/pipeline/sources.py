"""Find a quick way to the output of a pipeline's first step, and check it against the real step."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from fastcv.models.data import Targets
from fastcv.models.parameters import check_unpatched
from fastcv.models.pipeline.columns import Columns
from fastcv.models.pipeline.probe import Probe
from fastcv.models.pipeline.real import Source
from fastcv.models.pipeline.stage import Fit
from fastcv.models.pipeline.texts import Texts
from fastcv.models.pipeline.unsupervised import is_unsupervised
from fastcv.models.tables import is_by_column
from fastcv.muting import unseen

_SOURCES: dict[type, Any] = {
    ColumnTransformer: Columns,
    CountVectorizer: Texts,
    TfidfVectorizer: Texts,
}


def source_for(probe: Probe, X: Any, targets: Targets) -> Source | None:
    """One that gives exactly what the first step gave in the probe, if that gave no warning."""
    fitted, expected = probe.first_step, probe.inputs[1]
    if type(fitted) not in _SOURCES or probe.has_warned or not is_unsupervised(fitted):
        return None
    # The real step will meet any error that is due to X.
    with unseen(may_draw=False), suppress(Exception):
        check_unpatched(fitted, inside=True)
        kind = type(expected) if issparse(expected) else csr_array
        source = _SOURCES[type(fitted)](fitted, X, targets, kind)
        rows, order = probe.rows.astype(np.uint32), np.arange(targets.values.shape[1])
        if _is_same(source.parts(Fit(order, rows, [rows[:1]]))[0], expected):
            return source  # type: ignore[no-any-return]
    return None


def _is_same(found: Any, expected: Any) -> bool:
    if type(found) is not type(expected) or (found.dtype, found.shape) != (
        expected.dtype,
        expected.shape,
    ):
        return False
    if issparse(expected):
        names = "indptr", "indices", "data"
        return all(np.array_equal(getattr(found, name), getattr(expected, name)) for name in names)
    return is_by_column(found) == is_by_column(expected) and np.array_equal(found, expected)

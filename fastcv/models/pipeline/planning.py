"""Give each preprocessing step its fast form, where it has one."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.utils import check_array

from fastcv import rng as seeds
from fastcv.data.folds import Folds, take_rows
from fastcv.models import budget
from fastcv.models.base import InputTags
from fastcv.models.data import Targets
from fastcv.models.pipeline.fast import BY_COLUMN, FastForm
from fastcv.models.pipeline.probe import check_declarations, check_dense, check_steps, probe_steps
from fastcv.models.pipeline.real import RealSteps, size_of, transform
from fastcv.models.pipeline.selecting import Selecting
from fastcv.models.pipeline.sources import source_for
from fastcv.models.pipeline.stage import Stage
from fastcv.models.pipeline.unsupervised import is_unsupervised
from fastcv.models.tables import read_table
from fastcv.muting import unseen
from fastcv.rng import stream_position
from fastcv_kernels import Array

FAST_FORMS: dict[type, type[FastForm]] = {
    **BY_COLUMN,
    SelectKBest: Selecting,
    SelectPercentile: Selecting,
}


def plan_stages(steps: Sequence[Any], X: Any, targets: Targets, tags: InputTags) -> list[Stage]:
    """Give the last steps their fast forms, and put any earlier ones in one `RealSteps` stage.

    `tags` are the model's. Only real steps can pass NaN or a sparse matrix on to it.
    """
    if not steps:
        return []
    probe, stages, passes_gaps = probe_steps(steps, X, targets), list[Stage](), tags.nan
    check_declarations(steps, X, targets.given)
    if not tags.sparse:
        check_dense(steps, probe.inputs[-1])
    inputs, is_sparse = probe.inputs, issparse(probe.inputs[-1])
    for index, step in reversed(list(enumerate(steps))):
        form, width = FAST_FORMS.get(type(step)), np.shape(inputs[index + 1])[-1]
        given = _as_numbers(inputs[index]) if form else None
        # A later stage's input is finite, and is laid out as an array would be.
        is_late_imputer = form and form.fills_gaps and index > 0
        feeds_array = not stages or type(inputs[index + 1]) is np.ndarray
        fits_in = feeds_array and not is_late_imputer
        if passes_gaps and form and given is not None and not form.fills_gaps:
            whole = given if index else _as_numbers(X)
            fits_in = fits_in and whole is not None and not np.isnan(whole.max())
        if not (form and fits_in and given is not None and form.takes(step, targets, given.dtype)):
            source, has_gaps = source_for(probe, X, targets), passes_gaps and not stages
            stages.insert(
                0, RealSteps(steps[: index + 1], source, inputs[index + 1], has_gaps=has_gaps)
            )
            break
        stages.insert(0, form(step, width))
    stages[-1].dtype = read_table(inputs[-1], has_gaps=passes_gaps, takes_sparse=is_sparse)[1]
    return stages


def unsupervised_outputs(
    steps: Sequence[Any], X: Any, y: Any, folds: Folds
) -> tuple[int, list[Any]] | None:
    """Return the number of unsupervised first steps, and each fold's train and test output.

    Return None if there are no such steps, or if they fail, draw random numbers or give too much to
    keep.
    """
    unsupervised, outputs, room = list(takewhile(is_unsupervised, steps)), [], budget.BYTES
    if not unsupervised:
        return None
    # The real pipeline will meet any error too.
    with unseen(may_draw=any(map(seeds.may_draw, unsupervised))), suppress(Exception):
        check_steps(unsupervised)
        check_declarations(unsupervised, X, y)
        position = stream_position()
        for pair in folds.pairs():
            parts = [take_rows(X, rows) for rows in pair]
            for step in clone(unsupervised):
                parts = transform(step, parts, None)
            outputs.append(parts)
            if (room := room - size_of(parts)) < 0 or position != stream_position():
                return None
        return len(unsupervised), outputs
    return None


def _as_numbers(X: Any) -> Array | None:
    try:
        given: Array = check_array(X, ensure_all_finite=False, ensure_min_samples=2)
    except (TypeError, ValueError):
        return None
    return given if given.dtype in (np.float32, np.float64) or given.dtype.kind in "biu" else None

"""Try a pipeline's leading steps on some rows, and give each its fast form where it has one."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from typing import Any

import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import check_array, get_tags

from fastcv.rowsets import Folds, take_rows
from fastcv.solvers.by_fold import BUDGET_BYTES
from fastcv.solvers.data import DeclinedError, Targets
from fastcv.solvers.leading.blind import is_blind
from fastcv.solvers.leading.fast import FastForm
from fastcv.solvers.leading.preparing import Imputing, Scaling
from fastcv.solvers.leading.real import RealSteps, size_of, stream_position, transform
from fastcv.solvers.leading.selecting import Selecting
from fastcv.solvers.leading.stage import Layout, Stage
from fastcv.solvers.tables import read_table
from fastcv_kernels import Array

_FAST_FORMS: dict[type, type[FastForm]] = {
    StandardScaler: Scaling,
    SimpleImputer: Imputing,
    SelectKBest: Selecting,
    SelectPercentile: Selecting,
}
FEW_ROWS, MANY_ROWS = 32, 2048


def plan_stages(steps: Sequence[Any], X: Any, targets: Targets) -> list[Stage]:
    """Real steps, if any, then fast forms. Raises `DeclinedError` unless they give a table."""
    if not steps:
        return []
    _check_steps(steps)
    inputs = _try_steps(steps, X, targets)
    gives, stages = Layout.of(read_table(inputs[-1])[0]), list[Stage]()
    for at in reversed(range(len(steps))):
        form = _FAST_FORMS.get(type(steps[at]))
        given = _as_numbers(inputs[at]) if form else None
        if form is None or given is None or not form.takes(steps[at], targets, given.dtype):
            return [RealSteps(steps[: at + 1], gives), *stages]
        # A later stage's input is finite, and a real imputer that drops columns reorders the rest.
        if form.fills_gaps and (at or given.shape[1] != gives.width):
            return [RealSteps(steps[: at + 1], gives), *stages]
        stages.insert(0, form(steps[at], Layout.of(given).by_column, gives))
        gives = Layout.of(given)
    return stages


def blind_outputs(steps: Sequence[Any], X: Any, folds: Folds) -> tuple[int, list[Any]] | None:
    """How many of the first steps are blind, and their output for each fold's two sides.

    None if there is none, or they fail, draw or give too much to keep.
    """
    blind, outputs, room = list(takewhile(is_blind, steps)), [], BUDGET_BYTES
    if not blind:
        return None
    with unseen(), suppress(Exception):  # The real pipeline will meet any error too.
        _check_steps(blind)
        position = stream_position()
        for pair in folds.pairs():
            parts = [take_rows(X, rows) for rows in pair]
            for step in clone(blind):
                parts = transform(step, parts, None)
            outputs.append(parts)
            if (room := room - size_of(parts)) < 0 or position != stream_position():
                return None
        return len(blind), outputs
    return None


def trial_rows(targets: Array, n_classes: int, count: int) -> Array:
    """About `count` rows from all over the data, with some of every class."""
    rows = np.linspace(0, len(targets) - 1, min(count, len(targets))).astype(np.intp)
    missing = np.setdiff1d(np.arange(n_classes), targets[rows]) if n_classes else ()
    return np.concatenate([rows, *(np.flatnonzero(targets == code)[:5] for code in missing)])


@contextmanager
def unseen() -> Iterator[list[warnings.WarningMessage]]:
    """Hold back a trial's warnings, and undo its draws from NumPy's global generator."""
    state, position = np.random.get_state(legacy=False), stream_position()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield caught
    finally:
        if position != stream_position():
            np.random.set_state(state)


def _parameters(steps: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for step in steps:
        yield "", step
        yield from step.get_params().items()


def _check_steps(steps: Sequence[Any]) -> None:
    if not all(hasattr(step, "get_params") and hasattr(step, "__sklearn_tags__") for step in steps):
        raise DeclinedError("The solvers need every leading step to be a scikit-learn estimator.")
    if get_tags(steps[0]).input_tags.pairwise:
        raise DeclinedError("The solvers need X to be features, not a kernel or distances.")
    for name, value in _parameters(steps):
        if isinstance(value, np.random.RandomState | np.random.Generator):
            raise DeclinedError(f"A leading step's {name} is a generator; an integer seed is fast.")
        if name.rpartition("__")[2] == "copy" and not value:
            raise DeclinedError(
                f"A leading step has {name}=False; True is fast, and the same model."
            )


def _try_steps(steps: Sequence[Any], X: Any, targets: Targets) -> list[Any]:
    """Some rows, as each step gets them and as the last one gives them.

    Whether a step draws, drops a column or gives a sparse matrix may depend on the number of rows.
    """
    may_draw = any(
        name.endswith("random_state") and value is None for name, value in _parameters(steps)
    )
    is_known = all(is_blind(step) or type(step) in _FAST_FORMS for step in steps)
    is_cheap = is_known and not all(
        _FAST_FORMS.get(type(step)) in (Scaling, Selecting) for step in steps
    )
    for count in (MANY_ROWS,) if may_draw or is_cheap else (FEW_ROWS, MANY_ROWS):
        rows = trial_rows(targets.values[0], targets.n_classes, count)
        inputs, y = [take_rows(X, rows)], take_rows(targets.given, rows)
        # Known steps leave their input alone. Others' later calls would meet what they wrote.
        checksum = partial(joblib.hash, None if is_known else inputs[0])
        with unseen():
            before, position = checksum(), stream_position()
            try:
                for step in clone(list(steps)):
                    inputs += transform(step, inputs[-1:], y)
                    if position != stream_position():
                        break
            except Exception as error:
                cause = f"{type(step).__name__} fails on {len(rows):,} of the rows: {error!r}"
                continue
            if position != stream_position():
                raise DeclinedError(
                    f"{type(step).__name__} draws random numbers. An integer random_state is fast, "
                    "and fixes one of the models that it could give."
                )
        if before != checksum():
            raise DeclinedError("A leading step writes to its input. One that copies it is fast.")
        _check_output(steps, inputs[-1])
        return inputs
    raise DeclinedError(cause)


def _check_output(steps: Sequence[Any], output: Any) -> None:
    if issparse(output):
        has_encoder = any(type(value) is OneHotEncoder for _, value in _parameters(steps))
        raise DeclinedError(
            "The leading steps give a sparse matrix, and the solvers need a dense one. "
            + ("OneHotEncoder(sparse_output=False)" if has_encoder else "A step that densifies")
            + " gives that, if it fits in memory. The model is the same, though scikit-learn may "
            "then fit it by another algorithm."
        )
    if (dtype := read_table(output)[1]).kind == "f" and dtype != np.float64:
        raise DeclinedError(f"The leading steps give {dtype}, and the solvers need float64.")


def _as_numbers(X: Any) -> Array | None:
    try:
        given: Array = check_array(X, ensure_all_finite=False, ensure_min_samples=2)
    except (TypeError, ValueError):
        return None
    return given if given.dtype == np.float64 or given.dtype.kind in "biu" else None

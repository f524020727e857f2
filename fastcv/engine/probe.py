"""Probe fits: small real fits that show whether a solver may take some candidates."""

from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import replace
from numbers import Real
from types import MethodType
from typing import Any

import joblib
import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array, get_tags

from fastcv._compat.fitting import check_method_params
from fastcv._compat.patches import wrapped_fit
from fastcv.data.folds import take_rows
from fastcv.engine.families import Family
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import has_wrapped_fit, params_by_step, split_steps
from fastcv.models.params_key import lasting_key, params_key
from fastcv.models.passed import Passed
from fastcv.models.pipeline.probe import probe_rows
from fastcv.models.pipeline.real import fit_step
from fastcv.muting import unseen
from fastcv.rng import draws_undone
from fastcv_kernels import Array

# The second count of rows is for an estimator that fails on the first.
_ROWS, _COLUMNS = (32, 2048), 4
_METHODS = "predict", "predict_proba", "decision_function"
_SHOWN = DataConversionWarning, FutureWarning
# The outputs of the probe fits that have given no warning.
_outputs = Passed()


def probed(family: Family) -> Family:
    """Fit one candidate of each kind on some rows, and keep the kinds that pass.

    That gives any warning or error that is due to a deprecated parameter, to parameters that do
    not go together, or to the form of the data, such as a column for a vector.
    """
    kinds = {position: _kind_of(family.grid.candidates[position]) for position in family.specs}
    firsts = {kind: position for position, kind in reversed(kinds.items())}
    outputs = {kind: _output(family, position) for kind, position in firsts.items()}
    specs = {place: spec for place, spec in family.specs.items() if outputs[kinds[place]]}
    if not specs:
        raise UnsupportedError("A real fit on some of the rows fails, or is changed by a wrapper.")
    return replace(family, specs=specs, examples=next(filter(None, outputs.values())))


def _kind_of(value: Any) -> Hashable:
    """Equal for candidates that differ only in numbers, none of which is zero or infinite."""
    if isinstance(value, dict):
        return tuple((name, _kind_of(item)) for name, item in value.items())
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return Real if is_number and 0 < abs(float(value)) < np.inf else params_key(value)


def _form_of(family: Family, position: int) -> Hashable | None:
    """All that the probe fit is meant to depend on, or None if that is more than can be told."""
    problem, spec, y = family.problem, family.specs[position], family.problem.y
    steps = tuple(map(lasting_key, spec.steps))
    if None in steps or spec.preprocessing or problem.fit_params:
        return None
    dtype = getattr(y, "dtype", None)
    if not isinstance(dtype, np.dtype) or any(wrapped_fit(type(step)) for step in spec.steps):
        return None
    data = type(problem.X), family.data.dtype, family.data.X.shape, type(y), dtype, y.shape
    n_classes = family.data.targets.n_classes
    return steps, data, n_classes, (*family.grid.methods,), (*get_config().values(),)


def _output(family: Family, position: int) -> dict[str, Array] | None:
    if known := _outputs.get(form := _form_of(family, position)):
        return known  # type: ignore[no-any-return]
    problem, grid, targets = family.problem, family.grid, family.data.targets
    estimator = problem.with_candidate(grid.candidates[position])
    may_draw, estimator = family.specs[position].may_draw, clone(estimator)
    split_steps(estimator)[-1].set_params(**family.specs[position].model.probe_params)
    for count in _ROWS:
        rows = probe_rows(targets.values[0], targets.n_classes, count)
        try:
            X, y = problem.features(estimator, rows, rows), take_rows(problem.y, rows)
            with unseen(but=_SHOWN, may_draw=may_draw) as warned:
                params = check_method_params(problem.X, problem.fit_params, rows)
                data = X, y, params and params_by_step(estimator, params)[-1]
                is_wrapped = has_wrapped_fit(estimator)
                with draws_undone() if is_wrapped and may_draw else nullcontext():
                    fit = fitted, features = _fit(split_steps(clone(estimator)), *data)
                if is_wrapped and not _is_as_unwrapped(estimator, data, *fit):
                    return None
                if len(getattr(fitted, "classes_", ())) < targets.n_classes:
                    continue  # A sampler has dropped one.
                methods = grid.methods or ["predict"]
                found = {name: np.asarray(getattr(fitted, name)(features)) for name in methods}
            if not any(issubclass(category, _SHOWN) for category in warned):
                _outputs.put(form, {name: values[:0].copy() for name, values in found.items()})
            return found
        except Exception:  # The refit route will meet it too, and treat it as `error_score` says.
            continue
    return None


def _fit(steps: list[Any], X: Any, y: Any, params: dict[str, Any]) -> tuple[Any, Array]:
    """Fit the steps, and return the last one with its input.

    The last step gets only a few columns, since its time may grow with the cube of their number.
    """
    for step in steps[:-1]:
        [X], y = fit_step(step, [X], y)
    X = check_array(X, accept_sparse="csr", ensure_all_finite=False)
    X = X if get_tags(steps[-1]).input_tags.pairwise else X[:, :_COLUMNS]
    steps[-1].fit(X, y, **params)
    return steps[-1], X


def _is_as_unwrapped(estimator: Any, data: tuple[Any, ...], fitted: Any, features: Array) -> bool:
    """Whether scikit-learn's own `fit` methods give the same model as the wrappers around them."""
    steps = split_steps(clone(estimator))
    for step in steps:
        if fit := wrapped_fit(type(step)):
            step.fit = MethodType(fit, step)
    digests = {
        joblib.hash([getattr(model, name)(table) for name in _METHODS if hasattr(model, name)])
        for model, table in (_fit(steps, *data), (fitted, features))
    }
    return len(digests) == 1

"""Try a pipeline's preprocessing on some rows, to find what would keep a solver from it."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.utils import get_tags

from fastcv import rng as seeds
from fastcv._compat.pipelines import is_sampler
from fastcv.data.folds import count_rows, take_labels, take_rows
from fastcv.models.data import Targets, UnsupportedError
from fastcv.models.pipeline.real import fit_step
from fastcv.models.pipeline.unsupervised import is_unsupervised
from fastcv.muting import muted, unseen
from fastcv.rng import stream_position
from fastcv_kernels import Array

# Steps that treat any number of rows alike.
_PLAIN = SimpleImputer, StandardScaler, MinMaxScaler, SelectKBest, SelectPercentile
OF_TEXT = CountVectorizer, TfidfTransformer, TfidfVectorizer
FEW_ROWS, MANY_ROWS = 32, 2048


class Probe(NamedTuple):
    """Some `rows` as each step gets them and as the last gives them, and the fitted first step."""

    rows: Array
    inputs: list[Any]
    first_step: Any
    has_warned: bool


def probe_rows(targets: Array, n_classes: int, count: int) -> Array:
    """About `count` rows from all over the data, with some of every class."""
    rows = np.linspace(0, len(targets) - 1, min(count, len(targets))).astype(np.intp)
    missing = np.setdiff1d(np.arange(n_classes), targets[rows]) if n_classes else ()
    return np.concatenate([rows, *(np.flatnonzero(targets == code)[:5] for code in missing)])


def _parameters(steps: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for step in steps:
        yield "", step
        yield from step.get_params().items()


def check_steps(steps: Sequence[Any]) -> None:
    if not all(hasattr(step, "get_params") and hasattr(step, "__sklearn_tags__") for step in steps):
        raise UnsupportedError(
            "The solvers need every leading step to be a scikit-learn estimator."
        )
    if get_tags(steps[0]).input_tags.pairwise:
        raise UnsupportedError("The solvers need X to be features, not a kernel or distances.")
    for name, value in _parameters(steps):
        if isinstance(value, np.random.RandomState | np.random.Generator):
            raise UnsupportedError(
                f"A leading step's {name} is a generator; an integer seed is fast."
            )
        if name.rpartition("__")[2] == "copy" and not value:
            raise UnsupportedError(
                f"A leading step has {name}=False; True is fast, and the same model."
            )


def steps_may_draw(steps: Sequence[Any]) -> bool:
    """A step that we do not know may draw though it has no `random_state`, as `Isomap` does."""
    return any(seeds.may_draw(step) or not _is_known(step) for step in steps)


def _is_known(step: Any) -> bool:
    return is_unsupervised(step, on_trust=False) or type(step) in _PLAIN


def probe_steps(steps: Sequence[Any], X: Any, targets: Targets) -> Probe:
    """Fit the steps on some rows.

    Whether a step draws or gives a sparse matrix may depend on the number of rows.
    """
    check_steps(steps)
    states = (value for name, value in _parameters(steps) if name.endswith("random_state"))
    is_unseeded = any(state is None for state in states)
    are_plain = any(all(type(step) in kinds for step in steps) for kinds in (_PLAIN, OF_TEXT))
    are_known = all(map(_is_known, steps))
    needs_many_rows = is_unseeded or (are_known and not are_plain)
    for count in (MANY_ROWS,) if needs_many_rows else (FEW_ROWS, MANY_ROWS):
        rows = probe_rows(targets.values[0], targets.n_classes, count)
        y = take_rows(targets.given, rows)
        try:
            return _run(steps, rows, take_rows(X, rows), y, are_known)
        except UnsupportedError:
            raise
        except Exception as error:
            cause = f"The leading steps fail on {len(rows):,} of the rows: {error!r}"
    raise UnsupportedError(cause)


def _run(steps: Sequence[Any], rows: Array, X: Any, y: Any, are_known: bool) -> Probe:
    """Fit the steps in turn.

    scikit-learn transforms a test set once for each response method. So an unknown step is checked
    to leave its input alone, and to give the same output each time.
    """
    inputs, may_draw, fitted = [X], steps_may_draw(steps), clone(list(steps))
    with unseen(may_draw=may_draw), muted() as warned:
        for step in fitted:
            name, position = type(step).__name__, stream_position()
            before = are_known or joblib.hash(inputs[-1])
            [output], y = fit_step(step, inputs[-1:], y)
            inputs.append(output)
            n_repeats = 0 if are_known or is_sampler(step) else 2
            again = {joblib.hash(step.transform(inputs[-2])) for _ in range(n_repeats)}
            if may_draw and position != stream_position():
                raise UnsupportedError(
                    f"{name} draws random numbers. With an integer random_state, a solver could "
                    "follow it."
                )
            if before != (are_known or joblib.hash(inputs[-2])):
                raise UnsupportedError(
                    f"{name} writes to its input. A step that copies it is fast."
                )
            if len(again) > 1:
                raise UnsupportedError(f"{name} transforms the same rows differently each time.")
    return Probe(rows, inputs, fitted[0], bool(warned))


def check_declarations(steps: Sequence[Any], X: Any, y: Any) -> None:
    """Raise `UnsupportedError` if the output of steps that are said to ignore y depends on it."""
    steps = list(takewhile(is_unsupervised, steps))
    if all(is_unsupervised(step, on_trust=False) for step in steps):
        return
    rows, digests = probe_rows(np.arange(count_rows(X)), 0, MANY_ROWS), set()
    for donors in (rows, np.random.default_rng(0).permutation(rows)):
        labels = take_labels(y, donors, rows)
        try:
            digests.add(
                joblib.hash(_run(steps, rows, take_rows(X, rows), labels, False).inputs[-1])
            )
        except Exception as error:
            raise UnsupportedError(f"The leading steps fail on some rows: {error!r}") from None
    if len(digests) > 1:
        raise UnsupportedError("A step has fastcv_ignores_y = True, but its output depends on y.")


def check_dense(steps: Sequence[Any], output: Any) -> None:
    if issparse(output):
        has_encoder = any(type(value) is OneHotEncoder for _, value in _parameters(steps))
        raise UnsupportedError(
            "The leading steps give a sparse matrix, and this solver needs a dense one. "
            + ("OneHotEncoder(sparse_output=False)" if has_encoder else "A step that densifies")
            + " gives that, if it fits in memory. The model is the same, though scikit-learn may "
            "then fit it by another algorithm."
        )

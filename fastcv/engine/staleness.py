"""Tell whether a checkpoint's scores are still what the same call would give."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from fastcv._compat.inputs import routing_enabled
from fastcv._compat.scorers import scorer_calls, scorer_essence
from fastcv.engine.problem import Problem
from fastcv.fingerprints import Blindspots, fingerprint
from fastcv.muting import unseen
from fastcv_kernels import Array

Verdict = Literal["same", "changed", "random"]

# Scores of one model on two machines agree this closely.
_SAME = 1e-6
# A model counts as repeatable if so many more runs agree with the first.
_REPEATS = 2
_METHODS, _SAMPLED = ("decision_function", "predict_proba", "predict", "transform"), 8


def compare_with_stored(stored: Array, score: Callable[[], Array], margins: Any = 0.0) -> Verdict:
    """Compare the result of `score` with the stored values.

    The verdict is "same" if they agree, "changed" if `score` repeatably gives other values, and
    "random" if it gives different values each time.
    """
    with unseen():
        fresh = score()
        if agree(stored, fresh, margins):
            return "same"
        return "changed" if all(agree(score(), fresh) for _ in range(_REPEATS)) else "random"


def agree(one: Array, other: Array, margins: Any = 0.0) -> bool:
    if np.shape(one) != np.shape(other):
        return False
    scale = np.abs(np.nan_to_num(one)).max(axis=-1, keepdims=True, initial=0)
    return bool(np.isclose(one, other, 0, _SAME * scale + margins, equal_nan=True).all())


def sample_outputs(fitted: Any, X: Any) -> list[float]:
    """A few numbers that nearly any edit to a model changes, though its accuracy may stay put."""
    numbers: list[float] = []
    with unseen(), suppress(Exception):  # The outputs may be no numbers, or there may be none.
        if type(fitted) is Pipeline:
            fitted, X = fitted[-1], fitted[:-1].transform(X) if len(fitted) > 1 else X
        method = next(filter(partial(hasattr, fitted), _METHODS))
        numbers += np.asarray(getattr(fitted, method)(X), float).flat[:_SAMPLED].tolist()
        numbers.append(float(np.sum(abs(X), axis=None)))
    return numbers


def call_blindspots(problem: Problem) -> tuple[str, Blindspots]:
    """A fingerprint of the scorer and the keywords, and what it does not see."""
    found = Blindspots()
    arguments = [problem.fit_params, problem.score_params, scorer_essence(problem.scorer)]
    digest = found.fingerprint(arguments)
    found.settings["transform_output"] = sklearn.get_config()["transform_output"]
    if problem.score_params and routing_enabled():
        for name, call in scorer_calls(problem.scorer, problem.score_params).items():
            requested = getattr(call, "keywords", {})
            found.settings[f"the requests of {name}"] = fingerprint(requested)[:16]
    return digest, found


def unchecked(path: Any, names: Any) -> str:
    """The warning for a model that gives other scores at each run."""
    return (
        f"The checkpoint {path} cannot be checked against the present code of "
        f"{', '.join(sorted(names))}, since the scores differ from run to run. Its scores are used "
        "as they are. If that code has changed, start a new checkpoint, with an integer "
        "random_state."
    )

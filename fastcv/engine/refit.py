"""Real fits of the observed labels, each made and scored by scikit-learn's own functions."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from joblib.logger import short_format_time
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from fastcv._compat.fitting import (
    aggregate_score_dicts,
    check_method_params,
    enforce_prediction_order,
    fit_and_predict,
    fit_and_score,
    incremental_fit_estimator,
    insert_error_scores,
    normalize_score_results,
    safe_split,
)
from fastcv._compat.inputs import on_host
from fastcv.engine.fit_outputs import FitOutputs
from fastcv.engine.grid import FitGrid, Fits, Record, Response
from fastcv.engine.nested.choices import choice_of
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.engine.staleness import sample_outputs
from fastcv.splitters.splits import Splits
from fastcv_kernels import Array

_COLUMNS, _SIDES = ("fit_time", "score_time", "estimator", "choice"), ("test", "train")


class Fit(NamedTuple):
    """One fit's rows and candidate.

    In a search, `places` holds a (number, count) pair for the fold, and one for the candidate.
    """

    train: Any
    test: Any
    candidate: dict[str, Any] | None
    places: tuple[Any, Any] = None, None


@dataclass(frozen=True)
class Fitter:
    """Makes one fit. A problem with no scorer only predicts, and raises any error of its fit."""

    problem: Problem
    grid: FitGrid

    def __call__(self, fit: Fit) -> Record:
        problem, estimator = self.problem, clone(self.problem.estimator)
        if problem.inner_folds:  # The candidate may bring a `cv` of its own.
            estimator = replace(problem, estimator=estimator).with_candidate(fit.candidate)
            fit = fit._replace(candidate=None)
        with problem.fitting(estimator, problem.y, fit.train):
            return self._record(estimator, fit)

    def _record(self, estimator: Any, fit: Fit) -> Record:
        if self.problem.confounds:
            on_fold = self.problem.on_fold(np.asarray(fit.train))
            return replace(self, problem=on_fold)._record(estimator, fit)
        problem, grid = self.problem, self.grid
        data = estimator, problem.X, problem.y
        if problem.scorer is None and not grid.has_codes:
            return self._outputs_alone(estimator, fit)
        if problem.scorer is None:
            [method] = grid.methods
            values = fit_and_predict(*data, fit.train, fit.test, problem.fit_params, method)
            return {"predictions": (fit.test, {method: values}), "fit_error": None}
        outputs = self._outputs(estimator, fit) if grid.methods else None
        is_shared = outputs and not (grid.on_training or problem.score_params)
        record: Record = fit_and_score(
            *data,
            scorer=outputs.scorer(problem.scorer) if outputs and is_shared else problem.scorer,
            train=fit.train,
            test=fit.test,
            verbose=grid.verbose,
            parameters=fit.candidate,
            fit_params=problem.fit_params,
            score_params=problem.score_params,
            return_train_score=grid.on_training,
            return_times=True,
            return_estimator=grid.reads_estimators,
            error_score=grid.error_score,
            split_progress=fit.places[0],
            candidate_progress=fit.places[1],
        )
        fitted = record.get("estimator") if grid.keeps_estimators else record.pop("estimator", 0)
        if grid.samples_outputs and not record["fit_error"]:
            X = safe_split(fitted, problem.X, None, fit.test, fit.train)[0]
            record["outputs"] = sample_outputs(fitted, X)
        if grid.lists_choices:
            record["choice"] = None if record["fit_error"] else choice_of(fitted)
        if outputs:
            respond = partial(self._try_to_respond, None if record["fit_error"] else outputs)
            record["predictions"] = fit.test, {name: respond(name) for name in grid.methods}
        return record

    def _outputs_alone(self, estimator: Any, fit: Fit) -> Record:
        problem, [method], train = self.problem, self.grid.methods, np.asarray(fit.train)
        params = check_method_params(problem.X, problem.fit_params, train)
        estimator.fit(*safe_split(estimator, problem.X, problem.y, train), **params)
        response = self._aligned(estimator, self._outputs(estimator, fit).of(method), method)
        record = {"predictions": (fit.test, {method: response})}
        if (X := self.grid.new_rows) is not None:
            is_pairwise = get_tags(estimator).input_tags.pairwise
            X = on_host(X)[:, train] if is_pairwise else X
            record["new_outputs"] = self._aligned(estimator, getattr(estimator, method)(X), method)
        return record | {"fit_error": None}

    def _outputs(self, estimator: Any, fit: Fit) -> FitOutputs:
        def take(rows: Array) -> Any:
            return safe_split(estimator, self.problem.X, None, rows, np.asarray(fit.train))[0]

        return FitOutputs(estimator, take, fit.test, self.grid.methods)

    def _try_to_respond(self, fitted: FitOutputs | None, method: str) -> Any:
        """Call `method`. `error_score` decides what a failure does, as it does for a scorer."""
        if fitted is None or (self.grid.skips_lacking and not hasattr(fitted, method)):
            return None
        try:
            return self._aligned(fitted, fitted.of(method), method)
        except Exception as error:
            if self.grid.error_score == "raise":
                raise
            message = f"{method} failed, so this fold's predictions are NaN: {error!r}"
            warnings.warn(message, UserWarning, stacklevel=2)
            return None

    def _aligned(self, fitted: Any, response: Any, method: str) -> Any:
        """The method's output, with a column for every class of y, seen in training or not."""
        if method == "predict" or not is_classifier(fitted):
            return response

        def aligned(every: Array, seen: Array, values: Any) -> Any:
            return enforce_prediction_order(every.searchsorted(seen), values, len(every), method)

        if isinstance(response, list):
            return list(map(aligned, self._classes, fitted.classes_, response))
        is_whole = len(self._classes) > 1 or len(self._classes[0]) == len(fitted.classes_)
        return response if is_whole else aligned(self._classes[0], fitted.classes_, response)

    @cached_property
    def _classes(self) -> list[Array]:
        y = on_host(self.problem.y)
        return [np.unique(column) for column in y.reshape(len(y), -1).T]


def refit_as_split(
    problem: Problem, grid: FitGrid, splits: Splits, workers: Workers
) -> Iterator[Record]:
    """Yield each fit's record, fold by fold.

    Each split is taken only when its first fit is due, as the splitter may share a generator.
    """
    fits = (
        Fit(train, test, candidate)
        for split in splits.pairs()
        for candidate, (train, test) in product(grid.candidates, problem.watched(grid.cut([split])))
    )
    fitter = partial(Fitter, problem, replace(grid, candidates=()))  # Each fit brings its own.
    return workers.map(fitter, fits, batch_size="auto")


def tabulate(records: list[Record], error_score: Any) -> Fits:
    """Turn the records into columns."""
    predictions = [
        Response(index, *record.pop("predictions"))
        for index, record in enumerate(records)
        if "predictions" in record
    ]
    errors = {i: record["fit_error"] for i, record in enumerate(records) if record["fit_error"]}
    if not records or "test_scores" not in records[0]:
        new = [record["new_outputs"] for record in records if "new_outputs" in record]
        return Fits({"new_outputs": new} if new else {}, errors, predictions)
    insert_error_scores(records, error_score)
    keys = records[0].keys() & {*_COLUMNS, "test_scores", "train_scores"}
    table = aggregate_score_dicts([{key: record[key] for key in keys} for record in records])
    columns = {key: table[key] for key in _COLUMNS if key in table}
    sides = [side for side in _SIDES if f"{side}_scores" in table]
    scores = {side: normalize_score_results(table[f"{side}_scores"]) for side in sides}
    columns |= {f"{side}_{name}": scores[side][name] for name in scores["test"] for side in sides}
    return Fits(columns, errors, predictions)


def fit_incrementally(
    problem: Problem, grid: FitGrid, pairs: Iterable[tuple[Any, Any]], workers: Workers
) -> Array:
    """Grow one model a fold by `partial_fit`: train score, test score, fit and score time.

    Returns an array [4, sizes, folds].
    """
    classes = np.unique(problem.y) if is_classifier(problem.estimator) else None
    setup = partial(partial, _grow, problem, grid, classes)
    return np.array(list(workers.map(setup, iter(pairs), batch_size="auto"))).T


def _grow(problem: Problem, grid: FitGrid, classes: Array | None, pair: tuple[Any, Any]) -> Any:
    data = clone(problem.estimator), problem.X, problem.y, classes, *pair, grid.sizes
    params = {"fit_params": problem.fit_params, "score_params": problem.score_params}
    return incremental_fit_estimator(
        *data, problem.scorer, return_times=True, error_score=grid.error_score, **params
    )


def print_fit(verbose: int, fit: Fit, record: Record) -> None:
    """The line that scikit-learn would have printed, had it made this fit."""
    if verbose <= 1:
        return
    fold = f" {fit.places[0][0] + 1}/{fit.places[0][1]}" if verbose > 2 and fit.places[0] else ""
    text = ", ".join(f"{name}={value}" for name, value in sorted((fit.candidate or {}).items()))
    text += ";" * bool(text)
    if verbose > 2:
        sides = {key: record[f"{key}_scores"] for key in _SIDES[::-1] if f"{key}_scores" in record}
        if isinstance(sides["test"], dict):
            for name in sorted(sides["test"]):
                both = ", ".join(f"{side}={scores[name]:.3f}" for side, scores in sides.items())
                text += f" {name}: ({both})"
        else:
            both = ", ".join(f"{side}={score:.3f}" for side, score in sides.items())
            text += f", score=({both})" if len(sides) > 1 else f", score={sides['test']:.3f}"
    text += f" total time={short_format_time(record['fit_time'] + record['score_time'])}"
    print(f"[CV{fold}] END ".ljust(80 - len(text), ".") + text)

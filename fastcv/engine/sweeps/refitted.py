"""A sweep's refit route. Each fit is made and scored by scikit-learn's own functions."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from fastcv import _sklearn
from fastcv.engine.job import Job
from fastcv.engine.routes import with_candidate
from fastcv.engine.staleness import sample_outputs
from fastcv.engine.sweeps.request import Fits, Request, Response
from fastcv.engine.workers import Workers
from fastcv.metrics import ClassColumns
from fastcv.splitters.splits import Splits
from fastcv_kernels import Array

Record = dict[str, Any]


class Fit(NamedTuple):
    """In a search, `places` is (number, count) among the folds, and among the candidates."""

    train: Any
    test: Any
    candidate: dict[str, Any] | None
    places: tuple[Any, Any] = None, None


@dataclass(frozen=True)
class Fitter:
    """Makes one fit. A job with no scorer only predicts, and any error of its fit is raised."""

    job: Job
    request: Request

    def __call__(self, fit: Fit) -> Record:
        job, estimator = self.job, clone(self.job.estimator)
        if job.inner_folds:  # The candidate may bring a `cv` of its own.
            estimator, fit = with_candidate(estimator, fit.candidate), fit._replace(candidate=None)
        with job.fitting(estimator, job.y, fit.train):
            return self._record(estimator, fit)

    def _record(self, estimator: Any, fit: Fit) -> Record:
        job, request = self.job, self.request
        data = estimator, job.X, job.y
        if job.scorer is None:
            [method] = request.methods
            values = _sklearn.fit_and_predict(*data, fit.train, fit.test, job.fit_params, method)
            return {"predictions": (fit.test, {method: values}), "fit_error": None}
        record: Record = _sklearn.fit_and_score(
            *data,
            scorer=job.scorer,
            train=fit.train,
            test=fit.test,
            verbose=request.verbose,
            parameters=fit.candidate,
            fit_params=job.fit_params,
            score_params=job.score_params,
            return_train_score=request.on_training,
            return_times=True,
            return_estimator=request.needs_real_fits
            or request.samples_outputs
            or bool(request.methods),
            error_score=request.error_score,
            split_progress=fit.places[0],
            candidate_progress=fit.places[1],
        )
        fitted = record.get("estimator") if request.keeps_estimators else record.pop("estimator", 0)
        if request.samples_outputs and not record["fit_error"]:
            X = _sklearn.safe_split(fitted, job.X, None, fit.test, fit.train)[0]
            record["outputs"] = sample_outputs(fitted, X)
        if request.inspect:
            record["inspected"] = None if record["fit_error"] else request.inspect(fitted)
        if request.methods:
            outputs = {
                own: None if record["fit_error"] else self._try_to_respond(fitted, fit, own)
                for own in request.methods
            }
            record["predictions"] = fit.test, outputs
        return record

    def _try_to_respond(self, fitted: Any, fit: Fit, method: str) -> Any:
        """`error_score` rules a failure here as it does a scorer's."""
        if self.request.skips_lacking and not hasattr(fitted, method):
            return None
        try:
            return self._respond(fitted, fit, method)
        except Exception as error:
            if self.request.error_score == "raise":
                raise
            message = f"{method} failed, so this fold's predictions are NaN: {error!r}"
            warnings.warn(message, UserWarning, stacklevel=2)
            return None

    def _respond(self, fitted: Any, fit: Fit, method: str) -> Any:
        """The method's output, with a column for every class of y, seen in training or not."""
        train, test = map(np.asarray, fit[:2])
        X = _sklearn.safe_split(fitted, self.job.X, None, test, train)[0]
        response = getattr(fitted, method)(X)
        if method == "predict" or not is_classifier(fitted):
            return response

        def aligned(every: Array, seen: Array, values: Any) -> Any:
            return _sklearn.enforce_prediction_order(
                every.searchsorted(seen), values, len(every), method
            )

        if isinstance(response, list):
            return list(map(aligned, self._classes, fitted.classes_, response))
        is_whole = len(self._classes) > 1 or len(self._classes[0]) == len(fitted.classes_)
        return response if is_whole else aligned(self._classes[0], fitted.classes_, response)

    @cached_property
    def _classes(self) -> list[Array]:
        y = _sklearn.on_host(self.job.y)
        return [np.unique(column) for column in y.reshape(len(y), -1).T]


def refit(job: Job, request: Request, fits: Iterable[Fit], workers: Workers) -> Iterator[Record]:
    """Yield each fit's record, in order."""
    lean = replace(request, candidates=())  # Each fit brings its own.
    columns = ClassColumns(job.scorer, job.estimator, job.y)

    def checked(fit: Fit) -> Fit:
        columns.warn_of_any([fit[:2]])
        return fit

    return workers.map(partial(Fitter, job, lean), map(checked, fits), batch="auto")


def fits_of(splits: Splits, request: Request) -> Iterator[Fit]:
    """Each split is taken only when its first fit is due, as the splitter may share a generator."""
    for train, test in splits.pairs():
        for candidate in request.candidates:
            if request.sizes is None:
                yield Fit(train, test, candidate)
            else:
                yield from (Fit(train[:size], test, candidate) for size in request.sizes)


def tabulate(records: list[Record], error_score: Any) -> Fits:
    """Turn the records into columns."""
    predictions = [
        Response(at, *own.pop("predictions"))
        for at, own in enumerate(records)
        if "predictions" in own
    ]
    errors = {at: record["fit_error"] for at, record in enumerate(records) if record["fit_error"]}
    if not records or "test_scores" not in records[0]:
        return Fits({}, errors, predictions)
    _sklearn.insert_error_scores(records, error_score)
    table = _sklearn.aggregate_score_dicts(records)
    columns = {
        key: table[key]
        for key in ("fit_time", "score_time", "estimator", "inspected")
        if key in table
    }
    sides = [side for side in ("test", "train") if f"{side}_scores" in table]
    scores = {side: _sklearn.normalize_score_results(table[f"{side}_scores"]) for side in sides}
    columns |= {f"{side}_{name}": scores[side][name] for name in scores["test"] for side in sides}
    return Fits(columns, errors, predictions)


def records_of(fits: Fits, scorer: Any) -> Iterator[Record]:
    """Turn a solver's columns into records. Those whose scores are not exact have "margins"."""
    names, is_several = _sklearn.named_scorers(scorer), _sklearn.unwrapped(scorer) is not scorer
    columns = {key: values.tolist() for key, values in fits.columns.items()}
    margins = {name: values.tolist() for name, values in fits.margins.items()}
    sides = [side for side in ("test", "train") if all(f"{side}_{n}" in columns for n in names)]
    for at in range(len(fits)):
        record = {key: columns[key][at] for key in ("fit_time", "score_time")}
        for side in sides:
            scores = {name: columns[f"{side}_{name}"][at] for name in names}
            record[f"{side}_scores"] = scores if is_several else scores.get("score")
        if inexact := {name: own[at] for name, own in margins.items() if own[at]}:
            record["margins"] = inexact
        yield record | {"fit_error": fits.errors.get(at)}


def fit_incrementally(
    job: Job, request: Request, pairs: Iterable[tuple[Any, Any]], workers: Workers
) -> Array:
    """Grow one model a fold by `partial_fit`: train score, test score, fit and score time.

    Returns an array [4, sizes, folds].
    """
    classes = np.unique(job.y) if is_classifier(job.estimator) else None
    recipe = partial(partial, _grow, job, request, classes)
    return np.array(list(workers.map(recipe, iter(pairs), batch="auto"))).T


def _grow(job: Job, request: Request, classes: Array | None, pair: tuple[Any, Any]) -> Any:
    return _sklearn.incremental_fit_estimator(
        clone(job.estimator),
        job.X,
        job.y,
        classes,
        *pair,
        request.sizes,
        job.scorer,
        return_times=True,
        error_score=request.error_score,
        fit_params=job.fit_params,
        score_params=job.score_params,
    )

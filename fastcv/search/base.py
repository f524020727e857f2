"""The `fit` that all searches share. scikit-learn's has no hook for the evaluation itself."""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier

from fastcv._compat.estimators import has_callbacks
from fastcv._compat.fitting import (
    BaseSearchCV,
    BaseSuccessiveHalving,
    check_method_params,
    fit_context,
    insert_error_scores,
    parameter_columns,
    report_failed_fits,
)
from fastcv._compat.inputs import routing_enabled
from fastcv._compat.scorers import unwrapped
from fastcv.data.folds import aligned
from fastcv.engine.grid import FitGrid, Record
from fastcv.engine.observed import ObservedFits
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.engine.store import Store, opened_store
from fastcv.engine.ties import settle_ties
from fastcv.inner_folds import InnerFolds
from fastcv.metrics import resolved
from fastcv.search.results import tabulate_results
from fastcv.search.rules import one_std_rule
from fastcv.splitters import check_cv
from fastcv.splitters.plans import is_unseeded
from fastcv.splitters.splits import Splits


class Search(BaseSearchCV):
    """The base of all searches. It comes just before `BaseSearchCV` in the method resolution order.

    Everything that it does not define is inherited from there.
    """

    checkpoint: Any = None
    refit: Any
    scoring: Any

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Evaluate the candidates, choose one, and fit it on all rows if `refit` says so.

        `params` go to the estimator's `fit`, but `groups` to the splitter and `sample_weight` to
        the scorer too. With metadata routing on, each goes to whoever requests it.
        """
        if not _is_watched(self):
            return self._fit_on_engine(X, y, params)  # type: ignore[no-any-return]
        if self.checkpoint is not None:
            warnings.warn(
                "Callbacks need every fit to be made, so the checkpoint is not used.", stacklevel=2
            )
        return super().fit(X, y, **params)  # type: ignore[no-any-return]

    @fit_context(prefer_skip_nested_validation=False)  # type: ignore[untyped-decorator]
    def _fit_on_engine(self, X: Any, y: Any, params: dict[str, Any]) -> Self:
        scorer, _ = self._get_scorers()
        X, y = aligned(X, y)
        routed = self._get_routed_params_for_fit(check_method_params(X, params))
        estimator = clone(self.estimator)
        groups = None if routing_enabled() else params.get("groups")
        grid = getattr(self, "param_grid", getattr(self, "param_distributions", None))
        problem = Problem(estimator, X, y, scorer, routed.estimator.fit, routed.scorer.score)
        problem = replace(problem, inner_folds=InnerFolds.for_groups(groups, estimator, grid))
        cv = self._checked_cv_orig = check_cv(self.cv, y, classifier=is_classifier(estimator))
        self._check_input_parameters(X=X, y=y, split_params=routed.splitter.split)
        self.n_splits_ = cv.get_n_splits(X, y, **routed.splitter.split)

        with self._store() as store:
            rounds = _Rounds(self, problem, routed.splitter.split, store)
            takes_context = "callback_ctx" in signature(self._run_search).parameters
            context = self._init_callback_context(max_subtasks=1 + (self.refit is not False))
            self._run_search(rounds.evaluate, **{"callback_ctx": context} if takes_context else {})
            first = rounds.records[0]["test_scores"]
            self.multimetric_ = isinstance(first, dict)
            if self.multimetric_:
                self._check_refit_for_multimetric(first)
            if self.refit or not self.multimetric_:
                self._choose(rounds.results, self.refit if self.multimetric_ else "score")
            if self.refit:
                if store:
                    store.flush()
                self._refit(rounds.executions[-1])
            for execution in rounds.executions:
                execution.finish()
        self.scorer_ = scorer if callable(self.scoring) else unwrapped(scorer)
        self.cv_results_ = rounds.results
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """The score of `best_estimator_`, by the metric that chose it."""
        twin = self
        if isinstance(self.refit, one_std_rule) and self.refit.metric is not None:
            (twin := copy(self)).refit = self.refit.metric
        return super(Search, twin).score(X, y, **params)

    def _get_scorers(self) -> Any:
        (twin := copy(self)).scoring = resolved(self.scoring)
        return super(Search, twin)._get_scorers()

    def _store(self) -> Any:
        if self.checkpoint is None:
            return nullcontext()
        if is_unseeded(self._checked_cv_orig) or getattr(self, "random_state", 0) is None:
            warnings.warn(
                "A later call will draw other folds or candidates, and find nothing in the "
                "checkpoint. Give the search and its splitter an integer random_state.",
                stacklevel=5,
            )
        return opened_store(self.checkpoint)

    def _choose(self, results: dict[str, Any], metric: Any) -> None:
        best = self.best_index_ = self._select_best_index(self.refit, metric, results)
        self.best_params_ = results["params"][best]
        if not callable(self.refit):
            self.best_score_ = results[f"mean_test_{metric}"][best]

    def _refit(self, execution: ObservedFits) -> None:
        self.best_estimator_, self.refit_time_ = best, _ = execution.refitted(self.best_params_)
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_

    def _format_results(
        self, candidate_params: list[Any], n_splits: int, out: Any, more_results: Any = None
    ) -> dict[str, Any]:
        if not parameter_columns:
            return super()._format_results(candidate_params, n_splits, out, more_results)  # type: ignore[no-any-return]
        return tabulate_results(candidate_params, n_splits, out, more_results or {})


@dataclass
class _Rounds:
    """Collects every round of candidates that `_run_search` has asked to evaluate."""

    search: Search
    problem: Problem
    split_params: dict[str, Any]
    store: Store | None
    candidates: list[dict[str, Any]] = field(default_factory=list)
    executions: list[ObservedFits] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    extras: dict[str, list[Any]] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    def evaluate(
        self,
        candidate_params: Iterable[dict[str, Any]],
        cv: Any = None,
        more_results: Any = None,
        callback_ctx: Any = None,
    ) -> dict[str, Any]:
        """The `evaluate_candidates` of scikit-learn's protocol."""
        search, problem, candidates = self.search, self.problem, list(candidate_params)
        splits = Splits(cv or search._checked_cv_orig, problem.X, problem.y, self.split_params)
        if (n_folds := len(splits.listed())) != search.n_splits_:
            raise ValueError(
                "cv.split and cv.get_n_splits return inconsistent results. Expected "
                f"{search.n_splits_} splits, got {n_folds}."
            )
        n_fits = n_folds * len(candidates)
        if search.verbose:
            print(
                f"Fitting {n_folds} folds for each of {len(candidates)} candidates, "
                f"totalling {n_fits} fits"
            )
        if not n_fits:
            raise ValueError(
                "No fits were performed. Was the CV iterator empty? Were there no candidates?"
            )
        is_halving = isinstance(search, BaseSuccessiveHalving)
        grid = FitGrid(
            candidates,
            is_search=True,
            will_refit=bool(search.refit) and not is_halving,
            on_training=bool(search.return_train_score),
            error_score=search.error_score,
            verbose=search.verbose,
        )
        workers = Workers(search.n_jobs, 0, search.pre_dispatch)
        execution = ObservedFits(problem, splits, grid, workers, self.store).run()
        records = execution.records
        if errors := [record["fit_error"] for record in records if record["fit_error"]]:
            report_failed_fits(errors, n_fits, search.error_score)
            insert_error_scores(records, search.error_score)
        self.candidates += candidates
        self.executions.append(execution)
        settle_ties(self.executions, problem.fit_seconds, n_folds, every=is_halving)
        self.records = [record for run in self.executions for record in run.records]
        for key, values in (more_results or {}).items():
            self.extras.setdefault(key, []).extend(values)
        self.results = search._format_results(self.candidates, n_folds, self.records, self.extras)
        if is_halving and np.isnan(self.results["mean_test_score"][-len(candidates) :]).all():
            warnings.warn(
                f"Every candidate scores NaN in round {len(self.executions) - 1}, so their order "
                "decides which go on. Its subsets are probably too small for the metric, as when "
                "they lack a rare class. Raise min_resources.",
                UserWarning,
                stacklevel=2,
            )
        return self.results


def _is_watched(search: Search) -> bool:
    """Whether the search, or any estimator in it, has callbacks."""
    return any(map(has_callbacks, [search, *search.get_params().values()]))

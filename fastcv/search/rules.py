"""Rules that choose the best candidate of a search, to be passed as `refit`."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class one_std_rule:
    """Choose the cheapest candidate that scores within one standard deviation of the best.

    Pass an instance as the `refit` of a search. The standard deviation is that of the best
    candidate's scores over the folds. Among equally cheap candidates, the higher score wins. In a
    halving search, only the candidates of the last round are considered.

    Parameters
    ----------
    cost : str or callable
        The name of a searched parameter, or a function of a candidate's dict of parameters. Lower
        is cheaper, so a penalty such as `alpha` needs ``lambda params: -params["alpha"]``.
    metric : str, optional
        The name of the metric to choose by, if the search has several.

    Examples
    --------
    >>> from fastcv import GridSearchCV, one_std_rule
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> grid, rule = {"n_neighbors": range(1, 30)}, one_std_rule("n_neighbors")
    >>> search = GridSearchCV(KNeighborsRegressor(), grid, refit=rule)
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'n_neighbors': 6}
    """

    cost: str | Callable[[dict[str, Any]], Any]
    metric: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.cost, str) or callable(self.cost)):
            raise TypeError(f"cost must be a parameter's name or a function, got {self.cost!r}.")

    def __call__(self, cv_results: dict[str, Any]) -> int:
        metric = self._metric_among(cv_results)
        means, stds = (np.array(cv_results[f"{stat}_test_{metric}"]) for stat in ("mean", "std"))
        if "iter" in cv_results:
            means[np.less(cv_results["iter"], np.max(cv_results["iter"]))] = np.nan
        if np.isnan(means).all():
            raise ValueError("one_std_rule has nothing to choose from: every score is NaN.")
        best = np.nanargmax(means)
        close = np.flatnonzero(means >= means[best] - np.nan_to_num(stds[best])).tolist()
        return int(min(close, key=lambda i: (self._cost_of(cv_results["params"][i]), -means[i])))

    def _metric_among(self, cv_results: dict[str, Any]) -> str:
        names = [key[len("mean_test_") :] for key in cv_results if key.startswith("mean_test_")]
        if self.metric is None and len(names) == 1:
            return names[0]
        if self.metric not in names:
            raise ValueError(f"one_std_rule needs metric= to be one of {names}.")
        return str(self.metric)

    def _cost_of(self, params: dict[str, Any]) -> Any:
        if callable(self.cost):
            return self.cost(params)
        if not isinstance(value := params.get(self.cost), Real | np.bool_):
            raise ValueError(
                f"one_std_rule needs a number for {self.cost!r} in the candidate {params}. Name "
                "another parameter, or give a function of the parameters as the cost."
            )
        return value

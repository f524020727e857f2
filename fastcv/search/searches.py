"""The four searches: scikit-learn's choice of candidates, on fastcv's engine."""

from inspect import Parameter, cleandoc, getdoc, signature
from os import PathLike
from typing import Any

from fastcv._compat import fitting, model_selection
from fastcv._compat.fitting import BaseSuccessiveHalving
from fastcv.search.base import Search
from fastcv.search.rules import one_std_rule


def _with_checkpoint(kind: Any) -> Any:
    """Add the one parameter to the namesake's, whichever those are in the installed release."""
    namesake = kind.__bases__[-2]

    def __init__(self: Any, *arguments: Any, checkpoint: Any = None, **keywords: Any) -> None:
        namesake.__init__(self, *arguments, **keywords)
        self.checkpoint = checkpoint

    inherited = signature(namesake.__init__)
    own = Parameter("checkpoint", Parameter.KEYWORD_ONLY, default=None)
    kind.__init__ = __init__
    kind.__init__.__signature__ = inherited.replace(
        parameters=[*inherited.parameters.values(), own]
    )
    kind._parameter_constraints = kind._parameter_constraints | {own.name: [str, PathLike, None]}
    shared = f"""
    The parameters, attributes and results are those of `sklearn.model_selection.{kind.__name__}`.
    Candidates share what work they can, and `best_estimator_` is a real fitted estimator.

    Other Parameters
    ----------------
    checkpoint : path, optional
        A file that keeps each finished fit's scores. A later search, or a clone in a nested one,
        makes only the fits that are not in it.
    """
    kind.__doc__ = f"{getdoc(kind)}\n\n{cleandoc(shared)}"
    return kind


class _HalvingByRule:
    @staticmethod
    def _select_best_index(refit: Any, refit_metric: Any, results: dict[str, Any]) -> Any:
        """scikit-learn's halving ignores a callable `refit`. fastcv's own rule is not ignored."""
        if isinstance(refit, one_std_rule):
            return refit(results)
        return BaseSuccessiveHalving._select_best_index(refit, refit_metric, results)


@_with_checkpoint
class GridSearchCV(model_selection.GridSearchCV, Search):
    """Cross-validate every combination of some parameters' values, and keep the best.

    >>> from fastcv import GridSearchCV
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> search = GridSearchCV(Ridge(), {"alpha": [0.01, 0.1, 1]})
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'alpha': 0.01}
    """


@_with_checkpoint
class RandomizedSearchCV(model_selection.RandomizedSearchCV, Search):
    """Cross-validate `n_iter` random settings of some parameters, and keep the best."""


@_with_checkpoint
class HalvingGridSearchCV(_HalvingByRule, fitting.HalvingGridSearchCV, Search):
    """Race a grid of candidates in rounds, giving ever fewer of them ever more of a resource."""


@_with_checkpoint
class HalvingRandomSearchCV(_HalvingByRule, fitting.HalvingRandomSearchCV, Search):
    """Race random candidates in rounds, giving ever fewer of them ever more of a resource."""

"""The four searches. scikit-learn chooses the candidates, and fastcv's engine evaluates them."""

import re
from inspect import Parameter, getdoc, signature
from os import PathLike
from typing import Any

from fastcv._compat import fitting, model_selection
from fastcv._compat.fitting import BaseSuccessiveHalving
from fastcv._compat.inputs import with_more_scorers
from fastcv.search.base import Search
from fastcv.search.rules import one_std_rule

_PARAMETERS = "\n\nParameters\n----------\n"
# One entry of a NumPy-style section: the name, the types and the indented description.
_ENTRY = re.compile(r"^(\w+) : (.+)((?:\n    .+)+)", re.MULTILINE)


class _SharedParameters:
    """The parameters that the searches share. `_document_parameters` copies them from here.

    Parameters
    ----------
    estimator : estimator
        The model or pipeline to tune. The search fits clones, and leaves this object unchanged.
    param_grid : dict or list of dicts
        Maps each parameter name to the values to try. Every combination of values is a candidate. A
        list of dicts gives the candidates of all of them.
    param_distributions : dict or list of dicts
        Maps each parameter name to the source of its random values: a list to pick from, or an
        object with an `rvs` method, such as a SciPy distribution. Given several dicts, each
        candidate comes from one of them, picked at random.
    scoring : str, callable, list, tuple, dict or None
        How to score a fitted candidate: a metric's name, or a function `scorer(estimator, X, y)`.
        Higher is better. None uses the estimator's `score` method. For several metrics, give a list
        of names or a dict of named scorers, and say in `refit` which one decides.
    n_jobs : int or None
        How many workers may fit at the same time. -1 asks for one per CPU core. None means one
        worker, unless a joblib context sets another number.
    refit : bool, str or callable
        Whether to finish by fitting the winner on all rows, which gives `best_estimator_` and lets
        the search predict. With several metrics, pass the name of the one that picks the winner. A
        callable, such as `one_std_rule`, receives `cv_results_` and returns the winner's index.
    cv : int, splitter, iterable of (train, test) pairs or None
        The folds on which all candidates are compared. A number (None is 5) gives unshuffled folds,
        stratified if the estimator is a classifier and `y` holds classes. See `check_cv`.
    verbose : int
        How much to print. 0 prints nothing, 1 prints a summary, 2 adds a line for each fit, and 3
        adds the fold and the score to that line.
    pre_dispatch : int or str
        Limits how many tasks joblib queues at once, and so how much memory waiting tasks take. A
        string is a formula in `n_jobs`.
    error_score : float or "raise"
        The score recorded, with a warning, for a fit that fails. With "raise", the first failure
        stops the search. A failure of the final refit always raises.
    return_train_score : bool
        Whether to also score each fit on its training rows, and report that in `cv_results_`. This
        takes extra time and does not affect which candidate wins.
    checkpoint : path or None
        A file in which to save the scores of each finished fit. A later search, or a clone of this
        one in nested cross-validation, runs only the fits that the file does not hold yet.
    """


def _document_parameters(kind: Any) -> None:
    """Give a search's docstring an entry for each parameter in its signature, with its default.

    A description in the search's own docstring, which must end with its Parameters section if it
    has one, replaces that of `_HalvingByRule`, which replaces that of `_SharedParameters`.
    """
    halving = [_HalvingByRule] if issubclass(kind, _HalvingByRule) else []
    docstrings = "\n".join(getdoc(source) or "" for source in [_SharedParameters, *halving, kind])
    described = {name: (types, text) for name, types, text in _ENTRY.findall(docstrings)}
    entries = []
    for name, parameter in signature(kind.__init__).parameters.items():
        if name in described:  # A later scikit-learn may add parameters.
            types, text = described[name]
            if parameter.default is not Parameter.empty:
                types += f", default={parameter.default!r}".replace("'", '"')
            entries.append(f"{name} : {types}{text}")
    summary = (getdoc(kind) or "").partition(_PARAMETERS)[0]
    kind.__doc__ = summary + _PARAMETERS + "\n".join(entries)


def _with_checkpoint(kind: Any) -> Any:
    """Add the `checkpoint` parameter to a search's constructor, and document all its parameters.

    The other parameters come from the scikit-learn class of the same name, so they follow the
    installed release.
    """
    namesake = kind.__bases__[-2]

    def __init__(self: Any, *arguments: Any, checkpoint: Any = None, **keywords: Any) -> None:
        namesake.__init__(self, *arguments, **keywords)
        self.checkpoint = checkpoint

    inherited = signature(namesake.__init__)
    added = Parameter("checkpoint", Parameter.KEYWORD_ONLY, default=None)
    parameters = [*inherited.parameters.values(), added]
    kind.__init__ = __init__
    kind.__init__.__signature__ = inherited.replace(parameters=parameters)
    kind._parameter_constraints = with_more_scorers(kind._parameter_constraints) | {
        added.name: [str, PathLike, None]
    }
    _document_parameters(kind)
    return kind


class _HalvingByRule:
    """What the two halving searches share: support for `one_std_rule`, and these parameters.

    Parameters
    ----------
    factor : int or float
        From one round to the next, the number of candidates is divided by this number and the
        resource is multiplied by it.
    resource : str
        What later rounds get more of. "n_samples" means rows. Any other value names an integer
        parameter of the estimator, such as "n_estimators", which must not also be searched.
    max_resources : int or "auto"
        The upper limit on the resource in any round. "auto" means all rows, and is valid only if
        the resource is "n_samples".
    min_resources : int, "exhaust" or "smallest"
        The amount of the resource in the first round. "exhaust" starts high enough for the last
        round to get close to `max_resources`. "smallest" starts with two rows per fold, times the
        number of classes for a classifier, or with 1 if the resource is a parameter.
    aggressive_elimination : bool
        What to do if the resource would reach its limit while many candidates remain. If True,
        extra rounds at `min_resources` come first, so that at most `factor` candidates reach the
        last round. If False, the last round compares all that remain.
    cv : int, splitter or iterable of (train, test) pairs
        The folds for every round. A number gives unshuffled folds, stratified if the estimator is a
        classifier and `y` holds classes. A splitter must give the same folds at every call, so one
        that shuffles needs an integer seed.
    scoring : str, callable or None
        How to score a fitted candidate: one metric's name, or a function `scorer(estimator, X, y)`.
        Higher is better. None uses the estimator's `score` method.
    refit : bool or one_std_rule
        Whether to finish by fitting the winner on all rows, which gives `best_estimator_` and lets
        the search predict. A `one_std_rule` also picks the winner from the last round. Any other
        callable has no effect on that choice.
    """

    @staticmethod
    def _select_best_index(refit: Any, refit_metric: Any, results: dict[str, Any]) -> Any:
        """Apply a `one_std_rule`, although scikit-learn's halving ignores a callable `refit`."""
        if isinstance(refit, one_std_rule):
            return refit(results)
        return BaseSuccessiveHalving._select_best_index(refit, refit_metric, results)


@_with_checkpoint
class GridSearchCV(model_selection.GridSearchCV, Search):
    """Cross-validate every combination of some parameters' values, and keep the best.

    The parameters, attributes and results are those of `sklearn.model_selection.GridSearchCV`, with
    `checkpoint` added. Candidates share work where they can, and `best_estimator_` is a real fitted
    estimator.

    >>> from fastcv import GridSearchCV
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> search = GridSearchCV(Ridge(), {"alpha": [0.01, 0.1, 1]})
    >>> search.fit(*load_diabetes(return_X_y=True)).best_params_
    {'alpha': 0.01}
    """


@_with_checkpoint
class RandomizedSearchCV(model_selection.RandomizedSearchCV, Search):
    """Cross-validate `n_iter` random settings of some parameters, and keep the best.

    The parameters, attributes and results are those of
    `sklearn.model_selection.RandomizedSearchCV`, with `checkpoint` added. Candidates share work
    where they can, and `best_estimator_` is a real fitted estimator.

    Parameters
    ----------
    n_iter : int
        How many candidates to draw.
    random_state : int, RandomState or None
        The seed for drawing candidates. Only an integer gives the same ones at every call.
    """


@_with_checkpoint
class HalvingGridSearchCV(_HalvingByRule, fitting.HalvingGridSearchCV, Search):
    """Search a grid of candidates by successive halving.

    Each round keeps only the best candidates, and gives them more of a resource, such as rows. The
    parameters, attributes and results are those of `sklearn.model_selection.HalvingGridSearchCV`,
    with `checkpoint` added. Candidates share work where they can, and `best_estimator_` is a real
    fitted estimator.

    Parameters
    ----------
    random_state : int, RandomState or None
        The seed for picking each round's rows, if the resource is "n_samples". Only an integer
        gives the same rows at every call.
    """


@_with_checkpoint
class HalvingRandomSearchCV(_HalvingByRule, fitting.HalvingRandomSearchCV, Search):
    """Search randomly drawn candidates by successive halving.

    Each round keeps only the best candidates, and gives them more of a resource, such as rows. The
    parameters, attributes and results are those of `sklearn.model_selection.HalvingRandomSearchCV`,
    with `checkpoint` added. Candidates share work where they can, and `best_estimator_` is a real
    fitted estimator.

    Parameters
    ----------
    n_candidates : int or "exhaust"
        How many candidates enter the first round. "exhaust" draws enough of them for the last round
        to get close to `max_resources`. This and `min_resources` cannot both be "exhaust".
    random_state : int, RandomState or None
        The seed for drawing candidates and, if the resource is "n_samples", each round's rows. Only
        an integer gives the same ones at every call.
    """

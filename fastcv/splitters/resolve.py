"""From what users pass as `cv` to a splitter."""

from numbers import Integral
from typing import Any

from sklearn import model_selection

from fastcv.splitters.group_kfold import GroupKFold
from fastcv.splitters.kfold import KFold
from fastcv.splitters.stratified import StratifiedKFold, large_classes

_NAMESAKES = {
    model_selection.GroupKFold: GroupKFold,
    model_selection.KFold: KFold,
    model_selection.StratifiedKFold: StratifiedKFold,
}


def check_cv(
    cv: Any = 5,
    y: Any = None,
    *,
    classifier: bool = False,
    shuffle: bool = False,
    random_state: Any = None,
) -> Any:
    """Return the splitter that a `cv` argument stands for.

    Parameters
    ----------
    cv : int, splitter, iterable of (train, test) pairs or None, default=5
        A number of folds (None is 5) gives fastcv's `StratifiedKFold` if `classifier` is set and
        `y` holds classes, and its `KFold` otherwise. A splitter is returned as it is, and
        pairs are wrapped in one.
    y : array-like, optional
        The target.
    classifier : bool, default=False
        Whether the estimator is a classifier.
    shuffle : bool, default=False
    random_state : int, RandomState or None, default=None
        Passed to the splitter that a number of folds gives.

    Examples
    --------
    >>> from fastcv import check_cv
    >>> check_cv(3, [0, 1, 0, 1], classifier=True)
    StratifiedKFold(n_splits=3, random_state=None, shuffle=False)
    """
    is_count = cv is None or isinstance(cv, Integral)
    if is_count and classifier and y is not None and (classes := large_classes(y)):
        y = classes.values  # Spares sorting all of y.
    splitter = model_selection.check_cv(
        cv, y, classifier=classifier, shuffle=shuffle, random_state=random_state
    )
    return accelerated(splitter) if is_count else splitter


def accelerated(splitter: Any) -> Any:
    """fastcv's twin of one of scikit-learn's splitters, sharing its state; any other as it is."""
    if type(splitter) not in _NAMESAKES:
        return splitter
    twin = _NAMESAKES[type(splitter)]()
    vars(twin).update(vars(splitter))
    return twin

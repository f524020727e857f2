"""Turn the value that a user passes as `cv` into a splitter."""

from functools import cache
from numbers import Integral
from typing import Any

from sklearn.utils.metadata_routing import get_routing_for_object

from fastcv import splitters
from fastcv._compat import model_selection
from fastcv._compat.inputs import is_plain_array
from fastcv.splitters.stratified import large_classes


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
        This and `shuffle` are passed to the splitter that is created if `cv` is a number of folds.

    Examples
    --------
    >>> from fastcv import check_cv
    >>> check_cv(3, [0, 1, 0, 1], classifier=True)
    StratifiedKFold(n_splits=3, random_state=None, shuffle=False)
    """
    is_count = cv is None or isinstance(cv, Integral)
    if is_count and classifier and is_plain_array(y, "biuU", 1):
        count = 5 if cv is None else cv
        return splitters.StratifiedKFold(count, shuffle=shuffle, random_state=random_state)
    if is_count and classifier and y is not None and (classes := large_classes(y)):
        y = classes.values  # Passing only the distinct classes avoids sorting all of y.
    splitter = model_selection.check_cv(
        cv, y, classifier=classifier, shuffle=shuffle, random_state=random_state
    )
    return accelerated(splitter) if is_count else splitter


def check_grouped_cv(cv: Any, y: Any, groups: Any, *, classifier: bool) -> Any:
    """Like `check_cv`, but turn a number of folds into a group splitter if there are groups."""
    splitter = check_cv(cv, y, classifier=classifier)
    if groups is None or not (cv is None or isinstance(cv, Integral)):
        return splitter
    if type(splitter) is splitters.StratifiedKFold:
        return splitters.StratifiedGroupKFold(splitter.n_splits)
    return splitters.GroupKFold(splitter.n_splits)


def wants_groups(cv: Any) -> bool:
    """Whether a splitter requests `groups` through metadata routing, as group splitters do."""
    return bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def accelerated(splitter: Any) -> Any:
    """Convert a scikit-learn splitter to fastcv's subclass of the same name.

    The result shares its state with the original. Any other splitter is returned unchanged.
    """
    if type(splitter) not in _drop_ins():
        return splitter
    drop_in: Any = object.__new__(_drop_ins()[type(splitter)])
    vars(drop_in).update(vars(splitter))
    if hasattr(drop_in, "cv"):  # The class that a repeated splitter repeats.
        drop_in.cv = _drop_ins().get(drop_in.cv, drop_in.cv)
    return drop_in


@cache
def _drop_ins() -> dict[type, type]:
    """Map each scikit-learn splitter to fastcv's subclass of the same name.

    This is a function because `fastcv.splitters` is incomplete while it imports this module.
    """
    classes: list[Any] = [kind for kind in vars(splitters).values() if isinstance(kind, type)]
    return {kind.__base__: kind for kind in classes if kind.__base__.__name__ == kind.__name__}

"""Folds as a function of the labelling: what calling `split` again for each one would give."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from fastcv import _sklearn, streams
from fastcv.labels import encode
from fastcv.rowsets import Folds, relabelled, take_rows
from fastcv.splitters.group_kfold import GroupKFold
from fastcv.splitters.kfold import KFold
from fastcv.splitters.partition import generator_of, shuffled_ids
from fastcv.splitters.resolve import accelerated
from fastcv.splitters.stratified import StratifiedKFold, stratified_ids
from fastcv.targets import read_classes
from fastcv_kernels import Array

# Exact types whose folds depend on the number of rows, the groups and the seed, but never on y.
_BLIND_TO_Y = (
    GroupKFold,
    KFold,
    _sklearn.CVIterableWrapper,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeaveOneOut,
    model_selection.LeavePGroupsOut,
    model_selection.LeavePOut,
    model_selection.PredefinedSplit,
    model_selection.RepeatedKFold,
    model_selection.ShuffleSplit,
    model_selection.TimeSeriesSplit,
)


@dataclass(frozen=True)
class FoldPlan:
    """The folds of the real labelling, and the rule for those of any others.

    Attributes
    ----------
    split : callable
        From orders (uint32[labellings, n], as in `Block`) to their folds.
    stream : RandomState or None
        What `split` draws from. Calls that draw must come in the labellings' order.
    one_by_one : bool
        Whether `split` runs unknown code, which takes one labelling and may draw from anything.
    """

    observed: Folds
    split: Callable[[Array], Folds]
    stream: Any = None
    one_by_one: bool = False


def plan_folds(cv: Any, X: Any, y: Any, params: dict[str, Any], *, compiled: bool) -> FoldPlan:
    """Split the real labelling, which raises any error, and find the quickest rule for others."""
    cv = accelerated(cv)
    n_rows = _sklearn.num_samples(X)
    if n_rows > streams.MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows; fastcv evaluates at most {streams.MAX_ROWS:,}.")
    groups: Any = params.get("groups")
    if type(cv).__module__.startswith("sklearn.") and np.ndim(groups) == 2:
        params = {**params, "groups": encode(groups, "groups", compiled=compiled).codes()}
    observed = Folds.from_pairs(cv.split(X, y, **params), n_rows)
    shared = replace(observed, shared=True)
    if type(cv) in _BLIND_TO_Y and _stream_of(cv) is None:
        return FoldPlan(shared, lambda orders: shared)
    if compiled and (ids_for := _kernel_rule(cv, y, params, n_rows)):
        return FoldPlan(
            observed, lambda orders: Folds.from_ids(ids_for(orders), cv.n_splits), _stream_of(cv)
        )

    def ask(orders: Array) -> Folds:
        permuted = take_rows(y, orders[0].astype(np.intp))
        folds = Folds.from_pairs(cv.split(X, permuted, **params), n_rows)
        return shared if folds.equals(shared) else folds

    return FoldPlan(shared, ask, one_by_one=True)


def _stream_of(cv: Any) -> Any:
    """The generator that outlives a known splitter's call, if it draws from one."""
    seed = getattr(cv, "random_state", 0)
    if isinstance(seed, int | np.integer) or not getattr(cv, "shuffle", True):
        return None
    return check_random_state(seed)


def _kernel_rule(
    cv: Any, y: Any, params: dict[str, Any], n_rows: int
) -> Callable[[Array], Array] | None:
    """A function from orders to fold ids, for the splitters that kernels can run in batches."""
    if type(cv) not in (KFold, GroupKFold, StratifiedKFold):
        return None
    if (stream := _stream_of(cv)) is not None and not streams.can_follow(stream):
        return None
    if type(cv) is KFold:
        return lambda orders: shuffled_ids(n_rows, cv.n_splits, generator_of(cv), len(orders))
    if type(cv) is GroupKFold:
        groups = encode(params["groups"], "groups", compiled=True, checked=True)
        of_row = groups.codes()
        return lambda orders: shuffled_ids(
            groups.n_labels, cv.n_splits, generator_of(cv), len(orders)
        ).take(of_row, axis=1)
    classes = read_classes(y)
    if classes is None:
        return None
    codes, sizes = classes.labels.codes()[np.newaxis], classes.labels.counts
    return lambda orders: stratified_ids(cv, relabelled(codes, orders)[:, 0], sizes)

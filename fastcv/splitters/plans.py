"""Compute the folds for each permutation of `y`, as calling `split` again for each one would."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastcv import splitters
from fastcv._compat.inputs import num_samples
from fastcv._compat.splitting import CVIterableWrapper
from fastcv.data.folds import Folds, relabelled, take_rows
from fastcv.data.labels import encode
from fastcv.data.targets import read_classes
from fastcv.rng import is_seed
from fastcv.splitters.dropin import has_known_stream
from fastcv.splitters.partition import even_sizes, generator_of, shuffled_ids
from fastcv.splitters.resolve import accelerated
from fastcv.splitters.stratified import stratified_ids
from fastcv.splitters.stratified_group import stratified_group_ids
from fastcv_kernels import Array

# Exact types whose folds depend on the number of rows, the groups and the seed, but never on y.
_BLIND_TO_Y = (
    CVIterableWrapper,
    splitters.GroupKFold,
    splitters.GroupShuffleSplit,
    splitters.GroupTimeSeriesSplit,
    splitters.KFold,
    splitters.LeaveOneGroupOut,
    splitters.LeaveOneOut,
    splitters.LeavePGroupsOut,
    splitters.LeavePOut,
    splitters.PredefinedSplit,
    splitters.PurgedKFold,
    splitters.RepeatedGroupKFold,
    splitters.RepeatedKFold,
    splitters.ShuffleSplit,
    splitters.TimeSeriesSplit,
)
_REPEATS = {
    splitters.RepeatedKFold: splitters.KFold,
    splitters.RepeatedStratifiedKFold: splitters.StratifiedKFold,
}
_LARGEST_CROSSTAB = 2**24
# A function from `y_index` to each row's test fold, of shape [permutations * repeats, n].
_Ids = Callable[[Array], Array]


@dataclass(frozen=True)
class Splitting:
    """A splitter, its arguments other than `y`, and whether kernels may replace its `split`.

    Attributes
    ----------
    keeps_counts : bool
        Whether every permutation has as many rows of each class as the observed labels.
    keeps_group_counts : bool
        Whether that holds inside each of the groups of a `StratifiedGroupKFold` too.
    forgiven
        The exception types to catch when `split` is called on permuted labels. A permutation that
        raises one of them gets no folds.
    """

    cv: Any
    X: Any
    params: dict[str, Any]
    compiled: bool
    keeps_counts: bool = True
    keeps_group_counts: bool = False
    forgiven: tuple[type[Exception], ...] = ()

    def pairs(self, y: Any) -> Iterable[tuple[Any, Any]]:
        return accelerated(self.cv).split(self.X, y, **self.params)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class FoldPlan:
    """The folds of the observed labels, and a function that gives the folds of any permutation.

    Attributes
    ----------
    split : callable
        Takes `y_index` (uint32[permutations, n], as in `Batch`) and returns the folds.
    stream : RandomState or None
        The generator that `split` draws from. Calls that draw from it must be made in the order of
        the permutations.
    one_by_one : bool
        Whether `split` runs unknown code, which takes one permutation at a time and may draw from
        any random generator.
    """

    observed: Folds
    split: Callable[[Array], Folds]
    stream: np.random.RandomState | None = None
    one_by_one: bool = False


def plan_folds(splitting: Splitting, y: Any, permuted_y: Any = None) -> FoldPlan:
    """Split the observed labels, and choose the fastest way to split their permutations.

    Any error from splitting the observed labels is raised here. `permuted_y` gives the y of one
    permutation, by default by taking its rows.
    """
    cv, n_rows = accelerated(splitting.cv), num_samples(splitting.X)
    observed = Folds.from_pairs(splitting.pairs(y), n_rows)
    shared = replace(observed, shared=True)
    if (is_blind_to_y(cv) or splitting.keeps_group_counts) and stream_of(cv) is None:
        return FoldPlan(shared, lambda y_index: shared)
    if splitting.compiled and (split := _kernel_rule(splitting, cv, y)):
        return FoldPlan(observed, split, stream_of(cv))

    def ask(y_index: Array) -> Folds:
        permuted = (permuted_y or partial(take_rows, y))(y_index[0].astype(np.intp))
        try:
            folds = Folds.from_pairs(splitting.pairs(permuted), n_rows)
        except splitting.forgiven:
            folds = Folds.from_pairs([], n_rows)
        return shared if folds.equals(shared) else folds

    return FoldPlan(shared, ask, one_by_one=True)


def may_draw(cv: Any) -> bool:
    """Whether a splitter may draw from a generator that other code can see."""
    cv = accelerated(cv)
    is_known = type(cv).__module__ == "fastcv" or type(cv) is CVIterableWrapper
    return not is_known or stream_of(cv) is not None


def may_draw_globally(cv: Any, rng: np.random.RandomState | None = None) -> bool:
    """Whether a splitter may draw from NumPy's global generator, or `rng` is that generator."""
    cv, shared = accelerated(cv), check_random_state(None)
    is_private = type(cv).__module__ == "fastcv" and stream_of(cv) is not shared
    return rng is shared or (may_draw(cv) and not is_private)


def is_unseeded(cv: Any) -> bool:
    """Whether a splitter's attributes show that it shuffles with NumPy's global generator."""
    return getattr(cv, "random_state", 0) is None and bool(getattr(cv, "shuffle", True))


def is_blind_to_y(cv: Any) -> bool:
    """Whether one of fastcv's splitters is known to give the same folds for any y."""
    return type(cv) in _BLIND_TO_Y or (type(cv) is splitters.BalancedGroupKFold and not cv.stratify)


def stream_of(cv: Any) -> Any:
    """Return the generator that a known splitter draws from, if its state lasts between calls."""
    seed = getattr(cv, "random_state", 0)
    if is_seed(seed) or not getattr(cv, "shuffle", True):
        return None
    return check_random_state(seed)


def _kernel_rule(splitting: Splitting, cv: Any, y: Any) -> Callable[[Array], Folds] | None:
    """Return a function from `y_index` to folds, or None if no kernel can run `cv` in batches."""
    rule = _RULES.get(_REPEATS.get(type(cv), type(cv)))
    if rule is None or not has_known_stream(cv):
        return None
    repeats = int(cv.n_repeats) if type(cv) in _REPEATS else 1
    n_folds = int(cv.get_n_splits()) // repeats
    ids = rule(replace(splitting, cv=cv), y, n_folds, repeats)
    return ids and (lambda y_index: Folds.from_ids(ids(y_index), n_folds, repeats))


def _shuffled(splitting: Splitting, y: Any, n_folds: int, repeats: int) -> _Ids | None:
    of_row = _group_codes(splitting) if type(splitting.cv) is splitters.GroupKFold else None
    n_items = num_samples(splitting.X) if of_row is None else int(of_row.max()) + 1
    sizes = even_sizes(n_items, n_folds)

    def ids(y_index: Array) -> Array:
        drawn = shuffled_ids(sizes, generator_of(splitting.cv), len(y_index) * repeats)
        return drawn if of_row is None else drawn.take(of_row, axis=1)

    return ids


def _stratified(splitting: Splitting, y: Any, n_folds: int, repeats: int) -> _Ids | None:
    if not splitting.keeps_counts or (classes := read_classes(y)) is None:
        return None
    codes, counts = classes.labels.codes()[np.newaxis], classes.labels.counts

    def ids(y_index: Array) -> Array:
        permuted = relabelled(codes, y_index)[:, 0]
        permuted = permuted.repeat(repeats, axis=0) if repeats > 1 else permuted
        return stratified_ids(splitting.cv, n_folds, permuted, counts, repeats)

    return ids


def _stratified_groups(splitting: Splitting, y: Any, n_folds: int, repeats: int) -> _Ids | None:
    if (classes := read_classes(y)) is None:
        return None
    codes, count = classes.labels.codes()[np.newaxis], classes.labels.n_labels
    of_row = _group_codes(splitting, checked=False)
    # `split` rejects a permutation in which every class has fewer rows than there are folds.
    may_be_refused = not splitting.keeps_counts and len(of_row) <= count * (n_folds - 1)
    if may_be_refused or int(of_row.max()) * count > _LARGEST_CROSSTAB:
        return None

    def ids(y_index: Array) -> Array:
        permuted = relabelled(codes, y_index)[:, 0]
        return stratified_group_ids(splitting.cv, of_row, permuted, count).take(of_row, axis=1)

    return ids


def _group_codes(splitting: Splitting, *, checked: bool = True) -> Array:
    return encode(splitting.params["groups"], "groups", compiled=True, checked=checked).codes()


_RULES = {
    splitters.KFold: _shuffled,
    splitters.GroupKFold: _shuffled,
    splitters.StratifiedKFold: _stratified,
    splitters.StratifiedGroupKFold: _stratified_groups,
}

"""When a subclass of one of scikit-learn's splitters uses kernels, and when its parent's code.

The parent takes small problems, subclasses with rules of their own, and invalid requests, so that
scikit-learn raises its own errors.
"""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastcv import rng as streams
from fastcv._compat.splitting import SPLIT_HOOKS
from fastcv.config import use_kernels
from fastcv.data.folds import MAX_ROWS, count_rows
from fastcv.data.labels import Labels, encode
from fastcv.rng import is_seed


def is_large(data: Any, seconds_per_row: float) -> bool:
    """Whether kernels are worthwhile for this many rows, given scikit-learn's time per row."""
    n_rows = count_rows(data)
    return 0 < n_rows <= MAX_ROWS and use_kernels(seconds_per_row * n_rows)


def overrides_hook(splitter: Any, parent: type) -> bool:
    """Whether a user's subclass makes its folds by rules other than `parent`'s."""
    return type(splitter).__module__ != "fastcv" and any(
        getattr(type(splitter), hook, None) is not getattr(parent, hook, None)
        for hook in SPLIT_HOOKS
    )


def has_known_stream(splitter: Any) -> bool:
    """Whether kernels can follow the splitter's shuffles, if it makes any."""
    seed = splitter.random_state
    if not getattr(splitter, "shuffle", True) or is_seed(seed):
        return True
    return streams.can_follow(check_random_state(None) if seed is None else seed)


def is_standard(splitter: Any, parent: type, n_items: int) -> bool:
    """Whether kernels know the K folds: `parent`'s rules, a valid request and a known stream."""
    return (
        not overrides_hook(splitter, parent)
        and isinstance(splitter.n_splits, int)
        and 2 <= splitter.n_splits <= n_items
        and has_known_stream(splitter)
    )


def is_known(splitter: Any, parent: type) -> bool:
    """Whether the kernels can reproduce this splitter's holdouts.

    The splitter must follow the rules of `parent`, have an integer `n_splits`, and use a random
    generator that the kernels can follow.
    """
    is_count = isinstance(splitter.n_splits, int | np.integer)
    return is_count and not overrides_hook(splitter, parent) and has_known_stream(splitter)


def large_groups(groups: Any, seconds_per_row: float) -> Labels | None:
    """Encode the groups with kernels, or return None if there are too few rows to gain by it."""
    if not is_large(groups, seconds_per_row):
        return None
    return encode(groups, "groups", compiled=True, checked=True)


def vetted(groups: Any, *, least: int = 0) -> Any:
    """Return the groups in a form that scikit-learn reads correctly.

    Missing labels and labels of mixed types raise an error.

    A column with fewer than `least` distinct labels is returned as it is, so that scikit-learn's
    error message shows the user's own labels.
    """
    dtype = getattr(groups, "dtype", None)
    is_plain = isinstance(dtype, np.dtype) and dtype.kind in "biuUS" and groups.ndim == 1
    if (is_plain and not np.ma.isMaskedArray(groups)) or not count_rows(groups):
        return groups
    labels = encode(groups, "groups", compiled=False, checked=True)
    is_quoted = labels.n_labels < least and np.asarray(groups, object).ndim == 1
    return groups if is_quoted else labels.codes()

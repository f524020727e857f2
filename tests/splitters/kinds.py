"""Every splitter, with options that suit small data."""

import numpy as np

import fastcv

SEEDED = {"random_state": 0}
SHUFFLED = {"n_splits": 3, "shuffle": True, **SEEDED}
HOLDOUT = {"n_splits": 10, "test_size": 0.4, **SEEDED}
REPEATED = {"n_splits": 2, "n_repeats": 2, **SEEDED}

DROP_INS = {
    "GroupKFold": SHUFFLED,
    "GroupShuffleSplit": HOLDOUT,
    "KFold": SHUFFLED,
    "LeaveOneGroupOut": {},
    "LeaveOneOut": {},
    "LeavePGroupsOut": {"n_groups": 2},
    "LeavePOut": {"p": 2},
    "PredefinedSplit": {"test_fold": np.arange(150) % 4 - 1},
    "RepeatedKFold": REPEATED,
    "RepeatedStratifiedKFold": REPEATED,
    "ShuffleSplit": HOLDOUT,
    "StratifiedGroupKFold": SHUFFLED,
    "StratifiedKFold": SHUFFLED,
    "StratifiedShuffleSplit": HOLDOUT,
    "TimeSeriesSplit": {"n_splits": 2},
}
NEW = {
    "BalancedGroupKFold": {"n_splits": 3, "stratify": True, **SEEDED},
    "BinnedStratifiedKFold": SHUFFLED,
    "GroupTimeSeriesSplit": {"n_splits": 2},
    "MultilabelStratifiedKFold": SHUFFLED,
    "PurgedKFold": {"n_splits": 3},
    "RepeatedGroupKFold": REPEATED,
    "RepeatedStratifiedGroupKFold": REPEATED,
    "StratifiedGroupShuffleSplit": HOLDOUT,
}
ALL = DROP_INS | NEW
GROUPED = [name for name in ALL if any(word in name for word in ("Group", "Binned", "Purged"))]
GROUPED_DROP_INS = [name for name in DROP_INS if name in GROUPED]
STRATIFIED_DROP_INS = [name for name in DROP_INS if "Stratified" in name]


def build(name, module=fastcv, **changes):
    return getattr(module, name)(**ALL[name] | changes)


def arguments(name, y, groups):
    """X, y and groups for this splitter's `split`."""
    if "Multilabel" in name:
        y = np.column_stack([y == 0, y == 1, groups % 3 == 0])
    return np.arange(len(y), dtype=float)[:, np.newaxis], y, groups if name in GROUPED else None

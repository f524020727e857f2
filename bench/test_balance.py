"""The splitters that scikit-learn lacks: their speed, and how even their folds are."""

from collections import deque

import numpy as np
import pytest
from iterstrat import ml_stratifiers
from sklearn import model_selection

import fastcv
from bench import data

SUBJECT = "Splitting"


def imbalances(splitter, indicators, y, groups=None):
    """The range of the folds' sizes, and the mean deviation of a class's counts, each relative."""
    tests = [test for _, test in splitter.split(y, y, groups)]
    sizes = np.array([len(test) for test in tests])
    counts = np.array([indicators[test].sum(axis=0) for test in tests])
    counts = counts[:, counts.any(axis=0)]
    return np.ptp(sizes) / sizes.mean(), np.mean(counts.std(axis=0) / counts.mean(axis=0))


def consuming(splitter, *arguments):
    return lambda: deque(splitter.split(*arguments), maxlen=0)


@pytest.mark.filterwarnings("ignore:The least populated class|Some class of y")
@pytest.mark.parametrize("n_groups", [20, 60, 300])
@pytest.mark.parametrize("labelling", ["none", "mixed", "pure"])
def test_balance_on_skewed_groups(tables, toy, n_groups, labelling):
    stratify, found = labelling != "none", []
    rival = (model_selection.StratifiedGroupKFold if stratify else model_selection.GroupKFold)()
    for seed in range(1 if toy else 30):
        groups, mixed, pure = data.skewed_groups(n_groups, seed)
        y = pure if labelling == "pure" else mixed
        ours = fastcv.BalancedGroupKFold(stratify=stratify, random_state=seed)
        found.append([imbalances(cv, np.eye(3)[y], y, groups) for cv in (rival, ours)])
    title = f"{n_groups} groups" + {"mixed": ", mixed classes", "pure": ", one class each"}.get(
        labelling, ""
    )
    means = np.mean(found, axis=0).T[: 1 + stratify]
    for measure, (theirs, own) in zip(("rows", "classes"), means, strict=False):
        tables.add_balance(title, measure, f"`{type(rival).__name__}`", theirs, own)
        assert toy or own <= theirs


def test_balanced_group_kfold(race, size):
    groups = data.integer_groups(size(10_000_000), size(1_000_000))
    y = data.classes(size(10_000_000), 3)
    ours = fastcv.BalancedGroupKFold(stratify=True, random_state=0)
    tested = [
        (np.unique(groups[test]), np.bincount(y[test])) for _, test in ours.split(y, y, groups)
    ]
    assert sum(len(own) for own, _ in tested) == len(np.unique(groups))
    assert np.ptp([counts for _, counts in tested], axis=0).max() <= 1
    title = "`BalancedGroupKFold(stratify=True)`, 10M rows, 1M groups, beside plain `GroupKFold`"
    rival = consuming(model_selection.GroupKFold(), y, None, groups)
    race(title, [consuming(ours, y, y, groups)], [rival], floor=5, goal=20)


def test_multilabel(race, size, tables, toy):
    y = data.label_sets(size(100_000), 50)
    theirs, ours = (
        module.MultilabelStratifiedKFold(5, shuffle=True, random_state=0)
        for module in (ml_stratifiers, fastcv)
    )
    both = zip(imbalances(theirs, y, y), imbalances(ours, y, y), strict=True)
    for measure, (rivals, own) in zip(("rows", "labels"), both, strict=True):
        tables.add_balance("100k x 50 labels", measure, "`iterative-stratification`", rivals, own)
        assert toy or own <= rivals
    title = "`MultilabelStratifiedKFold`, 100k x 50, beside `iterative-stratification`"
    race(title, [consuming(ours, y, y)], [consuming(theirs, y, y)], floor=30, goal=100)

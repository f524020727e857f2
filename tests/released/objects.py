"""One object of every public class, made in the same way by any release.

`python -m tests.released.objects FILE` stores those of the classes that no stored file has yet.
`c04cd92.pickle` is from that commit, and `dates_and_maps.pickle` from the one that added it.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge

import fastcv

ROWS = np.arange(60)
X, y, GROUPS = np.c_[ROWS % 7, ROWS // 2 % 2 + ROWS % 5 / 4], ROWS // 2 % 2, ROWS // 2


def splitters():
    seeded, shuffled = {"random_state": 0}, {"shuffle": True, "random_state": 0}
    for name in (
        "KFold",
        "GroupKFold",
        "StratifiedKFold",
        "StratifiedGroupKFold",
        "BinnedStratifiedKFold",
        "MultilabelStratifiedKFold",
    ):
        yield getattr(fastcv, name)(3, **shuffled)
    for name in fastcv.__all__:
        if name.startswith("Repeated") or name.endswith(("ShuffleSplit", "BalancedGroupKFold")):
            yield from (
                [] if name.startswith("Base") else [getattr(fastcv, name)(n_splits=2, **seeded)]
            )
    yield from (
        fastcv.LeaveOneOut(),
        fastcv.LeaveOneGroupOut(),
        fastcv.LeavePOut(1),
        fastcv.LeavePGroupsOut(1),
    )
    yield from (
        fastcv.PredefinedSplit(ROWS % 3),
        fastcv.TimeSeriesSplit(),
        fastcv.GroupTimeSeriesSplit(),
    )


def searches():
    grid, seeded = {"alpha": [0.1, 3, 99]}, {"random_state": 0}
    yield fastcv.GridSearchCV(Ridge(), grid, cv=fastcv.KFold(2), refit=fastcv.one_std_rule("alpha"))
    yield fastcv.RandomizedSearchCV(Ridge(), grid, n_iter=2, **seeded)
    yield fastcv.HalvingGridSearchCV(Ridge(), grid, cv=2, **seeded)
    yield fastcv.HalvingRandomSearchCV(
        Ridge(), grid, cv=2, n_candidates=3, min_resources=20, **seeded
    )
    yield fastcv.TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9)


def results():
    model, options = LogisticRegression(), {"groups": GROUPS, "cv": 2}
    report = fastcv.cv_report(model, X, y, n_bootstrap=9, **options)
    yield from (report, fastcv.Holdout(X, y), fastcv.explain(Ridge(solver="sag"), X, y))
    yield fastcv.compare(
        {"a": model, "b": LogisticRegression(tol=1)}, X, y, n_bootstrap=9, **options
    )
    yield fastcv.leakage_gap(model, X, y, n_bootstrap=9, **options)
    yield (check := fastcv.check_splits(fastcv.KFold(7), X, y, groups=GROUPS))
    yield check.findings[0]
    yield fastcv.permutation_test(model, X, y, n_permutations=3, random_state=0, **options)
    yield fastcv.permutation_map(model, {"a": X}, y, n_permutations=3, random_state=0, **options)
    with tempfile.TemporaryDirectory() as folder:
        report.log(path := Path(folder, "history"))
        yield fastcv.read_history(path)
    scores = {"train_scores": np.eye(2), "test_scores": np.eye(2)}
    yield fastcv.LearningCurveDisplay(train_sizes=[1, 2], **scores)
    yield fastcv.ValidationCurveDisplay(param_name="alpha", param_range=[1, 2], **scores)
    yield fastcv.one_std_rule("alpha")


def later_classes():
    yield fastcv.PurgedKFold(3, horizon=1, embargo=2)
    booster = HistGradientBoostingClassifier(min_samples_leaf=2, max_iter=9)
    yield fastcv.EarlyStopping(booster, validation=0.3).fit(X, y)
    yield fastcv.out_of_fold(LogisticRegression(), X, y, cv=2)
    yield fastcv.cv_report(Ridge(), X, y, cv=2, scoring=["r2"], by=ROWS % 2, n_bootstrap=9)
    options = {"correction": "cluster", "n_permutations": 19, "random_state": 0, "cv": 2}
    yield fastcv.permutation_map(Ridge(), np.dstack([X, X]), y, **options).clusters[0]


def stored():
    files = Path(__file__).parent.glob("*.pickle")
    return {name: old for file in files for name, old in pickle.loads(file.read_bytes()).items()}


def objects():
    fitted = (search.fit(X, y) for search in searches())
    values = *splitters(), *fitted, *results(), *later_classes()
    return {type(value).__name__: value for value in values}


if __name__ == "__main__":
    known = stored()
    new = {name: value for name, value in objects().items() if name not in known}
    Path(sys.argv[1]).write_bytes(pickle.dumps(new))

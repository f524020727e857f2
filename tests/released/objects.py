"""One object of every public class, made in the same way by any release.

`python -m tests.released.objects FILE` stores them. `c04cd92.pickle` is from that commit.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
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


def objects():
    fitted = (search.fit(X, y) for search in searches())
    return {type(value).__name__: value for value in (*splitters(), *fitted, *results())}


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(objects()))

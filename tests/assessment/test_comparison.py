import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import model_selection as ms
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

from fastcv import compare, leakage_gap
from fastcv.assessment.paired import holm
from tests.permutation.models import patients

X, y, groups = patients(effect=2)


def test_ranking_and_tests():
    models = {
        "none": DummyRegressor(),
        "light": Ridge(),
        "twin": Ridge(solver="svd"),
        "heavy": Ridge(3000),
    }
    found = compare(
        models, X, y, cv=ms.KFold(6, shuffle=True, random_state=np.random.RandomState(0))
    )
    cv = ms.KFold(6, shuffle=True, random_state=0)
    scores = {name: ms.cross_val_score(own, X, y, cv=cv) for name, own in models.items()}
    assert (sorted(found.within_one_std), found.ranking[2:]) == (
        ["light", "twin"],
        ["heavy", "none"],
    )
    tests = pd.DataFrame(found.tests).set_index(["better", "worse"])
    gaps = scores["heavy"] - scores["none"]
    t = gaps.mean() / np.sqrt((1 / 6 + 1 / 5) * gaps.var(ddof=1))
    assert tests.pvalue["heavy", "none"] == pytest.approx(2 * stats.t.sf(t, 5))
    assert (len(tests), tests.pvalue.iloc[0]) == (6, 1)
    assert found.corrected_score == pytest.approx(found.reports[found.best].pooled_score, abs=0.02)
    assert "Candidates tried: 4" in str(found.reports["heavy"])


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.9])), [0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([Ridge()], {}, "must be a dict"),
        ({"a": Ridge(), "b": RidgeClassifier()}, {}, "all classifiers or none"),
        ({"a": Ridge()}, {"scoring": ["r2"]}, "one metric"),
        ({"a": Ridge()}, {"cv": ms.LeaveOneOut()}, "undefined on some folds of 'a'"),
        ({"a": Ridge(), "b": Ridge(-1)}, {}, "The model was 'b'"),
    ],
)
def test_errors(models, options, message):
    with pytest.raises(ValueError, match=message):
        compare(models, X, y, **options)


def test_a_gap_for_each_grouping():
    X, y, groups = patients()
    frame, model = pd.DataFrame(X, columns=list("abcd")), KNeighborsClassifier(1)
    frame = frame.assign(ill=y, patient=groups, day=np.arange(len(y)) % 10)
    found = leakage_gap(model, frame, "ill", groups={"person": "patient", "date": "day"})
    by_row = ms.cross_val_score(model, X, y, cv=ms.StratifiedKFold(shuffle=True, random_state=0))
    by_group = ms.cross_val_score(model, X, y, groups=groups, cv=ms.StratifiedGroupKFold())
    assert found["person"].gap == by_row.mean() - by_group.mean() > 0.15 > abs(found["date"].gap)
    assert found["person"].spread_ratio == by_group.std() / by_row.std()
    assert "not kept whole by person" in str(found["person"].by_row)
    assert leakage_gap(model, X, y, groups=groups).gap == found["person"].gap
    with pytest.raises(ValueError, match="keep the groups whole"):
        leakage_gap(model, X, y, groups=groups, cv=ms.KFold(shuffle=True))


def test_folds_by_row_have_the_sizes_of_any_splitters():
    cv = ms.GroupShuffleSplit(4, test_size=0.3, random_state=0)
    found = leakage_gap(Ridge(), X, y, groups=groups, cv=cv)
    assert (
        found.by_row.by_fold["test_rows"].tolist() == found.by_group.by_fold["test_rows"].tolist()
    )
    assert not found.by_row.check.ok

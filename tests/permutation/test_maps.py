import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

from fastcv import permutation_map, permutation_test
from fastcv.permutation import corrections
from tests.parity import counted_fits
from tests.permutation.models import patients


def epochs(n_groups=30):
    """The last time point repeats the first, so that their scores tie."""
    X, y, groups = patients(n_groups, visits=(4, 5))
    noise = np.random.default_rng(1).normal(size=(*X.shape, 4))
    Xs = X[:, :, np.newaxis] + noise + np.multiply.outer(y, [0, 0.5, 3, 0])[:, np.newaxis]
    Xs[:, :, -1] = Xs[:, :, 0]
    return Xs, y, groups


@pytest.mark.parametrize("n_groups", [6, 30])
@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (RidgeClassifier(), "roc_auc"),
        (Ridge(), "r2"),
        (LogisticRegression(), "neg_log_loss"),
        (DecisionTreeClassifier(random_state=0), "accuracy"),
    ],
)
def test_a_map_is_tests_on_the_same_permutations(model, scoring, n_groups):
    Xs, y, groups = epochs(n_groups)
    options = {"groups": groups, "cv": 2, "scoring": scoring, "n_permutations": 24}
    found = permutation_map(model, Xs, y, random_state=0, **options)
    tests = [permutation_test(model, Xs[..., t], y, random_state=0, **options) for t in range(4)]
    np.testing.assert_array_equal(found.scores, [own.score for own in tests])
    np.testing.assert_array_equal(found.pvalues, [own.pvalue for own in tests])
    maxima = np.max([own.null_scores for own in tests], axis=0)
    np.testing.assert_allclose(found.null_maxima, maxima, atol=1e-9)
    maxima = maxima if found.exact else np.append(maxima, np.inf)
    corrected = [np.mean(~(maxima < own.score - 1e-13)) for own in tests]
    np.testing.assert_array_equal(found.pvalues_corrected, corrected)
    assert found.exact == (n_groups == 6)
    assert found.n_permutations == tests[0].n_permutations


def test_a_dict_gives_dicts_and_only_the_first_place_needs_real_fits():
    Xs, y, groups = epochs()
    regions = {"left": pd.DataFrame(Xs[:, :2, 2]), "right": Xs[:, :, 0].tolist()}
    options = {"groups": groups, "n_permutations": 39, "scoring": ["accuracy", "roc_auc"]}
    with counted_fits(RidgeClassifier()) as fits:
        found = permutation_map(RidgeClassifier(), regions, y, random_state=0, **options)
    assert len(fits) == 5
    assert found.pvalues_corrected["roc_auc"]["left"] == 1 / 40
    assert found.pvalues_corrected["roc_auc"]["right"] > 0.05
    assert "1 of 2" in str(found)


def test_an_unseeded_splitter_gives_every_place_the_same_folds():
    Xs, y, _ = epochs()
    cv = ms.KFold(3, shuffle=True)
    found = permutation_map(RidgeClassifier(), Xs, y, cv=cv, n_permutations=200)
    assert (found.scores[0], found.pvalues[0]) == (found.scores[3], found.pvalues[3])


def test_a_map_resumes(tmp_path, monkeypatch):
    (Xs, y, groups), reaches, calls = epochs(), corrections.reaches, iter(range(1))
    options = {"groups": groups, "n_permutations": 50, "random_state": 0}
    with monkeypatch.context() as patch:
        patch.setattr(corrections, "reaches", lambda *given: [next(calls), reaches(*given)][1])
        with pytest.raises(StopIteration):
            permutation_map(Ridge(), Xs, y, checkpoint=tmp_path / "map", **options)
    resumed = permutation_map(Ridge(), Xs, y, checkpoint=tmp_path / "map", **options)
    whole = permutation_map(Ridge(), Xs, y, **options)
    np.testing.assert_array_equal(resumed.null_maxima, whole.null_maxima)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda Xs: Xs[:, :, 0], "samples x features x times"),
        (lambda Xs: Xs.T, "samples x features x times"),
        (lambda Xs: [Xs[:, :, 0], Xs[:, :, 1]], "Pass a dict"),
        (lambda Xs: {}, "no feature matrix"),
        (lambda Xs: {"a": Xs[:, :, 0], "b": Xs[1:, :, 0]}, r"Xs\['b'\] has"),
        (lambda Xs: Xs * [1, 1, np.nan, 1], r"(?s)NaN.*Xs\[:, :, 2\]"),
    ],
)
def test_errors_name_the_place(change, message):
    Xs, y, _ = epochs()
    with pytest.raises(ValueError, match=message):
        permutation_map(RidgeClassifier(), change(Xs), y, n_permutations=5)

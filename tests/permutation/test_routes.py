"""Both routes give what a loop over scikit-learn does."""

from contextlib import contextmanager
from copy import deepcopy
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given, reject, settings, strategies as st
from sklearn import model_selection as ms
from sklearn.base import is_classifier
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastcv
from fastcv.engine.certify_permutations import PermutationCertifier
from fastcv.permutation.sizes import size_classes, without_telling_sizes
from tests import strategies
from tests.models.families import FAMILIES
from tests.parity import counted_fits, outcome, tolerance_for
from tests.permutation import reference

COUNTING = "accuracy", "f1_macro", "roc_auc", "average_precision", "roc_auc_ovr"


@contextmanager
def on_route(route):
    with mock.patch.object(
        PermutationCertifier, "work", autospec=True, side_effect=PermutationCertifier.work
    ) as run:
        yield
    assert run.called == (route == "solver")


def assert_like_the_loop(model, X, y, groups, cv, metrics, route, count=8, **options):
    """Returns how many real fits were made besides the real labelling's."""
    permute, score_by = options.get("permute", "between_groups"), options.get("score_by", "row")
    given = {"groups": groups, "cv": deepcopy(cv), "scoring": metrics, "n_permutations": count}
    with counted_fits(model) as fits, on_route(route):
        found = outcome(
            lambda: fastcv.permutation_test(model, X, y, random_state=3, **given, **options)
        )
        if found.error:
            real = [
                reference.score(model, X, y, deepcopy(cv), groups, m, score_by) for m in metrics
            ]
            assert not np.isfinite(real).all() or "is undefined on fold" in str(found.error)
        if found.error or found.value.exact:
            reject()
    scheme = {"rows": {}, "within_groups": {"within": groups}}.get(permute)
    if scheme is None:
        _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        labels = np.unique(y, return_inverse=True, axis=0)[1][
            np.unique(groups, return_index=True)[1]
        ]
        classes = without_telling_sizes(size_classes(sizes, 0 * sizes), sizes, labels)
        scheme = {"between": groups, "within": classes[codes]}
    every = [y, *reference.labellings(y, 3, count, **scheme)]
    for name in metrics:
        splitter = deepcopy(cv)
        loop = [reference.score(model, X, own, splitter, groups, name, score_by) for own in every]
        ours = [found.value.score[name], *found.value.null_scores[name]]
        tolerance = 0 if name in COUNTING else tolerance_for(model)
        floor = 0 if "error" in name else tolerance
        np.testing.assert_allclose(ours, loop, rtol=tolerance, atol=floor)
        bar = loop[0] - 3e-14 * max(abs(loop[0]), name[:4] != "neg_")
        assert found.value.pvalue[name] == np.mean(~np.less(loop, bar))
    return len(fits) - cv.get_n_splits(X, y, groups)


@st.composite
def grouped_jobs(draw, models):
    X, model, rng = draw(strategies.features()), draw(models), draw(strategies.generators)
    n_groups = draw(st.integers(8, max(8, len(X) // 2)))
    extra = rng.choice(n_groups, len(X) - n_groups, p=rng.dirichlet(np.ones(n_groups)))
    groups = rng.permutation([*range(n_groups), *extra])
    kinds, names = [ms.GroupKFold], ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]
    if is_classifier(model):
        y = rng.permutation(np.arange(n_groups) % draw(st.sampled_from([2, 2, 3])))
        names = ["accuracy", "f1_macro", *["roc_auc", "average_precision"] * bool(y.max() == 1)]
        names += ["neg_log_loss", "roc_auc_ovr"] * hasattr(model, "predict_proba")
        kinds += [ms.StratifiedGroupKFold, ms.StratifiedGroupKFold, ms.StratifiedKFold]
    else:
        y = rng.lognormal(0, draw(st.sampled_from([1, 5])), n_groups)
    selector = SelectKBest(f_classif if is_classifier(model) else f_regression, k=1)
    if not hasattr(model, "steps"):
        steps = draw(st.sampled_from([[], [], [StandardScaler()], [MinMaxScaler()], [selector]]))
        model = make_pipeline(*steps, model)
    folds = st.builds(
        lambda kind, count, options: kind(count, **options),
        st.sampled_from([*kinds, ms.KFold]),
        st.integers(2, 3),
        strategies.shuffling,
    )
    cv = draw(folds | folds | st.just(ms.GroupShuffleSplit(2, train_size=0.6, random_state=0)))
    metrics = draw(st.lists(st.sampled_from(names), min_size=1, max_size=2, unique=True))
    return model, X, y[groups], groups, cv, metrics


LINEAR = st.booleans().flatmap(lambda kind: strategies.linear_models(classifier=kind))
WEIGHTED = st.just(RidgeClassifier(class_weight="balanced"))


@pytest.mark.parametrize("family", ["linear", *FAMILIES])
@settings(max_examples=settings.default.max_examples // 6)
@given(data=st.data(), score_by=st.sampled_from(["row", "group"]))
def test_between_groups_on_awkward_data(family, data, score_by):
    job = data.draw(grouped_jobs(FAMILIES.get(family, LINEAR | WEIGHTED)))
    assume(fastcv.explain(*job[:3], scoring=job[5]).route == "solver")
    assert_like_the_loop(*job, "solver", score_by=score_by)


def patients(n_classes=2):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.arange(24).repeat(rng.integers(1, 7, 24)))
    return rng.normal(size=(len(groups), 3)) + groups[:, None] % 2, groups % n_classes, groups


@pytest.mark.parametrize("score_by", ["row", "group"])
@pytest.mark.parametrize(
    ("model", "metrics", "cv"),
    [
        (RidgeClassifier(), ["roc_auc", "accuracy"], ms.StratifiedGroupKFold(3)),
        (LogisticRegression(), ["neg_log_loss", "f1_macro"], ms.StratifiedGroupKFold(3)),
        (Ridge(), ["r2"], ms.GroupKFold(3)),
        (Ridge(), ["r2"], ms.KFold(3, shuffle=True, random_state=np.random.RandomState(0))),
    ],
)
def test_clean_data_need_no_refit(model, metrics, cv, score_by):
    assert assert_like_the_loop(model, *patients(), cv, metrics, "solver", score_by=score_by) == 0


@pytest.mark.parametrize("permute", ["rows", "within_groups"])
@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize("seed", [None, 0, np.random.RandomState(0)], ids=["none", "int", "stream"])
def test_stratified_groups_are_split_again_in_batches(permute, n_classes, seed):
    X, _, groups = patients()
    y = np.random.default_rng(1).permutation(len(X)) % n_classes
    cv = ms.StratifiedGroupKFold(3, shuffle=seed is not None, random_state=seed)
    split = fastcv.StratifiedGroupKFold.split
    with mock.patch.object(fastcv.StratifiedGroupKFold, "split", autospec=True) as spy:
        spy.side_effect = split
        job = RidgeClassifier(), X, y, groups, cv, ["accuracy"]
        assert_like_the_loop(*job, "solver", permute=permute)
    assert spy.call_count == 1


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("score_by", ["row", "group"])
def test_the_refit_route_with_labellings_that_have_no_score(score_by):
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier(ccp_alpha=0.02, random_state=0))
    X, _, groups = patients()
    cv, metrics = ms.GroupKFold(3), ["roc_auc", "neg_log_loss", "accuracy"]
    y = np.isin(groups, [groups[test[0]] for _, test in cv.split(X, None, groups)]).astype(int)
    assert_like_the_loop(model, X, y, groups, cv, metrics, "refit", score_by=score_by)
    lost = fastcv.permutation_test(
        model, X, y, groups=groups, cv=cv, scoring=metrics, n_permutations=8, random_state=3
    ).n_unscorable
    assert lost["roc_auc"] == lost["neg_log_loss"] > lost["accuracy"] == 0


def test_each_fold_has_a_clone_of_its_own():
    X, y, groups = patients()
    model = LogisticRegression(warm_start=True, tol=0.05)
    assert_like_the_loop(model, X, y, groups, ms.GroupKFold(3), ["neg_log_loss"], "refit")
